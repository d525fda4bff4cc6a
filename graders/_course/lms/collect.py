"""From an LMS's download to nbgrader's submitted/ folder."""

import tempfile
import time
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path

from graders._course.lms import archive, attempts, folders, layouts, unpacking
from graders._course.lms.archive import File
from graders._course.model.late import TIMESTAMP, Stamp
from graders._course.model.students import Sender
from graders._course.store import Course, records, standing, swap
from sumtrans import UserError


def collect(
    course: Course, name: str, source: Path, max_mb: float, allow_older: bool, sections: bool | None
) -> list[str]:
    """Put the work in `source` into an assignment, and report on it.

    All is unpacked into a scratch folder first, so that a refusal leaves the course as it was.
    """
    inside, submitted = source.resolve(), course.root / "submitted"
    if inside.is_dir() and (inside.is_relative_to(submitted) or submitted.is_relative_to(inside)):
        raise UserError(f"{source} overlaps {submitted}. What lies there is collected already.")
    with course.lock(), archive.open_archive(source, max_mb) as listing:
        swap.recover(course)
        enrolled = standing.enrolment(course)
        found = layouts.sort_files(listing, enrolled, sections)
        if not found.submissions:
            kinds = "it is no download of Canvas or Moodle, nor has it a folder for each student."
            lines = [f"{source} holds no submissions: {kinds}", *found.unplaced[:5]]
            raise UserError("\n  ".join(lines))
        ids = folders.student_ids(enrolled.senders, name, found.submissions)
        with tempfile.TemporaryDirectory(prefix=swap.COLLECTING, dir=course.root) as scratch:
            notes, size, counts = {}, 0, Counter[str]()
            for sender, student in ids.items():
                folder = Path(scratch, student)
                notes[student] = _stage(sender, found.submissions[sender], name, folder)
                size += sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
                archive.check_size(size, max_mb, source.name)
            standing.results(course, name, enrolled=enrolled)  # takes in marks made on the old work
            for sender, student in ids.items():
                outcome, note = _place(course, name, Path(scratch, student), sender, allow_older)
                notes[student] = [note] if outcome == "older" else [note, *notes[student]]
                counts[outcome] += 1
        # A download that lacks work which the course has, such as a repair, is of part of a class.
        if {*course.senders(name).values()} <= ids.keys() and not counts["older"]:
            _note_download(course, name, source, max(file.zipped for file in listing.files))
        standing.results(course, name)  # takes what is now stale out of formgrader
    older = f", {counts['older']} older and left out" * bool(counts["older"])
    lines = [
        f"{name}: {counts['new']} new, {counts['replaced']} replaced, "
        f"{counts['unchanged']} unchanged{older}; {sum(one.late for one in ids)} late."
    ]
    if next(iter(ids)).lms == "folders":
        lines += [f"Each folder in {one}/ was taken as one student's." for one in found.wrappers]
    for sender, student in sorted(ids.items(), key=lambda item: item[1]):
        if len(ids) == 1 or (sender.lms == "folders" and student != sender.name):
            lines.append(f"{sender.name} is in submitted/{student}.")
        lines += [f"{student}: {note}" for note in notes[student] if note]
    return lines + [f"Not placed: {line}" for line in found.unplaced]


def _note_download(course: Course, name: str, source: Path, zipped: str) -> None:
    """Note until when all work is surely in: the latest date inside the download, if it has any.

    The file's own date is no proof, since copying an early download renews it.
    """
    inside = Stamp.read(zipped, course.settings.zone).earliest.timestamp()
    with course.gradebook() as gradebook:
        row = gradebook[name].row
        row.collected = max(row.collected or 0, min(inside, source.stat().st_mtime, time.time()))


def _stage(sender: Sender, files: list[File], assignment: str, folder: Path) -> list[str]:
    # A timestamp that came through an LMS was written by the student: it is an ordinary file.
    places = [(TIMESTAMP,), (assignment, TIMESTAMP)] if sender.lms == "folders" else []
    stamps = [file for file in files if file.parts in places][:1]
    latest, earlier = attempts.split([file for file in files if file not in stamps])
    notes = unpacking.unpack(latest, assignment, folder)
    if earlier:
        unpacking.unpack(earlier, assignment, folder / attempts.EARLIER)
        names = ", ".join(file.path for file in earlier)
        notes.append(f"A later upload replaces {names}, which is kept in {attempts.EARLIER}/.")
    for stamp in stamps:
        (folder / TIMESTAMP).write_bytes(stamp.read())
    if not any(".ipynb" in path.name.casefold() for path in records.files(folder)):
        notes.append("No notebook was handed in.")
    return notes


def _place(course: Course, name: str, staged: Path, sender: Sender, force: bool) -> tuple[str, str]:
    """Returns whether the work is new, unchanged, replaced or older, and a note."""
    target, superseded = course.submitted(staged.name, name), Path("superseded", staged.name, name)
    earlier, work = records.read_sender(target), records.digest(staged)
    sender, shelves = replace(sender, digest=work), course.root / superseded
    force |= not target.exists()
    if not force and attempts.is_older(sender, staged, earlier, target, shelves):
        return "older", "The work in the course is later, and stays. To go back: --allow-older."
    # The LMS's id and late flag outlive a repair that comes in a folder.
    sender = earlier if sender.lms == "folders" and earlier.lms != "folders" else sender
    records.write_sender(sender, staged)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(target)
        return "new", ""
    present, new, old = records.digest(target), staged / TIMESTAMP, target / TIMESTAMP
    is_restamped = new.is_file() and not (old.is_file() and new.read_bytes() == old.read_bytes())
    if work in (present, earlier.digest) and not is_restamped:
        if (earlier, earlier.digest, earlier.uploads) != (sender, sender.digest, sender.uploads):
            records.write_sender(sender, target)
        kept = "Nothing new was handed in, so your changes to this submission are kept."
        return "unchanged", kept if work != present else ""
    shelf = next(str(n) for n in count(1) if not (shelves / str(n)).exists())
    (shelves / shelf).mkdir(parents=True)
    # The old result goes first: at no moment may it pass for the new work's.
    if (autograded := course.autograded(staged.name, name)).exists():
        autograded.rename(shelves / shelf / "autograded")
    target.rename(shelves / shelf / "submitted")
    staged.rename(target)
    return "replaced", f"The earlier version is kept in {(superseded / shelf).as_posix()}."
