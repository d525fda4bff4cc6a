"""The models that cases run on. Each is built once, and again if an answer tampers with it."""

from dataclasses import dataclass
from functools import lru_cache

import torch
from transformer_lens.model_bridge import TransformerBridge

from sumtrans import _weights
from sumtrans._config import Architecture
from sumtrans.model import _bridge, _random_model

PUBLIC_ORDER = -1
"""The seed that gives a shipped model's heads the order that the public cases have."""


@dataclass(frozen=True)
class ModelSpec:
    """Stands for a model in a case: a shipped one by name, or a random one by architecture."""

    source: str | Architecture
    seed: int | None = None
    """Draws a random model's weights, or shuffles a shipped model's heads."""

    @property
    def arch(self) -> Architecture:
        return self.source if isinstance(self.source, Architecture) else _arch(self.source)

    def load(self) -> TransformerBridge:
        """The model, with its own weights, frozen, and without hooks."""
        slot = _slot(self)
        if not slot or not slot[0].pristine():
            slot[:] = [_Watched(self._build())]
        return slot[0].model

    def damage(self) -> str | None:
        """What was done to the model since `load`: "hooks", "weights" or nothing."""
        return _slot(self)[0].damage()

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

    def _build(self) -> TransformerBridge:
        if isinstance(self.source, Architecture):
            return _random_model(self.source, self.seed or 0)
        weights = _weights.read(_weights.locate(self.source))
        return _bridge(weights if self.seed is None else _shuffle_heads(weights, self.seed))


class _Watched:
    """A model beside a record of its first state."""

    def __init__(self, model: TransformerBridge) -> None:
        self.model = model.requires_grad_(False)
        self._modules = list({*model.modules(), *model.hook_dict.values()})
        self._owners = [(m, name, p.clone()) for m in self._modules for name, p in _parameters(m)]
        self._first_hooks = self._hooks()
        self._first_settings = self._settings()

    def damage(self) -> str | None:
        if self._hooks() > self._first_hooks:
            return "hooks"
        for module, name, first in self._owners:
            if not torch.equal(module._parameters[name].to(first), first):
                return "weights"
        return None

    def pristine(self) -> bool:
        return self._settings() == self._first_settings and not self.damage()

    def _hooks(self) -> int:
        return sum(
            len(m._forward_hooks) + len(m._forward_pre_hooks) + len(m._backward_hooks)
            for m in self._modules
        )

    def _settings(self) -> tuple[object, ...]:
        """Changes that are harmless to one answer, but must not reach the next."""
        now = [module._parameters[name] for module, name, _ in self._owners]
        return (
            [(p.dtype, p.device, p.requires_grad) for p in now],
            repr(vars(self.model.cfg)),
            [vars(m).get("forward") for m in self._modules],
            self.model.training,
        )


def _parameters(module: torch.nn.Module) -> list[tuple[str, torch.Tensor]]:
    return [(name, p) for name, p in module._parameters.items() if p is not None]


@lru_cache(maxsize=64)
def _slot(spec: ModelSpec) -> list[_Watched]:
    return []


@lru_cache
def _arch(name: str) -> Architecture:
    return _weights.architecture(_weights.read(_weights.locate(name)))


def _shuffle_heads(weights: _weights.Weights, seed: int) -> _weights.Weights:
    """The same function, with each layer's heads in another order."""
    arch, rng = _weights.architecture(weights), torch.Generator().manual_seed(seed)
    if arch.n_heads < 3:
        raise ValueError("a public and a hidden order of the heads need at least 3 heads")
    shuffled = dict(weights)
    for layer in range(arch.n_layers):
        shipped = torch.arange(arch.n_heads)
        public = order = shipped.roll(1)
        while seed != PUBLIC_ORDER and (order.equal(public) or order.equal(shipped)):
            order = torch.randperm(arch.n_heads, generator=rng)
        for name in ("W_Q", "W_K", "W_V", "W_O", "b_Q", "b_K", "b_V"):
            key = f"blocks.{layer}.attn.{name}"
            shuffled[key] = weights[key][order]
    return shuffled
