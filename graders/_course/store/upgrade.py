"""Brings a course that an earlier sumtrans stored up to date. No other file knows of old formats.

Format 1 has nbgrader's tables alone. Format 2 has a table of memos beside them, in JSON.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import nbformat
from nbgrader import api
from nbgrader.utils import compute_checksum
from sqlalchemy import inspect, select, text, update

from graders._catalogue import check_cell, question_of
from graders._course.model.late import TIMESTAMP
from graders._course.model.marks import Basis, Decision, Mark
from graders._course.model.notebook import roles
from graders._course.model.untrusted import Json, as_typed, joined
from graders._course.store import backups, records, settings, standing, tables
from graders._course.store.course import DATABASE, Course
from graders._course.store.entry import NO_RESPONSE, Entry
from graders._course.store.gradebook import AssignmentBook, Gradebook
from graders._course.store.records import short_digest
from graders._course.store.tables import Release, Timing
from graders._course.store.variants import variant

Memos = dict[str, dict[str, str]]  # of one assignment, by topic and key
Of = Callable[[str], Any]  # of a student

_ROW_ID = re.compile(r"s(\d{1,6})-(\d{1,2})" + "-([0-9a-f]{6})" * 4 + "-(.*)")
_NEVER = 10**9 - 1  # a version that no mark has


def has_assignments(database: Path) -> bool:
    with tables.transaction(database) as session:
        has_table = inspect(session.connection()).has_table("notebook")
        return has_table and session.scalar(select(api.Notebook.id)) is not None


def is_earlier_gradebook(root: Path) -> bool:
    """Whether a gradebook without our tables is the course's own, and no new one of nbgrader's."""
    if not has_assignments(root / DATABASE):
        return False
    with tables.transaction(root / DATABASE) as session:
        if inspect(session.connection()).has_table("sumtrans_memo"):
            return True
        has_work = session.scalar(select(api.SubmittedNotebook.id)) is not None
    agrees = has_work or not any(root.glob("autograded/*/*/*.ipynb"))
    return agrees and not backups.listed(root / DATABASE)


def upgrade_settings(root: Path) -> None:
    """Times without an offset were in UTC, and in format 1 every lesson in source/ was in use."""
    old = Course(root, settings.read(root / settings.FILE_NAME, "UTC"))
    if old.settings.format_version == settings.FORMAT_VERSION:
        return
    with old.lock():
        document = settings.document(root)
        for name, lesson in document.get("lessons", {}).items():
            printed = old.release(name).is_file() and b"**Due:**" in old.release(name).read_bytes()
            if printed or not old.settings.timezone:
                _pin(lesson, ["due"])
                _pin(extensions := lesson.get("extensions", {}), list(extensions))
        document.update(format_version=settings.FORMAT_VERSION, timezone=old.settings.zone.key)
        built = [name for name in old.catalogue if old.source(name).is_file()]
        in_use = built if old.settings.format_version == 1 else []
        records.replace_file(root / settings.FILE_NAME, settings.with_lessons(document, *in_use))


def _pin(table: Any, keys: list[str]) -> None:
    """Write times with their offset, so that a later `timezone` does not move them."""
    for key in (key for key in keys if not isinstance(table.get(key, 0), int | float)):
        time = settings.moment(table[key], ZoneInfo("UTC"))
        table[key] = datetime.fromisoformat(time.isoformat())


def upgrade(course: Course) -> None:
    """The gradebook is committed last, so that a kill leaves it all to be done again."""
    with course.lock(), tables.transaction(course.database) as session:
        has_table = inspect(session.connection()).has_table
        if has_table(tables.CourseRow.__tablename__):
            return  # another command has just done it
        memos = defaultdict[str, Memos](lambda: defaultdict(dict))
        if has_table("sumtrans_memo"):
            query = text("SELECT assignment, topic, key, text FROM sumtrans_memo")
            for assignment, topic, key, value in session.execute(query):
                memos[assignment][topic][key] = value
        tables.add_tables(session)
        for path in course.root.glob(f"submitted/*/*/{records.SENDER}"):
            _sender(path)
        gradebook = Gradebook(session)
        for name in session.scalars(select(api.Assignment.name)).all():
            if name in gradebook:
                _assignment(course, gradebook[name], memos[name])


def _sender(path: Path) -> None:
    with suppress(ValueError, AttributeError):  # reading it says that it is damaged
        if upload := (fields := json.loads(path.read_bytes())).pop("upload", ""):
            records.replace_file(path, json.dumps({"uploads": {upload: ""}} | fields).encode())


def _assignment(course: Course, book: AssignmentBook, memos: Memos) -> None:
    lesson, built = course.catalogue.get(book.name), _parsed(memos["built"])
    digest, releases = memos["lesson digest"].get("", ""), _parsed(memos["releases"]).values()
    book.row.release = Release(
        lesson.digest if lesson and digest == lesson.files_digest else digest,
        **built.get("source", {}),
        given=tuple(built.get("given", ())),
        beside=tuple(built.get("beside", ())),
        texts=tuple(sorted({one for texts, _ in releases for one in texts})),
        answers=tuple(tuple(answers) for _, answers in releases),
    )
    book.row.due = next(map(datetime.fromisoformat, memos["due"].values()), None)
    for topic, kept in list(memos.items()):
        if topic.startswith("marker/") and "rubric" in kept:
            question = question_of(topic.removeprefix("marker/"))
            book.keep_rubric(question, kept["rubric"], kept.get("rubric copied from", ""))
    entries, order = book.entries(), json.loads(memos["marker/"].get("students", "[]"))
    for student in {*entries, *memos["entry"], *order, *course.students(book.name)}:
        entry = entries.get(student) or book.new_entry(student)
        entry.row.number = order.index(student) + 1 if student in order else None
        old = json.loads(memos["entry"].get(student, "{}"))
        _timing(entry, old, (course.autograded(student, book.name) / TIMESTAMP).exists())
        _submission(course, book, entry, _cells(entry, old, memos), memos)
    if lesson and course.source(book.name).is_file():
        _drop_seed(course, book)


def _parsed(memos: dict[str, str]) -> Json:
    return {key: json.loads(value) for key, value in memos.items()}


def _timing(entry: Entry, old: Json, had_stamp: bool) -> None:
    """A penalty or an extension was set by hand unless the memo says that it came from a rule."""
    kept = old.get("extension") and datetime.fromisoformat(old["extension"]) - datetime(1970, 1, 1)
    shown, row = Timing(None, kept, old.get("penalty")), entry.row
    if work := entry.work:
        shown = Timing(entry.whole.timestamp, entry.whole.extension, work.late_submission_penalty)
    row.starred, row.shown, row.mirror = old.get("starred", False), shown, work and work.id
    row.by_hand = Timing(
        None if had_stamp else shown.timestamp,
        None if old.get("extension_is_ours") and shown.extension == kept else shown.extension,
        None if old.get("penalty_is_ours") and shown.penalty == old["penalty"] else shown.penalty,
    )


def _cells(entry: Entry, old: Json, memos: Memos) -> dict[str, Json]:
    """By question, the marks that were set aside and those in nbgrader's tables, in one form."""
    cells = {question_of(cell): fields for cell, fields in old.get("cells", {}).items()}
    for question in entry.grades | entry.comments:
        fields = _memo(memos, "bases", question, entry.row.student)
        if grade := entry.grades.get(question):
            fields |= dict(auto=grade.auto_score, flagged=grade.needs_manual_grade)
            fields |= dict(manual=grade.manual_score, extra=grade.extra_credit)
        if comment := entry.comments.get(question):
            fields |= dict(comment=comment.manual_comment, auto_comment=comment.auto_comment)
        if _by_hand(fields) or not _by_hand(cells.get(question, {})):
            cells[question] = fields
    return cells


