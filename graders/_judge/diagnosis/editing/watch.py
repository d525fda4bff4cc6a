"""Watch one run of an answer, to learn what kind of value each of its expressions has."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graders._judge.diagnosis.edits.edit import Slot, Value, called_name, is_tick, slots

SEE = "_see_"
_LOOKS = 40
"""How many of an expression's values are searched for NaN."""


class Watcher:
    def __init__(self) -> None:
        self.values: dict[ast.AST, Value] = {}
        """The first value of each expression that was evaluated."""
        self.scopes: dict[ast.AST, dict[str, Value]] = {}
        """The variables that had a value at that moment."""
        self.not_finite: ast.expr | None = None
        """The first expression to give NaN or infinity."""
        self._nodes: list[ast.expr] = []
        self._looks: list[int] = []

    @contextmanager
    def inserted(self, tree: ast.FunctionDef) -> Iterator[None]:
        """Within this context, the tree hands each expression's value to this watcher."""
        chosen = {node: slot for node, slot in slots(tree).items() if _has_value(node, slot)}
        for node, slot in chosen.items():
            assert isinstance(node, ast.expr)
            parts = ast.Name(SEE, ast.Load()), ast.Constant(len(self._nodes))
            name, number = (ast.copy_location(part, node) for part in parts)
            slot.put(ast.copy_location(ast.Call(name, [number, node], []), node))
            self._nodes.append(node)
            self._looks.append(0)
        try:
            yield
        finally:
            for node, slot in chosen.items():
                slot.put(node)

    def __call__(self, number: int, value: Any) -> Any:
        self._looks[number] += 1
        if self._looks[number] > _LOOKS:
            return value
        node = self._nodes[number]
        if node not in self.values:
            self.values[node] = describe(value)
            if isinstance(node, ast.Name | ast.Constant):
                self.scopes[node] = _scope(sys._getframe(1))
        is_first = isinstance(value, Tensor) and not self.not_finite and _computes(node)
        if is_first and not value.isfinite().all():
            self.not_finite = node
        return value


def describe(value: Any) -> Value:
    if isinstance(value, Tensor):
        real = value.is_floating_point() or value.is_complex()
        dtype = "float" if real else "bool" if value.dtype == torch.bool else "int"
        return Value("tensor", dtype, tuple(value.shape))
    if isinstance(value, np.ndarray):
        return Value("array", "float" if value.dtype.kind in "fc" else "int", value.shape)
    if isinstance(value, torch.nn.Module):
        settings = getattr(getattr(value, "cfg", None), "__dict__", {})
        sizes = [(k, v) for k, v in settings.items() if type(v) is int and k[:2] in ("n_", "d_")]
        return Value("model", sizes=tuple(sizes))
    if isinstance(value, bool | str):
        return Value(type(value).__name__, constant=value)
    if isinstance(value, int | np.integer):
        return Value("int", constant=int(value))
    if isinstance(value, list | tuple | range):
        return Value("list", shape=(len(value),))
    return Value("function" if callable(value) else type(value).__name__)


def _scope(frame: FrameType) -> dict[str, Value]:
    """The variables of a frame, and of the frames of the functions that it is defined in."""
    name, variables = frame.f_code.co_qualname, dict(frame.f_locals)
    outer = frame.f_back
    while outer and "." in name:
        if outer.f_globals is frame.f_globals and name.startswith(f"{outer.f_code.co_qualname}."):
            variables = dict(outer.f_locals) | variables
        outer = outer.f_back
    return {k: describe(variables[k]) for k in sorted(variables) if k.isidentifier() and k != "_"}


def _has_value(node: ast.AST, slot: Slot) -> bool:
    parent, field = slot.parent, slot.field
    if not isinstance(node, ast.expr) or is_tick(node) or field in ("func", "format_spec"):
        return False
    if isinstance(parent, ast.JoinedStr | ast.pattern):
        return False
    if isinstance(node, ast.Slice | ast.Starred) or (field == "slice" and hasattr(node, "elts")):
        return False
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def _computes(node: ast.expr) -> bool:
    """False where NaN is no fault: `torch.empty`, `torch.full` and masks may hold it."""
    fills = any(word in called_name(node) for word in ("empty", "full", "fill"))
    return isinstance(node, ast.BinOp | ast.Call) and not fills
