"""Which assignments, questions and students a marker is given."""

from collections.abc import Sequence
from typing import NamedTuple

from graders._catalogue import question_of
from graders._course.marking import answers, rubric
from graders._course.marking.queue import MarkingQueue
from graders._course.model.students import choose, listed
from graders._course.store import Course, standing
from sumtrans import UserError


class Share(NamedTuple):
    """One marker's part of the students."""

    part: int
    parts: int

    @classmethod
    def parse(cls, text: str) -> "Share":
        part, _, parts = (word.strip() for word in text.partition("/"))
        if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
            raise UserError(f"A share is written like 2/3, for the second of three: not {text!r}.")
        return cls(int(part), int(parts))

    def has(self, number: int) -> bool:
        return (number - self.part) % self.parts == 0

    def start(self, queues: Sequence[MarkingQueue]) -> dict[str, str]:
        """Where the page opens: at the first question with an answer that waits in this share."""
        first = next((one for one in queues if any(map(self.has, one.waiting()))), queues[0])
        share = f"{self.part}/{self.parts}"
        return {"assignment": first.assignment, "question": first.question, "share": share}


def question_named(typed: str, known: list[str]) -> str:
    """An exercise may also be named by its check cell."""
    return choose("question", typed if typed in known else question_of(typed.strip()), known)


def graded_assignments(course: Course, assignment: str | None) -> tuple[list[str], list[str]]:
    """Those that have graded work, with the gradebook brought up to date; and what to report."""
    names, report = [], []
    for name in course.handed_in(assignment):
        results = standing.results(course, name)
        if left_out := [result.student for result in results if result.score is None]:
            report.append(f"{name}: left out, as their work is not graded: {listed(left_out, 10)}.")
        if len(left_out) == len(results):
            continue
        names.append(name)
        report += rubric.misplaced(rubric.own_file(course, name), answers.questions(course, name))
        held = {q for result in results for q, mark in result.marks.items() if mark.holds}
        with course.gradebook() as book:
            count = sum(MarkingQueue(course, book[name], question).rescored for question in held)
        report += [f"{name}: marks rescored by their rubric items: {count}."] * bool(count)
    if not names:
        raise UserError("There is no graded work to mark. Run `sumtrans course grade` first.")
    return names, report


def queues(course: Course, assignments: Sequence[str], named: Sequence[str]) -> list[MarkingQueue]:
    """Of the `named` questions; or else of the written ones, and of exercises with a held mark."""
    every = {assignment: answers.questions(course, assignment) for assignment in assignments}
    known = list(dict.fromkeys(name for names in every.values() for name in names))
    wanted = {question_named(typed, known) for typed in named}
    found = []
    for assignment in assignments:
        with course.gradebook() as gradebook:
            book = gradebook[assignment]
            for name, question in every[assignment].items():
                waits = (mark.pending for mark in book.marks(name).values()) if not named else ()
                if name in wanted or (question.is_written and not named) or any(waits):
                    found.append(MarkingQueue(course, book, name))
    return found
