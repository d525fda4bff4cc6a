"""A student's weighted total, over the assignments that count for them so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from graders._course.model.marks import Standing
from graders._course.model.results import Result
from graders._course.model.students import listed
from sumtrans import UserError


@dataclass(frozen=True)
class Part:
    """How one assignment stands for one student."""

    assignment: str
    weight: float
    result: Result | None = None  # None if they have handed in nothing
    due: datetime | None = None  # their own
    excused: bool = False
    unplaced: Sequence[str] = ()  # submissions that fit no student, and may be theirs
    collected: datetime | None = None  # all work that came in until then is in the course


@dataclass(frozen=True)
class Total(Standing):
    score: float | None
    reason: str = ""  # why there is no score
    holds: tuple[str, ...] = ()
    unmarked: bool = False
    notes: tuple[str, ...] = ()
    max_score: float = 100
    status: str = "not_graded"

    @property
    def attention(self) -> list[str]:
        return [line for line in (self.reason, *self.holds, *self.notes) if line]


def weights(given: Mapping[str, float | None], points: Mapping[str, float]) -> dict[str, float]:
    """For each assignment in `points`: its `given` weight or, if none has one, its points."""
    if all(weight is None for weight in given.values()):
        return dict(points)
    if unweighted := [name for name in points if given.get(name) is None]:
        raise UserError(
            f"In sumtrans.toml some lessons have a weight, and {', '.join(unweighted)} none. "
            "Give each one: `weight = 0` leaves it out of the total."
        )
    return {name: given[name] or 0 for name in points}


def total(parts: Sequence[Part], now: datetime, remarks: Sequence[str] = ()) -> Total:
    """Out of 100. Overdue work counts as 0, which is final only after a later collection."""
    counted, notes, doubts = list[Part](), list(remarks), list[str]()
    for part in (part for part in parts if part.weight):
        if part.excused:
            notes.append(f"{part.assignment} is excused, and left out.")
        elif not part.result and part.due and now <= part.due:
            notes.append(f"{part.assignment} is not yet due, and left out.")
        else:
            counted.append(part)
            doubts += filter(None, [_doubt(part)])
    results = [(part.weight, part.result) for part in counted if part.result]
    if unscored := [result.assignment for _, result in results if result.score is None]:
        return Total(None, f"There is no score for {', '.join(unscored)}.")
    if not counted:
        return Total(None, "Nothing counts for them yet.")
    if absent := [part.assignment for part in counted if not part.result]:
        notes.append(f"Nothing was handed in for {', '.join(absent)}, which counts as 0.")
    earned = sum(w * (one.score or 0) / one.max_score for w, one in results if one.max_score)
    score = 100 * earned / sum(part.weight for part in counted)
    unmarked = any(result.unmarked for _, result in results)
    return Total(score, "", tuple(doubts), unmarked, tuple(notes), status="graded")


def _doubt(part: Part) -> str:
    if part.result:
        return f"{part.assignment}: Its score is held." if part.result.holds else ""
    if part.unplaced:
        return (
            f"{part.assignment}: Their work may be that of {listed(list(part.unplaced))}. Name "
            "its students in the roster or in `teams`, or move it out of submitted/."
        )
    if not part.due:
        return f"{part.assignment}: It has no `due` in sumtrans.toml, so their work may yet come."
    if part.collected and part.collected >= part.due:
        return ""
    return (
        f"{part.assignment}: The class's work is not known to have been collected since their "
        "deadline. Collect a new zip from the LMS or, if all is in, export with --all-collected."
    )
