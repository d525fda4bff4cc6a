"""One question's marks for the whole class, inside one transaction of the gradebook.

The page and the sheets both mark through this, so a score, its items and the rubric are always
stored together.
"""

from dataclasses import replace
from itertools import groupby

from graders._course.marking import rubric
from graders._course.marking.answers import Asked
from graders._course.marking.rubric import FULL, NOTHING, Draft, Rubric
from graders._course.model.marks import Decision, Mark
from graders._course.store import Course, records
from graders._course.store.gradebook import AssignmentBook
from sumtrans import UserError


class MarkingQueue:
    """Opening it rescores the marks that a change of the rubric or the points has left behind.

    The lesson's rubric is copied into the gradebook when it is first used, so that no upgrade
    changes a mark.
    """

    def __init__(self, course: Course, book: AssignmentBook, question: str) -> None:
        if question not in book.points:
            raise UserError(f"The gradebook lacks {question[:40]}. Run `sumtrans course release`.")
        self.asked, self._book = Asked(course, book.name, question), book
        self.assignment, self.question, self.points = book.name, question, book.points[question]
        self.marks, self.numbers = book.marks(question), book.numbers()
        in_file = rubric.of_question(course, book.name, question)
        self._file_digest = records.short_digest(in_file.model_dump_json())
        self._kept = book.rubric(question)
        self.rubric = Rubric.model_validate_json(self._kept[0]) if self._kept else in_file
        self.rescored = self._rescore()

    @property
    def notice(self) -> str:
        if not self._kept or self._kept[1] == self._file_digest:
            return ""
        return (
            f"The file with the rubric of {self.question} has changed since marking began, and is "
            "not read again. Edit the rubric on the marking page."
        )

    @property
    def version(self) -> str:
        """Of the rubric and the points."""
        return records.short_digest(self.rubric.model_dump_json(), self.points)

    def groups(self) -> dict[str, int]:
        """For each student, the lowest number of those with an equal answer. It picks their share.

        Equal answers stand together, in an order that has nothing to do with names. An exercise is
        never equal to another, nor is an empty cell whose answer may lie elsewhere.
        """
        empty = self.asked.release.digests(records.checksum)[self.question]
        first, found = dict[str, int](), {}
        for student in sorted(self.marks, key=lambda s: (self.marks[s].answer, self.numbers[s])):
            mark, number = self.marks[student], self.numbers[student]
            apart = not self.asked.is_written or (mark.answer == empty and not mark.basis.blank)
            found[student] = number if apart else first.setdefault(mark.answer, number)
        return found

    def waiting(self) -> list[int]:
        """The group of each answer whose mark is not final."""
        return [group for student, group in self.groups().items() if self.marks[student].pending]

    def history(self, student: str) -> list[Decision]:
        """The mark and those that it replaced, newest first. One page's run of keys counts once."""
        replaced = [decision for _, decision in self._book.history(student, self.question)]
        given = [self.marks[student].decision, *reversed(replaced)] if student in self.marks else []
        runs = groupby(given, lambda one: (one.marker, one.origin.partition("/")[0]))
        return [next(run) for _, run in runs]

    def give(self, student: str, draft: Draft, marker: str, origin: str) -> None:
        """Store a score with its comment. The caller has checked that the marker saw the answer."""
        if not set(draft.items) <= set(self.rubric.keys):
            raise UserError("an item that it uses is no longer in the rubric")
        by_rubric = bool(draft.items) and draft.score is None
        decision = Decision(
            score=self.rubric.score(draft.items, self.points) if by_rubric else draft.score,
            items=draft.items,
            by_rubric=by_rubric,
            faults=self.rubric.lines(draft.items, with_costs=by_rubric),
            comment=draft.words,
            marker=marker,
            origin=origin,
        )
        self.marks[student] = self._book.give(student, self.question, decision)
        if not self._kept and set(draft.items) - {FULL, NOTHING}:
            self._keep_rubric()

    def comment(self, student: str, draft: Draft, marker: str, origin: str) -> None:
        """Store the comment alone. The score stays as it is, and so does any hold."""
        before = self.marks[student].decision
        decision = replace(before, comment=draft.words, marker=marker, origin=origin)
        self.marks[student] = self._book.give(student, self.question, decision, confirm=False)

    def restore(self, student: str, version: int, origin: str) -> None:
        self.marks[student] = self._book.restore(student, self.question, version, origin)
        self._follow_rubric(student, self.marks[student])

    def change_rubric(self, new: Rubric) -> int:
        """Rescore all who have its items, and return how many scores changed."""
        self.rubric = new
        self._keep_rubric()
        return self._rescore()

    def _keep_rubric(self) -> None:
        self._kept = self.rubric.model_dump_json(), self._file_digest
        self._book.keep_rubric(self.question, *self._kept)

    def _rescore(self) -> int:
        with_items = [(s, mark) for s, mark in self.marks.items() if mark.decision.items]
        return sum(self._follow_rubric(student, mark) for student, mark in with_items)

    def _follow_rubric(self, student: str, mark: Mark) -> bool:
        """Bring a mark's items, lines and score up to date, and say whether its score changed."""
        given = mark.decision
        items, score = tuple(key for key in given.items if key in self.rubric.keys), given.score
        if given.by_rubric:
            items = items or (FULL,)  # its only fault has left the rubric
            score = self.rubric.score(items, self.points)
        faults = self.rubric.lines(items, with_costs=given.by_rubric)
        if (rescored := mark.rescored(score, items, faults)) != mark:
            self.marks[student] = self._book.put(student, self.question, rescored)
        return score != given.score
