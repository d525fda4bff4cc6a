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
_SUBMISSION = """
    INSERT INTO submitted_assignment (id, assignment_id, student_id) VALUES (?, ?, ?)
    ON CONFLICT (assignment_id, student_id) DO UPDATE SET id = id RETURNING id
"""
_SUBMITTED_NOTEBOOK = """
    INSERT INTO submitted_notebook (id, notebook_id, assignment_id, flagged) VALUES (?, ?, ?, 0)
    ON CONFLICT (notebook_id, assignment_id) DO UPDATE SET id = id RETURNING id
"""
# A manual mark is always kept. It wants a second look only if what it marked has changed.
_GRADE = """
    INSERT INTO grade (id, notebook_id, cell_id, auto_score, needs_manual_grade)
    VALUES (?1, ?2, ?3, ?4, ?4 IS NULL)
    ON CONFLICT (cell_id, notebook_id) DO UPDATE SET auto_score = ?4, needs_manual_grade =
        iif(manual_score IS NULL, ?4 IS NULL, needs_manual_grade OR ?5 OR auto_score IS NOT ?4)
"""
_COMMENT = """
    INSERT INTO comment (id, notebook_id, cell_id, auto_comment) VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT (cell_id, notebook_id) DO UPDATE SET auto_comment = ?4
"""
_TIMESTAMP = """
    UPDATE submitted_assignment SET timestamp = ? WHERE assignment_id = ? AND student_id = ?
"""
_NO_PENALTY = """
    UPDATE submitted_notebook SET late_submission_penalty = NULL WHERE assignment_id IN
        (SELECT id FROM submitted_assignment WHERE assignment_id = ? AND student_id = ?)
"""
_STAMPED = """
    SELECT student_id, timestamp > duedate FROM submitted_assignment
    JOIN assignment ON assignment.id = assignment_id
    WHERE assignment_id = ? AND timestamp IS NOT NULL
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
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO student (id) VALUES (?)", [student])
            [[work]] = database.execute(_SUBMISSION, [_new_id(), self._assignment, student])
            [[notebook]] = database.execute(_SUBMITTED_NOTEBOOK, [_new_id(), self._notebook, work])
            for name, cell in self._graded.items():
                database.execute(_GRADE, [_new_id(), notebook, cell, scores.get(name), changed])
            for name, cell in self._commented.items():
                comment = "No response." if name in blank else None
                database.execute(_COMMENT, [_new_id(), notebook, cell, comment])

    def stamp(self, times: Mapping[str, datetime]) -> list[str]:
        """Enter when students handed in, and return those of them who missed the due date.

        The others of them lose any penalty.
        """
        with self._transaction() as database:
            for student, time in times.items():
                text = time.isoformat(" ", "microseconds")
                database.execute(_TIMESTAMP, [text, self._assignment, student])
            late = dict(database.execute(_STAMPED, [self._assignment]))
            on_time = [(self._assignment, student) for student in times if not late.get(student)]
            database.executemany(_NO_PENALTY, on_time)
        return [student for student in times if late.get(student)]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            raise ValueError(f"Cannot use {self._path}: {error}.") from error


def _new_id() -> str:
    return uuid.uuid4().hex
