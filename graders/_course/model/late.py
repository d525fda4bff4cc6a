"""When work came in, whether that was late, and what it costs."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from graders._course.model.students import listed

TIMESTAMP = "timestamp.txt"

Policy = Callable[[str, float, float], float | None]  # of student, score and seconds late
Extension = datetime | timedelta  # the student's own due date, or how much later it is

_UNTIMED = (
    "The LMS calls it late, but not by how much. Give the lesson a `due`, and write the time in a "
    f"{TIMESTAMP} beside the work in submitted/, like 2027-01-31 23:30:00 +0100."
)
_STAMP = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)(?:[T ]+(?P<hour>\d\d?)(?P<rest>:[\d:.]+))? *(?P<name>[A-Z]*) *"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)


@dataclass(frozen=True)
class Stamp:
    """The earliest and the latest time that a timestamp may mean."""

    earliest: datetime = datetime.min.replace(tzinfo=UTC)
    latest: datetime = datetime.max.replace(tzinfo=UTC)

    @classmethod
    def read(cls, text: str, zone: tzinfo) -> "Stamp":
        """One without a zone may be in UTC, as nbgrader takes it, or in the course's `zone`."""
        if not (found := _STAMP.fullmatch(text.strip().upper())):
            return cls()
        clocks = [found["hour"].zfill(2) + found["rest"]] if found["hour"] else ["00", "23:59:59"]
        try:
            times = [datetime.fromisoformat(f"{found['day']}T{clock}") for clock in clocks]
            meant = [one.astimezone(UTC) for time in times for one in _readings(time, found, zone)]
        except (ValueError, OverflowError):
            return cls()
        return cls(min(meant), max(meant)) if meant else cls()


def _readings(time: datetime, found: re.Match[str], zone: tzinfo) -> list[datetime]:
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return [time.replace(tzinfo=timezone(offset if found["sign"] == "+" else -offset))]
    local = [time.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]  # clocks repeat an hour
    if not found["name"]:
        return [time.replace(tzinfo=UTC), *local]
    if found["name"] in ("UTC", "GMT", "Z"):
        return [time.replace(tzinfo=UTC)]
    return [one for one in local if one.tzname() == found["name"]] or [
        time.replace(tzinfo=timezone(offset))
        for name, offset in _abbreviations(time.year)
        if name == found["name"] and offset is not None
    ]


@cache
def _abbreviations(year: int) -> set[tuple[str | None, timedelta | None]]:
    """What each may stand for somewhere: CEST is one offset, and CST is three."""
    zones = map(ZoneInfo, available_timezones())
    times = (datetime(year, month, 1, tzinfo=zone) for zone in zones for month in (1, 7))
    return {(time.tzname(), time.utcoffset()) for time in times}


@dataclass(frozen=True)
class Lateness:
    handed_in: datetime | None = None
    extension: timedelta | None = None
    overdue: bool = False
    penalty: float | None = None
    hold: str = ""


def in_doubt(late: Lateness, unclaimed: Mapping[str, Lateness]) -> Lateness:
    """Hold a penalty that would be less if an extension that fits nobody were this student's.

    `unclaimed` has the lateness under each of those, by its name. The least penalty is taken.
    """
    others = {n: one for n, one in unclaimed.items() if (one.penalty or 0) < (late.penalty or 0)}
    if not others:
        return late
    hold = (
        f"The extension for {listed(list(others))} fits nobody who has handed in work, and would "
        "lessen this late penalty. Correct the name, or name the class with `roster`."
    )
    least = min(others.values(), key=lambda one: one.penalty or 0)
    return replace(least, extension=late.extension, hold=hold)


@dataclass(frozen=True)
class Deadline:
    due: datetime | None = None
    grace: timedelta = timedelta()
    policy: Callable[[], Policy | None] = lambda: None  # slow to load, and needed only if late

    def extended(self, extension: Extension | None) -> datetime | None:
        if isinstance(extension, datetime):
            return extension
        return self.due and self.due + (extension or timedelta())

    def longest(self, extensions: Iterable[Extension]) -> Extension | None:
        return max(extensions, key=lambda one: self.extended(one) or Stamp.earliest, default=None)

    def judge(
        self,
        student: str,
        score: float,
        stamp: Stamp | None,
        extension: Extension | None = None,
        by_hand: float | None = None,
        flagged: datetime | None = None,
    ) -> Lateness:
        """`by_hand` is a penalty set in the gradebook, which stays unless a policy applies.

        `flagged` is when work was collected that the LMS calls late, but not by how much.
        """
        due = self.extended(extension)
        more = due.astimezone(UTC) - self.due if due and self.due else None
        known = stamp.earliest if stamp and stamp != Stamp() else None
        if not (stamp and due):
            excused = extension and due and flagged and flagged <= due + self.grace
            unknown = flagged and score > 0 and not (excused or by_hand) and self.policy()
            return Lateness(known, more or None, penalty=by_hand, hold=_UNTIMED if unknown else "")
        late = [time - due for time in (stamp.earliest, stamp.latest)]
        seconds = [one.total_seconds() if one > self.grace else 0.0 for one in late]
        if not (policy := self.policy() if any(seconds) or by_hand else None):
            return Lateness(known, more or None, seconds[0] > 0, by_hand)
        least, most = (
            min(max(policy(student, score, one) or 0.0, 0.0), max(score, 0.0)) if one else 0.0
            for one in seconds
        )
        hold = (
            f"{TIMESTAMP} does not say surely when this came in, and the late penalty depends on "
            "it. Write the time with its offset, like 2027-01-31 23:30:00 +0100."
        )
        return Lateness(known, more or None, seconds[0] > 0, least or None, hold * (least != most))
