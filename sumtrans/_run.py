"""Hooked forward passes that need no gradients and keep only what is asked for."""

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from sumtrans import _checks
from sumtrans._types import Tokens
from sumtrans.data import answer_positions


@torch.no_grad()
def activation(model: TransformerBridge, toks: Tokens, layer: int, hook: str) -> Tensor:
    """What passes one hook point of a layer, such as "attn.hook_z"."""
    _checks.tokens(model, toks)
    name = f"blocks.{_checks.layer(model, layer)}.{hook}"
    seen = []
    model.run_with_hooks(toks, fwd_hooks=[(name, lambda value, hook: seen.append(value))])
    return seen[0]


def answers(model: TransformerBridge) -> slice:
    """The positions at which this model predicts the answer."""
    return answer_positions(_checks.num_digits(model))
