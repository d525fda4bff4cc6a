"""The files of one submission: what was handed in, who sent it, and what grading found."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cache, partial
from importlib import resources
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter

from graders._course.model.late import TIMESTAMP, Stamp
from graders._course.model.marks import Basis
from graders._course.model.notebook import PICTURES, GradedNotebook
from graders._course.model.students import Sender
from graders._judge.verdict import Verdict
from sumtrans import UserError

SENDER, RECORD = "collected.json", "result.json"
SENDER_FORMAT, RECORD_FORMAT = 1, 3

Status = Literal["graded", "missing", "unreadable", "wrong_lesson", "grader_fault"]
T = TypeVar("T")

# What reading a file of another shape than expected raises.
MALFORMED = (ValueError, KeyError, TypeError, AttributeError)

adapter: Any = cache(TypeAdapter)


@dataclass(frozen=True)
class Record:
    """What grading one submission found. Only a graded one has a score."""

    status: Status
    reason: str = ""  # why there is no score
    notes: tuple[str, ...] = ()  # such as which file was chosen; the student may read them
    remarks: tuple[str, ...] = ()  # for the instructor alone
    verdicts: tuple[Verdict, ...] = ()
    bases: dict[str, Basis] = field(default_factory=dict)  # by question
    work: str = ""  # a digest of what was handed in
    terms: str = ""  # a digest of what the marks were given under
    fingerprint: str = ""  # a digest of the grader and the release; a new one only asks a regrade
    folder: str = "."  # where in the submission the graded notebook lies


def replace_file(path: Path, data: bytes) -> None:
    """Write a file so that a kill leaves the old one or the new."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(data)
    draft.replace(path)


def dump(value: object, version: int, path: Path) -> None:
    fields = {"format_version": version, **adapter(type(value)).dump_python(value)}
    replace_file(path, json.dumps(fields, indent=1).encode())


def load(kind: type[T], version: int, path: Path, cure: str) -> T:
    try:
        fields = json.loads(path.read_bytes())
        if (found := fields.pop("format_version")) == version:
            return adapter(kind).validate_python(fields)
    except MALFORMED as error:
        raise UserError(f"{path} is damaged. {cure}") from error
    raise UserError(f"{path} has format {found}, and this sumtrans reads {version}. {cure}")


def write_record(record: Record, folder: Path) -> None:
    dump(record, RECORD_FORMAT, folder / RECORD)


def read_record(folder: Path) -> Record | None:
    """The record in a submission's autograded folder; None if sumtrans has not graded it."""
    path = folder / RECORD
    return load(Record, RECORD_FORMAT, path, "Grade again.") if path.is_file() else None


def write_sender(sender: Sender, folder: Path) -> None:
    dump(sender, SENDER_FORMAT, folder / SENDER)


def read_sender(folder: Path) -> Sender:
    """Who sent a submitted folder. One that was put there by hand is known by its name."""
    if not (folder / SENDER).is_file():
        return Sender("folders", folder.parent.name, folder.parent.name)
    return load(Sender, SENDER_FORMAT, folder / SENDER, "Restore it, or delete it.")


def read_stamp(folder: Path, zone: tzinfo) -> Stamp | None:
    if not (path := folder / TIMESTAMP).is_file() or path.is_symlink():
        return None
    return Stamp.read(path.read_text(encoding="utf-8-sig", errors="replace"), zone)


def read_notebook(path: Path) -> GradedNotebook:
    """A notebook that sumtrans or nbgrader wrote."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return GradedNotebook(cells, cache(partial(pictures, path.parent)))
    except MALFORMED as error:
        raise UserError(f"{path} is damaged.") from error


def nbgrader_graded(submitted: Path, graded: Path, work: str) -> bool:
    """Whether the notebook that nbgrader `graded` is of the submitted one, and of this `work`.

    nbgrader keeps no digest of what it ran. So its notebook must have the student's cells and
    timestamp when it is first seen, and from then on no file of the work may change.
    """
    stamps = [path.with_name(TIMESTAMP) for path in (submitted, graded)]
    if len({path.read_bytes().strip() for path in stamps if path.is_file()}) > 1:
        return False
    if not (note := graded.with_name(f".work-{checksum(graded)[:16]}")).is_file():
        if not (submitted.is_file() and read_notebook(graded).is_run_of(read_notebook(submitted))):
            return False
        replace_file(note, work.encode())
    return note.read_bytes() == work.encode()


def last_written(path: Path) -> tuple[int, ...]:
    """It differs once the file has been changed or replaced. Empty if there is none."""
    stat = path.stat() if path.exists() else None
    return (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino) if stat else ()


def pictures(folder: Path) -> dict[str, Path]:
    return {name_in(p, folder): p for p in files(folder) if p.suffix.lower() in PICTURES}


def files(folder: Path) -> list[Path]:
    """What the student handed in. A link is left out: it could point at the solutions."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    ours = (folder / SENDER, folder / TIMESTAMP)
    return sorted(p for p in found if p.is_file() and not p.is_symlink() and p not in ours)


def name_in(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix().encode(errors="replace").decode()


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(folder: Path) -> str:
    """Of all that was handed in."""
    whole = hashlib.sha256()
    for path in files(folder):
        whole.update(os.fsencode(path.relative_to(folder).as_posix()))
        whole.update(bytes.fromhex(checksum(path)))
    return whole.hexdigest()


def short_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def fingerprint(state: object) -> str:
    """Of `state` and the installed code and models: an upgrade redoes what was made from it."""
    return hashlib.sha256(repr((_installed(), state)).encode()).hexdigest()


@cache
def _installed() -> list[str]:
    return [digest(Path(str(resources.files(package)))) for package in ("graders", "sumtrans")]
