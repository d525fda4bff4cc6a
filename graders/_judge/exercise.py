"""How an exercise is declared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from graders._judge.cases import Case, Draw
from graders._judge.compare import Comparison

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Mistake:
    """A plausible wrong answer."""

    name: str
    message: str
    """Names the misconception and points to the idea, without giving the solution."""
    code: Function
    recognise: Callable[[Any, Any, Case], bool] | None = None
    """Takes (actual, expected, case). Only for a mistake whose output varies between learners."""


@dataclass(frozen=True, eq=False)
class Exercise:
    """One function for the learner to write. It bears the name of its reference."""

    lesson: str
    reference: Function
    cases: Callable[[Draw], Iterable[Case]]
    compare: Comparison
    points: int
    difficulty: int
    """From 1 to 5."""
    minutes: int
    hints: tuple[str, ...]
    mistakes: tuple[Mistake, ...]
    off_limits: tuple[Function, ...] = ()
    """Library functions, besides the reference, that would do the exercise for the learner."""

    @property
    def name(self) -> str:
        return self.reference.__name__
