"""The gradebook inside one transaction: each assignment's entries, and what a marker may do."""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from nbgrader import api
from sqlalchemy import select
from sqlalchemy.orm import Session, load_only

from graders._course.model.marks import Decision, Mark, number
from graders._course.store import tables
from graders._course.store.cells import Cells, find_notebook
from graders._course.store.entry import Entry
from graders._course.store.tables import MarkRow, ReplacedRow, RubricRow, SubmissionRow, Timing
from sumtrans import UserError

_WHOLE, _WORK = api.SubmittedAssignment, api.SubmittedNotebook
# nbgrader's models have sums among their columns, which are slow to load.
_COLUMNS = {
    _WHOLE: ("student_id", "timestamp", "extension"),
    _WORK: ("flagged", "late_submission_penalty"),
    api.Grade: ("cell_id", "auto_score", "manual_score", "extra_credit", "needs_manual_grade"),
    api.Comment: ("cell_id", "auto_comment", "manual_comment"),
}


class Gradebook:
    def __init__(self, session: Session) -> None:
        self.session = session

    def __contains__(self, assignment: str) -> bool:
        return find_notebook(self.session, assignment) is not None

    def __getitem__(self, assignment: str) -> "AssignmentBook":
        return AssignmentBook(self.session, assignment)


class AssignmentBook:
    def __init__(self, session: Session, name: str) -> None:
        self.session, self.name, self.cells = session, name, Cells(session, name)
        self.points = self.cells.points
        self._loaded = dict[str, dict[str, Entry]]()

    @cached_property
    def row(self) -> tables.AssignmentRow:
        if (row := self.session.get(tables.AssignmentRow, self.name)) is None:
            row = tables.AssignmentRow(assignment=self.name, release=tables.Release())
            self.session.add(row)
        return row

    def due(self, of_settings: datetime | None) -> datetime | None:
        """The settings' due date, which nbgrader's table then gets too; or else one set there."""
        theirs = self.cells.notebook.assignment
        ours = of_settings and of_settings.astimezone(UTC).replace(tzinfo=None)
        if ours or theirs.duedate == self.row.due:
            theirs.duedate = self.row.due = ours
        return of_settings or (theirs.duedate and theirs.duedate.replace(tzinfo=UTC))

    def other_notebooks(self) -> list[Any]:
        """nbgrader's rows for those that are not named as the assignment."""
        return [one for one in self.cells.notebook.assignment.notebooks if one.name != self.name]

    def entries(self, question: str | None = None, student: str | None = None) -> dict[str, Entry]:
        """By student, as they are stored. With `question` they hold no other."""
        session, cells = self.session, self.cells
        whose = {"assignment": self.name} | ({"student": student} if student else {})
        rows = session.scalars(select(SubmissionRow).filter_by(**whose))
        entries = {row.student: Entry(session, cells, row) for row in rows}
        whose |= {"question": question} if question else {}
        for mark in session.scalars(select(MarkRow).filter_by(**whose)):
            entries[mark.student].rows[mark.question] = mark
        for name, whole in self._of_nbgrader(_WHOLE, student):
            (entries.get(name) or entries.setdefault(name, self.new_entry(name))).whole = whole
        for name, work in self._of_nbgrader(_WORK, student):
            entries[name].work = work
        for table, questions in ((api.Grade, cells.graded), (api.Comment, cells.commented)):
            ids = [cell for cell, name in questions.items() if question in (None, name)]
            for name, row in self._of_nbgrader(table, student, table.cell_id.in_(ids)):
                theirs = entries[name].grades if table is api.Grade else entries[name].comments
                theirs[questions[row.cell_id]] = row
        return entries

    def _of_nbgrader(self, table: Any, student: str | None, *conditions: Any) -> Any:
        """The rows of one of nbgrader's tables, each with its student."""
        notebook, columns = self.cells.notebook, (getattr(table, name) for name in _COLUMNS[table])
        query = select(_WHOLE.student_id, table).select_from(_WHOLE).options(load_only(*columns))
        query = query.where(_WHOLE.assignment_id == notebook.assignment_id, *conditions)
        query = query.where(_WHOLE.student_id == student) if student else query
        if table is not _WHOLE:
            query = query.join(_WORK).where(_WORK.notebook_id == notebook.id)
        if table not in (_WHOLE, _WORK):
            query = query.join(table, table.notebook_id == _WORK.id)
        return self.session.execute(query).all()

    def new_entry(self, student: str) -> Entry:
        row = SubmissionRow(assignment=self.name, student=student, shown=Timing(), by_hand=Timing())
        self.session.add(row)
        return Entry(self.session, self.cells, row)

    def marks(self, question: str) -> dict[str, Mark]:
        """By student, for all work that has a score. It reads no file, so it is quick."""
        return {s: entry.rows[question].mark for s, entry in self._markable(question).items()}

    def give(self, student: str, question: str, decision: Decision, confirm: bool = True) -> Mark:
        """Replace a decision. Without `confirm`, as for an edited comment, every hold stays."""
        entry, mark = self._find(student, question)
        if decision.score is not None and not 0 <= decision.score <= mark.points:
            raise UserError(f"A mark for {question} lies from 0 to {number(mark.points)}.")
        if decision.text and question not in self.cells.commented.values():
            raise UserError(f"{question} has no answer cell to comment on.")
        decision = replace(decision, extra=mark.decision.extra, time=datetime.now(UTC))
        return entry.decide(question, mark.decided(decision, confirm))

    def restore(self, student: str, question: str, version: int, origin: str = "") -> Mark:
        """Undo: the decision that the mark had at `version`, and with it each hold that it had."""
        entry, mark = self._find(student, question)
        earlier = (old for last, old in self.history(student, question) if last >= version)
        decision = replace(next(earlier, mark.decision), origin=origin)
        return entry.decide(question, mark.restored(decision))

    def put(self, student: str, question: str, mark: Mark) -> Mark:
        return self._find(student, question)[0].decide(question, mark)

    def history(self, student: str, question: str) -> list[tuple[int, Decision]]:
        """The replaced decisions, oldest first, each with the last version that had it."""
        key = dict(assignment=self.name, student=student, question=question)
        rows = self.session.scalars(select(ReplacedRow).filter_by(**key).order_by("version"))
        return [(row.version, row.decision) for row in rows]

    def rubric(self, question: str) -> tuple[str, str] | None:
        """The rubric in use, and the digest of the one that it was copied from."""
        row = self.session.get(RubricRow, (self.name, question))
        return (row.rubric, row.copied_from) if row else None

    def keep_rubric(self, question: str, rubric: str, copied_from: str) -> None:
        key = dict(assignment=self.name, question=question)
        self.session.merge(RubricRow(**key, rubric=rubric, copied_from=copied_from))

    def numbers(self) -> dict[str, int]:
        """What stands for each student before markers. Late work changes nobody's number."""
        rows = list(self.session.scalars(select(SubmissionRow).filter_by(assignment=self.name)))
        new = [row for row in rows if row.current and not row.number]
        new.sort(key=lambda row: hashlib.sha256(f"{self.name}/{row.student}".encode()).digest())
        for n, row in enumerate(new, 1 + max((row.number or 0 for row in rows), default=0)):
            row.number = n
        return {row.student: row.number for row in rows if row.number}

    def _markable(self, question: str) -> dict[str, Entry]:
        if question not in self._loaded:
            entries = self.entries(question).items() if question in self.points else ()
            self._loaded[question] = {s: e for s, e in entries if e.row.current and e.rows}
            for entry in self._loaded[question].values():
                entry.take_edits()
        return self._loaded[question]

    def _find(self, student: str, question: str) -> tuple[Entry, Mark]:
        if (entry := self._markable(question).get(student)) is None:
            raise UserError(f"{student} has no graded answer to {question}.")
        return entry, entry.rows[question].mark
