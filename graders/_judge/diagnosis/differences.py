"""Where a wrong result is right and where it is not. These are facts, and name no cause."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from graders._judge.answer_key import AnswerKey, Trial
from graders._judge.cases import Case, visible
from graders._judge.compare import SamePairs, Stage, as_pairs
from graders._judge.diagnosis import relations
from graders._judge.diagnosis.relations import Pair, alike
from graders._judge.models import ModelSpec


def describe(key: AnswerKey, trials: Sequence[Trial]) -> Iterator[str]:
    """What holds of every failed case."""
    failed = [trial for trial in trials if not trial.passed]
    if words := _which_cases(trials):
        yield words
    if not all(trial.mismatch for trial in failed):
        return
    if is_constant(trials):
        yield "Your function gives the same result whatever its arguments are."
    elif isinstance(key.exercise.compare, SamePairs):
        yield from filter(None, [_pairs(failed)])
    elif key.has_one_result:
        yield from filter(None, [_members(key, failed)])
        pairs = relations.pairs(trials, key.exercise.reference)
        found = (_always(feature, pairs) for feature in _FEATURES)
        yield from filter(None, [next(filter(None, found), None), _range(pairs, trials)])


def is_constant(trials: Sequence[Trial]) -> bool:
    def same(results: list[Any]) -> bool:
        return all(_identical(a, b) for a, b in combinations(results, 2))

    return same([t.actual for t in trials]) and not same([t.expected for t in trials])


def indices(chosen: Iterable[int]) -> str:
    """The indices in words, such as "0, 2 and 5 to 13"."""
    runs: list[list[int]] = []
    for i in sorted(chosen):
        if runs and i == runs[-1][-1] + 1:
            runs[-1].append(i)
        else:
            runs.append([i])
    parts = [part for r in runs for part in ([f"{r[0]} to {r[-1]}"] if r[2:] else map(str, r))]
    parts = parts if len(parts) <= 6 else [*parts[:5], "more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _identical(a: Any, b: Any) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_identical, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return {*a} == {*b} and all(_identical(a[key], b[key]) for key in a)
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return isinstance(a, Tensor) and isinstance(b, Tensor) and torch.equal(a, b)
    return bool(a == b)


def _which_cases(trials: Sequence[Trial]) -> str | None:
    """What tells the cases that passed from those that did not, if just one thing does."""
    passed = [visible(trial.case) for trial in trials if trial.passed]
    failed = [visible(trial.case) for trial in trials if not trial.passed]
    if not passed:
        return None
    few, many = max(map(_rows, passed)), min(map(_rows, failed))
    if len(passed) > 1 and many > 5 * few > 0:
        return (
            f"Your function is right for up to {few} rows, but not for {many}. Look for rows that "
            "are left out or handled in separate batches, or for a rare kind of row."
        )
    # Values alone can agree by chance on a trained model, which is sure of every answer.
    wrong_values = any(t.mismatch and t.mismatch.stage == Stage.VALUES for t in trials)
    if all(map(_on_the_notebooks_model, passed)) and not wrong_values:
        return "Your function is right only for the sizes of the model that the notebook uses."
    found = [
        words
        for name, value in passed[0].items()
        for words, trait in _traits(name, value)
        if {trait(case[name]) for case in passed if name in case} == {trait(value)}
        and (others := {trait(case[name]) for case in failed if name in case})
        and trait(value) not in others
    ]
    # One case that passes has many traits of its own, and any of them may be beside the point.
    if len(found) == 1 and len(passed) > 1:
        return f"Your function is right only in the cases with {found[0]}."
    return None


def _rows(case: Case) -> int:
    return max((len(x) for x in case.values() if isinstance(x, Tensor) and x.ndim), default=0)


def _on_the_notebooks_model(case: Case) -> bool:
    return any(isinstance(x, ModelSpec) and x.is_the_notebooks for x in case.values())


def _traits(name: str, value: object) -> Iterator[tuple[str, Callable[[Any], object]]]:
    if isinstance(value, int | str):
        yield f"{name} = {value!r}", lambda x: x
    elif isinstance(value, list | tuple):
        yield f"len({name}) = {len(value)}", len
    elif isinstance(value, Tensor):
        yield f"{name}.ndim = {value.ndim}", lambda x: x.ndim
        if value.ndim > 1 and len(value) == 1:
            yield f"one row in {name}", lambda x: x.shape[:1]


def _pairs(failed: Sequence[Trial]) -> str | None:
    found = [as_pairs(trial.actual) for trial in failed]
    rows = [
        (a, as_pairs(t.expected) or []) for a, t in zip(found, failed, strict=True) if a is not None
    ]
    if len(rows) < len(failed):
        return None
    tests: dict[str, Callable[[Any, Any], bool]] = {
        "You have the right pairs, in reverse order.": lambda a, e: a[::-1] == e,
        "You have the right pairs, in another order.": lambda a, e: sorted(a) == sorted(e),
        "You have the right pairs, but some more than once.": lambda a, e: {*a} == {*e},
        "Each of your pairs has its two numbers the wrong way round.": (
            lambda a, e: {pair[::-1] for pair in a} == {*e}
        ),
        "You find no pairs where there are some.": lambda a, e: not a,
        "All the pairs that you give are right, but some are missing.": lambda a, e: {*a} < {*e},
        "You have all the right pairs, but others too.": lambda a, e: {*a} > {*e},
    }
    return next((words for words, test in tests.items() if all(test(*row) for row in rows)), None)


def _members(key: AnswerKey, failed: Sequence[Trial]) -> str | None:
    sizes = {len(x) if isinstance(x, list) else 0 for t in failed for x in (t.actual, t.expected)}
    if len(sizes) > 1 or not 1 < (size := sizes.pop()) < 10:
        return None
    compare = key.exercise.compare
    wrong = {i for i in range(size) for t in failed if compare(t.actual[i], t.expected[i], t.case)}
    if not 0 < len(wrong) < size:
        return None
    subject = f"item {indices(wrong)} is" if len(wrong) == 1 else f"items {indices(wrong)} are"
    return f"Counting from 0, only {subject} wrong in your result; the rest is right."


def _always(feature: Callable[[Pair], dict[object, str]], pairs: Sequence[Pair]) -> str | None:
    """The words for the first case, of a finding that all cases share."""
    found = [feature(pair) for pair in pairs]
    return (
        next((words for k, words in found[0].items() if all(k in f for f in found)), None)
        if found
        else None
    )


def _wrong(p: Pair) -> Tensor:
    largest = float(p.e.nan_to_num(0, 0, 0).abs().max()) if p.e.numel() else 0
    return ~torch.isclose(p.a, p.e, 1e-4, 2e-4 * largest, equal_nan=True)


def _cut_short(p: Pair) -> dict[object, str]:
    if p.a.ndim != p.e.ndim or p.a.shape == p.e.shape:
        return {}
    axes = [i for i in range(p.e.ndim) if p.a.shape[i] != p.e.shape[i]]
    axis, found = axes[0], dict[object, str]()
    yours, right = p.a.shape[axis], p.e.shape[axis]
    kept = min(yours, right)
    for end, a_start, e_start in (("end", 0, 0), ("start", yours - kept, right - kept)):
        if alike(p.a.narrow(axis, a_start, kept), p.e.narrow(axis, e_start, kept)):
            fault = "lacks entries" if yours < right else "has extra entries"
            found[axis, end] = (
                f"Your values are right as far as they go, but {p.axes[axis]} {fault} at its {end}."
            )
    return found


def _not_a_number(p: Pair) -> dict[object, str]:
    if p.a.shape == p.e.shape and p.e.isnan().any() and _wrong(p).equal(p.e.isnan()):
        return {"": "Your result is right, except that it has numbers where it should have NaN."}
    return {}


def _some_indices(p: Pair) -> dict[object, str]:
    found: dict[object, str] = {}
    if p.a.shape != p.e.shape or len(p.e.unique()) < 8:
        return found
    for axis, name in enumerate(p.axes):
        rows = _wrong(p).movedim(axis, 0).reshape(p.e.shape[axis], -1).any(1)
        wrong, right = (mask.nonzero().flatten().tolist() for mask in (rows, ~rows))
        if wrong and right and p.e.index_select(axis, torch.tensor(right)).any():
            word, chosen = ("right", right) if len(right) <= len(wrong) else ("wrong", wrong)
            found[axis] = f"Your values are {word} only at index {indices(chosen)} along {name}."
    return found


def _along_an_axis(p: Pair) -> dict[object, str]:
    found: dict[object, str] = {}
    for axis, name in enumerate(p.axes if p.a.shape == p.e.shape and p.e.ndim > 1 else ()):
        if len(p.e.unique()) < 8 or p.e.shape[axis] < 2:
            continue
        first, right_first = p.a.narrow(axis, 0, 1), p.e.narrow(axis, 0, 1)
        if alike(first.expand_as(p.a), p.a) and not alike(right_first.expand_as(p.e), p.e):
            found[axis, "flat"] = f"Your values do not change along {name}, but they should."
        elif alike(p.a - (first - right_first), p.e):
            found[axis, "plus"] = (
                f"Your values are off by an amount that is the same all along {name}."
            )
        elif alike(p.a * (right_first / first), p.e):
            found[axis, "times"] = (
                f"Your values are off by a factor that is the same all along {name}."
            )
    return found


def _misplaced(p: Pair) -> dict[object, str]:
    if len(p.e.unique()) >= 8 and alike(p.a.flatten().sort()[0], p.e.flatten().sort()[0]):
        return {"": "You have all the right values, but in other places."}
    return {}


_FEATURES = (_cut_short, _not_a_number, _misplaced, _along_an_axis, _some_indices)


def _range(pairs: Sequence[Pair], trials: Sequence[Trial]) -> str | None:
    if not pairs or not all(isinstance(trial.expected, Tensor | float) for trial in trials):
        return None
    right = torch.cat([torch.as_tensor(trial.expected).double().flatten() for trial in trials])
    right, yours = right[right.isfinite()], torch.cat([pair.a.flatten() for pair in pairs])
    for low, high, words in ((0, 1, "between 0 and 1"), (0, torch.inf, "at or above 0")):
        outside = yours[(yours < low - 1e-3) | (yours > high + 1e-3)]
        if len(right) > 3 and len(outside) and low <= right.min() and right.max() <= high:
            furthest = outside[outside.abs().argmax()]
            return f"The right values all lie {words}, but yours include {furthest:.4g}."
    return None
