"""Keeps a learner's own code from changing files outside its folder, and notes which it reads.

This works within Python, so it guards against accidents and not attacks. It serves on every system.
Where there is containment too, that stops the writers in C and Rust which are not wrapped here.

A file that is opened for writing is diverted to a private copy, so that the code runs on. Any other
change is refused.
"""

import builtins
import errno
import hashlib
import io
import json
import os
import shutil
import sqlite3
import stat
import sys
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

Stamp = list[int] | None
Reads = dict[str, Stamp]
"""Files by path, each with its stamp as it was when the code read it."""

_LOG = ".outside-reads"
_UNSEEN = ""  # in the log, for a read of a file that cannot be named
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CHANGES = {
    **dict.fromkeys(["os.chflags", "os.chmod", "os.chown", "os.mkdir", "os.remove"], (0,)),
    **dict.fromkeys(["os.removexattr", "os.rmdir", "os.setxattr", "os.truncate"], (0,)),
    **dict.fromkeys(["os.utime", "shutil.rmtree", "sqlite3.connect"], (0,)),
    **dict.fromkeys(["os.symlink", "_winapi.CopyFile2"], (1,)),
    **dict.fromkeys(["os.link", "os.rename"], (0, 1)),
}
"""Audit events, with the positions of the paths that they change."""
_PROGRAMS = frozenset({
    "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile", "os.system",
    "subprocess.Popen", "_winapi.CreateProcess",
})  # fmt: skip
_NOT_DATA = (f"{sys.prefix}/lib", f"{sys.base_prefix}/lib", "/proc", "/sys")

_stat = os.stat
_folder: Path | None = None
_noted, _written = set[Path | str](), set[Path]()


def guard(folder: Path) -> None:
    """Until `release`, this process changes no file outside `folder`."""
    global _folder
    _install()
    builtins.open = io.open
    _folder = folder.resolve()
    _noted.clear()


def release() -> None:
    global _folder
    _folder = None


def forget_writes() -> None:
    """Let reads see the real files again. They hold what the code wrote when it ran to its end."""
    _written.clear()


def divert(owner: object, name: str, position: int, keyword: str, mode: str | None = None) -> None:
    """Wrap a function that opens a path, in this mode or else as `open` does.

    The path is its argument at `position`, or the one named `keyword`.
    """
    function = getattr(owner, name)

    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        arguments = list(args)
        given: Any = kwargs if keyword in kwargs else arguments
        at = keyword if keyword in kwargs else position
        if (keyword in kwargs or position < len(args)) and (path := _outside(given[at])):
            how = mode or (args[1] if len(args) > 1 else kwargs.get("mode", "r"))
            given[at] = _diverted(path, how) or given[at]
        return function(*arguments, **kwargs)

    setattr(owner, name, wrapper)


def stamp(path: Path | str) -> Stamp:
    """Changes whenever the file does. None if there is no such file."""
    try:
        found = _stat(path)
    except (OSError, ValueError):
        return None
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]


def reads(folder: Path) -> Reads | None:
    """What the code that was guarded in `folder` read outside. None if that is not all known."""
    try:
        found = dict(map(json.loads, (folder / _LOG).read_bytes().splitlines()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError):
        return None
    return None if _UNSEEN in found else found


@cache
def _install() -> None:
    known = {name.partition(".")[0] for name in sys.modules} | sys.stdlib_module_names
    divert(io, "open", 0, "file")
    divert(sqlite3, "connect", 0, "database", "r+")
    sys.addaudithook(lambda event, args: _audit(event, args, known))

    @wraps(_stat)
    def noting_stat(path: Any, **kwargs: Any) -> os.stat_result:
        # A folder's stamp changes with its listing, which a look at the folder itself does not see.
        if (file := _outside(path)) and not _is_folder(file):
            _note(file)
        return _stat(path, **kwargs)

    os.stat = noting_stat  # type: ignore[assignment]


def _audit(event: str, args: tuple[Any, ...], known_packages: set[str]) -> None:
    if _folder and event in _PROGRAMS:
        raise PermissionError(errno.EPERM, "No program is started while a notebook is checked")
    if event in _CHANGES or (event == "open" and args[2] & _WRITING):
        for changed in filter(None, (_outside(args[i]) for i in _CHANGES.get(event, (0,)))):
            why = "Nothing outside the notebook's folder is changed while it is checked"
            raise PermissionError(errno.EACCES, why, str(changed))
    elif event in ("open", "os.listdir", "os.scandir"):
        if path := _outside("." if args[0] is None else args[0]):
            _note(path)
    elif event == "ctypes.dlopen" or (
        event == "import" and args[1] and args[0].partition(".")[0] not in known_packages
    ):
        _note(_UNSEEN)  # machine code reads files without telling Python


def _outside(name: object) -> Path | None:
    """The file that a path or SQLite's URI names, if it lies outside the folder."""
    if not _folder or not isinstance(name, str | bytes | os.PathLike):
        return None
    text = os.fsdecode(name)
    text = text.removeprefix("file:").partition("?")[0] if text.startswith("file:") else text
    if text in ("", ":memory:", os.devnull, "/dev/stdout", "/dev/stderr"):
        return None
    path = Path(os.path.realpath(text))
    return None if path.is_relative_to(_folder) else path


def _is_folder(path: Path) -> bool:
    with suppress(OSError):
        return stat.S_ISDIR(_stat(path).st_mode)
    return False


def _diverted(path: Path, mode: str) -> str | None:
    """The private copy that is opened in place of `path`, if one is."""
    assert _folder
    copy = _folder / f".outside-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
    if "r" in mode or "+" in mode:
        _note(path)
    if set(mode).isdisjoint("wax+"):
        return str(copy) if stamp(copy) and (path in _written or not stamp(path)) else None
    if path not in _written and "w" not in mode and "x" not in mode:
        with suppress(FileNotFoundError):
            shutil.copyfile(path, copy)
    _written.add(path)
    return str(copy)


def _note(path: Path | str) -> None:
    if _folder and path not in _noted and not any(map(Path(path).is_relative_to, _NOT_DATA)):
        _noted.add(path)
        with (_folder / _LOG).open("a", encoding="ascii") as log:
            print(json.dumps([str(path), stamp(path)]), file=log)
