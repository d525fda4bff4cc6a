"""Takes a filled marking sheet into the gradebook: all of it, or none."""

from functools import lru_cache
from pathlib import Path

from graders._course.marking import answers, sheet_rows
from graders._course.marking.queue import MarkingQueue
from graders._course.marking.rubric import FULL, NOTHING, Draft
from graders._course.marking.selection import question_named
from graders._course.marking.sheet_rows import RowId, SheetRow, cell_digests, code, may_mean, place
from graders._course.model.marks import Mark, number
from graders._course.model.students import choose
from graders._course.store import Course, standing
from graders._course.store.gradebook import Gradebook
from graders._course.store.records import short_digest
from sumtrans import UserError

MAX_NAMED = 30
_ROUNDING = 0.005  # a spreadsheet may save two decimals only
_enrolment = lru_cache(maxsize=1)(standing.enrolment)


def apply(
    course: Course, assignments: list[str], path: Path, overwrite: bool, marker: str | None
) -> list[str]:
    """Returns a report. With `overwrite`, the sheet wins over marks made since it was written."""
    rows, faults = sheet_rows.read(path), []
    with course.gradebook() as book:
        taken = _Import(course, book, assignments, overwrite)
        for row in rows:
            try:
                taken.take(row, path, marker or row["marker"] or path.name)
            except UserError as error:
                faults.append(f"{path.name}, row {row.number}: {str(error).rstrip('.')}.")
        if faults:
            raise UserError("\n".join(["No mark was changed.", *_some(faults)]))
    waiting = sum(mark.pending for queue in taken.queues.values() for mark in queue.marks.values())
    return [
        *_some(taken.replaced),
        f"Rows stored: {taken.stored}. Rows with nothing new: {len(rows) - taken.stored}. "
        f"Answers to these questions that still need a mark: {waiting}.",
    ]


class _Import:
    def __init__(self, course: Course, book: Gradebook, names: list[str], overwrite: bool) -> None:
        self.course, self.book, self.assignments, self.overwrite = course, book, names, overwrite
        self.queues = dict[tuple[str, str], MarkingQueue]()
        self.given = dict[tuple[MarkingQueue, str], tuple[int, Draft]]()  # with the row's number
        self.replaced, self.stored = list[str](), 0

    def take(self, row: SheetRow, path: Path, marker: str) -> None:
        typed, queue = row.typed(), self._queue(row)
        row_id = RowId.parse(row["row_id"], queue) if row["row_id"] else None
        student, edits = _student(row, row_id, queue), _edits(row, row_id, typed)
        # A marker who sends the same file again may have corrected it, or put a cell back.
        source = short_digest(str(path.resolve()), row["row_id"].casefold())
        origin = f"{source}/{short_digest(typed.items, typed.score)}"
        mark = queue.marks.get(student)
        again = mark is not None and mark.decision.origin.startswith(source)
        if not (edits or again):
            return
        if mark is None:
            raise UserError("that answer is not graded now. Grade, or remove the row")
        before, is_new = Draft.of(mark.decision), mark.decision.origin != origin
        has_words = "comment" in edits or ((again or row_id) and "comment" in row.cells)
        words = typed.words if has_words else before.words
        if is_new or words != before.words:
            _check_is_current(row, row_id, typed, queue, mark)
        has_score = is_new and (edits & {"rubric", "score"} or again)
        scored = _scored(typed, edits, queue) if has_score else None
        draft = (scored or before).model_copy(update={"words": words})
        earlier, theirs = self.given.setdefault((queue, student), (row.number, draft))
        if theirs != draft:
            raise UserError(f"row {earlier} gives the same answer another mark")
        if draft != before or (scored and mark.holds):
            if not (again or self.overwrite):
                _check_is_as_shown(row, row_id, mark)
            (queue.give if scored else queue.comment)(student, draft, marker, origin)
            self._count(queue, student, mark)

    def _count(self, queue: MarkingQueue, student: str, old: Mark) -> None:
        self.stored += 1
        if old.by_hand and (score := queue.marks[student].score) != old.score:
            where = f"{queue.assignment}, {queue.question}, {student}"
            self.replaced.append(f"{where}: {number(score)} replaces {number(old.score)}.")

    def _queue(self, row: SheetRow) -> MarkingQueue:
        only = self.assignments[0] if len(self.assignments) == 1 else ""
        assignment = choose("graded assignment", row["assignment"] or only, self.assignments)
        name = question_named(row["question"], list(answers.questions(self.course, assignment)))
        if (assignment, name) not in self.queues:
            self.queues[assignment, name] = MarkingQueue(self.course, self.book[assignment], name)
        return self.queues[assignment, name]


