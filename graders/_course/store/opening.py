"""Opens a course, refusing one that has lost its settings or its gradebook; and restores one."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import inspect, select

from graders._course.model.students import no_such
from graders._course.store import backups, settings, standing, tables, upgrade
from graders._course.store.course import DATABASE, Course
from sumtrans import UserError


def open_course(directory: Path, config: object = None) -> Course:
    """The course, brought up to date and backed up. `config` is that of an nbgrader command."""
    root, restore = _root(directory), f"Run `sumtrans course restore {directory}`."
    if not (root / DATABASE).is_file():
        raise FileNotFoundError(f"{directory} has lost its {DATABASE}. {restore}")
    if not (is_ours := _is_ours(root / DATABASE)) and not upgrade.is_earlier_gradebook(root):
        raise UserError(
            f"{directory / DATABASE} is not this course's gradebook: nbgrader makes an empty one "
            f"where it finds none. {restore}"
        )
    course = _read(root, is_ours, config)
    try:
        backups.make(course.database)
    except sqlite3.DatabaseError as error:
        raise UserError(f"{course.database} is damaged ({error}). {restore}") from error
    return course


@contextmanager
def readable(directory: Path) -> Iterator[Course]:
    """The course or, if it is an archive that cannot be written to, a passing copy of it."""
    if os.access(_root(directory), os.W_OK):
        yield open_course(directory)
        return
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "course")
        unneeded = shutil.ignore_patterns("pages", backups.FOLDER)
        shutil.copytree(directory, root, symlinks=True, ignore=unneeded)
        for path in (path for path in (root, *root.rglob("*")) if not path.is_symlink()):
            path.chmod(0o700)
        yield open_course(root)


def restore(directory: Path, backup: Path | None, empty: bool = False) -> list[str]:
    """Put a backup, by default the latest, or an empty gradebook in place. Returns a report."""
    root = _root(directory)
    database, draft = root / DATABASE, root / f".{DATABASE}.restored"
    if not (empty or (backup := backup or next(reversed(backups.listed(database)), None))):
        raise UserError(
            f"{directory / backups.FOLDER} has no backup. Name one of your own after DIR, or "
            "begin again, without the manual marks, with --empty."
        )
    with Course(root, settings.read(root / settings.FILE_NAME, "UTC")).lock():
        draft.unlink(missing_ok=True)
        try:
            backups.copy(backup.resolve(), draft) if backup else tables.create(draft)
            if backup and not upgrade.has_assignments(draft):
                raise sqlite3.DatabaseError("it is no gradebook with assignments")
        except sqlite3.DatabaseError as error:
            draft.unlink(missing_ok=True)
            raise UserError(f"Cannot use {backup}: {error}. Name another backup.") from error
        lines = [f"The gradebook is {f'restored from {backup}' if backup else 'empty now'}."]
        if database.exists():
            kept = database.rename(backups.dated(database, "replaced"))
            lines.append(f"The one that was there is kept as {kept}.")
        database.with_name(f"{DATABASE}-journal").unlink(missing_ok=True)
        draft.replace(database)
        standing.refresh(_read(root, _is_ours(database)))
    return [*lines, f"`sumtrans course status {directory}` says what to do next."]


def _read(root: Path, is_ours: bool, config: object = None) -> Course:
    path = root / settings.FILE_NAME
    upgrade.upgrade_settings(root)
    course = Course(root, settings.read(path), config)
    if not is_ours:
        upgrade.upgrade(course)
    for name in course.settings.lessons:
        if not course.source(name).is_file() and name not in course.catalogue:
            problem = no_such("lesson", name, sorted(course.catalogue))
            raise UserError(f"Cannot use {path}: in lessons, there is {problem}.")
    return course


def _is_ours(database: Path) -> bool:
    with tables.transaction(database) as session:
        if not inspect(session.connection()).has_table(tables.CourseRow.__tablename__):
            return False
        if session.scalar(select(tables.CourseRow.format_version)) != tables.FORMAT_VERSION:
            raise UserError(f"{database} needs a later sumtrans.")
        return True


def _root(directory: Path) -> Path:
    name, backup = settings.FILE_NAME, directory / settings.BACKUP
    if (directory / name).is_file():
        return directory.resolve()
    if backup.is_file():
        raise FileNotFoundError(
            f"{directory} has lost its {name}. To restore it as it was at the last `release` or "
            f"`grade`, copy {backup} to {directory / name}."
        )
    if (directory / DATABASE).is_file() and (directory / "source").is_dir():
        raise FileNotFoundError(
            f"{directory} has lost its {name}. Restore it from a backup. Failing that, write one "
            'of three lines: format_version = 1, course_id = "ID" as in nbgrader_config.py, and '
            'seed = "a new secret". Then run `sumtrans course release` and `grade`: manual marks '
            "are kept."
        )
    raise FileNotFoundError(
        f"{directory} is not a course: it has no {name}. `sumtrans course init DIR` makes one."
    )
