"""What a course's nbgrader_config.py plugs into nbgrader. Courses in use hold these names."""

import csv
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partialmethod
from pathlib import Path
from typing import Any

from nbconvert.exporters import NotebookExporter
from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from nbgrader.api import Gradebook, Student
from nbgrader.converters import Autograde, NbGraderException
from nbgrader.plugins import ExportPlugin
from nbgrader.preprocessors import ClearHiddenTests
from nbgrader.utils import is_grade
from sqlalchemy import select
from tornado.web import HTTPError

from graders._course.commands.grade import grade_and_report
from graders._course.grading.running import secrets
from graders._course.model.results import Result
from graders._course.model.untrusted import PLOTLY
from graders._course.pages import figures
from graders._course.store import Course, open_course, records, settings, standing
from graders._course.store.settings import FILE_NAME
from graders._course.store.sheets import as_text
from graders._runner.plain_nbgrader import contain
from sumtrans import UserError

# With the roster, these are the files that a score rests on.
_WATCHED = ("*.toml", "*.py", "*/*.json", "lessons/**/*", "submitted/**/*", "autograded/*/*/*")


class Autograder(NotebookExporter):
    """Grades the lessons, and leaves nbgrader the course's other assignments.

    nbgrader makes its exporter once, just before it goes through the submissions. No later hook
    would see a misnamed notebook, or work that changed after it was graded.
    """

    def __init__(self, parent: Autograde, **kwargs: Any) -> None:
        super().__init__(parent=parent, **kwargs)
        try:
            course = open_course(Path(parent.coursedir.root), parent.config)
            work = _chosen(course, parent)
            for folder in [one for one in parent.assignments if Path(one).name in course.catalogue]:
                del parent.assignments[folder]
            if parent.assignments and not course.settings.uncontained:
                contain(parent, hidden=secrets(course))
            sound = grade_and_report(course, work, parent.log.info, None, parent.force, False)
        except (UserError, OSError) as error:
            parent.log.error("%s", error)
            raise NbGraderException(str(error)) from error
        if not sound:
            raise NbGraderException("The grader failed on some submissions.")


def _chosen(course: Course, converter: Autograde) -> dict[str, list[str]]:
    """The students of each lesson that nbgrader's options ask for."""
    options, work = converter.coursedir, {}
    excluded, pattern = options.student_id_exclude.split(","), options.student_id
    for name in course.assignments():
        if name not in course.catalogue or not fnmatchcase(name, options.assignment_id):
            continue
        _check_layout(course, name, options)
        students = [one for one in course.students(name) if one not in excluded]
        students = [one for one in students if one == pattern or fnmatchcase(one, pattern)]
        with course.gradebook() as gradebook:
            new = set(students) - set(gradebook.session.scalars(select(Student.id)))
        if new and not converter.create_student:
            raise UserError(f"The gradebook has no student {', '.join(sorted(new))}.")
        if students:
            work[name] = students
    return work


def _check_layout(course: Course, lesson: str, options: Any) -> None:
    steps = ("submitted", "autograded", "release")
    theirs = [options.format_path(getattr(options, f"{s}_directory"), "x", lesson) for s in steps]
    theirs.append(options.db_url.removeprefix("sqlite:///"))
    ours = [*(course.root / step / "x" / lesson for step in steps), course.database]
    if list(map(os.path.realpath, theirs)) != list(map(os.path.realpath, ours)):
        raise UserError("sumtrans needs nbgrader's usual folders, and its usual gradebook.db.")


