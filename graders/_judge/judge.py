"""From an answer's outcomes to its verdict."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from graders._judge import advice, cases, patterns
from graders._judge.cases import Case, Draw
from graders._judge.compare import Stage, same
from graders._judge.exercise import Exercise, Mistake
from graders._judge.outcome import Outcome
from graders._judge.patterns import Diagnosis, Trial
from graders._judge.running import run_case, standard_torch
from graders._judge.verdict import GraderFault, Verdict

_MODELS_IN_USE = threading.RLock()


class Halted(Exception):
    """An answer gave no outcomes at all. The text says why, in words for the learner."""


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str
    crashed: bool = False
    drawable: tuple[Any, Any] | None = None
    """(expected, actual) on the case that the message names."""


class Key:
    """An exercise's cases for one seed, smallest first, with the reference's results."""

    def __init__(self, exercise: Exercise, seed: int | None) -> None:
        self.exercise, self.seed = exercise, seed
        self._mistaken: dict[tuple[Mistake, int], Outcome] = {}
        with _ours(exercise), standard_torch():
            self.cases: list[Case] = sorted(
                exercise.cases(Draw(seed, exercise.name)), key=cases.size
            )
            outcomes = [run_case(exercise.reference, case) for case in self.cases]
            if problem := next((o.error or o.damage for o in outcomes if o.error or o.damage), ""):
                raise ValueError(f"the reference failed ({problem})")
        self.expected = [outcome.value for outcome in outcomes]

    def failure(self, outcomes: list[Outcome]) -> Failure | None:
        """The first problem in the order runs, type, shape, finite, values; None for a pass."""
        with _ours(self.exercise):
            return self._failure(outcomes)

    def _failure(self, outcomes: list[Outcome]) -> Failure | None:
        if (i := _first(o.error for o in outcomes)) is not None:
            kind, message = advice.for_error(outcomes[i])
            if outcomes[i].error.startswith("OffLimits"):
                return Failure(kind, message)
            if known := self._known_mistake(outcomes):
                kind, message = known[0], f"{known[1]}\n{message}"
            return replace(self._at(i, (kind, message)), crashed=True)
        if (i := _first(o.value is None for o in outcomes)) is not None:
            return self._at(i, advice.NO_RETURN)
        if (i := _first(o.damage for o in outcomes)) is not None:
            return self._at(
                i, self._known_mistake(outcomes) or advice.for_damage(outcomes[i].damage)
            )

        rows = list(zip((o.value for o in outcomes), self.expected, self.cases, strict=True))
        found = [self.exercise.compare(*row) for row in rows]
        if not (mismatches := [(m.stage, i, m.message) for i, m in enumerate(found) if m]):
            return None
        stage, i, detail = min(mismatches)
        trials = [Trial(c, a, e, m is None) for (a, e, c), m in zip(rows, found, strict=True)]
        diagnosis = self._known_mistake(outcomes)
        if diagnosis and stage == Stage.FINITE:
            detail = ""  # it would guess at another cause
        if not diagnosis and stage in (Stage.SHAPE, Stage.VALUES):
            diagnosis = patterns.diagnose(trials, self.exercise.reference)
        kind, cause = diagnosis or (f"wrong {stage.name.lower()}", "")
        failure = self._at(i, (kind, f"{cause}\n{detail}".strip()))
        return replace(failure, drawable=(self.expected[i], outcomes[i].value))

    def _at(self, index: int, diagnosis: Diagnosis) -> Failure:
        kind, message = diagnosis
        name = self.exercise.name
        which = "To try it" if self.seed is None else "It is hidden. To try a public one like it"
        return Failure(
            kind,
            f"{message}\nSmallest failing case: {cases.describe(self.cases[index])}.\n"
            f'{which}: args = graders.inputs("{name}", {index}); {name}(*args)',
        )

    def matching_mistakes(self, outcomes: list[Outcome]) -> Iterator[Mistake]:
        """The declared mistakes that do what the answer did, on every case."""
        for mistake in self.exercise.mistakes:
            if all(self._same(mistake, i, outcome) for i, outcome in enumerate(outcomes)):
                yield mistake

    def _known_mistake(self, outcomes: list[Outcome]) -> Diagnosis | None:
        return next(((m.name, m.message) for m in self.matching_mistakes(outcomes)), None)

    def _same(self, mistake: Mistake, index: int, outcome: Outcome) -> bool:
        case, expected = self.cases[index], self.expected[index]
        if outcome.value is None and not outcome.error:
            return False
        if mistake.recognise:
            mismatch = (
                None if outcome.error else self.exercise.compare(outcome.value, expected, case)
            )
            well_formed = not outcome.error and (not mismatch or mismatch.stage == Stage.VALUES)
            return well_formed and mistake.recognise(outcome.value, expected, case)
        if (mistake, index) not in self._mistaken:
            self._mistaken[mistake, index] = run_case(mistake.code, case)
        theirs = self._mistaken[mistake, index]
        if outcome.error or theirs.error:
            return outcome.error == theirs.error
        same_effects = outcome.damage == theirs.damage
        return same_effects and same(self.exercise.compare, outcome.value, theirs.value, case)


@lru_cache(maxsize=128)
def key_for(exercise: Exercise, seed: int | None) -> Key:
    return Key(exercise, seed)


Attempt = Callable[[Key, Sequence[str]], list[Outcome]]
"""Runs an answer on a key's cases, with the library's functions for the exercises named."""


def judge(
    exercise: Exercise, seed: int | None, attempt: Attempt, leans_on: Sequence[str] = ()
) -> tuple[Verdict, Failure | None]:
    """Judge an answer that calls the learner's answers to the earlier exercises `leans_on`.

    If it fails, it is tried again with the library's versions of those, so that one wrong answer
    costs the marks of one exercise.
    """

    def run(key: Key, borrowed: Sequence[str]) -> Failure | None:
        try:
            return key.failure(attempt(key, borrowed))
        except Halted as halted:
            return Failure("stopped", str(halted), crashed=True)

    key = key_for(exercise, seed)
    message = f"Passed all {len(key.cases)} cases."
    failure = run(key, ())
    if failure and leans_on:
        retried = run(key, leans_on)
        lent = f"That was with the library's {' and '.join(leans_on)} in place of your own."
        if not retried:
            message += f" {lent} With yours it fails, so mend that before you trust your figures."
            failure = None
        elif retried.kind != failure.kind and (failure.crashed or not retried.crashed):
            failure = replace(retried, message=f"{retried.message}\n{lent}")
    if not failure:
        return Verdict(exercise.name, "passed", exercise.points, exercise.points, message), None
    if seed is not None and failure.kind != "stopped" and not run(key_for(exercise, None), ()):
        kind, why = advice.MEMORISED
        failure = Failure(kind, f"{why}\n{failure.message}")
    return failed(exercise, failure.kind, failure.message), failure


def failed(exercise: Exercise, kind: str, message: str) -> Verdict:
    return Verdict(exercise.name, "failed", 0, exercise.points, message, kind)


def not_attempted(exercise: Exercise) -> Verdict:
    message = "Not attempted yet: replace `raise NotImplementedError()` with your code."
    return Verdict(exercise.name, "not_attempted", 0, exercise.points, message)


def _first(flags: Iterator[object]) -> int | None:
    return next((i for i, flag in enumerate(flags) if flag), None)


@contextmanager
def _ours(exercise: Exercise) -> Iterator[None]:
    """The grader's own work: one thread at a time uses the models, and any error is our fault."""
    try:
        with _MODELS_IN_USE:
            yield
    except Exception as error:
        raise GraderFault(
            f"The grader failed on {exercise.name}; this is not a fault in your answer. "
            f"{type(error).__name__}: {error}"
        ) from error