def _memo(memos: Memos, topic: str, question: str, key: str) -> Json:
    found = (memos[f"{topic}/{cell}"].get(key) for cell in (question, check_cell(question)))
    return json.loads(next(filter(None, found), "{}"))


def _by_hand(cell: Json) -> bool:
    return cell.get("manual") is not None or bool(cell.get("extra") or cell.get("comment"))


def _submission(
    course: Course, book: AssignmentBook, entry: Entry, cells: dict[str, Json], memos: Memos
) -> None:
    """Its marks, with the digests of their answers worked out anew, and its record."""
    student, name = entry.row.student, book.name
    shelves = (course.root / "superseded" / student / name).glob(f"[0-9]*/autograded/{name}.ipynb")
    newest = sorted(shelves, key=lambda path: (len(str(path)), path), reverse=True)
    last = next((p for p in (course.graded(student, name), *newest) if p.is_file()), None)
    digests, points, work = dict[str, str](), dict[str, float](), ""
    if last:  # the notebook that a marker saw
        with suppress(ValueError):
            notebook, work = records.read_notebook(last), _record(last.parent).get("work", "")
            digests = notebook.digests(records.checksum, variant(course, name, student))
            points = {question: one.points for question, one in notebook.questions.items()}
    bases = {}
    for question, cell in cells.items():
        answer = digests.get(question, "")
        fresh = Basis(work or answer, answer, points.get(question, 0), cell.get("auto"))
        old = Basis(**cell["basis"]) if cell.get("basis") and work else fresh
        basis = replace(old, answer=answer) if old.work == work else old
        basis = replace(basis, blank=cell.get("auto_comment") == NO_RESPONSE)
        decision = _decision(cell, _memo(memos, "marker", question, f"student/{student}"))
        mark = Mark(basis, replace(decision, seen=_seen(cell, old, basis)))
        entry.decide(question, mark)
        if question in points and question in entry.grades and basis.work == work:
            bases[question] = basis
    _convert(course, book, student, bases)


