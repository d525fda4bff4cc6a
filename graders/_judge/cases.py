"""Seeded inputs for an exercise."""

import copy
import hashlib
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from graders._judge.models import PUBLIC_ORDER, ModelSpec
from sumtrans import data
from sumtrans._config import Architecture
from sumtrans._types import Tokens

Case = dict[str, Any]
"""An answer's arguments by name, in the order of its signature. They are passed by position.

A ModelSpec arrives as its model. A name that starts with "_" is for the comparison alone.
"""


class Draw:
    """The random choices behind one exercise's cases. A seed of None gives the public cases.

    In each random model the axes all differ in size, from each other and from a batch of 7, the 10
    digits and the 12 tokens, so no mix-up of axes can broadcast into a pass.
    """

    def __init__(self, seed: int | None, exercise: str) -> None:
        self.rng = torch.Generator().manual_seed(_derive(seed, exercise))
        self.small = ModelSpec(Architecture(1, 3, 14, 5, 2), _derive(seed, "small"))
        self.wide = ModelSpec(Architecture(2, 4, 16, 6, 3), _derive(seed, "wide"))
        self.deep = ModelSpec(Architecture(3, 2, 13, 11, 5), _derive(seed, "deep"))
        self.shared = ModelSpec("default")
        self.models = (self.small, self.wide, self.deep, self.shared)
        self.public = seed is None
        self._seed = seed

    def shuffled(self, name: str) -> ModelSpec:
        """A shipped model with its heads in another order, which for a course is not the public."""
        return ModelSpec(name, PUBLIC_ORDER if self.public else _derive(self._seed, name))

    def toks(self, model: ModelSpec | int, size: int = 7, chain_share: float = 0.0) -> Tokens:
        """Sums for a model, or of that many digits."""
        digits = model if isinstance(model, int) else model.arch.num_digits
        return data._draw_chained(size, digits, chain_share, self.rng)

    def randn(self, *shape: int) -> Float[Tensor, "..."]:
        return torch.randn(shape, generator=self.rng)

    def randint(self, low: int, high: int) -> int:
        """From low to high - 1."""
        return int(torch.randint(low, high, (), generator=self.rng))


def visible(case: Case) -> Case:
    """The part of a case that the answer may see."""
    return {name: value for name, value in case.items() if not name.startswith("_")}


def arguments(case: Case) -> Case:
    """Fresh copies of a case's arguments, with models in place of their specs."""
    return {
        name: value.load() if isinstance(value, ModelSpec) else copy.deepcopy(value)
        for name, value in visible(case).items()
    }


def size(case: Case) -> int:
    """About how many numbers a learner would have to look through."""
    return sum(
        value.numel() if isinstance(value, Tensor) else value.arch.d_model**2 * value.arch.n_layers
        for value in visible(case).values()
        if isinstance(value, Tensor | ModelSpec)
    )


def describe(case: Case) -> str:
    def show(value: object) -> str:
        if isinstance(value, Tensor):
            return f"a tensor of shape {list(value.shape)}"
        text = str(value) if isinstance(value, ModelSpec) else repr(value)
        return text if len(text) <= 120 else text[:117] + "..."

    return "; ".join(f"{name} = {show(value)}" for name, value in visible(case).items())


def _derive(seed: int | None, purpose: str) -> int:
    """A seed from which the course's own cannot be worked out."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}".encode()).digest()[:7])
