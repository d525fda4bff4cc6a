"""Compare what an answer's hooks changed in a run with what the reference's changed."""

from collections.abc import Sequence

from graders._judge.answer_key import Failure
from graders._judge.attempt import Attempt
from graders._judge.compare import Stage
from graders._judge.diagnosis.differences import indices
from graders._judge.hook_log import MAX_CHANGES, HookChange
from graders._judge.models import ModelSpec

_AXES = {
    ("hook_z", "hook_q", "hook_k", "hook_v"): ("row", "position", "head", "component"),
    ("hook_pattern", "hook_attn_scores"): ("row", "head", "destination", "source"),
}


def compare(attempt: Attempt, failure: Failure) -> str | None:
    """The first difference on a failing case. Raises Halted."""
    key = attempt.key
    has_model = any(isinstance(value, ModelSpec) for value in failure.trial.case.values())
    if failure.stage not in (Stage.SHAPE, Stage.VALUES) or not has_model or not key.has_one_result:
        return None
    failed = [i for i, trial in enumerate(failure.trials) if not trial.passed]
    failed.sort(key=lambda i: i != failure.index)
    # One look at the reference tells whether the exercise is about hooks at all.
    if not any(0 < len(key.watched(i).changes) < MAX_CHANGES for i in failed[:2]):
        return None
    for i, outcome in zip(failed, attempt.run(failed, watch_hooks=True), strict=True):
        yours, right = outcome.changes, key.watched(i).changes
        if max(len(yours), len(right)) >= MAX_CHANGES:
            return None
        if words := _difference(yours, right):
            return f"In the case below, {words}" if i == failure.index else f"In case {i}, {words}"
    return None


def _forms(changes: Sequence[HookChange]) -> list[tuple[str, tuple[int, ...], int]]:
    return sorted((change.point, change.shape, change.count) for change in changes)


def _difference(yours: Sequence[HookChange], right: Sequence[HookChange]) -> str | None:
    """How the changes differ, in words. None if other points are hooked, which may be style."""
    own, wanted = (sorted({change.point for change in side}) for side in (yours, right))
    runs, right_runs = (len({change.run for change in side}) for side in (yours, right))
    if own != wanted or right_runs != 1:
        return None
    for point in own:
        if words := _other_places(point, yours, right):
            return f"at `{point}` {words}" if runs == 1 else None
    if _forms(yours) != _forms(right):
        return None
    if runs > 1:
        return (
            f"your hooks change the right places, but in {runs} separate runs of the model. "
            "The changes belong together, in one run."
        )
    for a, e in zip(*(sorted(side, key=lambda c: c.point) for side in (yours, right)), strict=True):
        if abs(a.fingerprint - e.fingerprint) > 1e-3 * (1 + abs(e.fingerprint)):
            return f"your hooks change the right places of `{a.point}`, to wrong values."
    return None


def _other_places(point: str, *sides: Sequence[HookChange]) -> str | None:
    yours, right = ([change for change in side if change.point == point] for side in sides)
    shapes = {change.shape for change in (*yours, *right)}
    if len(shapes) > 1 or any(len(c.places) != len(c.shape) for c in yours):
        return None
    ndim = len(shapes.pop())
    names = next(
        (axes for ends, axes in _AXES.items() if point.endswith(ends)), ("row", "position")
    )
    found = []
    # A value can stay as it was by chance, so only whole positions and heads are compared.
    for axis, name in enumerate(names[:ndim]):
        own, wanted = ({i for c in side for i in c.places[axis]} for side in (yours, right))
        if name not in ("row", "component") and own != wanted:
            only = "only " if wanted < own else ""
            found.append(
                f"you changed {name}{'s' * (len(own) > 1)} {indices(own)}, "
                f"and {only}{indices(wanted)} should change"
            )
    return "; ".join(found) + "." if found else None
