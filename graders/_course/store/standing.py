"""Where each submission stands now: its record and its marks, held against today's terms."""

import hashlib
import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from math import ceil

from graders._catalogue import SHIPPED, Lesson, check_cell
from graders._course.model.enrolment import Enrolment
from graders._course.model.late import TIMESTAMP, Deadline, Lateness, Policy, Stamp, in_doubt
from graders._course.model.marks import Basis
from graders._course.model.notebook import question_names, roles, with_hidden_test
from graders._course.model.results import Result
from graders._course.model.students import Roster, no_such
from graders._course.model.untrusted import Json
from graders._course.store import records, rosters
from graders._course.store.course import Course
from graders._course.store.entry import NO_RESPONSE, Entry
from graders._course.store.gradebook import AssignmentBook
from graders._course.store.records import Record
from graders._course.store.settings import FILE_NAME
from graders._course.store.tables import Timing
from graders._course.store.variants import variant
from sumtrans import UserError

_NOT_YET = "This version of the work has not been graded yet."
_AUTOGRADE = "Run `nbgrader autograde --force`."
_OTHER_TERMS = "The points, questions or cases have changed since it was graded. Grade again."


def enrolment(course: Course, roster: Roster | None = None) -> Enrolment:
    """The class, by `roster` or else the settings'. Raises UserError on a name that fits nobody."""
    if roster is None and course.settings.roster:
        roster = rosters.read(course.root / course.settings.roster).roster
    senders = {name: course.senders(name) for name in course.assignments()}
    extensions = {name: lesson.extensions for name, lesson in course.settings.lessons.items()}
    return Enrolment(roster, senders, course.settings.teams, extensions)


def results(
    course: Course,
    assignment: str,
    students: Collection[str] | None = None,
    enrolled: Enrolment | None = None,
    outsiders: bool = False,
) -> list[Result]:
    """One for each submission of the class, or of `students`, or with `outsiders` of anyone.

    A score is given only if it is for the present work, points and cases. nbgrader's tables are
    brought into line, so that formgrader shows the same.
    """
    enrolled = enrolled or enrolment(course)
    owners, senders = enrolled.owners(assignment), enrolled.senders.get(assignment, {})
    chosen = [s for s in owners.students if students is None or s in students]
    work = {student: records.digest(course.submitted(student, assignment)) for student in chosen}
    with course.gradebook() as gradebook:
        reading = _Reading(course, gradebook[assignment], enrolled)
        entries = reading.book.entries(student=chosen[0] if students and len(chosen) == 1 else None)
        found, out = [], owners.outside
        with gradebook.session.no_autoflush:
            for student in chosen:
                bare = Result(student, assignment, senders[student], reading.book.points)
                bare = replace(bare, owners=owners.students[student], enrolled=student not in out)
                entry = entries.pop(student, None) or reading.book.new_entry(student)
                found.append(reading.result(bare, entry, work[student]))
        if students is None:
            for entry in entries.values():  # their work has been removed
                entry.take_edits()
                reading.withdraw(entry)
    return [result for result in found if result.enrolled or outsiders]


def refresh(course: Course) -> None:
    """Bring formgrader's view of every assignment up to date."""
    with course.gradebook() as gradebook:
        names = [name for name in course.assignments() if name in gradebook]
    enrolled = enrolment(course)
    for name in names:
        results(course, name, enrolled=enrolled)


def unreleased(course: Course, book: AssignmentBook) -> str:
    """Why work cannot be graded until the assignment is released; empty if it can."""
    name, points, why = book.name, book.cells.cell_points, ""
    try:
        if not set_points(course, name, points).items() <= points.items():
            why = f"{FILE_NAME} gives {name} other points."
    except UserError as error:
        why = str(error)
    if name in course.catalogue and course.catalogue[name].digest != book.row.release.digest:
        why = f"lessons/{name} has changed since it was released."
    return why and f"{why} Run `sumtrans course release`, and then `grade`."


def deadline(course: Course, book: AssignmentBook) -> Deadline:
    due, late = book.due(course.settings.lesson(book.name).due), course.settings.late
    grace = timedelta(minutes=late.grace_minutes if late else 0)
    return Deadline(due, grace, cache(partial(_policy, course)))


