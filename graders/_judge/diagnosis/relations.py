"""Exact relations between a wrong result and the right one, such as a sign or a factor."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import torch
from torch import Tensor

from graders._judge.advice import Diagnosis
from graders._judge.answer_key import Trial
from graders._judge.compare import numbers
from graders._judge.exercise import Function
from graders._judge.instances import USE


@dataclass(frozen=True)
class Pair:
    """The actual result `a` and the expected one `e`, in float64."""

    a: Tensor
    e: Tensor
    axes: list[str]


Relations = Mapping[str, Callable[[Pair], str | None]]


def axis_names(reference: Function | None, ndim: int) -> list[str]:
    """The result's axes, as the reference's signature names them."""
    hint = inspect.signature(reference).return_annotation if reference else None
    names = getattr(hint, "dim_str", "").split()
    if len(names) == ndim and all(name.isidentifier() for name in names):
        return names
    return [f"axis {i}" for i in range(ndim)]


def pairs(trials: Sequence[Trial], reference: Function) -> list[Pair]:
    """The failed results, if they are all tensors or numbers. Single numbers are joined in one."""
    rows = [(t.actual, t.expected) for t in trials if not t.passed and USE not in t.case]
    if not all(isinstance(x, Tensor | int | float) for row in rows for x in row):
        return []
    found = [(numbers(a), numbers(e)) for a, e in rows]
    if found and all(a.ndim == e.ndim == 0 for a, e in found):
        a, e = (torch.stack(column) for column in zip(*found, strict=True))
        return [Pair(a, e, [])]
    return [Pair(a, e, axis_names(reference, e.ndim)) for a, e in found]


def find(found: Sequence[Pair], among: Relations) -> Diagnosis | None:
    """A relation that holds wherever the answer failed."""
    # With few different values, a relation could hold by accident.
    varied = any(len(pair.e.unique()) > 2 for pair in found)
    for name, relation in among.items() if found else ():
        words = (varied or name in _EXACT) and relation(found[0])
        if words and all(map(relation, found[1:])):
            return name, words
    return None


def alike(a: Tensor, e: Tensor) -> bool:
    """Equal but for rounding, and not just because both are zero."""
    if a.shape != e.shape or e.numel() == 0 or (a.isfinite() != e.isfinite()).any():
        return False
    a, e = a.nan_to_num(0, 0, 0), e.nan_to_num(0, 0, 0)
    return bool((a - e).abs().max() < 2e-4 * e.abs().max())


def _apart(p: Pair) -> bool:
    return p.a.shape == p.e.shape and not alike(p.a, p.e)


def _extra_axes(p: Pair) -> str | None:
    if p.a.shape != p.e.shape and alike(p.a.squeeze(), p.e.squeeze()):
        return "The values are right, but an axis of size 1 is extra or missing."
    return None


def _transposed(p: Pair) -> str | None:
    if p.a.ndim != p.e.ndim or not 1 < p.e.ndim < 6 or alike(p.a, p.e):
        return None
    for order in permutations(range(p.e.ndim)):
        if alike(p.a, p.e.permute(order)):
            return (
                f"The values are right, but transposed: your axes are "
                f"[{', '.join(p.axes[i] for i in order)}], not [{', '.join(p.axes)}]."
            )
    return None


def _reshaped(p: Pair) -> str | None:
    if p.a.shape != p.e.shape and alike(p.a.flatten(), p.e.flatten()):
        return "The values are right and in the right order, but not arranged in the right axes."
    return None


def _reversed(p: Pair) -> str | None:
    for axis, name in enumerate(p.axes if _apart(p) else ()):
        if alike(p.a.flip(axis), p.e):
            return f"The values are right, but in reverse order along {name}."
    return None


def _negated(p: Pair) -> str | None:
    words = "Your values are the right ones, negated. Check the order of a subtraction, or a sign."
    return words if alike(-p.a, p.e) else None


def _complement(p: Pair) -> str | None:
    words = "Your values are 1 minus the right ones: the opposite of what is asked for."
    return words if _apart(p) and alike(1 - p.a, p.e) else None


def _scaled(p: Pair) -> str | None:
    if not _apart(p) or not (factor := (p.a * p.e).nansum() / (p.e * p.e).nansum()):
        return None
    if not alike(p.a / factor, p.e):
        return None
    return (
        f"Your values are the right ones times a constant, {factor:.4g} in the case below. "
        "Look for a sum in place of a mean or the reverse, or for a factor too many or too few."
    )


def _offset(p: Pair) -> str | None:
    if _apart(p) and alike(p.a - (gap := (p.a - p.e).nanmean()), p.e):
        return f"Your values are the right ones plus a constant, {gap:.4g} in the case below."
    return None


def _scaled_and_offset(p: Pair) -> str | None:
    if not _apart(p) or len(p.e.unique()) < 4:
        return None
    a, e = p.a - p.a.nanmean(), p.e - p.e.nanmean()
    if (factor := (a * e).nansum() / (e * e).nansum()) and alike(a / factor, e):
        return "Your values are the right ones times a constant, plus another."
    return None


def _function(p: Pair) -> str | None:
    forms = {
        "squares": torch.square, "square roots": torch.sqrt, "logarithms": torch.log,
        "exponentials": torch.exp, "absolute values": torch.abs, "reciprocals": torch.reciprocal,
        "whole parts": torch.trunc,
    }  # fmt: skip
    for name, function in forms.items() if _apart(p) else ():
        if alike(p.a, function(p.e)):
            return f"Your values are the {name} of the right ones."
    return None


def _shifted(p: Pair) -> str | None:
    for axis, name in enumerate(p.axes if _apart(p) else ()):
        kept = p.e.shape[axis] - 1
        for start, word in ((1, "late"), (0, "early")):
            if alike(p.a.narrow(axis, start, kept), p.e.narrow(axis, 1 - start, kept)):
                return f"Your values are shifted by one along {name}: each comes one place {word}."
    return None


def _reduced(p: Pair) -> str | None:
    if abs(p.a.ndim - p.e.ndim) != 1:
        return None
    longer, shorter = (p.a, p.e) if p.a.ndim > p.e.ndim else (p.e, p.a)
    for axis in range(longer.ndim):
        for word, reduce in (("sum", torch.sum), ("mean", torch.mean)):
            if alike(reduce(longer, axis), shorter):
                if longer is p.a:
                    return f"Your result has an axis too many: one {word} is still to be taken."
                return f"Your result is the {word} of the right one over {p.axes[axis]}."
    return None


_EXACT: Relations = {
    "axis of size 1": _extra_axes,
    "transposed": _transposed,
    "reshaped": _reshaped,
    "negated": _negated,
    "complement": _complement,
}
TELLING: Relations = {**_EXACT, "reversed": _reversed, "scaled": _scaled}
"""These name a slip by themselves. Many lines could undo it, so none is searched for."""
DESCRIBING: Relations = {
    "offset": _offset,
    "scaled and offset": _scaled_and_offset,
    "function of the right result": _function,
    "shifted by one": _shifted,
    "reduced over an axis": _reduced,
}
