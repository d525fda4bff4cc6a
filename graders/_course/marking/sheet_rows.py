"""The rows of a marking sheet, however a spreadsheet has saved it.

By its `RowId` a row can come back days later, sorted, and with an id that a spreadsheet has turned
into a number. A row that nobody touched changes nothing, and a stale one is noticed.
"""

import math
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from graders._course.marking.answers import ShownAnswer
from graders._course.marking.queue import MarkingQueue
from graders._course.marking.rubric import Draft, Rubric
from graders._course.store import sheets, upgrade
from graders._course.store.records import short_digest
from sumtrans import UserError

COLUMNS = (
    "row_id", "student_id", "assignment", "question", "answer", "rubric", "score", "max_score",
    "comment", "note",
)  # fmt: skip

_ROW_ID = re.compile(r"r(\d{1,6})-(\d{1,9})-(\d{1,2})" + "-([0-9a-f]{6})" * 6)
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_GUARD = re.compile(r"^'(?=\s*[=+@-])")
_FAILED_FORMULA = re.compile(r"#[\w/]+[?!]|#N/A|Err:\d+")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class SheetRow:
    def __init__(self, row: sheets.Row, columns: list[str]) -> None:
        self.number, self._overflows = row.number, any(row.texts[len(columns) :])
        self.cells = {name: row[at] for at, name in enumerate(columns)}

    def __getitem__(self, column: str) -> str:
        text = self.cells.get(column, "")
        if _NOT_UTF8.search(text):
            raise UserError(f"the {column} is not in UTF-8. Save the sheet as 'CSV UTF-8'")
        if _FAILED_FORMULA.fullmatch(text):
            raise UserError(
                f"the {column} is {text}, as a spreadsheet took it for a formula. "
                "Type it again, after an apostrophe"
            )
        return _GUARD.sub("", text)

    def amount(self, column: str) -> float | None:
        if not (text := self[column].removeprefix("'")):
            return None
        if not _NUMBER.fullmatch(text):
            raise UserError(f"the {column} {text[:40]!r} is not a number from 0 up")
        return float(text.replace(",", "."))

    def typed(self) -> Draft:
        """Its rubric, score and comment, with the items as their numbers."""
        if self._overflows:
            raise UserError("it has more cells than the header. Is a comma left unquoted?")
        listed = re.sub(r"^(\d)[.,]0+$", r"\1", self["rubric"].removeprefix("'"))
        if not re.fullmatch(r"[\d\s,;.+&]*", listed, re.ASCII):
            raise UserError(f"the rubric {listed[:40]!r} is not a list of numbers, such as 2 4")
        items = tuple(str(int(word)) for word in re.findall(r"\d+", listed))
        return Draft(items=items, score=self.amount("score"), words=self["comment"])


def read(path: Path) -> list[SheetRow]:
    for sheet in sheets.readings(path):
        for at, header in enumerate(sheet.rows[:50]):
            names = _names(header)
            if {"student_id", "question"} <= set(names) and {"score", "rubric"} & set(names):
                if twice := [name for name in COLUMNS if names.count(name) > 1]:
                    raise UserError(f"{path.name} has two columns called {twice[0]}. Remove one.")
                # Sheets that were pasted together repeat their header.
                return [SheetRow(r, names) for r in sheet.rows[at + 1 :] if _names(r) != names]
    raise UserError(
        f"{path.name} is not a marking sheet: no row names the columns student_id, question and "
        "score. `sumtrans course mark DIR --to FILE.csv` writes one."
    )


def may_mean(typed: str, student: str) -> bool:
    """Could this be the student's id, after a spreadsheet took 007 for 7 or rounded a long one?"""
    typed = typed.removeprefix("'")
    if normalize("NFC", typed).casefold() == normalize("NFC", student).casefold():
        return True
    if not (_NUMBER.fullmatch(typed) and _NUMBER.fullmatch(student)):
        return False
    shown, real = (float(text.replace(",", ".")) for text in (typed, student))
    return math.isclose(shown, real, rel_tol=5e-3 if "e" in typed.casefold() else 1e-14)


def _names(row: sheets.Row) -> list[str]:
    return [re.sub(r"[\s_-]+", "_", text.lstrip("\ufeff").casefold()) for text in row.texts]


class RowId(NamedTuple):
    """A row's first cell: whose answer it is, and how things stood when it was written."""

    number: int  # the student's
    version: int  # the mark's
    item_count: int
    place: str  # this and the rest are digests: of the student, the assignment and the question
    items: str  # of the rubric's items, which the row names by their numbers
    answer: str
    rubric: str  # these three, of the cells in the columns that a marker fills
    score: str
    comment: str

    @classmethod
    def of(cls, queue: MarkingQueue, student: str, cells: Draft) -> "RowId":
        mark, count = queue.marks[student], len(queue.rubric.items)
        digests = place(queue, student), _items(queue.rubric, count), mark.answer[:6]
        return cls(queue.numbers[student], mark.version, count, *digests, **cell_digests(cells))

    @classmethod
    def parse(cls, text: str, queue: MarkingQueue) -> "RowId":
        text = upgrade.row_id(text, queue, partial(place, queue), partial(ShownAnswer, queue.asked))
        if not (match := _ROW_ID.fullmatch(text.casefold())):
            raise UserError(f"the row_id {text!r} is not as it was written")
        return cls(int(match[1]), int(match[2]), int(match[3]), *match.groups()[3:])

    def __str__(self) -> str:
        return "r" + "-".join(map(str, self))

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


def cell_digests(cells: Draft) -> dict[str, str]:
    """By column. They do not depend on how a spreadsheet spells a number or ends a line."""
    score = None if cells.score is None else f"{cells.score:.4f}"
    values = {"rubric": cells.items, "score": score, "comment": cells.words}
    return {column: short_digest(value)[:6] for column, value in values.items()}
