"""From an LMS's download to nbgrader's submitted/ folder."""

import filecmp
import shutil
import tempfile
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Literal

from graders._course.course import Course
from graders._course.lms import archive, layouts, students
from graders._course.lms.archive import File
from graders._course.lms.students import Sender
from graders._course.submission import TIMESTAMP, digest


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
    return notes


def _new_timestamp(staged: Path, target: Path) -> bool:
    new, old = staged / TIMESTAMP, target / TIMESTAMP
    return new.is_file() and not (old.is_file() and filecmp.cmp(new, old, shallow=False))


def _place(
    course: Course, assignment: str, staged: Path, sender: Sender, notes: list[str]
) -> Collected:
    student = staged.name
    target = course.submitted(student, assignment)
    earlier, work = students.read(target), digest(staged)
    # The LMS's id and late flag outlive a repair that comes in a folder.
    is_repair = sender.lms == "folders" and earlier.lms != "folders"
    sender = earlier if is_repair else replace(sender, digest=work)
    students.write(sender, staged)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(target)
        return Collected(student, sender, "new", notes)
    present = digest(target)
    if work in (present, earlier.digest) and not _new_timestamp(staged, target):
        if work != present:
            notes = ["Nothing new was handed in, so your changes to this submission are kept."]
        if (earlier, earlier.digest) != (sender, sender.digest):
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
