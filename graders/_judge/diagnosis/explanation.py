"""Weigh the evidence on a wrong answer, cheapest first, and say only what it shows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from torch import Tensor

from graders._judge import advice
from graders._judge.answer import Halted
from graders._judge.answer_key import AnswerKey, Failure, Trial
from graders._judge.attempt import Attempt
from graders._judge.cases import visible
from graders._judge.compare import SameSVD, Stage
from graders._judge.diagnosis import differences, hooks, relations, strength
from graders._judge.diagnosis.report import Sign, Tried
from graders._judge.diagnosis.search import Findings, search

_GUESS = "Several slips give this result, so this is a guess."


def explain(attempt: Attempt, failure: Failure, sound: Sequence[str]) -> Failure:
    """The failure with its cause, as far as that can be shown.

    A cause that is certain comes first. All else follows the exception or the difference.
    `sound` names the learner's functions with which the answer does no worse than the library's.
    """
    key = attempt.key
    if not (failure.trials and key.takes_input):
        return failure
    if failure.mistake:
        if failure.mistake.recognise or not strength.are_blank(key, failure.trials):
            return failure
    elif failure.stage == Stage.TYPE or not (failure.stage or failure.kind in advice.GENERAL):
        return failure
    elif named := _relation(key, failure.trials, relations.TELLING):
        return replace(failure, kind=named[0], cause=named[1])

    found = _search(attempt, failure, sound)
    kind, lines = (failure.kind, []) if failure.mistake else _difference(attempt, failure)
    lines += _facts(failure, found)
    if found.repairs:
        kind = f"slip: {found.repairs[0].slip.name.lower().replace('_', ' ')}"
        lines.append(_repair(found.repairs))
    else:
        lines.append(f"{_GUESS} {failure.cause}" if failure.mistake else failure.advice)
    return replace(failure, kind=kind, cause="", advice="\n".join(filter(None, lines)))


def _search(attempt: Attempt, failure: Failure, sound: Sequence[str]) -> Findings:
    """Search for a repair, if the exercise allows it.

    Where many results are right, an edit that reaches one need not have touched the slip.
    Where students are judged on models of their own, a search could find the answer for them.
    """
    key = attempt.key
    if key.variant is None and (key.has_one_result or isinstance(key.exercise.compare, SameSVD)):
        with suppress(Halted, ValueError):
            return search(attempt, failure.trials, sound)
    return Findings()


def _relation(
    key: AnswerKey, trials: Sequence[Trial], among: relations.Relations
) -> advice.Diagnosis | None:
    if not key.has_one_result:
        return None
    return relations.find(relations.pairs(trials, key.exercise.reference), among)


def _difference(attempt: Attempt, failure: Failure) -> tuple[str, list[str]]:
    """The kind of failure, and what the results and the hooks show of it."""
    key = attempt.key
    if relation := _relation(key, failure.trials, relations.DESCRIBING):
        return relation[0], [relation[1]]
    with suppress(Halted):
        if words := hooks.compare(attempt, failure):
            return "hooks differ", [words]
    return failure.kind, [_in_some_cases(key, failure), *differences.describe(key, failure.trials)]


def _in_some_cases(key: AnswerKey, failure: Failure) -> str:
    """A declared mistake that alone explains a failing case. Another slip shows in the others."""
    plain = [mistake for mistake in key.exercise.mistakes if not mistake.recognise]
    for i, trial in enumerate(failure.trials):
        if trial.mismatch and key.has_one_result and strength.is_telling(trial.actual):
            named = [mistake for mistake in plain if key.matches(mistake, i, trial.outcome)]
            if len(named) == 1:
                return f"This explains some failing cases, but not all. {named[0].message}"
    return ""


def _repair(repairs: Sequence[Tried]) -> str:
    """The line and the kind of change. The edit itself is never shown."""
    best = repairs[0]
    slips = {edit.slip.value: None for edit in repairs if edit.rank == best.rank}
    where = "this line" if len(best.lines) == 1 else "these lines"
    lines = [f"One small change to {where} makes every case pass:", *map(str, best.lines[:4])]
    if len(slips) <= 2:
        lines.append(f"The change concerns {', or '.join(slips)}.")
    return "\n".join(lines)


def _facts(failure: Failure, found: Findings) -> Iterator[str]:
    """What the code shows that bears on this failure."""
    given = {name for trial in failure.trials for name in visible(trial.case)}
    # A right answer to such an exercise takes a mean over nothing, too.
    nan_is_right = any(
        isinstance(trial.expected, Tensor) and trial.expected.isnan().any()
        for trial in failure.trials
    )
    for fact in found.facts[:8]:
        if fact.sign == Sign.UNUSED_ARGUMENT and fact.name in given:
            yield f"Your function never uses its argument `{fact.name}`."
        elif fact.sign == Sign.NOTEBOOK_VARIABLE and fact.name in given:
            yield (
                f"This line reads the notebook's `{fact.name}`, not the one that your function "
                f"is given:\n{fact.line}"
            )
        elif fact.sign == Sign.NOT_FINITE and failure.stage == Stage.FINITE and not nan_is_right:
            yield f"NaN or infinity first appears here:\n{fact.line}"
