"""Rubrics: the faults that an answer may have, and what each costs.

Items are deductions, so that a right answer takes one key, and adding an item halfway through a
class changes no mark that has been given.
"""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Self

import pydantic
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from graders._catalogue import question_of
from graders._course.model.marks import Decision
from graders._course.store import Course
from graders._course.store.records import short_digest
from sumtrans import UserError

MAX_ITEMS = 30
# The two items that every rubric has. Each is given alone.
FULL, NOTHING = "full", "nothing"

_STRICT = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Item(BaseModel):
    model_config = _STRICT

    lose: Annotated[float, Field(ge=0)]
    text: Annotated[
        str, pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=500)
    ]
    id: str | None = None  # set when the page edits it, so that it outlives a change of words

    @property
    def key(self) -> str:
        """What the answers that have this item know it by."""
        return self.id or short_digest(self.text)


class Rubric(BaseModel):
    model_config = _STRICT

    out_of: Annotated[float, Field(gt=0)]  # the unit of the items, whatever the question is worth
    items: Annotated[list[Item], Field(max_length=MAX_ITEMS)]
    figure: str = ""  # words of the title of the figure to show first

    @pydantic.model_validator(mode="after")
    def _check_items(self) -> Self:
        if len({item.key for item in self.items}) < len(self.items):
            raise UserError("two items are the same")
        if any(item.lose > self.out_of for item in self.items):
            raise UserError(f"an item loses more than the whole {self.out_of:g}")
        return self

    @property
    def keys(self) -> list[str]:
        """Of all that can be given, in the order of the number keys from 0."""
        return [NOTHING, FULL, *(item.key for item in self.items)]

    def cost(self, item: Item, points: float) -> float:
        """What an item takes from a question that is worth `points`."""
        return item.lose / self.out_of * points

    def score(self, given: Collection[str], points: float) -> float:
        lost = sum(self.cost(item, points) for item in self.items if item.key in given)
        return 0.0 if NOTHING in given else min(points, max(0.0, round(points - lost, 6)))

    def lines(self, given: Collection[str], with_costs: bool) -> str:
        """The items as a student reads them. Costs in per cent outlive a change of points."""
        return "\n".join(
            item.text + f" (−{self.cost(item, 100):.3g}%)" * bool(with_costs and item.lose)
            for item in self.items
            if item.key in given
        )


def _tidy(words: str) -> str:
    return "\n".join(words.encode(errors="replace").decode().strip().splitlines())


class Draft(BaseModel):
    """What a marker enters for one answer."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    items: Annotated[tuple[str, ...], AfterValidator(lambda keys: tuple(sorted(set(keys))))] = ()
    score: float | None = None  # one that was typed, which counts instead of the items'
    words: Annotated[str, AfterValidator(_tidy)] = ""

    @classmethod
    def of(cls, decision: Decision) -> Self:
        score = None if decision.by_rubric else decision.score
        return cls(items=decision.items, score=score, words=decision.comment)


DEFAULT = Rubric(
    out_of=4,
    items=[
        Item(lose=1, text="Right, but a step or a reason is missing."),
        Item(lose=2, text="About half of the answer is missing or wrong."),
        Item(lose=3, text="Most of the answer is missing or wrong."),
    ],
)
_FILE = pydantic.TypeAdapter(dict[str, Rubric])


def read(path: Path) -> dict[str, Rubric]:
    """The rubrics in a file, by question."""
    try:
        found = _FILE.validate_python(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise UserError(f"Cannot use {path}: {reason(error)}.") from error
    return {question_of(name): rubric for name, rubric in found.items()}


def misplaced(path: Path, questions: Collection[str]) -> list[str]:
    """A line for each rubric in a file that is for none of the `questions`."""
    unknown = sorted(read(path).keys() - questions) if path.is_file() else []
    known = ", ".join(questions) or "none"
    return [f"{path} has a rubric for {one}, but the questions are {known}." for one in unknown]


def own_file(course: Course, assignment: str) -> Path:
    return course.root / "lessons" / assignment / "rubric.toml"


def of_question(course: Course, assignment: str, question: str) -> Rubric:
    """The course's own rubric for it, or else the lesson's, or else the default."""
    lesson = course.catalogue.get(assignment)
    paths = [*(lesson.rubrics if lesson else ()), own_file(course, assignment)]
    files = (read(path) for path in reversed(paths) if path.is_file())
    return next((found[question] for found in files if question in found), DEFAULT)


def reason(error: Exception) -> str:
    """Its text; for one of pydantic's, each fault with its place, counting items from 1."""
    if not isinstance(error, ValidationError):
        return str(error)
    lines = []
    for fault in error.errors():
        place = (f"number {part + 1}" if isinstance(part, int) else part for part in fault["loc"])
        why = fault["msg"].removeprefix("Value error, ").lower()
        lines.append(": ".join(filter(None, (", ".join(place), why))))
    return "; ".join(lines)
