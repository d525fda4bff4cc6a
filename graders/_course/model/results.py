"""Where one submission stands, and why a person should look at it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from graders._course.model.late import Lateness
from graders._course.model.marks import Mark, Standing
from graders._course.model.students import Sender, Student
from graders._judge.verdict import Verdict

# Failures that may come of too tight a limit, or of cheating.
WORTH_A_LOOK = ("stopped", "out of memory", "calls the reference", "passes public cases only")


@dataclass(frozen=True)
class Result(Standing):
    """Its state is that of its score, and means nothing while it has none."""

    student: str  # the name of its folder
    assignment: str
    sender: Sender
    points: dict[str, float]  # by question
    status: str = "not_graded"  # or a record's status
    reason: str = ""  # why there is no score
    notes: tuple[str, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    marks: dict[str, Mark] = field(default_factory=dict)
    lateness: Lateness = Lateness()
    owners: tuple[Student, ...] = ()  # who get its score: one student, or a team
    enrolled: bool = True  # false for the work of someone who is not on the roster

    @property
    def max_score(self) -> float:
        return sum(self.points.values())

    @property
    def ungraded(self) -> bool:
        """Whether it has no score only for want of grading."""
        return self.status in ("not_graded", "grader_fault")

    @property
    def raw_score(self) -> float | None:
        """Before any late penalty."""
        return sum(mark.score for mark in self.marks.values()) if self.status == "graded" else None

    @property
    def penalty(self) -> float:
        return self.lateness.penalty or 0.0

    @property
    def score(self) -> float | None:
        return None if (raw := self.raw_score) is None else max(0.0, raw - self.penalty)

    @property
    def late(self) -> bool:
        flagged = self.sender.late and not self.lateness.extension
        return flagged or self.lateness.overdue or self.penalty > 0

    @property
    def unmarked(self) -> bool:
        return any(mark.unmarked for mark in self.marks.values())

    @property
    def holds(self) -> list[str]:
        """Each reason once, after the questions that it is about."""
        questions = dict[str, list[str]]()
        for question, mark in self.marks.items():
            for hold in mark.holds:
                questions.setdefault(hold, []).append(question)
        of_marks = [f"{', '.join(names)}: {hold}" for hold, names in questions.items()]
        return [*of_marks, self.lateness.hold] if self.lateness.hold else of_marks

    @property
    def attention(self) -> list[str]:
        """Why a person should look at it. Awaiting its first manual marks is no such reason."""
        reasons = [self.reason, *self.holds, *self.notes]
        reasons += [
            f"{v.exercise}: {v.message if v.mistake == 'stopped' else v.mistake}"
            for v in self.verdicts
            if v.mistake in WORTH_A_LOOK and not v.hold
        ]
        statuses = {verdict.status for verdict in self.verdicts}
        earned = any(v.status == "passed" or v.points or v.hold for v in self.verdicts)
        if statuses and not earned:
            reasons.append(f"No exercise {'passed' if 'failed' in statuses else 'was attempted'}.")
        return list(dict.fromkeys(filter(None, reasons)))


def attention(
    results: Iterable[Result], reports: Mapping[str, Sequence[str]] | None = None
) -> list[tuple[Result, list[str]]]:
    """The class page's list of submissions to look at. Work with no score comes first.

    `reports` adds lines by student, such as of copies. They never change a mark or its state.
    """
    ordered = sorted(results, key=lambda result: (result.score is not None, not result.holds))
    listed = [(one, [*one.attention, *(reports or {}).get(one.student, ())]) for one in ordered]
    return [(result, reasons) for result, reasons in listed if reasons]
