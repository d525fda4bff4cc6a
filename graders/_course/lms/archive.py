"""Zips and folders: the files of one, listed and vetted before any is read; and a new zip."""

import io
import lzma
import re
import shutil
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO

from sumtrans import UserError

MB = 1_000_000
MAX_MB = 2000
MAX_ENTRIES = 50_000
MAX_INNER_MB = 100

# What zipfile raises on damaged, encrypted or oddly compressed data.
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)

_LITTER = re.compile(
    r"__macosx|__pycache__|thumbs\.db|desktop\.ini|\._.*|\.~.*|\.git.*|\.trash.*"
    r"|\.(ds_store|ipynb_checkpoints|virtual_documents|venv|idea|vscode|\w+_cache)",
    re.IGNORECASE | re.DOTALL,
)

Parts = tuple[str, ...]


@dataclass(frozen=True)
class File:
    parts: Parts
    size: int
    open: Callable[[], IO[bytes]]
    zipped: str = ""  # its date in a zip
    upload: int | None = None  # Canvas's attachment id

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    def copy(self, target: IO[bytes]) -> None:
        try:
            with self.open() as source:
                shutil.copyfileobj(source, target)
        except DAMAGE as error:
            raise UserError(f"{self.path} is damaged or encrypted in its zip: {error}") from error

    def read(self) -> bytes:
        self.copy(data := io.BytesIO())
        return data.getvalue()


@dataclass(frozen=True)
class Listing:
    files: list[File]
    folders: list[Parts]
    hidden: set[Parts] = field(default_factory=set)  # left out, though they are no known litter


@contextmanager
def open_archive(path: Path, max_mb: float) -> Iterator[Listing]:
    """What `path` holds, less the litter of editors and operating systems."""
    if path.is_dir():
        yield _list_folder(path, max_mb)
        return
    try:
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        raise UserError(
            f"The file names in {path} are not UTF-8. Unpack it, and collect the folder."
        ) from None
    except DAMAGE:
        raise UserError(f"{path} is not a zip file, or its download was cut short.") from None
    with archive:
        yield _list_zip(archive, path.name, max_mb)


def unzipped(file: File) -> list[File]:
    """What a student's own zip holds. It is read to its end, so that damage shows here."""
    check_size(file.size, MAX_INNER_MB, name := file.parts[-1])
    try:
        with zipfile.ZipFile(io.BytesIO(file.read())) as archive:
            files = _list_zip(archive, name, MAX_INNER_MB).files
            return [replace(one, open=partial(io.BytesIO, one.read())) for one in files]
    except DAMAGE:
        raise UserError("It is damaged or encrypted.") from None


def zipped(files: Mapping[str, str | bytes], modes: Mapping[str, int] | None = None) -> bytes:
    """A new zip. `modes` are the Unix permissions of those files that need other than the usual."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix
            entry.external_attr = (stat.S_IFREG | (modes or {}).get(name, 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def check_size(size: int, max_mb: float, name: str) -> None:
    if size > max_mb * MB:
        raise UserError(f"{name} unpacks to more than the limit of {max_mb:g} MB.")


def is_work(name: str) -> bool:
    return name.casefold().endswith((".ipynb", ".ipynb.json", ".ipynb.txt", ".zip"))


def _check_count(entries: int, name: str) -> None:
    if entries > MAX_ENTRIES:
        raise UserError(f"{name} holds more than the limit of {MAX_ENTRIES:,} files.")


def _is_left_out(parts: Parts, listing: Listing) -> bool:
    for i, name in enumerate(parts):
        if _LITTER.fullmatch(name):
            return True
        # Those who have only one name are often enrolled with "." as the other.
        if name.startswith(".") and not re.match(r"\.+[ ,]|.*_assignsubmission_", name):
            listing.hidden.add(parts[: i + 1])
            return True
    return False


def _parts(names: Sequence[str]) -> Parts:
    """macOS writes an accent as a character of its own; the other systems do not."""
    return tuple(unicodedata.normalize("NFC", name) for name in names if name not in ("", "."))


def _list_zip(archive: zipfile.ZipFile, name: str, max_mb: float) -> Listing:
    _check_count(len(archive.infolist()), name)
    listing = Listing([], [])
    for entry in archive.infolist():
        path = entry.filename.replace("\\", "/")
        parts = _parts(path.split("/"))
        if ".." in parts or (parts and re.match("/|[A-Za-z]:/", path)):
            raise UserError(f"{name} holds a path that leaves its folder: {entry.filename!r}.")
        if not parts or _is_left_out(parts, listing):
            continue
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise UserError(f"{name} holds a link: {entry.filename!r}.")
        if path.endswith("/"):
            listing.folders.append(parts)
        else:
            dated = entry.date_time[0] > 1980  # the year that stands for "unknown"
            date = "{:04}-{:02}-{:02} {:02}:{:02}:{:02}".format(*entry.date_time) if dated else ""
            listing.files.append(File(parts, entry.file_size, partial(archive.open, entry), date))
    check_size(sum(file.size for file in listing.files), max_mb, name)
    return listing


def _list_folder(root: Path, max_mb: float) -> Listing:
    listing, waiting = Listing([], []), sorted(root.iterdir(), reverse=True)
    while waiting:
        path = waiting.pop()
        if _is_left_out(parts := _parts(path.relative_to(root).parts), listing):
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise UserError(f"{path} is a link or a device. Put the file itself there.")
        if path.is_dir():
            listing.folders.append(parts)
            waiting += sorted(path.iterdir(), reverse=True)
        else:
            listing.files.append(File(parts, path.stat().st_size, partial(io.FileIO, path)))
        _check_count(len(listing.files) + len(listing.folders), root.name)
    check_size(sum(file.size for file in listing.files), max_mb, root.name)
    return listing
