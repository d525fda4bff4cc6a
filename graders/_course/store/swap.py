"""Replaces files of a course together with a transaction on its gradebook, or changes neither."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import select, update

from graders._course.store.course import Course
from graders._course.store.gradebook import Gradebook
from graders._course.store.records import replace_file
from graders._course.store.tables import CourseRow

Files = dict[Path, bytes | None]  # None for one that is not to be there

COLLECTING = ".collect-"  # how the folders start in which downloads are unpacked
_JOURNAL = ".releasing.json"  # the files as they were, until the gradebook has taken the change


@contextmanager
def swapping(course: Course, files: Files) -> Iterator[Gradebook]:
    """Give a transaction, and write `files` if its block succeeds."""
    token = uuid.uuid4().hex
    old = {str(path.relative_to(course.root)): data for path, data in replaced(files).items()}
    replace_file(course.root / _JOURNAL, json.dumps([token, old], default=bytes.hex).encode())
    try:
        with course.gradebook() as gradebook:
            yield gradebook
            _write(files)
            gradebook.session.execute(update(CourseRow).values(release=token))
    finally:
        recover(course)


def recover(course: Course) -> None:
    """Clear up after a command that failed or was killed. The caller holds the course's lock."""
    for scratch in course.root.glob(f"{COLLECTING}*"):
        shutil.rmtree(scratch)
    if (journal := course.root / _JOURNAL).is_file():
        token, old = json.loads(journal.read_bytes())
        files = {course.root / n: d if d is None else bytes.fromhex(d) for n, d in old.items()}
        with course.gradebook() as gradebook:
            if gradebook.session.scalar(select(CourseRow.release)) != token:
                _write(files)
        journal.unlink()


def replaced(files: Files) -> Files:
    """The present content of those that would change."""
    present = {path: path.read_bytes() if path.is_file() else None for path in files}
    return {path: data for path, data in present.items() if data != files[path]}


def _write(files: Files) -> None:
    for path in replaced(files):
        if (data := files[path]) is None:
            path.unlink()
            with suppress(OSError):  # it holds other files
                path.parent.rmdir()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, data)
