"""What the shipped lessons share: cases for the promises that small ones miss, and mistakes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from graders.authoring import (
    Adder,
    Architecture,
    Case,
    Close,
    Draw,
    Function,
    Mismatch,
    Mistake,
    ModelSpec,
    Stage,
)


def tiny_adder(draw: Draw, n_layers: int = 1, n_heads: int = 2) -> Adder:
    """The model for an exercise's one case with as many rows as the lesson gives it.

    Make that number a prime, so that no size of batch divides it. The case must try nothing else
    that the small ones do not, since an answer that fails it alone is told to look at its rows.
    """
    return Adder(Architecture(n_layers, n_heads, 8, 3, 2), draw.seed_for("tiny"))


@dataclass(frozen=True)
class Hooked(ModelSpec):
    """A model with a caller's hook on, which an answer must neither remove nor bypass."""

    model: ModelSpec

    @property
    def size(self) -> int:
        return self.model.size

    def __str__(self) -> str:
        return f"{self.model}, with a hook of the caller's on it"

    def build(self) -> torch.nn.Module:
        model: Any = self.model.build()
        model.add_hook("blocks.0.attn.hook_q", lambda q, hook: 1.5 * q)
        return model


def wrong_dtype(actual: Any, expected: Tensor) -> Mismatch | None:
    """For a result that goes on into a model or an index, where no other dtype will do."""
    if not isinstance(actual, Tensor) or actual.dtype == expected.dtype:
        return None
    return Mismatch(Stage.TYPE, f"The result should be of {expected.dtype}, not {actual.dtype}.")


class CloseWithDtype(Close):
    def __call__(self, actual: Any, expected: Any, case: Case) -> Mismatch | None:
        return super().__call__(actual, expected, case) or wrong_dtype(actual, expected)


def slips(code: Function, *rows: tuple[str, str, str]) -> tuple[Mistake, ...]:
    """A mistake for each (name, slip, message), which `code` makes when it is given that `slip`."""
    return tuple(Mistake(name, message, partial(code, slip=slip)) for name, slip, message in rows)
