"""What cases about the adding transformer are drawn with: its models, and sums for them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from transformer_lens.model_bridge import TransformerBridge

from graders._judge import cases
from graders._judge.compare import SamePairs
from graders._judge.instances import Instance, Trainable
from graders._judge.models import ModelSpec
from graders.authoring._code import is_public
from graders.authoring._models import Model, instance_of
from sumtrans import UserError, _support, data
from sumtrans._support import Architecture, Tokens, Weights

_PUBLIC_ORDER = -1
"""The seed that gives a shipped model's heads the order that the public cases have."""
_OF_EACH_HEAD = ("W_Q", "W_K", "W_V", "W_O", "b_Q", "b_K", "b_V")


@dataclass(frozen=True)
class Adder(ModelSpec):
    """Stands for an adder in a case: a shipped one by name, or a random one by architecture."""

    source: str | Architecture
    seed: int | None = None
    """Draws a random model's weights, or shuffles a shipped model's heads."""

    @property
    def arch(self) -> Architecture:
        return self.source if isinstance(self.source, Architecture) else _arch(self.source)

    @property
    def size(self) -> int:
        return self.arch.d_model**2 * self.arch.n_layers

    @property
    def is_the_notebooks(self) -> bool:
        return self == Adder("default")

    def __str__(self) -> str:
        if self.source == "default":
            return "the course's model"
        if isinstance(self.source, str):
            return "another trained model"
        a = self.source
        return (
            f"a random model (n_layers {a.n_layers}, n_heads {a.n_heads}, d_model {a.d_model}, "
            f"d_head {a.d_head}, {a.num_digits}-digit sums)"
        )

    def build(self) -> TransformerBridge:
        if isinstance(self.source, Architecture):
            return _support.random_model(self.source, self.seed or 0)
        return _support.bridge(self._reordered(_shipped(self.source)))

    def _reordered(self, weights: Weights) -> Weights:
        return weights if self.seed is None else _shuffle_heads(weights, self.seed)


class _ReversedAdder(Adder):
    """A shipped adder whose heads stand in the opposite order."""

    def _reordered(self, weights: Weights) -> Weights:
        return {
            key: weight.flip(0) if key.endswith(_OF_EACH_HEAD) else weight
            for key, weight in super()._reordered(weights).items()
        }


class Draw(cases.Draw):
    """The random choices behind one exercise's cases, with adders and sums among them.

    In each random adder the axes all differ in size, from each other and from a batch of 7, the 10
    digits and the 12 tokens, so no mix-up of axes can broadcast into a pass.
    """

    def __init__(self, seed: int | None, exercise: str, variant: Hashable = None) -> None:
        super().__init__(seed, exercise, variant)
        self.small = Adder(Architecture(1, 3, 14, 5, 2), self.seed_for("small"))
        self.wide = Adder(Architecture(2, 4, 16, 6, 3), self.seed_for("wide"))
        self.deep = Adder(Architecture(3, 2, 13, 11, 5), self.seed_for("deep"))
        self.shared = Adder("default")
        self.models = (self.small, self.wide, self.deep, self.shared)

    @staticmethod
    def show(value: object) -> str | None:
        """A few rows of tokens as their sums."""
        if not isinstance(value, torch.Tensor) or value.dtype != torch.long or value.ndim != 2:
            return None
        n, rest = divmod(value.shape[1], 3)
        if rest != 2 or not 0 < len(value) <= 8 or (value[:, n] != data.VOCAB.index("+")).any():
            return None
        known = value.min() >= 0 and value.max() < len(data.VOCAB)
        return ", ".join(data.decode(value)) if known else None

    def model(
        self,
        factory: Callable[..., torch.nn.Module],
        *args: Any,
        weights: Mapping[str, torch.Tensor] | None = None,
        **kwargs: Any,
    ) -> ModelSpec:
        """The model `factory(*args, **kwargs)`, with random weights or with a state dict's."""
        return Model.make(factory, args, kwargs, weights, self.randint(0, 2**31))

    def instance(
        self,
        cls: type,
        *args: Any,
        weights: Mapping[str, torch.Tensor] | None = None,
        **kwargs: Any,
    ) -> Instance:
        """An object of the learner's version of a class, with a state dict's or random weights.

        Random ones are the reference's first weights plus noise, so that no zero hides a slip.
        """
        return instance_of(cls, args, kwargs, weights, self.randint(0, 2**31), noise=0.3)

    def trainable(
        self,
        model: Callable[..., torch.nn.Module] | ModelSpec,
        *args: Any,
        weights: Mapping[str, torch.Tensor] | None = None,
        **kwargs: Any,
    ) -> Trainable:
        """A model that the answer is to train. One of a private class is of the learner's own."""
        if isinstance(model, ModelSpec):
            return Trainable(model)
        if isinstance(model, type) and not is_public(model):
            return Trainable(instance_of(model, args, kwargs, weights, self.randint(0, 2**31)))
        return Trainable(self.model(model, *args, weights=weights, **kwargs))

    def shuffled(self, name: str, *, reverse: bool = False) -> Adder:
        """A shipped model with its heads in another order, which for a course is not the public."""
        kind = _ReversedAdder if reverse else Adder
        return kind(name, _PUBLIC_ORDER if self.public else self.seed_for(name))

    def toks(self, model: Adder | int, size: int = 7, chain_share: float = 0.0) -> Tokens:
        """Sums for a model, or of that many digits."""
        digits = model if isinstance(model, int) else model.arch.num_digits
        return _support.draw_sums(size, digits, chain_share, self.rng)


def SameSites(ordered: bool) -> SamePairs:
    """Compares lists of (head, pos) pairs."""
    return SamePairs("(head, pos)", ordered)


def _shipped(name: str) -> Weights:
    return _support.read_weights(_support.locate_weights(name))


@lru_cache
def _arch(name: str) -> Architecture:
    return _support.architecture(_shipped(name))


def _shuffle_heads(weights: Weights, seed: int) -> Weights:
    """The same function, with each layer's heads in another order."""
    arch, rng = _support.architecture(weights), torch.Generator().manual_seed(seed)
    if arch.n_heads < 3:
        raise UserError("a public and a hidden order of the heads need at least 3 heads")
    shuffled = dict(weights)
    for layer in range(arch.n_layers):
        shipped = torch.arange(arch.n_heads)
        public = order = shipped.roll(1)
        while seed != _PUBLIC_ORDER and (order.equal(public) or order.equal(shipped)):
            order = torch.randperm(arch.n_heads, generator=rng)
        for name in _OF_EACH_HEAD:
            key = f"blocks.{layer}.attn.{name}"
            shuffled[key] = weights[key][order]
    return shuffled
