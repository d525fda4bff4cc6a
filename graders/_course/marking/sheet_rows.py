"""The rows of a marking sheet, however a spreadsheet has saved it."""

import math
import re
from pathlib import Path
from unicodedata import normalize

from graders._course.marking.rubric import Draft
from graders._course.store import sheets
from sumtrans import UserError

COLUMNS = (
    "row_id", "student_id", "assignment", "question", "answer", "rubric", "score", "max_score",
    "comment", "note",
)  # fmt: skip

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
