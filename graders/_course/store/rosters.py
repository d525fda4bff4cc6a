"""Reads a class list: a grade sheet of Canvas or Moodle, or a text file of ids."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from graders._course.model.enrolment import TEST_STUDENT
from graders._course.model.students import Roster, Student, described, words
from graders._course.store import sheets
from graders._course.store.sheets import Row, Sheet
from sumtrans import UserError

T = TypeVar("T")

_CANVAS_LOGINS = ("sisuserid", "sisloginid", "integrationid")
_CANVAS_NAMES = ("student", "lastname", "firstname")
_CANVAS_FIXED = {*_CANVAS_NAMES, "id", *_CANVAS_LOGINS, "rootaccount", "section"}
_PARTICIPANT = re.compile(r"([^\W\d_][^\d,;\t|]*)(\d+)")
_NO = "no nein non nee não nej nei ei nie ne nem nu нет ні hayır όχι 否 いいえ 아니요"
_NO_NAME = ("status", "emailaddress")  # what follows the identifier if the names are hidden
_ID_HEADERS = ("id", "studentid", "userid", "username", "login")


@dataclass(frozen=True)
class Column:
    index: int
    header: str
    maximum_at: tuple[Row, int] | None


@dataclass(frozen=True)
class ClassList:
    lms: str  # canvas, moodle, or list for a file of ids
    sheet: Sheet
    header: Row
    rows: list[tuple[Student, Row]]
    columns: list[Column]  # those that can take marks
    changeable: int | None = None  # the place of Moodle's "Grade can be changed"

    @cached_property
    def roster(self) -> Roster:
        return Roster(student for student, _ in self.rows)

    @cached_property
    def decimal_mark(self) -> str:
        """That of the first number with decimals, or else the one that goes with the separator."""
        rows = [row for row in self.sheet.rows if row.number > self.header.number]
        places = [one.maximum_at[1] if one.maximum_at else one.index for one in self.columns]
        marks = (sheets.decimal_mark(row[i]) for row in rows for i in places)
        return next(filter(None, marks), "," if self.sheet.separator == ";" else ".")

    def cell(self, row: Row, column: Column) -> str:
        if len(row.texts) <= column.index or any(row.texts[len(self.header.texts) :]):
            raise UserError(
                f"{self.sheet.name}, row {row.number}: it has {len(row.texts)} cells, and the "
                f"header has {len(self.header.texts)}. Download the sheet again."
            )
        return row[column.index]

    def is_locked(self, row: Row) -> bool:
        return self.changeable is not None and row[self.changeable].casefold() in _NO.split()


def read(path: Path) -> ClassList:
    """A grade sheet, or a file with one id on each line."""
    tried = []
    for sheet in sheets.readings(path):
        if found := _canvas(sheet) or _moodle(sheet):
            break
        tried.append(sheet)
    if not (found := found or _id_list(tried)).rows:
        raise UserError(f"{path} lists no students.")
    return found


def key(text: str) -> str:
    """A header without its letter case, spaces and punctuation."""
    return "".join(words(text))


def _id_list(readings: list[Sheet]) -> ClassList:
    """One id on each line, or the one column of a table that is headed like student_id."""
    sheet = max(readings, key=lambda sheet: sum(len(row.texts) for row in sheet.rows))
    rows = [row for row in sheet.rows if key(line := "".join(row.texts)) and line[0] != "#"]
    header, column = next(filter(None, map(_id_header, rows)), (Row(0, (), ()), None))
    entries: dict[str, tuple[Student, Row]] = {}
    for row in (row for row in rows if row.number > header.number and row.texts != header.texts):
        name, *others = filter(None, row.texts) if column is None else [row[column]]
        if others or not name or not name.isprintable():
            cause = "has several values" if others else "has no id in plain UTF-8 text"
            raise UserError(
                f"{sheet.name}, row {row.number} {cause}. A roster is a Canvas sheet (with the "
                "columns Student and ID), a Moodle grading worksheet, or one id on each line; "
                "put an id that holds a comma in double quotes."
            )
        name = re.sub(r"^(\d+)\.0$", r"\1", unicodedata.normalize("NFC", name))  # by a spreadsheet
        entries.setdefault(name.casefold(), (described("", name, id=name), row))
    return ClassList("list", sheet, header, list(entries.values()), [])


def _id_header(row: Row) -> tuple[Row, int | None] | None:
    """The row, if it heads ids; with their column if it has others."""
    keys = list(map(key, row.texts))
    if "".join(keys) in (*_ID_HEADERS, "student", "students", "ids"):
        return row, None
    found = [i for i, one in enumerate(keys) if one in _ID_HEADERS]
    return (row, found[0]) if len(found) == 1 else None


def _find(sheet: Sheet, header: Row, name: str, default: T) -> int | T:
    """The place of the column with this header."""
    found = [i for i, text in enumerate(header.texts) if key(text) == name]
    if len(found) > 1:
        raise UserError(f"{sheet.name} has {len(found)} columns named {header[found[0]]!r}.")
    return found[0] if found else default


def _canvas(sheet: Sheet) -> ClassList | None:
    for header in sheet.rows:
        keys = [key(text) for text in header.texts]
        if "id" in keys and {"student", "lastname"} & set(keys):
            break
    else:
        return None
    id_column = _find(sheet, header, "id", 0)
    names = [i for i, one in enumerate(keys) if one in _CANVAS_NAMES]
    logins = [i for i, one in enumerate(keys) if one in _CANVAS_LOGINS]
    body = [row for row in sheet.rows if row.number > header.number and row.texts != header.texts]
    entries = []
    for row in (row for row in body if row[id_column]):
        # A spreadsheet may have made 1234 into 1,234 or 1234.0.
        digits = re.fullmatch(r"'?(\d+(?:[., '\xa0\u202f]\d{3})*)(?:[.,]00?)?", row[id_column])
        if not digits:
            raise UserError(
                f"{sheet.name}, row {row.number}: {row[id_column]!r} is not a Canvas ID. "
                "Download the sheet again."
            )
        lms_id = re.sub(r"\D", "", digits[1]).lstrip("0")
        name = ", ".join(row[i] for i in names)
        folder = f"{key(name)}_{lms_id}"  # as `collect` calls it
        known_as = [folder, *(row[i] for i in logins)]
        who = described(name, *known_as, lms="canvas", lms_id=lms_id, id=folder)
        entries += [] if [key(name)] == TEST_STUDENT else [(who, row)]
    marks = [i for i, one in enumerate(keys) if one and one not in _CANVAS_FIXED]
    points = _points_row(body, id_column, marks)
    columns = [
        Column(i, header[i], (points, i) if points and points[i] else None)
        for i in marks
        if not (points and key(points[i]) == "readonly")
    ]
    return ClassList("canvas", sheet, header, entries, columns)


def _points_row(body: list[Row], id_column: int, marks: list[int]) -> Row | None:
    """Canvas's 'Points Possible'. Under another label, it is the numbers above the students."""
    labelled = [row for row in body if "pointspossible" in map(key, row.texts)]
    above = takewhile(lambda row: not row[id_column], body)
    numeric = [row for row in above if any(sheets.is_number(row[i]) for i in marks)]
    return next(iter(labelled + numeric), None)