def set_points(course: Course, assignment: str, cells: Iterable[str]) -> dict[str, float]:
    """The points that the settings give, by the id of the cell that carries them."""
    questions = question_names(cells)
    names = {name: cell for cell, name in questions.items()} | {cell: cell for cell in questions}
    points = course.settings.lesson(assignment).points
    if unknown := [name for name in points if name not in names]:
        problems = " and ".join(no_such("question", one, [*questions.values()]) for one in unknown)
        raise UserError(f"In {FILE_NAME}, lessons.{assignment}.points: there is {problems}.")
    return {names[name]: worth for name, worth in points.items()}


def terms(
    course: Course, assignment: str, student: str, points: Mapping[str, float], code: str
) -> str:
    """A digest of what marks are given under. They stand through an upgrade or new wording."""
    limits = [float(limit) for limit in course.settings.limits.model_dump().values()]
    shared = (code, course.assignment_seed(assignment), limits, sorted(points.items()))
    return hashlib.sha256(repr((shared, variant(course, assignment, student))).encode()).hexdigest()


def add_hidden_tests(lesson: Lesson, cells: Iterable[Json]) -> None:
    tested, judged = {check_cell(name): name for name in lesson.exercise_names}, _in_kernel(lesson)
    for cell in cells:
        if name := tested.get(roles(cell).get("grade_id", "")):
            cell["source"] = with_hidden_test(cell["source"], name, name in judged)


def _in_kernel(lesson: Lesson) -> tuple[str, ...]:
    """The exercises that nbgrader can judge by itself. The others' references are private."""
    shared = lesson.name in SHIPPED and not lesson.variants
    return SHIPPED[lesson.name].exercise_names if shared else ()


