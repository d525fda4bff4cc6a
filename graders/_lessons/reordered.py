"""A shipped adder with one axis of its weights reordered, for open exercises.

A course's seed only reorders one axis of the weights. The model computes the same function, so a
method scores the same in every course, though a remembered vector does not.
"""

from dataclasses import dataclass
from typing import Literal

import torch

from graders.authoring import Adder
from sumtrans._support import Weights


@dataclass(frozen=True)
class Reordered(Adder):
    """A shipped model, with its stream's coordinates or its neurons in the order `seed` draws."""

    axis: Literal["d_model", "d_mlp"] = "d_model"

    def __str__(self) -> str:
        name = "the course's model" if self.source == "default" else self.source
        return (
            f"{name}, with its {'neurons' if self.axis == 'd_mlp' else 'residual stream'} reordered"
        )

    def _reordered(self, weights: Weights) -> Weights:
        size = getattr(self.arch, self.axis)  # no other axis of a shipped model has this size
        order = torch.randperm(size, generator=torch.Generator().manual_seed(self.seed or 0))
        return {
            name: w.index_select(w.shape.index(size), order) if size in w.shape else w
            for name, w in weights.items()
        }
