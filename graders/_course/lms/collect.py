"""From an LMS's download to nbgrader's submitted/ folder."""

import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from graders._course.course import Course
from graders._course.lms import archive, layouts, students
from graders._course.lms.archive import File
from graders._course.lms.students import Sender

TIMESTAMP = "timestamp.txt"


@dataclass(frozen=True)
class Collected:
    student: str
    sender: Sender
    outcome: Literal["new", "unchanged", "replaced"]
    notes: list[str]


@dataclass(frozen=True)
class Collection:
    collected: list[Collected]
    unplaced: list[str]
    wrapper: str


def collect(
    course: Course, assignment: str, source: Path, max_mb: float = archive.MAX_MB
) -> Collection:
    """Unpack it all into a scratch folder first, so that a refusal leaves the course as it was."""
    inside, submitted = source.resolve(), course.root / "submitted"
    if inside.is_dir() and (inside.is_relative_to(submitted) or submitted.is_relative_to(inside)):
        raise ValueError(f"{source} overlaps {submitted}. What lies there is collected already.")
    lessons = course.assignments()
    names = {student for lesson in lessons for student in course.students(lesson)}
    with archive.open_archive(source, max_mb) as listing:
        found = layouts.sort_files(listing, names, lessons)
        if not found.submissions:
            raise ValueError(
                f"{source} holds no submissions: it is neither a Canvas or Moodle download, nor "
                "has it a folder for each student."
                + "".join(f"\n  {x}" for x in found.unplaced[:5])
            )
        ids = students.student_ids(course, assignment, found.submissions)
        with tempfile.TemporaryDirectory(prefix=".collect-", dir=course.root) as scratch:
            notes, size = {}, 0
            for sender, student in ids.items():
                folder = Path(scratch, student)
                notes[sender] = _stage(sender, found.submissions[sender], assignment, folder)
                size += sum(path.stat().st_size for path in folder.iterdir())
                archive.check_size(size, max_mb, source.name)
            collected = [
                _place(course, assignment, Path(scratch, student), sender, notes[sender])
                for sender, student in sorted(ids.items(), key=lambda item: item[1])
            ]
    return Collection(collected, found.unplaced, "/".join(found.wrapper))


def _unpack(files: list[File], assignment: str, folder: Path) -> list[str]:
    """Put one student's files side by side in a new folder, with their zips opened."""
    folder.mkdir()
    zips = [file for file in files if file.path.casefold().endswith(".zip")]
    _copy([file for file in files if file not in zips], assignment, folder)
    notes = []
    for file in zips:
        before = set(folder.iterdir())
        try:
            with archive.open_inner(file) as listing:
                _copy(listing.files, assignment, folder)
        except ValueError as error:
            problem = str(error)
        except archive.DAMAGE:
            problem = "It is damaged or encrypted."
        else:
            continue
        for path in set(folder.iterdir()) - before:
            path.unlink()
        _copy([file], assignment, folder)
        notes.append(f"{file.path} was not opened. {problem}")
    return notes


def _copy(files: list[File], assignment: str, folder: Path) -> None:
    """Of two files with one name, the one nearer the top keeps it."""
    taken = {TIMESTAMP, students.FILE_NAME, *(path.name.casefold() for path in folder.iterdir())}
    for file in sorted(files, key=lambda f: (len(f.parts), assignment not in f.parts, f.parts)):
        name = students.safe_name(file.parts[-1])
        if name.casefold() in taken:
            name = students.unused(students.safe_name("_".join(file.parts[-2:])), taken)
        taken.add(name.casefold())
        try:
            with file.open() as source, (folder / name).open("xb") as target:
                shutil.copyfileobj(source, target)
        except archive.DAMAGE as error:
            raise ValueError(f"{file.path} is damaged or encrypted in its zip: {error}") from error


def _stage(sender: Sender, files: list[File], assignment: str, folder: Path) -> list[str]:
    # A timestamp that came through an LMS was written by the student, so it is an ordinary file.
    places = [(TIMESTAMP,), (assignment, TIMESTAMP)] if sender.lms == "folders" else []
    stamps = [file for file in files if file.parts in places][:1]
    notes = _unpack([file for file in files if file not in stamps], assignment, folder)
    for stamp in stamps:
        with stamp.open() as source, (folder / TIMESTAMP).open("xb") as target:
            shutil.copyfileobj(source, target)
    if not any(".ipynb" in path.name.casefold() for path in folder.iterdir()):
        notes.append("No notebook was handed in.")
    students.write(sender, folder)
    return notes


def _digests(folder: Path) -> dict[Path, bytes]:
    """Of the files that the student wrote."""
    digests = {}
    for path in folder.rglob("[!.]*"):
        name = path.relative_to(folder)
        if path.is_file() and name.parts[0][0] != "." and path.name != students.FILE_NAME:
            with path.open("rb") as stream:
                digests[name] = hashlib.file_digest(stream, "sha256").digest()
    return digests


def _same_work(staged: Path, target: Path) -> bool:
    new, old = _digests(staged), _digests(target)
    if Path(TIMESTAMP) not in new:
        old.pop(Path(TIMESTAMP), None)  # the instructor's own
    return new == old


def _place(
    course: Course, assignment: str, staged: Path, sender: Sender, notes: list[str]
) -> Collected:
    student = staged.name
    target = course.submitted(student, assignment)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(target)
        return Collected(student, sender, "new", notes)
    if sender.lms == "folders":
        sender = students.read(target)  # so that the LMS's id and late flag outlive a repair
        students.write(sender, staged)
    if _same_work(staged, target):
        if students.read(target) != sender:
            (staged / students.FILE_NAME).replace(target / students.FILE_NAME)
        return Collected(student, sender, "unchanged", notes)
    shelves = (Path("superseded", student, assignment, str(n)) for n in count(1))
    shelf = next(path for path in shelves if not (course.root / path).exists())
    (course.root / shelf).mkdir(parents=True)
    # The old result goes first: at no moment may it pass for the new work's.
    if (autograded := course.autograded(student, assignment)).exists():
        autograded.rename(course.root / shelf / "autograded")
    target.rename(course.root / shelf / "submitted")
    staged.rename(target)
    note = f"The work has changed. The earlier version is kept in {shelf.as_posix()}."
    return Collected(student, sender, "replaced", [note, *notes])
