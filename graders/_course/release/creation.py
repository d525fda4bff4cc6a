"""`sumtrans course init`: an nbgrader course with its lessons released."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tzlocal
from traitlets.config import Config

from graders._catalogue import SHIPPED
from graders._course.model.notebook import GradedNotebook
from graders._course.model.students import choose
from graders._course.release.publishing import release
from graders._course.store import Course, backups, open_course, settings, tables
from graders._course.store.course import DATABASE
from graders._sandbox.limits import Limits

CONFIG = "nbgrader_config.py"
# The settings come last, as they are what makes a folder a course.
_PARTS = ("source", "release", "submitted", DATABASE, CONFIG, settings.BACKUP, settings.FILE_NAME)

_TEMPLATES = Path(__file__).with_name("templates")
_LESSON = """
[lessons.{name}]
# due = 2027-01-31T23:59:00
# weight = 1
# extensions = {{ alice = 2 }}
"""


def create(directory: Path, lessons: Sequence[str] | None = None) -> Course:
    """Build the course in a scratch folder first, so that a failure leaves no half of one."""
    typed = SHIPPED if lessons is None else [one for one in lessons if one.strip()] or [""]
    names = sorted({choose("lesson", one, list(SHIPPED)) for one in typed})
    root = directory.resolve()
    if taken := [name for name in (*_PARTS, "autograded") if os.path.lexists(root / name)]:
        if DATABASE in taken and "source" in taken:
            open_course(directory)  # if it has only lost its settings, this says what to do
        raise FileExistsError(
            f"{directory} already has {', '.join(taken)}. Nothing was changed: choose a new folder."
        )
    root.mkdir(parents=True, exist_ok=True)
    course_id = re.sub(r"[^\w.-]+", "_", root.name, flags=re.ASCII).strip("_.") or "course"
    with tempfile.TemporaryDirectory(prefix="sumtrans-") as scratch:
        _build(Path(scratch).resolve(), course_id, names)
        for name in _PARTS:
            shutil.move(Path(scratch, name), root / name)
    course = open_course(root)
    with course.lock():  # makes its file, so that a later refusal leaves the folder as it was
        return course


def _build(root: Path, course_id: str, lessons: list[str]) -> None:
    values = dict(course_id=course_id, seed=secrets.token_hex(16), limits=Limits())
    values |= dict(version=settings.FORMAT_VERSION, timezone=tzlocal.get_localzone_name() or "UTC")
    for name, more in ((CONFIG, ""), (settings.FILE_NAME, "".join(map(_table, lessons)))):
        text = (_TEMPLATES / f"{name}.txt").read_text(encoding="utf-8").format(**values)
        (root / name).write_text(text + more, encoding="utf-8")
    (root / "submitted").mkdir()
    tables.create(root / DATABASE)
    release(Course(root, settings.read(root / settings.FILE_NAME), Config()))
    backups.flush()


def _table(lesson: str) -> str:
    """A lesson's settings, with each question's usual points ready to be changed."""
    questions = GradedNotebook(SHIPPED[lesson].stub["cells"]).questions.values()
    lines = (f"# points.{one.name} = {one.points:g}\n" for one in questions)
    return _LESSON.format(name=lesson) + "".join(lines)
