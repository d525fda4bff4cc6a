"""Every mean ablation of a layer, recomputing only what each one changes.

Three things make this faster than a loop of hooked passes.

- An ablation changes nothing before its position, and the last layer matters only where answers
  are read.
- If one position changes, later ones keep their queries and all but one key and value. Their
  attention to the rest is computed once for all heads' ablations, and the new source is mixed in.
- Tensors end in [pos, variant, batch]. A variant is one head's ablation; the clean run has a single
  variant, which broadcasts. Each projection is then one large matrix product, and attention is
  arithmetic on long rows. Thousands of tiny products and softmaxes would be far slower.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from transformer_lens.model_bridge import TransformerBridge

from sumtrans import _run
from sumtrans._types import Mode, Tokens

_ROW = 3072
"""Variants times sums worked on at once. This bounds the memory, whatever the batch."""

_Stream = Float[Tensor, "feature pos variant batch"]
_Heads = Float[Tensor, "head d_head pos variant batch"]
_Source = Float[Tensor, "head d_head 1 variant batch"]
_Scores = Float[Tensor, "source head 1 dest variant batch"]


class _Affine(NamedTuple):
    weight: Float[Tensor, "outputs inputs"]
    bias: Float[Tensor, "outputs 1"]

    def __call__(self, x: _Stream) -> _Stream:
        return torch.addmm(self.bias, self.weight, x.flatten(1)).unflatten(1, x.shape[1:])


@dataclass(frozen=True)
class _Layer:
    """A layer's weights, and the first position at which its output matters."""

    q: _Affine
    k: _Affine
    v: _Affine
    out: _Affine
    heads: int
    eps: float
    first: int

    def read(self, resid: _Stream, start: int) -> list[_Heads]:
        """q, k and v of a stream that begins at `start`. q begins no sooner than `first`."""
        x = _normalise(resid, self.eps)
        parts = self.q(x[:, max(self.first - start, 0) :]), self.k(x), self.v(x)
        return [part.unflatten(0, (self.heads, len(part) // self.heads)) for part in parts]


@dataclass(frozen=True)
class _Clean:
    """A layer's clean run. Sources begin at position 0; all else at the layer's `first`."""

    layer: _Layer
    before: _Stream
    q: _Heads
    k: _Heads
    v: _Heads
    scores: _Scores
    z: _Heads
    after: _Stream


@torch.no_grad()
def sweep(
    model: TransformerBridge, toks: Tokens, layer: int, mode: Mode
) -> Float[Tensor, "head pos answer_digit"]:
    """The body of `ablation.ablation_sweep`, for checked arguments."""
    answers, heads = _run.answers(model), model.cfg.n_heads
    layers = _layers(model)
    unembed = _fold(model.ln_final, model.W_U.T, model.b_U)
    chunks = toks.split(_ROW // heads)

    @lru_cache(maxsize=1)
    def run_clean(chunk: int) -> list[_Clean]:
        embedded = model.W_E[chunks[chunk][:, :-1]] + model.W_pos[:-1]
        return _run_clean(layers, _centre(embedded).permute(2, 1, 0)[:, :, None].contiguous())

    def totals(chunk: int) -> list[_Heads]:
        run = run_clean(chunk)[layer]
        return [x.sum(-1, True) for x in ((run.q, run.k, run.v) if mode == "read" else (run.z,))]

    def losses(chunk: int, start: int, resid: _Stream) -> Float[Tensor, "pos variant batch"]:
        log_probs = unembed(_normalise(resid, model.cfg.eps)).log_softmax(0)
        following = chunks[chunk].T[None, start + 1 : start + 1 + resid.shape[1], None]
        return -log_probs.gather(0, following.expand(1, *resid.shape[1:]))[0]

    by_chunk = zip(*map(totals, range(len(chunks))), strict=True)
    means = [torch.stack(sums).sum(0) / len(toks) for sums in by_chunk]
    rises = model.W_U.new_zeros(heads, toks.shape[1], answers.stop - answers.start)
    for chunk in reversed(range(len(chunks))):  # the last chunk's run is still cached
        runs = run_clean(chunk)[layer:]
        clean = losses(chunk, answers.start, runs[-1].after)
        for pos in range(runs[0].layer.first if mode == "write" else 0, answers.stop):
            start, resid = _ablate(runs[0], means, pos, mode)
            for run in runs[1:]:
                start, resid = _rerun(run, start, resid)
            changed = slice(start - answers.start, start - answers.start + resid.shape[1])
            rises[:, pos, changed] += (losses(chunk, start, resid) - clean[changed]).sum(-1).T
    return rises / len(toks)


def _layers(model: TransformerBridge) -> list[_Layer]:
    def layer(block: nn.Module, first: int) -> _Layer:
        attn, scale = block.attn, model.cfg.d_head**-0.5
        q, k, v = (
            _fold(block.ln1, weight.mT.flatten(0, 1), bias.flatten())
            for weight, bias in (
                (attn.W_Q * scale, attn.b_Q * scale), (attn.W_K, attn.b_K), (attn.W_V, attn.b_V)
            )
        )  # fmt: skip
        out = _Affine(_centre(attn.W_O).flatten(0, 1).T, _centre(attn.b_O)[:, None])
        return _Layer(q, k, v, out, model.cfg.n_heads, model.cfg.eps, first)

    *lower, last = model.blocks
    return [*(layer(block, 0) for block in lower), layer(last, _run.answers(model).start)]


def _fold(
    norm: nn.Module, weight: Float[Tensor, "outputs d_model"], bias: Float[Tensor, " outputs"]
) -> _Affine:
    """A linear map with the gain and bias of the LayerNorm before it folded in."""
    return _Affine(weight * norm.weight, (weight @ norm.bias + bias)[:, None])


def _centre(x: Float[Tensor, "... d_model"]) -> Float[Tensor, "... d_model"]:
    return x - x.mean(-1, keepdim=True)


def _normalise(resid: _Stream, eps: float) -> _Stream:
    """LayerNorm. All that is written to the stream is centred, so only the scale is left."""
    return resid * (resid.square().mean(0) + eps).rsqrt()


def _run_clean(layers: list[_Layer], resid: _Stream) -> list[_Clean]:
    runs = []
    for layer in layers:
        q, k, v = layer.read(resid, 0)
        scores = _scores(q, k.split(1, 2))
        z = _mix(scores.softmax(0), v.split(1, 2))
        before = resid[:, layer.first :]
        resid = layer.out(z.flatten(0, 1)).add_(before)
        runs.append(_Clean(layer, before, q, k, v, scores, z, resid))
    return runs


def _ablate(run: _Clean, means: list[_Heads], pos: int, mode: Mode) -> tuple[int, _Stream]:
    """The part of a layer's output that ablations at `pos` change, and where that part begins."""
    layer, batch = run.layer, run.z.shape[-1]
    row = max(pos - layer.first, 0)
    rows = slice(row, max(pos + 1 - layer.first, 0))
    if mode == "write":
        z = means[0][:, :, rows]
    else:
        q, k, v = (mean.expand(*mean.shape[:-1], batch) for mean in means)
        z = _reattend(run, pos, q[:, :, rows], k[:, :, pos, None], v[:, :, pos, None])
    rows = slice(row, row + z.shape[2])
    w_o = layer.out.weight.unflatten(1, z.shape[:2])
    change = torch.einsum("mhd,hdpb->mphb", w_o, (z - run.z[:, :, rows])[..., 0, :])
    return layer.first + row, change.contiguous().add_(run.after[:, rows])


def _rerun(run: _Clean, start: int, resid: _Stream) -> tuple[int, _Stream]:
    """A layer's output from where it changes, if `resid` replaces its input from `start`."""
    layer = run.layer
    z = _reattend(run, start, *layer.read(resid, start))
    after = layer.out(z.flatten(0, 1))
    new = resid[:, max(layer.first - start, 0) :]
    row, count = max(start - layer.first, 0), new.shape[1]
    after[:, :count] += new
    after[:, count:] += run.before[:, row + count :]
    return layer.first + row, after


def _reattend(run: _Clean, start: int, q: _Heads, k: _Heads, v: _Heads) -> _Heads:
    """z from `start` on, given new q, k and v for that one position, or for all from there on."""
    keys, values = run.k.split(1, 2), run.v.split(1, 2)
    parts = []
    if q.shape[2]:
        pattern = _scores(q, keys[:start] + k.split(1, 2)).softmax(0)
        parts.append(_mix(pattern, values[:start] + v.split(1, 2)))
    if (stop := start + k.shape[2]) < len(keys):
        later = slice(max(stop - run.layer.first, 0), None)
        # Summing the other sources afresh is exact. Subtracting this one from z is not, when it
        # had nearly all of the attention.
        scores = run.scores[:, :, :, later].clone()
        scores[start] = -torch.inf
        others = _mix(scores.softmax(0), values)
        odds = (run.q[:, :, later] * k).sum(1, keepdim=True) - scores.logsumexp(0)
        parts.append((others * (-odds).sigmoid()).addcmul_(v, odds.sigmoid()))
    return torch.cat(parts, 2) if len(parts) > 1 else parts[0]


def _scores(q: _Heads, keys: Sequence[_Source]) -> _Scores:
    """Causal attention scores, where the queries are those of the last few sources."""
    heads, _, dests, *rest = q.shape
    scores = q.new_full((len(keys), heads, 1, dests, *rest), -torch.inf)
    for source, key in enumerate(keys):
        seen_by = slice(source - len(keys), None)
        scores[source, :, :, seen_by] = (q[:, :, seen_by] * key).sum(1, keepdim=True)
    return scores


def _mix(pattern: _Scores, values: Sequence[_Source]) -> _Heads:
    """The values, weighted by a causal pattern."""
    z = pattern[0] * values[0]
    for source in range(1, len(values)):
        seen_by = slice(source - len(values), None)
        z[:, :, seen_by].addcmul_(pattern[source, :, :, seen_by], values[source])
    return z
