"""Scores that name no head in advance: for induction, and for edges."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.cases import slips
from graders._lessons.paths.language import TinyGPT2, tiny_gpt2
from graders.authoring import Case, Close, Draw, Exercise
from sumtrans import edges


def induction_scores(model: TransformerBridge, toks: Tensor) -> Tensor:
    return _induction(model, toks)


def _induction(model: TransformerBridge, toks: Tensor, slip: str = "") -> Tensor:
    _, cache = model.run_with_cache(toks, names_filter=lambda name: name.endswith("hook_pattern"))
    patterns = torch.stack([cache["pattern", layer] for layer in range(model.cfg.n_layers)])
    copies = (toks[:, :, None] == toks[:, None]).tril(-1)
    if slip == "latest":
        copies &= copies.cumsum(-1) == copies.sum(-1, True)
    targets, counted = copies if slip == "copy" else copies.roll(1, -1), copies.any(-1)
    paid = (patterns * targets[:, None]).sum(-1).transpose(1, 2)
    if slip == "by row":
        return (paid.sum(-1) / counted.sum(-1)).mean(-1)
    return paid.mean((2, 3)) if slip == "all" else paid[:, :, counted].mean(-1)


def _induction_cases(draw: Draw) -> Iterator[Case]:
    """Rows of few kinds of token repeat at uneven gaps, and some more often than others."""
    for model, rows, seq in (
        (TinyGPT2(draw.seed_for("shallow"), 2, 4, 5), 3, 9),
        (tiny_gpt2(draw), 5, 17),
    ):
        toks = torch.stack(
            [torch.randint(2 + 4 * i, (seq,), generator=draw.rng) for i in range(rows)]
        )
        toks[:, -1] = toks[:, 1]
        yield dict(model=model, toks=toks)


INDUCTION_SCORES = Exercise(
    induction_scores,
    _induction_cases,
    Close(atol=1e-4),
    points=2,
    difficulty=3,
    minutes=15,
    hints=(
        "Leave the model aside at first. From `toks` alone, make a `[batch, destination, source]` "
        "mask of where an induction head would look. Try it on one short row by hand.",
        "`toks[:, :, None] == toks[:, None]` finds all copies, and `tril` keeps the earlier ones. "
        "The same mask tells you which destinations count.",
    ),
    mistakes=slips(
        _induction,
        (
            "attention to the copy itself",
            "copy",
            "You measure attention to the earlier copy, which finds duplicate token heads. A "
            "head that is to predict the next token must look at what came next.",
        ),
        (
            "only the latest copy",
            "latest",
            "You follow only a token's latest copy. It may have several, and attention to what "
            "followed any of them counts.",
        ),
        (
            "every position counted",
            "all",
            "Your mean includes tokens that are new in their row. No head could do induction "
            "there, so they only dilute the score.",
        ),
        (
            "a mean of rows' means",
            "by row",
            "You average within each row first, so a repeat weighs more in a row that has few. "
            "Every repeat in the batch should count once.",
        ),
    ),
)


@dataclass(frozen=True, repr=False)
class LastLogProbability:
    """A metric that is not linear in the logits."""

    token: int

    def __call__(self, logits: Tensor) -> Tensor:
        return logits[:, -1].log_softmax(-1)[:, self.token].mean()

    def __repr__(self) -> str:
        return f"lambda logits: logits[:, -1].log_softmax(-1)[:, {self.token}].mean()"


def paired_prompts(draw: Draw, model: TinyGPT2, rows: int, seq: int) -> Case:
    toks, donors = torch.randint(50, (2, rows, seq), generator=draw.rng)
    metric = LastLogProbability(draw.randint(0, 50))
    return dict(model=model, toks=toks.clone(), donor_toks=donors.clone(), metric=metric)


def edge_attribution(
    model: TransformerBridge,
    toks: Tensor,
    donor_toks: Tensor,
    metric: Callable[[Tensor], Tensor],
    steps: int,
) -> Tensor:
    scores = edges.edge_scores(model, toks, donor_toks, metric, steps=steps)
    layers, heads = model.cfg.n_layers, model.cfg.n_heads
    receivers = [*(f"mlp{layer}" for layer in range(layers)), "logits"]
    chosen = product(range(layers), range(heads), receivers)
    found = [scores.get((f"{layer}.{head}", receiver), 0.0) for layer, head, receiver in chosen]
    return torch.tensor(found).view(layers, heads, -1)


def _attribution(
    model: TransformerBridge,
    toks: Tensor,
    donor_toks: Tensor,
    metric: Callable[[Tensor], Tensor],
    steps: int,
    slip: str,
) -> Tensor:
    layers, start = range(model.cfg.n_layers), "blocks.0.hook_resid_pre"
    own, donor = (model.run_with_cache(side)[1] for side in (toks, donor_toks))
    change = torch.stack([(donor["z", i] - own["z", i]) for i in layers])
    change = torch.einsum("lbshd,lhdm->lhbsm", change, model.W_O)
    norms = [*(f"blocks.{layer}.ln2" for layer in layers), "ln_final"]

    def estimate(share: float) -> Tensor:
        inputs = []

        def fork(stream: Tensor, hook: object) -> Tensor:
            inputs.append(stream if slip == "whole stream" else stream.clone())
            return inputs[-1]

        moved = own[start].lerp(donor[start], share).requires_grad_()
        hooks = [(f"{norm}.hook_{'out' if slip == 'after norm' else 'in'}", fork) for norm in norms]
        logits = model.run_with_hooks(toks, fwd_hooks=[(start, lambda x, hook: moved), *hooks])
        grads = torch.stack(torch.autograd.grad(metric(logits), inputs))
        return torch.einsum("lhbsm,rbsm->lhr", change, grads)

    shares = {"no steps": [0] * steps, "late": range(1, steps + 1)}.get(slip, range(steps))
    total = torch.stack([estimate(k / steps) for k in shares]).sum(0)
    gaps = torch.arange(len(norms)) - torch.arange(len(layers))[:, None, None]
    exists = gaps >= {"no mask": -len(layers), "own layer": 1}.get(slip, 0)
    return total * exists / (1 if slip == "sum" else steps)


def _edge_cases(draw: Draw) -> Iterator[Case]:
    shallow = TinyGPT2(draw.seed_for("shallow"), 2, 4, 5)
    yield paired_prompts(draw, tiny_gpt2(draw), 5, 7) | dict(steps=1, _part="one step")
    yield paired_prompts(draw, shallow, 17, 6) | dict(steps=1, _part="one step")
    yield paired_prompts(draw, tiny_gpt2(draw), 5, 7) | dict(steps=2, _part="several steps")
    yield paired_prompts(draw, shallow, 7, 6) | dict(steps=5, _part="several steps")


EDGE_ATTRIBUTION = Exercise(
    edge_attribution,
    _edge_cases,
    Close(atol=5e-4, rtol=2e-3),
    points=4,
    difficulty=5,
    minutes=35,
    shares={"one step": 3},
    off_limits=(edges.edge_scores,),
    hints=(
        "Begin with one step. You need the heads' change in output, `[layer, head, batch, pos, "
        "d_model]`, and one gradient for each receiver, `[receiver, batch, pos, d_model]`. One "
        "`einsum` then gives every pair, including some that are not edges.",
        "The tensor that passes `ln2.hook_in` is the stream itself, and also goes on past the MLP. "
        "If your hook returns a copy, only the LayerNorm uses that copy.",
        "A hook at `blocks.0.hook_resid_pre` can return the moved embeddings. Call "
        "`requires_grad_()` on them, and PyTorch tracks all that follows.",
    ),
    mistakes=slips(
        _attribution,
        (
            "the whole stream's gradient",
            "whole stream",
            "Your gradient is that of the whole stream, so it includes everything that reads "
            "it later. An edge's score needs the part that passes through this one receiver.",
        ),
        (
            "gradient after the LayerNorm",
            "after norm",
            "You take the gradient at the LayerNorm's output. The senders write to the stream "
            "before it, so it lies on the edge's path.",
        ),
        (
            "edges that run backwards",
            "no mask",
            "You score heads against MLPs of earlier layers. The dot product exists, but the "
            "edge does not: that MLP had finished before the head spoke.",
        ),
        (
            "a head's own layer left out",
            "own layer",
            "You give no score from a head to the MLP of its own layer. That MLP runs after "
            "the attention, and reads what it wrote.",
        ),
        (
            "steps one too far",
            "late",
            "Your runs start a step from the prompts and end at the donors. The first should "
            "be the run on `toks`, so that one step is plain attribution.",
        ),
        (
            "no integration",
            "no steps",
            "Every step takes the gradient in the same run. The embeddings must move towards "
            "the donors', and your hook must return them.",
        ),
        (
            "steps added up",
            "sum",
            "You add the steps' gradients, so the scores grow with their number. Each step "
            "covers only a part of the way.",
        ),
    ),
)
