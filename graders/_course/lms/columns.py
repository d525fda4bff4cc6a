"""Which column of a grade sheet is an assignment's."""

import re

from graders._course.model.students import Student
from graders._course.store import Course
from graders._course.store.rosters import ClassList, Column, key
from sumtrans import UserError

Columns = dict[str, Column]

_TITLE = re.compile(r"(.*?)(?:\s*\((\d+)\))?", re.DOTALL)
_SKIPPED = re.compile(r"(Current|Final) (Score|Points|Grade)|Override (Score|Grade|Status)")


def chosen(course: Course, sheet: ClassList, names: list[str], typed: str | None) -> Columns:
    """By assignment, for those that have one. `typed` is a header, a title or a Canvas id."""
    if sheet.lms == "moodle":
        if typed:
            raise UserError("A Moodle worksheet has one column for marks. Leave --column out.")
        return {_of_worksheet(course, sheet, names): sheet.columns[0]}
    if typed and len(names) > 1:
        raise UserError("--column is for one assignment. Say which with --assignment.")
    found = {name: _named(sheet, typed) if typed else _fitting(sheet, name) for name in names}
    columns = {name: _only(sheet, typed or name, found[name]) for name in names if found[name]}
    if len({*columns.values()}) < len(columns):
        raise UserError("Two assignments fit one column. Choose with --assignment and --column.")
    if not columns:
        known = ", ".join(repr(column.header) for column in sheet.columns) or "none"
        raise UserError(
            f"{sheet.sheet.name} has no column for {typed or ' or '.join(names)}. "
            f"Its assignments are: {known}. Choose one with --column."
        )
    return columns


def _of_worksheet(course: Course, sheet: ClassList, names: list[str]) -> str:
    """A worksheet is for one assignment, and its participant numbers say which."""
    ids = {("moodle", student.lms_id) for student, _ in sheet.rows}
    sent = ((name, one) for name in names for one in course.senders(name).values())
    fitting = sorted({name for name, one in sent if (one.lms, one.lms_id) in ids}) or names
    if len(fitting) > 1:
        either = " or ".join(fitting)
        raise UserError(f"{sheet.sheet.name} could be for {either}. Choose with --assignment.")
    return fitting[0]


def _only(sheet: ClassList, name: str, found: list[Column]) -> Column:
    headers = ", ".join(repr(column.header) for column in found)
    if len(found) > 1:
        cure = "Delete one, or choose with --assignment and --column."
        raise UserError(f"{len(found)} columns of {sheet.sheet.name} fit {name}: {headers}. {cure}")
    if skipped := _SKIPPED.search(headers):
        raise UserError(
            f"Canvas skips a column whose title holds {skipped[0]!r}, as {headers} does. "
            "Rename that assignment in Canvas, and download the sheet again."
        )
    return found[0]


def _fitting(sheet: ClassList, assignment: str) -> list[Column]:
    """Those titled as the assignment, or else whose title holds it, or else its topic."""
    whole, titles = key(assignment), [(column, key(_title(column)[0])) for column in sheet.columns]
    return (
        [column for column, title in titles if title == whole]
        or [column for column, title in titles if whole in title]
        or [column for column, title in titles if title == whole.lstrip("0123456789")]
    )


def is_excused(cell: str) -> bool:
    return cell.casefold() in ("ex", "excused")


def excused(sheet: ClassList, assignment: str) -> set[Student]:
    own = _fitting(sheet, assignment)
    return {who for who, row in sheet.rows for column in own if is_excused(row[column.index])}


def _named(sheet: ClassList, name: str) -> list[Column]:
    return [one for one in sheet.columns if key(name) in map(key, [one.header, *_title(one)])]


def _title(column: Column) -> tuple[str, ...]:
    match = _TITLE.fullmatch(column.header)
    return tuple(filter(None, match.groups())) if match and match[1] else (column.header,)
