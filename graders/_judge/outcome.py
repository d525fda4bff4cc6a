"""What an answer did on one case, as plain data that can leave the learner's process as JSON."""

import base64
import dataclasses
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

_MAX_NUMBERS = 1_000_000
_MAX_ITEMS = 2_000
_MAX_DEPTH = 3
_DTYPES = ("float32", "float64", "int64", "bool")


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
    """What the answer left changed: "hooks", "weights", or an argument's name."""


def plain(value: Any, depth: int = 0) -> Any:
    """Reduce a result to None, numbers, tensors, lists (for any collection) and Foreign."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | float):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else Foreign("a huge whole number")
    if isinstance(value, Tensor):
        return _plain_tensor(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, list | tuple | set | frozenset):
        if len(value) > _MAX_ITEMS or depth >= _MAX_DEPTH:
            return Foreign(f"a very long or deeply nested {type(value).__name__}")
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, np.ndarray):
        return Foreign("a NumPy array (torch.from_numpy converts one)")
    return Foreign(f"an object of type {type(value).__name__}")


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
    def special(value: Tensor | Foreign) -> dict[str, Any]:
        if isinstance(value, Foreign):
            return {"foreign": value.description}
        array = value.numpy()
        data = base64.b64encode(array.tobytes()).decode()
        return {"dtype": array.dtype.name, "shape": array.shape, "data": data}

    rows = [[o.value, o.error, o.trace, o.damage] for o in outcomes]
    return json.dumps(rows, default=special).encode()


def decode(data: bytes, count: int) -> list[Outcome]:
    """Read `count` outcomes from bytes that a learner may have forged. Raises ValueError."""

    def value(raw: Any, depth: int = 0) -> Any:
        if isinstance(raw, list) and len(raw) <= _MAX_ITEMS and depth < _MAX_DEPTH:
            return [value(item, depth + 1) for item in raw]
        if not isinstance(raw, dict):
            return plain(raw, depth)
        if "foreign" in raw:
            return Foreign(printable(raw["foreign"]))
        dtype = _DTYPES[_DTYPES.index(raw["dtype"])]
        array = np.frombuffer(base64.b64decode(raw["data"]), dtype).reshape(raw["shape"])
        return plain(torch.tensor(array))

    try:
        outcomes = [
            Outcome(value(raw), printable(error), printable(trace), printable(damage))
            for raw, error, trace, damage in json.loads(data)
        ]
    except Exception as error:
        raise ValueError("not a list of outcomes") from error
    if len(outcomes) != count:
        raise ValueError("not one outcome for each case")
    return outcomes


def printable(text: str, limit: int = 1500) -> str:
    """A learner's text, cut short and without control characters."""
    kept = "".join(c if c.isprintable() or c == "\n" else " " for c in text[:limit])
    return kept if len(text) <= limit else kept[: limit - 3] + "..."
