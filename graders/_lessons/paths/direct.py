"""The logit difference, and each head's direct share of it."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.cases import slips
from graders._lessons.paths.language import models_and_rows, readout, tokens
from graders.authoring import Case, Close, Draw, Exercise, Function, Mistake, Unfit, through
from sumtrans import patching


def gradient(answer: Function, logits: Tensor, *readout: Any) -> Tensor | None:
    """The gradient of the answer's result in the logits, as attribution patching takes it."""
    result = answer(logits := logits.clone().requires_grad_(), *readout)
    if result is None:
        return None
    if not (isinstance(result, Tensor) and result.requires_grad):
        raise Unfit(
            "No gradient passes through your result, so it could not be the metric of attribution "
            "patching. Look for `.item()`, `.detach()`, `torch.tensor(...)` or `torch.no_grad()`."
        )
    return torch.autograd.grad(result.sum(), logits, materialize_grads=True)[0]


def _logit_cases(draw: Draw) -> Iterator[Case]:
    for shape in ((3, 5, 4), (7, 9, 12), (6, 6, 6), (503, 4, 3)):
        logits = 3 * draw.randn(*shape)
        yield dict(logits=logits, **readout(draw, logits, shape[-1]))
    logits = 3 * draw.randn(5, 9, 4)
    yield through(gradient, logits=logits, **readout(draw, logits, 4))


def _gaps(logits: Tensor, pos: int, right: Tensor, wrong: Tensor) -> Tensor:
    rows = torch.arange(len(logits))
    return logits[rows, pos, right] - logits[rows, pos, wrong]


LOGIT_DIFF = Exercise(
    patching.logit_diff,
    _logit_cases,
    Close(atol=1e-4),
    points=1,
    difficulty=1,
    minutes=5,
    hints=("To pick one entry from each row, index with `torch.arange(batch)` beside the tokens.",),
    mistakes=(
        Mistake(
            "every row with every token",
            "You look up every row's tokens in all the rows. A `:` beside a tensor of indices "
            "gives all pairs; each row should meet only its own two tokens.",
            lambda logits, pos, right, wrong: (
                logits[:, pos, right] - logits[:, pos, wrong]
            ).mean(),
        ),
        Mistake(
            "difference of probabilities",
            "You subtract probabilities. Those saturate, and do not split into a sum over heads, "
            "which is why we want the logits themselves.",
            lambda logits, *rest: _gaps(logits.softmax(-1), *rest).mean(),
        ),
        Mistake(
            "the last position",
            "You read the last position, whatever `pos` is. The adder predicts its digits earlier.",
            lambda logits, pos, *rest: _gaps(logits, -1, *rest).mean(),
        ),
        Mistake(
            "no mean",
            "You return a difference for each row. A metric is one number for the whole batch.",
            _gaps,
        ),
    ),
)


def _attribution_cases(draw: Draw) -> Iterator[Case]:
    for model, rows in models_and_rows(draw):
        toks = tokens(draw, model, rows)
        yield dict(model=model, toks=toks, **readout(draw, toks, 10))


def _attribution(
    model: TransformerBridge, toks: Tensor, pos: int, right: Tensor, wrong: Tensor, slip: str
) -> Tensor:
    _, cache = model.run_with_cache(toks)
    z = torch.stack([cache["z", layer][:, pos] for layer in range(model.cfg.n_layers)])
    outputs = torch.einsum("lbhd,lhdm->lhbm", z, model.W_O)
    scale = cache["ln_final.hook_scale"][:, pos]
    direction = model.W_U.T[right] - (0 if slip == "right only" else model.W_U.T[wrong])
    match slip:
        case "no scale":
            scale = 1
        case "own scale":
            scale = (outputs.square().mean(-1, keepdim=True) + model.cfg.eps).sqrt()
        case "mean scale":
            scale = scale.mean()
        case "mean direction":
            direction = direction.mean(0)
        case "bias":
            outputs = outputs + model.b_O[:, None, None]
    return (outputs / scale * direction).sum(-1).mean(-1)


DIRECT_ATTRIBUTION = Exercise(
    patching.direct_attribution,
    _attribution_cases,
    Close(atol=1e-3, rtol=1e-3),
    points=2,
    difficulty=3,
    minutes=15,
    hints=(
        "Start at the far end. For each row, which one direction of the residual stream does the "
        "logit difference measure? Fold that row's scale into it.",
        '`cache["z", layer]` is `[batch, seq, head, d_head]`, and `model.W_O` is '
        "`[layer, head, d_head, d_model]`. Take the mean over the batch last.",
    ),
    mistakes=slips(
        _attribution,
        (
            "no final scale",
            "no scale",
            "You go straight from a head's output to the unembedding. The final LayerNorm "
            "lies between them, so your numbers are not in units of logits.",
        ),
        (
            "each head normalised alone",
            "own scale",
            "You normalise each head's output by its own size, which makes a whisper as loud "
            "as a shout. The model divides all parts by one scale: that of the whole stream.",
        ),
        (
            "one scale for all rows",
            "mean scale",
            "You divide by the batch's mean scale. Each row was normalised by its own.",
        ),
        (
            "one direction for all rows",
            "mean direction",
            "You average over the batch before the dot product. Each row has its own two "
            "tokens, so its output must meet its own direction first.",
        ),
        (
            "the right token alone",
            "right only",
            "You measure what a head adds to the right token's logit. It may add as much to "
            "the wrong token's, and only the difference counts.",
        ),
        (
            "b_O given to each head",
            "bias",
            "You add the layer's output bias to every head. It is added once for the whole "
            "layer, and belongs to none of them.",
        ),
    ),
)