class _Reading:
    def __init__(self, course: Course, book: AssignmentBook, enrolled: Enrolment) -> None:
        self.course, self.book, self._enrolled = course, book, enrolled
        self._lesson, self._unreleased = course.catalogue.get(book.name), unreleased(course, book)
        self._deadline, self._others = deadline(course, book), book.other_notebooks()
        scored = ", ".join(one.name for one in self._others if one.max_score)
        self._notes = (f"This score leaves out the notebooks {scored}.",) if scored else ()

    def result(self, bare: Result, entry: Entry, work: str) -> Result:
        """`bare` with its score, if it has one."""
        name = bare.student if "anon" in bare.sender.lms else bare.sender.name
        try:
            record = self._record(bare.student, entry, work)
        except UserError as stale:
            record, bare = None, replace(bare, reason=str(stale))
        entry.take_edits()
        if record is not None:
            notes = record.notes + record.remarks
            bare = replace(bare, status=record.status, reason=record.reason, notes=notes)
        if record is None or record.status != "graded":
            entry.add_student(name)
            self.withdraw(entry)
            return bare
        entry.regrade(record.bases)
        marks = {question: entry.rows[question].mark for question in record.bases}
        scored = replace(bare, verdicts=record.verdicts, marks=marks)
        late, notes = self._lateness(scored, entry.row.by_hand)
        # A sheet that is given to one command may be of one section only.
        if bare.enrolled or (self._enrolled.roster and not self.course.settings.roster):
            handed_in = late.handed_in and late.handed_in.astimezone(UTC).replace(tzinfo=None)
            entry.show(Timing(handed_in, late.extension, late.penalty), name)
            entry.row.current = True
        else:
            self.withdraw(entry)
        return replace(scored, lateness=late, notes=bare.notes + notes + self._notes)

    def withdraw(self, entry: Entry) -> None:
        """nbgrader keeps its rows for an assignment of its own wherever it may need them: while it
        grades, for work that lies outside submitted/, and beside those of other notebooks."""
        entry.row.current, place = False, (entry.row.student, self.book.name)
        is_here = self.course.graded(*place).is_file() and self.course.submitted(*place).is_dir()
        if self._lesson or (is_here and not self._others):
            entry.hide()

    def _record(self, student: str, entry: Entry, work: str) -> Record:
        """Raises UserError, with the reason, unless it is for the work and the terms of now."""
        course, name, lesson = self.course, self.book.name, self._lesson
        notebook = course.graded(student, name)
        record = records.read_record(notebook.parent)
        if record is None and notebook.is_file():
            record = self._by_nbgrader(student, entry, work)
        elif record is None or record.work not in ("", work):
            raise UserError(_NOT_YET)
        if record.status != "graded":
            return record
        if self._unreleased or not notebook.is_file():
            raise UserError(self._unreleased or _NOT_YET)
        now = lesson and terms(course, name, student, self.book.cells.cell_points, lesson.digest)
        points = {question: basis.points for question, basis in record.bases.items()}
        if points != self.book.points or record.terms not in ("", now):
            raise UserError(_OTHER_TERMS)
        return record

    def _by_nbgrader(self, student: str, entry: Entry, work: str) -> Record:
        """The record of work that nbgrader ran in a kernel."""
        course, name, lesson = self.course, self.book.name, self._lesson
        if lesson and {*lesson.exercise_names} & {*self.book.points} - {*_in_kernel(lesson)}:
            raise UserError("nbgrader could not judge it without the course's config. Grade again.")
        graded = course.graded(student, name)
        if not records.nbgrader_graded(course.submitted(student, name) / graded.name, graded, work):
            raise UserError(_NOT_YET if lesson else f"{_NOT_YET} {_AUTOGRADE}")
        notebook, bases = records.read_notebook(graded), {}
        for question, answer in notebook.digests(records.checksum).items():
            grade, comment = entry.grades.get(question), entry.comments.get(question)
            blank = bool(comment and comment.auto_comment == NO_RESPONSE)
            if grade is not None:
                points = notebook.questions[question].points
                bases[question] = Basis(answer, answer, points, grade.auto_score, blank=blank)
            elif question in entry.rows:  # it was withdrawn from nbgrader's tables for a while
                bases[question] = entry.rows[question].basis
        entry.regrade(bases)  # first, since formgrader's edits were made on this work
        if not lesson and (lacking := self.book.points.keys() - bases.keys()):
            raise UserError(f"The notebook lacks the cell {min(lacking)}. Put it in. {_AUTOGRADE}")
        return Record("graded", bases=bases)

    def _lateness(self, result: Result, by_hand: Timing) -> tuple[Lateness, tuple[str, ...]]:
        student, name, deadline = result.student, self.book.name, self._deadline
        folder = self.course.submitted(student, name)
        stamp = records.read_stamp(folder, self.course.settings.zone)
        if stamp is None and by_hand.timestamp:
            stamp = Stamp(*[by_hand.timestamp.replace(tzinfo=UTC)] * 2)
        whose = (*result.owners, *self._enrolled.named(student))
        extension = deadline.longest(self._enrolled.extensions(name, whose))
        extension = by_hand.extension if extension is None else extension
        score, penalty = result.raw_score or 0, by_hand.penalty
        sent = folder / records.SENDER  # written as it was collected
        flagged = datetime.fromtimestamp(sent.stat().st_mtime, UTC) if result.sender.late else None
        under = partial(deadline.judge, student, score, stamp, by_hand=penalty, flagged=flagged)
        unclaimed = {who: under(one) for who, one in self._enrolled.unclaimed[name].items()}
        late = in_doubt(under(extension), unclaimed)
        return late, (f"{TIMESTAMP} holds no date.",) * (stamp == Stamp() and not late.hold)


def _policy(course: Course) -> Policy | None:
    """The settings' late policy or, where they give none, nbgrader's."""
    if late := course.settings.late:
        rate = (late.percent_per_day or 100) / 100
        return None if late.policy == "none" else lambda _, score, s: score * rate * ceil(s / 86400)
    from nbgrader.plugins import LateSubmissionPlugin
    from nbgrader.preprocessors import AssignLatePenalties

    log = logging.getLogger(__name__)
    log.setLevel(logging.ERROR)
    parent = AssignLatePenalties(config=course.nbgrader_config, log=log)
    plugin = parent.plugin_class(parent=parent)
    is_off = type(plugin) is LateSubmissionPlugin and plugin.penalty_method == "none"
    return None if is_off else plugin.late_submission_penalty
