"""What an answer did on one case, as plain data that can leave the learner's process as JSON."""

import dataclasses
import json
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graders._judge import codec
from graders._judge.hook_log import MAX_CHANGES, HookChange

_MAX_NUMBERS = 20_000_000
_MAX_CHARACTERS = 100_000
_MAX_ITEMS = 20_000
_MAX_DEPTH = 6


@dataclass(frozen=True)
class Foreign:
    """A result that no exercise asks for. Only its description is kept."""

    description: str


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: str = ""
    """The exception, as "TypeName: text"."""
    trace: str = ""
    """The learner's lines that led to it."""
    damage: str = ""
    """What the answer left changed: a key of `advice.for_damage`, or an argument's name."""
    changes: tuple[HookChange, ...] = ()
    """What its hooks changed, if they were watched."""
    exception: BaseException | None = field(default=None, compare=False, repr=False)
    """The exception itself, which stays in the process that raised it."""


def plain(value: Any, depth: int = 0) -> Any:
    """Reduce a result to None, numbers, strings, tensors, dicts, lists and Foreign.

    A tuple, a set or a dataclass becomes a list, a NumPy array a tensor, and a model the dict of
    its weights.
    """
    value = _without_wrapper(value)
    if isinstance(value, Tensor):
        return _plain_tensor(value)
    if not isinstance(value, list | tuple | set | frozenset | dict):
        return _plain_scalar(value)
    if len(value) > _MAX_ITEMS or depth >= _MAX_DEPTH:
        return Foreign(f"a very long or deeply nested {type(value).__name__}")
    if isinstance(value, dict):
        return {_key(plain(k, depth + 1)): plain(v, depth + 1) for k, v in value.items()}
    items = [plain(item, depth + 1) for item in value]
    return sorted(items, key=repr) if isinstance(value, set | frozenset) else items


def _without_wrapper(value: Any) -> Any:
    """What a NumPy value, a model or a dataclass holds. Any other value is returned as it is."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return torch.from_numpy(value.copy())
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, torch.nn.Module):
        return value.state_dict()
    if dataclasses.is_dataclass(value) and not isinstance(value, type | Foreign):
        return [getattr(value, one.name) for one in dataclasses.fields(value)]
    return value


def _plain_scalar(value: Any) -> Any:
    if value is None or isinstance(value, bool | Foreign):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else Foreign("a huge whole number")
    if isinstance(value, str):
        return str(value) if len(value) <= _MAX_CHARACTERS else Foreign("a very long string")
    return Foreign(f"an object of type {type(value).__name__}")


def foreign_in(value: Any) -> Foreign | None:
    """The first part of a plain result that cannot be compared."""
    if isinstance(value, list | dict):
        parts = value.values() if isinstance(value, dict) else value
        return next(filter(None, map(foreign_in, parts)), None)
    return value if isinstance(value, Foreign) else None


def _key(value: Any) -> Hashable:
    if isinstance(value, Tensor):
        value = value.tolist()
    if isinstance(value, dict):
        return Foreign("a dict")
    return tuple(map(_key, value)) if isinstance(value, list) else value


def conform(actual: Any, expected: Any) -> Any:
    """A plain result, with tensors for lists of numbers, or the reverse, where `expected` has."""
    if isinstance(expected, Tensor) and isinstance(actual, list):
        return _stacked(actual)
    if isinstance(expected, list):
        if isinstance(actual, Tensor) and actual.shape == (len(expected),):
            return actual.tolist() if all(isinstance(e, int | float) for e in expected) else actual
        if isinstance(actual, list) and len(actual) == len(expected):
            return list(map(conform, actual, expected))
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: conform(value, expected.get(key)) for key, value in actual.items()}
    return actual


def _stacked(items: list[Any]) -> Any:
    """One tensor, or the list as it is if it is ragged or holds more than numbers."""
    try:
        array = np.array(items)
    except ValueError:
        return items
    return torch.from_numpy(array) if array.dtype.kind in "bif" else items


def _plain_tensor(tensor: Tensor) -> Tensor | Foreign:
    if tensor.is_complex():
        return Foreign("a tensor of complex numbers")
    if tensor.numel() > _MAX_NUMBERS:
        return Foreign(f"a very large tensor, of shape {list(tensor.shape)}")
    tensor = tensor.detach().cpu().to_dense().as_subclass(Tensor)
    if tensor.dtype not in (torch.bool, torch.float64):
        tensor = tensor.float() if tensor.is_floating_point() else tensor.long()
    return tensor.clone(memory_format=torch.contiguous_format)


def encode(outcomes: list[Outcome]) -> bytes:
    rows = [
        [_packed(o.value), o.error, o.trace, o.damage, list(map(dataclasses.astuple, o.changes))]
        for o in outcomes
    ]
    return json.dumps(rows).encode()


def _packed(value: Any) -> Any:
    return codec.pack(value, lambda foreign: {"foreign": foreign.description})


def decode(data: bytes, count: int) -> list[Outcome]:
    """Read `count` outcomes from bytes that a learner may have forged. Raises ValueError."""

    def value(raw: Any) -> Any:
        return plain(codec.unpack(raw, {"foreign": lambda text: Foreign(printable(text))}))

    try:
        outcomes = [
            Outcome(value(raw), printable(error), printable(trace), printable(harm), _changes(log))
            for raw, error, trace, harm, log in json.loads(data)
        ]
    except Exception as error:
        raise ValueError("not a list of outcomes") from error
    if len(outcomes) != count:
        raise ValueError("not one outcome for each case")
    return outcomes


def _changes(rows: Any) -> tuple[HookChange, ...]:
    return tuple(
        HookChange(
            int(run),
            printable(point, 80),
            tuple(map(int, shape)),
            tuple(tuple(map(int, indices)) for indices in places),
            int(count),
            float(fingerprint),
        )
        for run, point, shape, places, count, fingerprint in rows[:MAX_CHANGES]
    )


def printable(text: str, limit: int = 1500) -> str:
    """A learner's text, cut short and without control characters."""
    kept = "".join(c if c.isprintable() or c == "\n" else " " for c in text[:limit])
    return kept if len(text) <= limit else kept[: limit - 3] + "..."