class Display(Preprocessor):
    """Readies an autograded notebook for formgrader or for a student's feedback."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.config.get("HTMLExporter", {}).get("template_name") == "formgrade":
            # Formgrader makes this as it starts, and offers no hook of its own.
            from nbgrader.server_extensions.formgrader.base import BaseHandler

            BaseHandler.prepare = partialmethod(_prepare, BaseHandler.__base__)

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        _refuse_if_stale(resources.get("nbgrader", {}), self.config)
        plots = []
        for cell in nb.cells:
            outputs = cell.get("outputs", [])
            plots += [output for output in outputs if PLOTLY in output.get("data", {})]
            if is_grade(cell):
                _hide_tests(cell)
        for plot in plots:
            plot.data["text/html"] = "".join(figures.of_cell({"outputs": [plot]}))
        if plots:
            styles = Path(figures.__file__).with_name("templates") / "work.css"
            plots[-1].data["text/html"] += f"<style>{styles.read_text(encoding='utf-8')}</style>"
            plots[-1].data["text/html"] += figures.scripts()[0].decode()
        return nb, resources


async def _prepare(handler: Any, base: Any) -> None:
    """Before formgrader answers from the gradebook: take out each stale score, or else refuse."""
    await base.prepare(handler)
    root = Path(handler.coursedir.root)
    if handler.current_user and handler.request.method == "GET" and (root / FILE_NAME).is_file():
        try:
            paths = [path for pattern in _WATCHED for path in root.glob(pattern)]
            if roster := settings.read(root / FILE_NAME, "UTC").roster:
                paths.append(root / roster)
            now = {path: records.last_written(path) for path in paths}
            if now != handler.settings.get("sumtrans_files"):
                standing.refresh(open_course(root, handler.coursedir.config))
                handler.settings["sumtrans_files"] = now
        except (UserError, OSError) as error:
            raise HTTPError(409, "%s", error) from error


def _refuse_if_stale(whose: dict[str, Any], config: Any) -> None:
    """Before `generate_feedback` reads the gradebook: no stale score, and today's penalty."""
    root = Path(whose.get("db_url", "").removeprefix("sqlite:///")).parent
    if "db_url" not in whose or not (root / FILE_NAME).is_file():  # formgrader gives none
        return
    course, name, student = open_course(root, config), whose["assignment"], whose["student"]
    if name not in (*course.catalogue, *course.assignments()):
        return
    for result in standing.results(course, name, [student], outsiders=True):
        why = " ".join(result.holds) or result.reason or "They are not on the roster."
        in_doubt = any(mark.by_hand and mark.holds for mark in result.marks.values())
        if result.score is None or in_doubt or result.lateness.hold or not result.enrolled:
            raise UserError(f"{student} gets no feedback on {name} yet. {why}")


def _hide_tests(cell: NotebookNode) -> None:
    """Those that stock nbgrader put in, and the tracebacks that quote them."""
    source = cell.source
    ClearHiddenTests().preprocess_cell(cell, {}, 0)
    if cell.source == source:
        return
    for output in cell.get("outputs", []):
        if output.output_type == "error":
            output.traceback = [f"{output.ename}: {output.evalue}"]


class Export(ExportPlugin):
    """nbgrader's own table, but quoted, and with the scores that `sumtrans course export` gives."""

    COLUMNS = (
        "assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email",
        "raw_score", "late_submission_penalty", "score", "max_score", "status",
        "needs_manual_grade",
    )  # fmt: skip

    def export(self, gradebook: Gradebook) -> None:
        course = open_course(Path(self.parent.coursedir.root), self.parent.config)
        path = Path(self.to or "grades.csv")
        with course.lock():
            rows = list(self._rows(gradebook, course))
        self.log.info("Exporting grades to %s", path)
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, lineterminator="\n").writerows([self.COLUMNS, *rows])

    def _rows(self, gradebook: Gradebook, course: Course) -> Iterator[list[object]]:
        named, chosen = {*map(str, self.assignment)}, {*map(str, self.student)}  # none means all
        wanted = [one for one in gradebook.assignments if not named or one.name in named]
        ours = [one.name for one in wanted if one.name in course.assignments()]
        found = (standing.results(course, name, outsiders=True) for name in ours)
        results = {(one.assignment, one.student): one for group in found for one in group}
        outside = {one.student for one in results.values() if not one.enrolled}
        students = [s for s in gradebook.students if not chosen or s.id in chosen]
        for assignment in wanted:
            handed_in = {work.student_id: work for work in assignment.submissions}
            for who in (one for one in students if one.id not in outside):
                work, person = handed_in.get(who.id), (who.last_name, who.first_name, who.email)
                *scores, status, pending = _standing(results.get((assignment.name, who.id)), work)
                yield [
                    assignment.name, assignment.duedate, work and work.timestamp,
                    *(as_text(text or "") for text in (who.id, *person)),
                    *scores, assignment.max_score, status, "yes" if pending else "no",
                ]  # fmt: skip


def _standing(result: Result | None, work: Any) -> tuple[object, ...]:
    """The raw score, the penalty, the score, the status, and whether it awaits a marker."""
    if result:
        penalty = None if result.score is None else result.penalty
        return result.raw_score, penalty, result.score, result.status, result.pending
    if work is None:
        return 0.0, 0.0, 0.0, "missing", False
    raw, penalty = work.score, work.late_submission_penalty  # of an assignment in another layout
    return raw, penalty, max(0.0, raw - penalty), "graded", work.needs_manual_grade
