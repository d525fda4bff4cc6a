"""What comes back from trying edits, as bytes that the learner's code may have forged."""

from dataclasses import dataclass, field
from enum import Enum

from pydantic import TypeAdapter

from graders._judge import outcome
from graders._judge.outcome import Outcome, printable


class Slip(Enum):
    """The kinds of edit. Each value finishes "The change concerns ...", and gives no edit away."""

    AXIS = "an axis"
    KEPT_AXIS = "an axis of size 1, and how shapes line up"
    INDEX = "an index or a slice"
    OFF_BY_ONE = "a number, an index or a bound that is off by one"
    NUMBER = "a number"
    SIZE = "where a size comes from"
    FIXED_VALUE = "a fixed value, where the result should follow the arguments"
    OPERATOR = "an operator or a sign"
    COMPARISON = "a comparison or a condition"
    BRACKETS = "the brackets, or the order of the operations"
    ORDER = "the order of two things"
    VARIABLE = "which variable is used"
    FUNCTION = "which function or attribute is used"
    ARGUMENT = "an argument that is missing, or should not be there"
    NAME = "a name given as a string"
    PATTERN = "the axes named in the pattern"
    TYPE = "a dtype"
    EXTRA_STEP = "a step or a term that should not be there"
    MISSING_STEP = "a step or a term that is missing, there or earlier"
    LOOP = "the range or the direction of a loop"
    ASSIGNMENT = "what is assigned, added up or returned"
    PLACEMENT = "where the statement stands"
    LATE_BINDING = "a function made in a loop, which reads the loop's variables only when called"


class Sign(Enum):
    """What one run of the answer shows by itself."""

    NOT_FINITE = "not finite"
    UNUSED_ARGUMENT = "unused argument"
    NOTEBOOK_VARIABLE = "notebook's variable"


@dataclass(frozen=True, order=True)
class Line:
    function: str
    number: int
    text: str

    def __str__(self) -> str:
        where = f"  line {self.number} of its cell, in {self.function}: {self.text}"
        return printable(where.replace("\n", " "), 300)


@dataclass(frozen=True)
class Fact:
    sign: Sign
    line: Line
    name: str = ""


@dataclass(frozen=True)
class Tried:
    """One edit that was run."""

    index: int
    slip: Slip
    rank: int
    """0 for the commonest kinds of slip."""
    lines: tuple[Line, ...]
    results: tuple[int, ...]
    """For each case, its place among the outcomes. Equal outcomes are sent once."""


@dataclass(frozen=True)
class Report:
    tried: list[Tried] = field(default_factory=list)
    tried_commonest: bool = False
    """Did the budget reach to every edit of rank 0?"""
    facts: list[Fact] = field(default_factory=list)
    outcomes: int = 0
    """How many follow. The first is that of the code before any of these edits."""


_REPORT = TypeAdapter(Report)
_MAX_BYTES = 20_000_000


def encode(report: Report, outcomes: list[Outcome]) -> bytes:
    return _REPORT.dump_json(report) + b"\n" + outcome.encode(outcomes)


def decode(data: bytes) -> tuple[Report, list[Outcome]]:
    """Read a report and its outcomes from untrusted bytes. Raises ValueError."""
    head, _, rest = data[:_MAX_BYTES].partition(b"\n")
    report = _REPORT.validate_json(head)
    if any(not 0 <= i < report.outcomes for tried in report.tried for i in tried.results):
        raise ValueError("a result without an outcome")
    return report, outcome.decode(rest, report.outcomes)
