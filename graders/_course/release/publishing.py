"""Works out a release of some lessons in memory, and only then puts it in place."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from nbformat import writes

from graders._course.model.marks import number
from graders._course.model.students import choose
from graders._course.release import generating, source
from graders._course.store import Course, cells, records, settings, standing, swap
from graders._course.store.gradebook import Gradebook
from graders._course.store.swap import Files
from graders._course.store.tables import Release
from sumtrans import UserError


@dataclass(frozen=True)
class _Plan:
    name: str
    master: Any
    files: Files
    release: Release
    due: datetime | None
    proof: list[str]  # what the proof of an own lesson has to say


def release(course: Course, name: str | None = None) -> list[str]:
    """Release one lesson, and put it in use; or all in use. Returns lines for the instructor."""
    with course.lock():
        swap.recover(course)
        standing.enrolment(course)  # a name that fits nobody is refused before anything changes
        known = sorted({*course.catalogue, *course.assignments()})
        names = [choose("lesson", name, known)] if name else sorted(course.settings.lessons)
        plans = [_plan(course, one) for one in names]
        files = {path: data for plan in plans for path, data in plan.files.items()}
        unused = [] if name else [one for one in course.catalogue if one not in names]
        withdrawn = [one for one in unused if course.release(one).is_file()]
        for one in withdrawn:
            path, beside = course.release(one), _last_release(course, one)[0].beside
            files |= {path.parent / file: None for file in (path.name, *beside)}
        if name and names[0] in course.catalogue and names[0] not in course.settings.lessons:
            text = settings.with_lessons(settings.document(course.root), names[0])
            files[course.root / settings.FILE_NAME] = text
        with swap.swapping(course, files) as gradebook:
            lines = [line for plan in plans for line in _enter(gradebook, course, plan)]
        settings.back_up(course.root)
        course = replace(course, settings=settings.read(course.root / settings.FILE_NAME))
        for one in names:
            if one in course.catalogue and (variants := course.catalogue[one].variants):
                variants.Register.read(course.root).publish(course.release(one).parent)
            if course.students(one):
                standing.results(course, one)  # takes what is now stale out of formgrader
    for one in unused:
        if one in withdrawn:
            lines.append(f"{one} is no longer in use. It is out of release/; its marks are kept.")
        elif course.catalogue[one].folder:
            lines.append(f"lessons/{one} is not in use. Release it by name to add it.")
    return lines


def _last_release(course: Course, name: str) -> tuple[Release, datetime | None]:
    """What it put in place, and the due date now."""
    due = course.settings.lesson(name).due
    with course.gradebook() as gradebook:
        if name not in gradebook:
            return Release(), due
        found = gradebook[name].row.release, gradebook[name].due(due)
        gradebook.session.rollback()
    return found


def _plan(course: Course, name: str) -> _Plan:
    (before, due), lesson = _last_release(course, name), course.catalogue.get(name)
    notebook, now = source.build(course, name, before, due)
    released, master = generating.generate(course, name, notebook)
    proof = []
    if lesson and lesson.folder and lesson.digest != before.digest:
        from graders._catalogue.own_proof import before_release  # it imports torch

        proof = before_release(lesson, course.assignment_seed(name))
    # They lie in source/ too, so that nbgrader's own commands hand them on.
    given = {**lesson.files, **lesson.recording} if lesson else {}
    found = generating.beside_source(course, name)
    beside = {file: data for file, data in found.items() if file not in before.given} | given
    files = _beside(course.source(name), before.given, given, notebook)
    files |= _beside(course.release(name), before.beside, beside, released)
    with suppress(OSError, UserError):  # nbgrader itself may have made the last release
        now = now.noting(records.read_notebook(course.release(name)).cells)
    now = replace(now, digest=lesson.digest if lesson else "", given=(*given,), beside=(*beside,))
    return _Plan(name, master, files, now.noting(released.cells), due, proof)


def _beside(notebook: Path, old: Iterable[str], new: Mapping[str, bytes], content: Any) -> Files:
    """A notebook and the files beside it, with None for each of the `old` that goes."""
    files = {**dict.fromkeys(old), **new, notebook.name: f"{writes(content)}\n".encode()}
    return {notebook.parent / name: data for name, data in files.items()}


def _enter(gradebook: Gradebook, course: Course, plan: _Plan) -> list[str]:
    """Put a release into the gradebook, and report on it."""
    name = plan.name
    entries = gradebook[name].entries().values() if name in gradebook else ()
    for entry in entries:
        entry.take_edits()  # before the rows of a question that goes are deleted
    cells.define(gradebook.session, course.settings.course_id, name, plan.master)
    book = gradebook[name]
    for entry in book.entries().values():
        entry.mirror(*entry.rows)  # the new rows of a question that returns are empty
    book.row.release = plan.release
    book.due(course.settings.lesson(name).due)
    changed, points = bool(swap.replaced(plan.files)), number(sum(book.points.values()))
    due = f", due {plan.due:%Y-%m-%d %H:%M %Z}" if plan.due else ""
    again = " Work has been handed in: grade again." if changed and course.students(name) else ""
    lines = [f"{name}: {'released' if changed else 'unchanged'}, {points} points{due}.{again}"]
    marked = {q for one in entries for q, mark in one.marks.items() if not mark.decision.is_empty}
    for gone in sorted(marked - {*book.points, *book.cells.commented.values()}):
        lines.append(f"  {gone} has left it. Its manual marks are kept, and count if it returns.")
    return lines + plan.proof