def _moodle(sheet: Sheet) -> ClassList | None:
    """Its headers are in the site's language, so the columns are told by what they hold."""
    header, column, rows = _participants(sheet)
    if header is None or not rows:
        return None
    find = partial(_find, sheet, header)
    grade, maximum = find("grade", None), find("maximumgrade", None)
    if grade is None or maximum is None:
        maximum = _maximum_column(sheet, header, rows)
        grade = maximum - 1
    if len(maxima := {sheets.read_maximum(sheet, row, maximum) for row in rows}) > 1:
        raise UserError(f"{sheet.name} has several maximum grades: {sorted(maxima)}.")
    name, group = find("fullname", column + 1), find("group", None)
    groups = [i for i in (range(column + 2, grade) if group is None else [group]) if i != name]
    # Under blind marking the name is hidden, and a folder is called Participant.
    is_blind = key(header[name]) in _NO_NAME
    names = ["" if is_blind or key(row[name]) == key(row[column]) else row[name] for row in rows]
    bearers = Counter(map(key, filter(None, names)))
    entries = [
        (_participant(row, column, shown, bearers[key(shown)] == 1, groups), row)
        for row, shown in zip(rows, names, strict=True)
    ]
    columns = [Column(grade, header[grade], (rows[0], maximum))]
    changeable = find("gradecanbechanged", maximum + 1)
    return ClassList("moodle", sheet, header, entries, columns, changeable)


def _participants(sheet: Sheet) -> tuple[Row | None, int, list[Row]]:
    """The header, the column of identifiers like "Participant 123", and the rows that have one."""
    wide = [row for row in sheet.rows if sum(map(bool, row.texts)) >= 3]
    header = next((row for row in wide if "identifier" in map(key, row.texts)), None)
    first = min((row.texts.index(next(filter(None, row.texts))) for row in wide), default=0)
    column = _find(sheet, header, "identifier", first) if header else first
    rows = [row for row in wide if _PARTICIPANT.fullmatch(row[column])]
    above = [row for row in wide if rows and row.number < rows[-1].number]
    header = header or next((r for r in above[::-1] if not _PARTICIPANT.fullmatch(r[column])), None)
    return header, column, [row for row in rows if header and row.number > header.number]


def _participant(row: Row, column: int, name: str, is_unique: bool, groups: list[int]) -> Student:
    [(label, number)] = _PARTICIPANT.findall(row[column])
    folder = name if is_unique else f"{name or 'Participant'}_{number}"
    addresses = [text for text in row.texts if re.fullmatch(r"\S+@\S+", text)]
    who = described(name, *addresses, lms="moodle", lms_id=number, id=folder)
    blind = (described(one, lms="moodle", lms_id=number).handles for one in (label, "Participant"))
    member_of = tuple(row[i] for i in groups if row[i])
    return replace(who, handles=who.handles.union(*blind), groups=member_of)


def _maximum_column(sheet: Sheet, header: Row, rows: list[Row]) -> int:
    """One number all the way down, between the grades and a yes or a no."""

    def fits(row: Row, i: int) -> bool:
        graded = not row[i - 1] or sheets.is_number(row[i - 1])
        worded = bool(row[i + 1]) and not any(map(str.isdigit, row[i + 1]))
        return graded and sheets.is_number(row[i]) and row[i] == rows[0][i] and worded

    found = [i for i in range(2, len(header.texts)) if all(fits(row, i) for row in rows)]
    if len(found) != 1:
        raise UserError(
            f"Cannot tell which column of {sheet.name} takes the marks. If the assignment is "
            "graded in points, not on a scale, head two of them 'Grade' and 'Maximum Grade'."
        )
    return found[0]
