"""The exercises. Each lesson has a module here, which lists its own as `EXERCISES`."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graders._judge.exercise import Exercise


@cache
def _all() -> tuple["Exercise", ...]:
    modules = (import_module(f"{__name__}.{m.name}") for m in pkgutil.walk_packages(__path__))
    found = [exercise for module in modules for exercise in getattr(module, "EXERCISES", ())]
    return tuple(sorted(found, key=lambda exercise: exercise.lesson))


def lessons() -> tuple[str, ...]:
    return tuple(dict.fromkeys(exercise.lesson for exercise in _all()))


def exercises(lesson: str | None = None) -> tuple["Exercise", ...]:
    """A lesson's exercises, or the whole course's, in the order in which they are set."""
    return tuple(exercise for exercise in _all() if lesson in (None, exercise.lesson))


def find(name: str) -> "Exercise":
    for exercise in _all():
        if exercise.name == name:
            return exercise
    raise ValueError(f"No exercise is called {name!r}. Keep the name that the stub gives.")


def earlier(exercise: "Exercise") -> dict[str, "Exercise"]:
    """The exercises before this one in its lesson, on whose answers it may build."""
    lesson = exercises(exercise.lesson)
    return {before.name: before for before in lesson[: lesson.index(exercise)]}
