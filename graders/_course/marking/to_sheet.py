"""The marking sheet, and the guide that goes with it, for a marker who has no course folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from markupsafe import Markup

from graders._course.marking import answers
from graders._course.marking.queue import MarkingQueue
from graders._course.marking.rubric import Draft
from graders._course.marking.selection import Share
from graders._course.marking.sheet_rows import COLUMNS, RowId, code
from graders._course.model import untrusted
from graders._course.model.marks import number
from graders._course.pages.render import render
from graders._course.store import sheets
from sumtrans import UserError

ANSWER_CHARACTERS = 30_000  # Excel breaks a row whose cell has more than 32,767


@dataclass
class Section:
    """One question's rows, and what the guide shows of them."""

    queue: MarkingQueue
    rows: list[dict[str, str]] = field(default_factory=list)
    pictures: dict[str, Markup] = field(default_factory=dict)  # the answers that have any
    figures: dict[Markup, list[str]] = field(default_factory=dict)  # each with those who saved it


def write(path: Path, sections: list[Section], semicolons: bool, marker: str | None) -> list[str]:
    """Write the sheet and its guide, and report. An earlier sheet may hold marks, and is kept."""
    data = _table(sections, semicolons, marker)
    lines = [each.queue.notice for each in sections if each.queue.notice]
    if path.is_file() and path.read_bytes() not in (data, b""):
        spare = (path.with_suffix(f".old{n}.csv") for n in count(1))
        kept = path.rename(next(name for name in spare if not name.exists()))
        lines.append(f"The earlier {path.name} is now {kept.name}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    shown, guide = (f for each in sections for f in each.figures), path.with_suffix(".guide.html")
    guide.write_bytes(b"<!doctype html>\n" + render("guide.html", shown, sections=sections))
    return [
        *lines,
        f"Rows written to {path}: {sum(len(each.rows) for each in sections)}.",
        f"Send {guide} with it: it has the questions, model answers, rubrics and figures.",
    ]


def section(queue: MarkingQueue, share: Share, names: bool, whole: bool) -> Section:
    """Unless `whole`, an exercise has rows only where its mark is held or overridden."""
    shown = {s for s, mark in queue.marks.items() if whole or mark.pending or mark.by_hand}
    shown = set(queue.marks) if queue.asked.is_written else shown
    groups = {s: group for s, group in queue.groups().items() if s in shown and share.has(group)}
    made, sizes, before = Section(queue), Counter(groups.values()), None
    for student, group in groups.items():
        answer = answers.ShownAnswer(queue.asked, student, names)
        who, notes = student if names else code(queue.numbers[student]), [answer.truth]
        if group == before:
            notes.append("Equal to the answer above.")
        elif sizes[group] > 1:
            notes.append(f"The first of {sizes[group]} equal answers.")
        if answers.PICTURE.search(text := answer.text):
            made.pictures[who] = answer.html()
            notes.append("Has a picture: see the guide.")
        saved, first = answer.figures(queue.rubric.figure)
        if saved and queue.asked.is_written:
            made.figures.setdefault(saved[first], []).append(who)
            notes.append(f"Figure {list(made.figures).index(saved[first]) + 1} in the guide.")
        text = untrusted.cut(text.replace("\0", ""), ANSWER_CHARACTERS)
        holds = answer.shown(" ".join(queue.marks[student].holds))
        made.rows.append(_marks(queue, student, holds, notes) | {"student_id": who, "answer": text})
        before = group
    return made


def _marks(queue: MarkingQueue, student: str, holds: str, notes: list[str]) -> dict[str, str]:
    mark = queue.marks[student]
    score = mark.decision.score if mark.by_hand else mark.auto
    items = [str(i) for i, key in enumerate(queue.rubric.keys) if key in mark.decision.items]
    if mark.holds:  # left empty, so that the marker must give it again
        had = "" if score is None else f"It had {number(score)}."
        notes, items, score = [holds, had, *notes], [], None
    cells = Draft(items=tuple(items), score=score, words=mark.decision.comment)
    return {
        "row_id": str(RowId.of(queue, student, cells)),
        "assignment": queue.assignment,
        "question": queue.question,
        "rubric": " ".join(items),
        "score": "" if score is None else number(score, 4),
        "max_score": number(queue.points, 4),
        "comment": cells.words,
        "note": " ".join(filter(None, notes)),
    }


def _table(sections: Sequence[Section], semicolons: bool, marker: str | None) -> bytes:
    """With a `marker`, a last column names them."""
    columns = [*COLUMNS, "marker"] if marker else COLUMNS
    rows = [row | {"marker": marker or ""} for each in sections for row in each.rows]
    separator, point = (";", ",") if semicolons else (",", ".")
    for row in rows:
        row |= {column: row[column].replace(".", point) for column in ("score", "max_score")}
    cells = [columns, *([row[column] for column in columns] for row in rows)]
    # Without the byte order mark, Excel reads UTF-8 as something else.
    data = sheets.written(cells, separator).encode("utf-8-sig", "replace")
    if len(data) > sheets.MAX_MB * 1_000_000:
        raise UserError(
            f"The sheet would be over the {sheets.MAX_MB} MB that can be read back. "
            "Name one assignment, or split it with --question or --share."
        )
    return data