def _decision(cell: Json, memo: Json) -> Decision:
    """The memo says which of the rubric's items the score and the comment came from."""
    score, faults = cell.get("manual"), memo.get("faults", "")
    comment = "\n".join((cell.get("comment") or "").strip().splitlines())
    if score is None or not comment.startswith(faults):
        return Decision(score, cell.get("extra"), comment=comment)
    items, comment = tuple(memo.get("items", ())), comment.removeprefix(faults).strip()
    by_rubric, origin = bool(items) and score == memo.get("score"), memo.get("origin", "")
    return Decision(score, cell.get("extra"), items, by_rubric, faults, comment, origin=origin)


def _seen(cell: Json, old: Basis, basis: Basis) -> Basis | None:
    """What a person confirmed. That was kept only while the mark was flagged for a second look."""
    if not cell.get("flagged", False):
        out_of = basis.points if cell.get("out_of") is None else cell["out_of"]
        return replace(basis, points=out_of) if _by_hand(cell) or basis.hold else None
    if cell.get("reviewed"):
        seen = Basis(**cell["reviewed"])
        return replace(seen, answer=basis.answer) if seen.has_answer_of(old) else seen
    return replace(basis, hold="") if cell.get("comment") and cell.get("manual") is None else None


def _record(folder: Path) -> Json:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / records.RECORD).read_bytes()))
    return {}


def _convert(course: Course, book: AssignmentBook, student: str, bases: dict[str, Basis]) -> None:
    folder, lesson = course.autograded(student, book.name), course.catalogue.get(book.name)
    fields = _record(folder)
    if fields.pop("format_version", None) not in (1, 2) or lesson is None:
        return
    terms = partial(standing.terms, course, book.name, student, book.cells.cell_points)
    if fields.get("terms") == terms(lesson.files_digest):
        fields["terms"] = terms(lesson.digest)
    with suppress(ValueError):  # grading again mends it
        record = records.adapter(records.Record).validate_python(fields | {"bases": bases})
        # The gradebook may be from before this record, or nbgrader may have graded it since.
        found = {(question, basis.auto) for question, basis in bases.items()}
        agrees = found >= {(verdict.exercise, verdict.points) for verdict in record.verdicts}
        records.write_record(record if agrees else replace(record, bases={}), folder)


def _drop_seed(course: Course, book: AssignmentBook) -> None:
    """Hidden tests held the course's seed, and an audit's findings had none to fail."""
    lesson, path = course.catalogue[book.name], course.source(book.name)
    with suppress(ValueError):  # `release` says what is wrong with it
        notebook = nbformat.reads(path.read_text(encoding="utf-8"), 4)
        standing.add_hidden_tests(lesson, notebook.cells)
        for cell in (c for c in notebook.cells if roles(c).get("grade") and roles(c).get("locked")):
            place = dict(name=roles(cell).get("grade_id"), notebook_id=book.cells.notebook.id)
            content = dict(source=cell.source, checksum=compute_checksum(cell))
            book.session.execute(update(api.SourceCell).filter_by(**place).values(**content))
        records.replace_file(path, f"{nbformat.writes(notebook)}\n".encode())


def row_id(old: str, queue: Any, place_of: Of, answer_of: Of) -> str:
    """That of a marking sheet, with each digest of format 2 that still fits replaced by today's.

    Markers hold their sheets outside the course, so each is brought up to date as it is read,
    against the `MarkingQueue` of its question.
    """
    if not (match := _ROW_ID.fullmatch(old.casefold())):
        return old
    number, count, place, items, answer, decision, cells = match.groups()
    student = next((s for s, n in queue.numbers.items() if n == int(number)), "")
    names, version = (queue.question, check_cell(queue.question)), _NEVER
    if any(short_digest(student, queue.assignment, name).startswith(place) for name in names):
        place = place_of(student)
    if mark := queue.marks.get(student):
        given, shown = mark.decision, answer_of(student)
        score = None if given.by_rubric else given.score
        if short_digest(sorted(given.items), score, given.comment).startswith(decision):
            version = mark.version
        content = (_content(cell, shown.rendered) for cell in shown.own + shown.added)
        if short_digest(repr(shown.variant), *content).startswith(answer):
            answer = mark.answer[:6]
    return f"r{number}-{version}-{count}-{place}-{items}-{answer}-{cells}"


def _content(cell: Json, rendered: Callable[[Json], str]) -> str:
    source = as_typed(joined(cell["source"])).strip()
    if cell["cell_type"] == "code":
        return json.dumps([source, cell.get("outputs")])
    return " ".join((rendered(cell) if re.search(r"(?i)!\[|<img\s", source) else source).split())
