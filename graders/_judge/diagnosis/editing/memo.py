"""Remember costly calls, such as a model's runs: most edits leave them as they were."""

import ast
import inspect
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from graders._judge.diagnosis.editing.meter import Meter

REMEMBER = "_remember_"
_LOOKUP = 60
_MAX_NUMBERS = 20_000_000


class _NotPlain(Exception):
    pass


class Memo:
    """Results of calls that take only plain data, and models without hooks."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._results: dict[Hashable, tuple[Any, list[tuple[Tensor, int]]]] = {}
        self._points: dict[torch.nn.Module, list[Any]] = {}
        self._numbers = 0

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return partial(self._call, function)

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # Each run defines the learner's functions anew, so they are known by their code.
        is_model = isinstance(function, torch.nn.Module)
        code = None if is_model else getattr(inspect.unwrap(function), "__code__", function)
        owner = function if is_model else getattr(function, "__self__", None)
        try:
            key = code, self._key((owner, args, tuple(kwargs.items())))
        except _NotPlain:
            return function(*args, **kwargs)
        self._meter.tick(_LOOKUP)
        if key in self._results:
            result, versions = self._results[key]
            if all(tensor._version == version for tensor, version in versions):
                return result
        result = function(*args, **kwargs)
        tensors = _tensors(result)
        self._numbers += sum(tensor.numel() for tensor in tensors)
        fit = tensors and not any(t.requires_grad or t.is_inference() for t in tensors)
        if fit and self._numbers < _MAX_NUMBERS:
            self._results[key] = result, [(tensor, tensor._version) for tensor in tensors]
        return result

    def _key(self, value: Any) -> Hashable:
        if isinstance(value, int | float | str | None):
            return type(value).__name__, value
        if isinstance(value, list | tuple):
            return type(value), *map(self._key, value)
        if isinstance(value, Tensor) and value.numel() < 20_000 and not value.requires_grad:
            return value.shape, value.dtype, value.resolve_conj().numpy().tobytes()
        if isinstance(value, torch.nn.Module) and hasattr(value, "hook_dict"):
            if value not in self._points:
                self._points[value] = list(set(getattr(value, "hook_dict", {}).values()))
            if not any(point._forward_hooks for point in self._points[value]):
                return value
        raise _NotPlain


def remember(call: ast.Call) -> None:
    wrapper = ast.copy_location(ast.Name(REMEMBER, ast.Load()), call)
    call.func = ast.copy_location(ast.Call(wrapper, [call.func], []), call)


def _tensors(result: Any) -> list[Tensor]:
    """The tensors in a tensor, a cache or a tuple of those. No other result is remembered."""
    if isinstance(result, Tensor):
        return [result]
    if hasattr(result, "cache_dict"):
        return list(result.cache_dict.values())
    parts = list(map(_tensors, result)) if isinstance(result, tuple) else []
    return [tensor for part in parts for tensor in part] if all(parts) else []
