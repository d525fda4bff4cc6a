"""Who a student is, and the one way from whatever names them to the student."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePath, PurePosixPath
from typing import Literal

from sumtrans import UserError

Lms = Literal["canvas", "canvas-anonymous", "moodle", "folders"]

# Barred on Windows, or special in nbgrader's globs and formgrader's addresses.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f\ud800-\udfff<>:"/\\|?*#%]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Student:
    """A student as one source describes them: a roster, a submission, or what someone typed."""

    id: str
    name: str = ""
    handles: frozenset[str] = frozenset()
    """Each is KIND:VALUE, such as login:jdoe, email:..., canvas:123 or moodle:NAME:45."""
    lms_id: str = ""
    groups: tuple[str, ...] = ()  # Moodle's

    def values(self, *kinds: str) -> set[str]:
        pairs = (handle.partition(":") for handle in self.handles)
        return {value for kind, _, value in pairs if kind in kinds}

    def differs_in(self, kind: str, other: "Student") -> bool:
        """Whether both have handles of this kind and share none, and so are two people."""
        mine, theirs = self.values(kind), other.values(kind)
        return bool(mine and theirs and not mine & theirs)


def described(name: str, *logins: str, lms: str = "", lms_id: str = "", id: str = "") -> Student:
    """A student with these logins, addresses or student numbers."""
    handles = {f"{'email' if '@' in text else 'login'}:{_plain(text)}" for text in logins if text}
    if lms == "canvas":
        handles.add(f"canvas:{lms_id}")
    if lms == "moodle":  # its numbers may be a group's or another assignment's, so one needs a name
        handles.add(f"moodle:{_plain(name)}:{lms_id}")
    return Student(id or name, name, frozenset(handles), lms_id if lms != "folders" else "")


@dataclass(frozen=True)
class Sender:
    """Who handed a submission in, as the LMS's download has it."""

    lms: Lms
    lms_id: str  # Canvas's user id, Moodle's participant or group id, or the folder's name
    name: str
    late: bool = False
    # The names of their files by Canvas's attachment id, which grows with time.
    uploads: dict[int, str] = field(default_factory=dict, compare=False)
    zipped: str = field(default="", compare=False)  # the latest date that a zip gave their files
    digest: str = field(default="", compare=False)  # of the work as it came, before any repair

    def student(self, folder: str) -> Student:
        logins = {"folders": [folder, self.name], "canvas": [folder]}.get(self.lms, [])
        return described(self.name, *logins, lms=self.lms, lms_id=self.lms_id, id=folder)


class Roster:
    def __init__(self, students: Iterable[Student]) -> None:
        self.students = list(dict.fromkeys(students))
        self._index = defaultdict[tuple[int, str], list[Student]](list)
        for student in self.students:
            for likeness, keys in enumerate(_keys(student)):
                for key in keys:
                    self._index[likeness, key].append(student)

    def find(self, who: str | Student) -> list[Student]:
        """Those who may be `who`, by the surest likeness that fits anyone.

        Text may be an id, a login, an address, or a name in any order.
        """
        return next(filter(None, self.alike(who)), [])

    def alike(self, who: str | Student) -> Iterator[list[Student]]:
        """For each likeness from the surest down, those who have it with `who`."""
        who = described(who, who) if isinstance(who, str) else who
        for likeness, keys in enumerate(_keys(who)):
            found = (one for key in sorted(keys) for one in self._index.get((likeness, key), ()))
            yield [one for one in dict.fromkeys(found) if not who.differs_in("canvas", one)]

    def one(self, typed: str, kind: str = "student") -> Student:
        """The student whom `typed` names. Raises UserError unless there is just one."""
        found = [one for one in self.students if one.id == typed] or self.find(typed)
        if len(found) > 1:
            raise UserError(
                f"The name {typed!r} fits several: {listed([one.id for one in found])}."
            )
        if not found:
            raise UserError(f"There is {no_such(kind, typed, [one.id for one in self.students])}.")
        return found[0]


def _keys(student: Student) -> list[set[str]]:
    """What two descriptions of a student may share, from the surest likeness down."""
    in_moodle = (value.rpartition(":") for value in student.values("moodle"))
    in_lms = {f"{sorted(words(name))}{number}" for name, _, number in in_moodle}
    ids = student.values("canvas", "login", "email")
    # A list of ids may hold names.
    names = [one for name in ([student.name] if student.name else ids) if (one := words(name))]
    return [
        in_lms | student.values("canvas"),
        ids,
        {one.partition("@")[0] for one in ids},
        {" ".join(sorted(name)) for name in names},
        # Canvas's download has "doejane" for Jane Doe.
        {unaccented("".join(name[i:] + name[:i])) for name in names for i in range(len(name))},
    ]


def words(text: str) -> list[str]:
    """Its runs of letters and digits, in lower case."""
    return re.findall(r"[^\W_]+", _plain(text))


def unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def safe_name(name: str) -> str:
    """`name`, as a file name that every system and nbgrader accept."""
    name = _UNSAFE.sub("_", name).replace("[", "(").replace("]", ")").strip(". ") or "_"
    if len(name.encode()) > 120:
        start = name.encode()[:80].decode(errors="ignore")
        name = (start + PurePosixPath(name).suffix[:10]).strip()
    return f"_{name}" if _DEVICE.match(name) else name


def unused(name: str, taken: Collection[str]) -> str:
    """`name`, numbered if need be. `taken` is case-folded, as some file systems are."""
    names = (name if n == 1 else f"{n}_{name}" for n in count(1))
    return next(name for name in names if name.casefold() not in taken)


def choose(kind: str, typed: str, known: list[str]) -> str:
    """The name that was typed, perhaps in other letter case or as its notebook's path."""
    wanted = PurePath(typed.strip()).name
    alike = (name for name in known if name.casefold() == wanted.casefold().removesuffix(".ipynb"))
    if found := (wanted if wanted in known else next(alike, None)):
        return found
    raise UserError(f"There is {no_such(kind, typed[:80], known)}.")


def no_such(kind: str, name: str, known: list[str]) -> str:
    """What follows "there is" for a misspelt word, with the likeliest right one or else a few."""
    if close := difflib.get_close_matches(name.casefold(), known, 1):
        return f"no {kind} {name!r} (did you mean {close[0]!r}?)"
    return f"no {kind} {name!r} (there are {listed(known, 20) or 'none'})"


def listed(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
