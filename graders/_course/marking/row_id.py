"""The first cell of a sheet's row: whose answer it is, and how things stood when it was written.

So a sheet can come back days later, sorted or cut down, and with ids that a spreadsheet has
turned into numbers. A row that nobody touched changes nothing, and a stale one is noticed.
"""

import re
from functools import partial
from typing import NamedTuple

from graders._course.marking.answers import ShownAnswer
from graders._course.marking.queue import MarkingQueue
from graders._course.marking.rubric import Draft, Rubric
from graders._course.store import upgrade
from graders._course.store.records import short_digest
from sumtrans import UserError

_FORM = re.compile(r"r(\d{1,6})-(\d{1,9})-(\d{1,2})" + "-([0-9a-f]{6})" * 6)


class RowId(NamedTuple):
    number: int  # the student's
    version: int  # the mark's
    item_count: int
    place: str  # this and the rest are digests: of the student, the assignment and the question
    items: str  # of the rubric's items, which the row names by their numbers
    answer: str
    rubric_cell: str
    score_cell: str
    comment_cell: str

    @classmethod
    def of(cls, queue: MarkingQueue, student: str, cells: Draft) -> "RowId":
        mark, count = queue.marks[student], len(queue.rubric.items)
        digests = place(queue, student), _items(queue.rubric, count), mark.answer[:6]
        return cls(queue.numbers[student], mark.version, count, *digests, *_cells(cells))

    @classmethod
    def parse(cls, text: str, queue: MarkingQueue) -> "RowId":
        today = partial(place, queue), partial(ShownAnswer, queue.asked)
        text = upgrade.row_id(text, queue.book, queue.question, *today)
        if not (match := _FORM.fullmatch(text.casefold())):
            raise UserError(f"the row_id {text!r} is not as it was written")
        return cls(int(match[1]), int(match[2]), int(match[3]), *match.groups()[3:])

    def __str__(self) -> str:
        return "r" + "-".join(map(str, self))

    def edits(self, cells: Draft) -> list[bool]:
        """Whether each of the rubric, score and comment cells differs from what was written."""
        then = self.rubric_cell, self.score_cell, self.comment_cell
        return [old != new for old, new in zip(then, _cells(cells), strict=True)]

    def numbers_items_as(self, rubric: Rubric) -> bool:
        return _items(rubric, self.item_count) == self.items


def code(number: int) -> str:
    """What stands for a student's id, as on the marking page."""
    return f"Student {number}"


def place(queue: MarkingQueue, student: str) -> str:
    """The seed keeps a marker who knows the class from working out whose row it is."""
    return short_digest(queue.asked.course.seed, student, queue.assignment, queue.question)[:6]


def _items(rubric: Rubric, count: int) -> str:
    return short_digest([item.key for item in rubric.items[:count]])[:6]


def _cells(cells: Draft) -> list[str]:
    """They do not depend on how a spreadsheet spells a number or ends a line."""
    score = None if cells.score is None else f"{cells.score:.4f}"
    return [short_digest(value)[:6] for value in (cells.items, score, cells.words)]
