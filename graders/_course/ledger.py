"""Writes marks into nbgrader's gradebook, in one transaction for each submission.

nbgrader's own classes commit cell by cell, so a kill could leave half a submission, and their
queries slow down as the class grows.
"""

import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime

from graders._course.course import Course

_NOTEBOOK = """
    SELECT assignment.id, notebook.id FROM notebook
    JOIN assignment ON assignment.id = notebook.assignment_id
    WHERE assignment.name = :name AND notebook.name = :name
"""
_CELLS = """
    SELECT name, base_cell.id, coalesce(grade_cells.max_score, task_cells.max_score), type
    FROM base_cell
    LEFT JOIN grade_cells ON grade_cells.id = base_cell.id
    LEFT JOIN task_cells ON task_cells.id = base_cell.id
    WHERE notebook_id = ?
"""
_SCORES = """
    SELECT student_id, base_cell.name, auto_score FROM grade
    JOIN base_cell ON base_cell.id = grade.cell_id AND base_cell.notebook_id = ?
    JOIN submitted_notebook ON submitted_notebook.id = grade.notebook_id
    JOIN submitted_assignment ON submitted_assignment.id = submitted_notebook.assignment_id
"""
_ITS_SUBMISSION = "assignment_id = :assignment AND student_id = :student"
_NEW_STUDENT = "INSERT OR IGNORE INTO student (id) VALUES (:student)"
_NEW_SUBMISSION = """
    INSERT OR IGNORE INTO submitted_assignment (id, assignment_id, student_id)
    VALUES (:id, :assignment, :student)
"""
_NEW_NOTEBOOK = f"""
    INSERT OR IGNORE INTO submitted_notebook (id, notebook_id, assignment_id, flagged)
    SELECT :id, :notebook, id, 0 FROM submitted_assignment WHERE {_ITS_SUBMISSION}
"""
_SUBMITTED_NOTEBOOK = f"""
    SELECT id FROM submitted_notebook WHERE notebook_id = :notebook
    AND assignment_id = (SELECT id FROM submitted_assignment WHERE {_ITS_SUBMISSION})
"""
# A manual mark is always kept. It wants a second look only if what it marked has changed.
_GRADE = """
    INSERT INTO grade (id, notebook_id, cell_id, auto_score, needs_manual_grade)
    VALUES (:id, :work, :cell, :score, :score IS NULL)
    ON CONFLICT (cell_id, notebook_id) DO UPDATE SET auto_score = :score, needs_manual_grade =
        CASE WHEN manual_score IS NULL THEN :score IS NULL
        ELSE needs_manual_grade OR :changed OR auto_score IS NOT :score END
"""
_COMMENT = """
    INSERT INTO comment (id, notebook_id, cell_id, auto_comment) VALUES (:id, :work, :cell, :text)
    ON CONFLICT (cell_id, notebook_id) DO UPDATE SET auto_comment = :text
"""
_TIMESTAMP = f"UPDATE submitted_assignment SET timestamp = :time WHERE {_ITS_SUBMISSION}"
_LATE_OR_PENALISED = """
    SELECT student_id FROM submitted_notebook
    JOIN submitted_assignment AS work ON work.id = submitted_notebook.assignment_id
    JOIN assignment ON assignment.id = work.assignment_id
    WHERE notebook_id = ? AND timestamp IS NOT NULL
    AND (timestamp > duedate OR late_submission_penalty IS NOT NULL)
"""


class Ledger:
    """One assignment's part of the gradebook."""

    def __init__(self, course: Course, assignment: str) -> None:
        self._path = course.database
        with self._transaction() as database:
            found = database.execute(_NOTEBOOK, {"name": assignment}).fetchone()
            if not found:
                raise ValueError(
                    f"The gradebook lacks {assignment}. "
                    f"Run `nbgrader generate_assignment {assignment} --force`."
                )
            self._assignment, self._notebook = found
            cells = database.execute(_CELLS, [self._notebook]).fetchall()
        self.points: dict[str, float] = {n: worth for n, _, worth, _ in cells if worth is not None}
        self._graded = {name: key for name, key, worth, _ in cells if worth is not None}
        self._commented = {name: key for name, key, _, kind in cells if kind != "GradeCell"}

    def students(self) -> set[str]:
        """All of the course's."""
        with self._transaction() as database:
            return {student for (student,) in database.execute("SELECT id FROM student")}

    def auto_scores(self) -> dict[str, dict[str, float | None]]:
        """By student and cell."""
        scores = defaultdict[str, dict[str, float | None]](dict)
        with self._transaction() as database:
            for student, cell, score in database.execute(_SCORES, [self._notebook]):
                scores[student][cell] = score
        return dict(scores)

    def enter(
        self, student: str, scores: Mapping[str, float], blank: Collection[str], changed: bool
    ) -> None:
        """Replace the automatic marks. A cell that is not in `scores` is left to a marker."""
        whose = dict(student=student, assignment=self._assignment, notebook=self._notebook)
        with self._transaction() as database:
            for statement in (_NEW_STUDENT, _NEW_SUBMISSION, _NEW_NOTEBOOK):
                database.execute(statement, _row(**whose))
            [[work]] = database.execute(_SUBMITTED_NOTEBOOK, whose)
            for name, cell in self._graded.items():
                score = scores.get(name)
                database.execute(_GRADE, _row(work=work, cell=cell, score=score, changed=changed))
            for name, cell in self._commented.items():
                text = "No response." if name in blank else None
                database.execute(_COMMENT, _row(work=work, cell=cell, text=text))

    def stamp(self, times: Mapping[str, datetime]) -> None:
        """Enter when students handed in."""
        with self._transaction() as database:
            for student, time in times.items():
                whose = dict(student=student, assignment=self._assignment)
                database.execute(_TIMESTAMP, whose | {"time": time.isoformat(" ", "microseconds")})

    def late_or_penalised(self) -> set[str]:
        """The students whose penalty a late policy might change."""
        with self._transaction() as database:
            return {student for [student] in database.execute(_LATE_OR_PENALISED, [self._notebook])}

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            raise ValueError(f"Cannot use {self._path}: {error}.") from error


def _row(**values: object) -> dict[str, object]:
    return {"id": uuid.uuid4().hex, **values}
