"""One submission's marks in the gradebook, and their mirror in nbgrader's tables.

Whatever differs there from what was last mirrored is an edit made in formgrader, and is taken in.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from nbgrader import api
from sqlalchemy import delete, select
from sqlalchemy.orm import Session, load_only

from graders._course.model.marks import Basis, Decision, Mark
from graders._course.store.cells import Cells
from graders._course.store.tables import MarkRow, ReplacedRow, SubmissionRow, Timing

FORMGRADER = "formgrader"
NO_RESPONSE = "No response."
_NO_POINTS = Basis("", "", 0, 0)  # of an answer cell that takes only a comment


@dataclass
class Entry:
    session: Session
    cells: Cells
    row: SubmissionRow
    rows: dict[str, MarkRow] = field(default_factory=dict)  # these three by question
    grades: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, Any] = field(default_factory=dict)
    whole: Any = None  # nbgrader's SubmittedAssignment
    work: Any = None  # and its SubmittedNotebook

    @property
    def marks(self) -> dict[str, Mark]:
        """Also of the questions that have left the lesson."""
        return {question: row.mark for question, row in self.rows.items()}

    def put(self, question: str, mark: Mark) -> None:
        """Store a mark, and keep the decision that it replaces."""
        key = dict(assignment=self.row.assignment, student=self.row.student, question=question)
        if (row := self.rows.get(question)) is None:
            self.session.add(row := self.rows.setdefault(question, MarkRow(**key)))
        elif mark.decision != row.decision and mark.version > row.version:
            self.session.add(ReplacedRow(**key, version=row.version, decision=row.decision))
        row.basis, row.decision, row.version = mark.basis, mark.decision, mark.version

    def regrade(self, bases: Mapping[str, Basis]) -> None:
        unscored = dict.fromkeys(self.cells.commented.values(), _NO_POINTS)
        for question, basis in {**unscored, **bases}.items():
            row = self.rows.get(question)
            if row is None or row.basis != basis:
                self.put(question, row.mark.regraded(basis) if row else Mark(basis))

    def take_edits(self) -> None:
        """Take in what was changed in nbgrader's tables."""
        row, is_mirror = self.row, self.work is not None and self.work.id == self.row.mirror
        if self.whole is not None:
            penalty = self.work.late_submission_penalty if self.work else row.shown.penalty
            found = Timing(self.whole.timestamp, self.whole.extension, penalty)
            shown = asdict(row.shown if is_mirror else Timing())
            edits = {key: value for key, value in asdict(found).items() if value != shown[key]}
            row.by_hand, row.shown = replace(row.by_hand, **edits), found
        if self.work is None:
            return
        row.starred = bool(self.work.flagged)
        for question, mark in self.marks.items():
            edited = _edited(mark, self.grades.get(question), self.comments.get(question))
            # Rows that nbgrader has made anew are empty, which is nobody's decision.
            if edited and (is_mirror or not edited.decision.is_empty):
                self.decide(question, edited)

    def show(self, timing: Timing, name: str) -> None:
        """Mirror all of it, for formgrader and nbgrader's feedback."""
        session, notebook = self.session, self.cells.notebook
        self.add_student(name)
        if self.whole is None:
            whose = dict(assignment_id=notebook.assignment_id, student_id=self.row.student)
            self.whole = api.SubmittedAssignment(id=api.new_uuid(), **whose)
        if self.work is None:
            place = dict(notebook_id=notebook.id, assignment_id=self.whole.id)
            self.work = api.SubmittedNotebook(id=api.new_uuid(), flagged=self.row.starred, **place)
            session.add_all([self.whole, self.work])
        self.whole.timestamp, self.whole.extension = timing.timestamp, timing.extension
        self.work.late_submission_penalty = timing.penalty
        self.row.mirror, self.row.shown = self.work.id, timing
        for table, rows, questions in self.tables():
            for cell in (cell for cell in questions if questions[cell] not in rows):
                rows[questions[cell]] = table(cell_id=cell, notebook_id=self.work.id)
                session.add(rows[questions[cell]])
        self.mirror(*self.rows)

    def hide(self) -> None:
        """Take work with no score out of nbgrader's tables, where it would count as a zero."""
        if self.work is None:
            return
        for question in (self.grades | self.comments).keys() - self.rows.keys():
            self.put(question, Mark(_NO_POINTS))  # only nbgrader has seen it: keep its manual marks
        self.take_edits()
        self.session.flush()
        run, work, whole = self.session.execute, api.SubmittedNotebook, api.SubmittedAssignment
        for table, _, cells in self.tables():
            run(delete(table).where(table.cell_id.in_(cells), table.notebook_id == self.work.id))
        run(delete(work).filter_by(id=self.work.id))
        others = select(work.id).filter_by(assignment_id=self.whole.id).exists()
        run(delete(whole).filter_by(id=self.whole.id).where(~others))
        self.work, self.grades, self.comments = None, {}, {}

    def add_student(self, name: str) -> None:
        """Enter the student in nbgrader's table, with a name unless they have one there."""
        names = load_only(api.Student.first_name, api.Student.last_name)
        if (student := self.session.get(api.Student, self.row.student, options=[names])) is None:
            self.session.add(student := api.Student(id=self.row.student))
        if not student.first_name and student.last_name in (None, student.id):
            name = re.sub("[<>]", "", name).strip()  # formgrader puts a name into HTML as it is
            last, _, first = name.partition(",") if "," in name else name.rpartition(" ")[::-1]
            student.first_name, student.last_name = first.strip(), last.strip()

    def decide(self, question: str, mark: Mark) -> Mark:
        self.put(question, mark)
        self.mirror(question)
        return mark

    def tables(self) -> Iterator[tuple[Any, dict[str, Any], dict[str, str]]]:
        """Each of nbgrader's two, with its rows by question and its cells' questions."""
        yield api.Grade, self.grades, self.cells.graded
        yield api.Comment, self.comments, self.cells.commented

    def mirror(self, *questions: str) -> None:
        for question in questions:
            mark = self.rows[question].mark
            if grade := self.grades.get(question):
                grade.auto_score, grade.needs_manual_grade = mark.auto, mark.pending
                grade.manual_score, grade.extra_credit = mark.decision.score, mark.decision.extra
            if comment := self.comments.get(question):
                comment.manual_comment = mark.decision.text or None
                comment.auto_comment = NO_RESPONSE if mark.basis.blank else None


def _edited(mark: Mark, grade: Any, comment: Any) -> Mark | None:
    """The mark as nbgrader's rows have it, if that differs.

    Formgrader clears `needs_manual_grade` when a score is typed or Resolve is pressed.
    """
    decision: Decision = mark.decision
    if comment and (comment.manual_comment or "").strip() != decision.text:
        decision = decision.with_text(comment.manual_comment or "")
    confirmed = False
    if grade:
        given = replace(decision, score=grade.manual_score, extra=grade.extra_credit)
        confirmed = not grade.needs_manual_grade and (given != decision or mark.pending)
        decision = replace(given, by_rubric=given.by_rubric and given.score == decision.score)
    if decision == mark.decision and not (confirmed and decision.seen != mark.basis):
        return None
    decision = replace(decision, marker=FORMGRADER, time=datetime.now(UTC), origin="")
    if confirmed:
        return mark.restored(replace(decision, seen=mark.basis))
    return mark.decided(decision, confirm=False)
