"""Argument checks that the analyses share. Each raises an error that names the cause."""

import operator
from collections.abc import Iterable, Sequence
from typing import SupportsIndex

import torch
from transformer_lens.model_bridge import TransformerBridge

from sumtrans._errors import UserError
from sumtrans._types import Position, Site, Tokens
from sumtrans.data import VOCAB, _num_digits, position_labels


def adder(model: TransformerBridge) -> None:
    """Refuse a model that does not read sums."""
    if model.cfg.d_vocab != len(VOCAB) or model.cfg.n_ctx % 3 != 2:
        raise UserError(
            "This function is for adders, such as sumtrans.load_model(), and this model is not "
            "one. sumtrans.patching and sumtrans.edges serve any model."
        )


def num_digits(model: TransformerBridge) -> int:
    """How many digits the model's numbers have."""
    adder(model)
    return _num_digits(model.cfg.n_ctx)


def tokens(model: TransformerBridge, toks: Tokens) -> None:
    """Refuse anything but a batch of sums that the model can read."""
    adder(model)
    if not isinstance(toks, torch.Tensor) or toks.dtype != torch.int64:
        found = getattr(toks, "dtype", type(toks).__name__)
        raise TypeError(f"toks must be an int64 tensor, such as SumDataset(...).toks, not {found}.")
    if toks.ndim != 2 or toks.shape[1] != model.cfg.n_ctx:
        raise UserError(f"toks must have shape [batch, {model.cfg.n_ctx}], not {list(toks.shape)}.")
    not_empty("toks", toks)
    if toks.min() < 0 or toks.max() >= len(VOCAB):
        raise UserError(f"toks holds a token outside 0 to {len(VOCAB) - 1}.")


def not_empty(name: str, batch: torch.Tensor) -> None:
    if len(batch) == 0:
        raise UserError(f"The batch is empty: {name} holds no sums.")


def directions(model: TransformerBridge, value: torch.Tensor) -> None:
    """Refuse anything but columns that are directions of the residual stream."""
    adder(model)
    if value.ndim != 2 or len(value) != model.cfg.d_model:
        raise UserError(
            f"directions must have shape [{model.cfg.d_model}, k], not {list(value.shape)}."
        )


def whole(name: str, value: object) -> int:
    if not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    return operator.index(value)


def index(name: str, value: object, size: int) -> int:
    """`value` as an int from 0 to size - 1."""
    if not 0 <= (number := whole(name, value)) < size:
        raise UserError(f"{name} {number} is out of range: choose from 0 to {size - 1}.")
    return number


def layer(model: TransformerBridge, value: object) -> int:
    return index("layer", value, model.cfg.n_layers)


def head(model: TransformerBridge, value: object) -> int:
    return index("head", value, model.cfg.n_heads)


def heads(model: TransformerBridge, values: Iterable[int]) -> list[int]:
    """One or more heads of a layer."""
    if not isinstance(values, Iterable):
        raise TypeError(f"heads must be a list of heads, such as [0, 2], not {values!r}.")
    if not (chosen := [head(model, value) for value in values]):
        raise UserError("heads is empty: name at least one head.")
    return chosen


def position(model: TransformerBridge, value: Position) -> int:
    """The index of a position, given by index or by label."""
    return position_among(3 * num_digits(model) + 2, value)


def position_among(seq: int, value: Position) -> int:
    """The index of a position, given by index or by label, in a sum of `seq` tokens."""
    if not isinstance(value, str):
        return index("position", value, seq)
    labels = position_labels(_num_digits(seq))
    if (label := value.strip().upper()) not in labels:
        raise UserError(f"Unknown position {value!r}: choose from {' '.join(labels)}.")
    return labels.index(label)


def site(model: TransformerBridge, value: tuple[int, int, Position]) -> Site:
    try:
        in_layer, of_head, at = value
    except (TypeError, ValueError):
        raise UserError(
            f'Give sites as a list of (layer, head, pos), such as [(0, 2, "C1")]; found {value!r}.'
        ) from None
    return layer(model, in_layer), head(model, of_head), position(model, at)


def choice(name: str, value: str, options: Sequence[str]) -> None:
    if value not in options:
        raise UserError(f"Unknown {name} {value!r}: choose from {', '.join(map(repr, options))}.")
