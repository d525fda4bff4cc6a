"""What a student's feedback shows of their autograded notebook, in its order.

That is the answers, the text that they added and the figures. Check cells, which may hold hidden
tests, are never shown, and neither is any output's text or HTML.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from graders._course.model.marks import Mark, number
from graders._course.model.notebook import GradedNotebook, Question, is_added, roles, typed
from graders._course.model.results import Result
from graders._course.model.untrusted import Json
from graders._course.store import Course, records
from graders._judge.verdict import Verdict


@dataclass(frozen=True)
class MarkedAnswer:
    question: Question
    mark: Mark
    verdict: Verdict | None  # None for what a marker judges
    is_empty: bool  # a written answer that was left as it was released

    @property
    def title(self) -> str:
        return re.sub(r"^written_", "Written question ", self.question.name)

    @property
    def prompt(self) -> Json | None:
        asks = self.question.is_written or roles(self.question.test).get("task")
        return self.question.prompt if asks else None

    @property
    def code(self) -> str:
        cell = self.question.answer
        return typed(cell) if cell and cell["cell_type"] == "code" else ""

    @property
    def comment(self) -> str:
        """As Markdown that keeps its lines."""
        return self.mark.decision.comment.replace("\n", "  \n")

    @property
    def score(self) -> str:
        is_known = self.mark.by_hand or not self.mark.pending
        return f"{number(self.mark.score) if is_known else '?'} / {number(self.mark.points)}"

    @property
    def outcome(self) -> str:
        """It never says why a mark is held: that is for the instructor."""
        if self.mark.pending:
            return "to be confirmed" if self.mark.by_hand else "not marked yet"
        if self.mark.by_hand:
            return "marked by your instructor"
        if self.verdict is None:
            return "not attempted" if self.is_empty else ""
        is_partial = self.verdict.status == "failed" and self.verdict.points
        return "partly right" if is_partial else self.verdict.status.replace("_", " ")


# An answer, a Markdown cell that the student added, or a code cell whose figures are shown.
Block = MarkedAnswer | Json


def read(course: Course, result: Result) -> tuple[list[Block], GradedNotebook]:
    """Nothing for work that has no score."""
    if result.score is None:
        return [], GradedNotebook([])
    notebook = records.read_notebook(course.graded(result.student, result.assignment))
    return list(_blocks(result, notebook, released(course, result.assignment))), notebook


def released(course: Course, assignment: str) -> GradedNotebook:
    path = course.release(assignment)
    return cached_notebook(path) if path.is_file() else GradedNotebook([])


def cached_notebook(path: Path) -> GradedNotebook:
    """It is read again when its file changes."""
    return _notebook(path, records.last_written(path))


@lru_cache(maxsize=64)
def _notebook(path: Path, written: object) -> GradedNotebook:
    return records.read_notebook(path)


def is_untouched(question: Question, release: GradedNotebook) -> bool:
    """Whether the answer's cell is empty, or as it was released."""
    stub, cell = release.answers.get(question.name), question.answer
    return bool(cell and not cell.get("attachments") and typed(cell) in ("", stub and typed(stub)))


def headline(result: Result) -> list[str]:
    """The score or why there is none, then what else the student should know of it."""
    if result.score is None:
        ours = {
            "grader_fault": "The grader failed, through no fault of yours.",
            "not_graded": "This version of your work has not been graded yet.",
        }
        return ["This submission has no score.", ours.get(result.status, result.reason)]
    waits = " so far: your instructor has yet to mark or confirm some of it." * result.pending
    lines = [f"{number(result.score)} / {number(result.max_score)}{waits}"]
    if result.penalty:
        return [*lines, f"A late penalty of {number(result.penalty)} has been taken off."]
    return [*lines, "Handed in late."] if result.late else lines


def _blocks(result: Result, notebook: GradedNotebook, release: GradedNotebook) -> Iterator[Block]:
    verdicts = {verdict.exercise: verdict for verdict in result.verdicts}
    marked = (one for name, one in notebook.questions.items() if name in result.marks)
    starts = {id(question.answer or question.test): question for question in marked}
    for cell in notebook.cells:
        if question := starts.get(id(cell)):
            is_empty = question.is_written and is_untouched(question, release)
            mark, verdict = result.marks[question.name], verdicts.get(question.name)
            yield MarkedAnswer(question, mark, verdict, is_empty)
        elif cell["cell_type"] == "markdown" and is_added(cell):
            yield cell
        if cell.get("outputs") and (roles(cell).get("solution") or not roles(cell).get("grade")):
            yield cell
