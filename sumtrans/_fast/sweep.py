"""Change each site of a layer in turn, with the fast pass of `rerun`."""

from collections.abc import Iterator
from functools import lru_cache

import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from sumtrans._batches import has_hooks
from sumtrans._fast.rerun import Clean, Forward, Heads
from sumtrans._types import Mode, Tokens
from sumtrans.data import split

_ROW = 3072
"""Variants times sums worked on at once. This bounds the memory, whatever the batch."""

_Logits = Float[Tensor, "vocab answer_digit head batch"]


def serves(model: TransformerBridge) -> bool:
    """True for a model with no MLPs and no hooks: this pass reads only attention's weights."""
    return model.cfg.attn_only and not has_hooks(model)


@torch.no_grad()
def ablation_losses(
    model: TransformerBridge, toks: Tokens, layer: int, mode: Mode
) -> Float[Tensor, "head pos answer_digit"]:
    """The body of `ablation.ablation_sweep`, for checked arguments."""
    forward, heads = Forward(model), model.cfg.n_heads
    chunks = toks.split(_ROW // heads)

    @lru_cache(maxsize=1)
    def clean_runs(chunk: int) -> list[Clean]:
        return forward.clean(chunks[chunk])[layer:]

    def totals(chunk: int) -> list[Heads]:
        run = clean_runs(chunk)[0]
        return [x.sum(-1, True) for x in ((run.q, run.k, run.v) if mode == "read" else (run.z,))]

    by_chunk = zip(*map(totals, range(len(chunks))), strict=True)
    means = [torch.stack(sums).sum(0) / len(toks) for sums in by_chunk]
    rises = model.W_U.new_zeros(heads, toks.shape[1], split(toks)[2].shape[1])
    for chunk in reversed(range(len(chunks))):  # the last chunk's run is still cached
        runs, answer = clean_runs(chunk), split(chunks[chunk])[2].T
        clean = _losses(forward.logits(runs[-1].after.clone()), answer)
        for pos, digits, logits in _each_position(forward, runs, means, mode):
            rises[:, pos, digits] += (_losses(logits, answer[digits]) - clean[digits]).sum(-1).T
    return rises / len(toks)


@torch.no_grad()
def patched_predictions(
    model: TransformerBridge, toks: Tokens, donor_toks: Tokens, layer: int
) -> tuple[Int[Tensor, "head pos batch answer_digit"], Int[Tensor, "batch answer_digit"]]:
    """The fast version of `_patching.patched_predictions`."""
    forward, heads = Forward(model), model.cfg.n_heads

    def predict(toks: Tokens, donor_toks: Tokens) -> Int[Tensor, "pos answer_digit head batch"]:
        runs, donors = forward.clean(toks)[layer:], forward.clean(donor_toks)[layer].z
        clean = forward.logits(runs[-1].after.clone()).max(0).indices
        predicted = clean.repeat(toks.shape[1], 1, heads, 1)
        for pos, digits, logits in _each_position(forward, runs, [donors], "write"):
            predicted[pos, digits] = logits.max(0).indices
        return predicted

    chunks = (batch.split(_ROW // heads) for batch in (toks, donor_toks))
    predicted = torch.cat(list(map(predict, *chunks)), dim=-1).permute(2, 0, 3, 1)
    return predicted, predicted[0, -1]  # no change at the last position reaches an answer


def _each_position(
    forward: Forward, runs: list[Clean], substitutes: list[Heads], mode: Mode
) -> Iterator[tuple[int, slice, _Logits]]:
    """For each position that matters: the answer digits that it reaches, and their new logits.

    `substitutes` holds z, or q, k and v, for every position of the first of `runs`.
    """
    run, *above = runs
    first, answers = run.layer.first, forward.answers
    for pos in range(first if mode == "write" else 0, answers.stop):
        row = slice(max(pos - first, 0), max(pos + 1 - first, 0))
        if mode == "write":
            z = substitutes[0][:, :, row]
        else:
            q, k, v = (x.expand(*x.shape[:-1], run.z.shape[-1]) for x in substitutes)
            z = run.reattend(pos, q[:, :, row], k[:, :, pos, None], v[:, :, pos, None])
        start, resid = run.replace(pos, z)
        for later in above:
            start, resid = later.rerun(start, resid)
        digit = start - answers.start
        yield pos, slice(digit, digit + resid.shape[1]), forward.logits(resid)


def _losses(
    logits: _Logits, answer: Int[Tensor, "answer_digit batch"]
) -> Float[Tensor, "answer_digit head batch"]:
    return -logits.log_softmax(0).gather(0, answer[:, None].expand(1, *logits.shape[1:]))[0]