def _student(row: SheetRow, row_id: RowId | None, queue: MarkingQueue) -> str:
    typed = row["student_id"]
    numbered = {s: n for s, n in queue.numbers.items() if row_id is None or n == row_id.number}
    found = [s for s, n in numbered.items() if may_mean(typed, code(n)) or may_mean(typed, s)]
    if row_id:
        for student in found if typed else numbered:
            if row_id.place == place(queue, student):
                return student
        raise UserError(
            f"its row_id is not that of {typed[:40]!r} and {queue.question} in this course. "
            "Was a cell typed over, or a column sorted by itself?"
        )
    # Without a row_id, 7 may be the student 7 or the student 007.
    if typed in found and (not typed.isdecimal() or typed[0] == "0"):
        return typed
    found = found or _enrolment(queue.asked.course).folders(typed, queue.assignment)
    if len(found) == 1 and not ("e+" in typed.casefold() and typed[0].isdecimal()):
        return found[0]
    problem = f"may mean {' or '.join(found[:5])}" if found else "has no graded work"
    raise UserError(f"the student {typed[:40]!r} {problem}")


def _edits(row: SheetRow, row_id: RowId | None, typed: Draft) -> set[str]:
    """The columns that the marker changed. A row without its id is taken to have been empty."""
    then, now = row_id._asdict() if row_id else cell_digests(Draft()), cell_digests(typed)
    return {column for column in now if column in row.cells and now[column] != then[column]}


def _check_is_as_shown(row: SheetRow, row_id: RowId | None, mark: Mark) -> None:
    is_as_shown = mark.version == row_id.version if row_id else Draft.of(mark.decision) == Draft()
    if not is_as_shown:
        theirs = number(mark.score) if mark.by_hand else "no score"
        by = f" by {mark.decision.marker}" if mark.decision.marker else ""
        raise UserError(
            f"{row['student_id'] or 'it'} has been given {theirs}{by}, which this sheet did not "
            "show. Remove the row to keep that, or give --overwrite to replace it"
        )


def _check_is_current(
    row: SheetRow, row_id: RowId | None, typed: Draft, queue: MarkingQueue, mark: Mark
) -> None:
    anew = "Remove the row, or write the sheet again with --to"
    worth, most = row.amount("max_score"), number(queue.points)
    if worth is not None and abs(worth - queue.points) > _ROUNDING:
        raise UserError(f"{queue.question} is worth {most}, not {number(worth)}. {anew}")
    if typed.score is not None and typed.score > queue.points + _ROUNDING / 50:
        raise UserError(f"the score {typed.score:g} is above the maximum of {most}")
    if row_id and not mark.answer.startswith(row_id.answer):
        raise UserError(f"the student has handed in another answer since. {anew}")
    if row_id and typed.items and not row_id.numbers_items_as(queue.rubric):
        raise UserError(f"the rubric's items have other numbers now. {anew}")


def _scored(typed: Draft, edits: set[str], queue: MarkingQueue) -> Draft | None:
    """The row's items and score, if it has any. Where they disagree, the changed one counts."""
    keys = queue.rubric.keys
    if unknown := [item for item in typed.items if int(item) >= len(keys)]:
        raise UserError(f"the rubric has no item {unknown[0]}. Put spaces between the numbers")
    items = tuple(keys[int(item)] for item in typed.items)
    if len(items) > 1 and {FULL, NOTHING} & set(items):
        raise UserError("the items 0 and 1 go with no other")
    score = None if typed.score is None else min(typed.score, queue.points)
    if items and score is not None:
        by_items = queue.rubric.score(items, queue.points)
        if abs(score - by_items) <= _ROUNDING or ("rubric" in edits and "score" not in edits):
            score = None
        elif "rubric" in edits:
            raise UserError(
                f"the items give {number(by_items)}, and the score is {number(score)}. "
                "Empty one of the two cells"
            )
        elif {FULL, NOTHING} & set(items):
            items = ()
    return Draft(items=items, score=score) if items or score is not None else None


def _some(lines: list[str]) -> list[str]:
    more = [f"... and {len(lines) - MAX_NAMED} more."] if len(lines) > MAX_NAMED else []
    return lines[:MAX_NAMED] + more
