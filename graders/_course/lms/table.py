"""The plain table: a row for each student and assignment, and for each total."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from graders._course.lms.scores import TOTAL, Scores, why_not_final
from graders._course.model.marks import number
from graders._course.model.results import Result
from graders._course.model.students import Student, listed
from graders._course.model.totals import Total
from graders._course.store.sheets import written
from sumtrans import UserError

COLUMNS = (
    "student_id", "assignment", "score", "max_score", "status", "needs_manual_grade", "late",
    "late_penalty", "name", "lms_id", "folder", "reason", "attention",
)  # fmt: skip
_NOTHING = Total(None, "Nothing was handed in.", status="missing")

Reports = Callable[[str], Mapping[str, Sequence[str]]]  # an assignment's further lines, by folder
Totals = Mapping[Student, Total]


def table(scores: Scores, totals: Totals, reports: Reports) -> tuple[bytes, list[str]]:
    """The file, and a report."""
    if not any(one.owners for results in scores.work.values() for one in results.values()):
        raise UserError("No one who handed in work is on the roster. Is it this class's?")
    rows = list(_rows(scores, totals, reports))
    report = [f"Rows written: {len(rows)}."]
    for name, by_student in scores.work.items():
        results = {one.student: one for one in by_student.values()}.items()
        faults = (one for _, one in results if one.score is None or one.holds)
        report += [f"{name}: {one.student}{why_not_final(one)}" for one in faults]
        if waiting := [student for student, one in results if one.state == "provisional"]:
            report.append(f"{name}: unmarked, so not final ({len(waiting)}): {listed(waiting, 50)}")
    return written([COLUMNS, *rows]).encode("utf-8", "surrogateescape"), report + scores.remarks


def _rows(scores: Scores, totals: Totals, reports: Reports) -> Iterator[list[str]]:
    own = dict[Student, Result]()
    for name, results in scores.work.items():
        own |= {s: r for s, r in results.items() if r.student not in scores.owners[name].teams}
    for name, results in scores.work.items():
        more = reports(name)
        for who, one in results.items():
            yield _row(who, own.get(who), name, one, more.get(one.student, ()))
        if scores.view.roster and results:
            nothing = replace(_NOTHING, max_score=next(iter(results.values())).max_score)
            absent = (who for who in scores.listed if who not in results)
            yield from (_row(who, own.get(who), name, nothing) for who in absent)
    for who, whole in totals.items():
        yield _row(who, own.get(who), TOTAL, whole)


def _row(
    who: Student, own: Result | None, name: str, one: Result | Total, more: Sequence[str] = ()
) -> list[str]:
    """A student goes by the folder of their `own` work, or else as the roster has them."""
    student, lms_id = who.lms_id if who.values("canvas") else who.id, who.lms_id
    if own and own.sender.lms == "folders":
        student = own.sender.lms_id
    elif own:
        student, lms_id = own.student, own.sender.lms_id
    work = one if isinstance(one, Result) else None
    return [
        student, name, "" if one.score is None else number(one.score, 6), number(one.max_score, 6),
        one.status, "yes" if one.pending else "no", "yes" if work and work.late else "no",
        number(work.penalty if work else 0, 6), who.name or who.id, lms_id,
        work.student if work else "", one.reason, " | ".join([*one.attention, *more]),
    ]  # fmt: skip
