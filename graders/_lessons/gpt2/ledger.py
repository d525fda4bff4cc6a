"""The logit difference, split among everything that writes to the residual stream."""

from collections.abc import Iterator

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.cases import slips
from graders._lessons.paths.language import gpt2s_and_rows, readout, tokens
from graders.authoring import Case, Close, Draw, Exercise


def logit_ledger(
    model: TransformerBridge, toks: Tensor, pos: int, right: Tensor, wrong: Tensor
) -> Tensor:
    return _ledger(model, toks, pos, right, wrong)


def _ledger(
    model: TransformerBridge, toks: Tensor, pos: int, right: Tensor, wrong: Tensor, slip: str = ""
) -> Tensor:
    _, cache = model.run_with_cache(toks)
    layers = range(model.cfg.n_layers)
    kinds = ("resid_mid", "resid_post") if slip == "totals" else ("attn_out", "mlp_out")
    parts = [cache[kind, layer] for layer in layers for kind in kinds]
    if slip == "grouped":
        parts = parts[::2] + parts[1::2]
    start = cache["hook_embed"] if slip == "no positions" else cache["resid_pre", 0]
    scale = 1 if slip in ("no scale", "own scale") else cache["ln_final.hook_scale"][:, pos]
    if slip == "own scale":
        start, *parts = map(model.ln_final, (start, *parts))
    direction = (model.W_U.T[right] - model.W_U.T[wrong]) / scale
    entries = [(part[:, pos] * direction).sum(-1) for part in (start, *parts)]
    bias = (model.b_U[right] - model.b_U[wrong])[:, None] / (scale if slip == "bias" else 1)
    return torch.stack([*entries, bias[:, 0]]).mean(-1)


def _cases(draw: Draw) -> Iterator[Case]:
    for model, rows in gpt2s_and_rows(draw):
        toks = tokens(draw, model, rows)
        yield dict(model=model, toks=toks, **readout(draw, toks, 50))


LOGIT_LEDGER = Exercise(
    logit_ledger,
    _cases,
    Close(atol=1e-3, rtol=1e-3),
    points=2,
    difficulty=3,
    minutes=15,
    hints=(
        "Every entry but the last is some vector of the stream, times the same direction that you "
        "used in `direct_attribution`. The stream before block 0 is its hook_resid_pre.",
        "Check the sum of your entries against the logit difference. If it is a little off, ask "
        "which entry does not pass through the final LayerNorm.",
    ),
    mistakes=slips(
        _ledger,
        (
            "no final scale",
            "no scale",
            "You leave out the final LayerNorm's scale, so your entries are not in units of "
            "logits, and do not add up to the logit difference.",
        ),
        (
            "each part normalised alone",
            "own scale",
            "You put each part through the final LayerNorm by itself, which divides it by its "
            "own size. The model divides all parts by one scale: that of the whole stream.",
        ),
        (
            "the bias scaled",
            "bias",
            "You divide the unembedding's bias by the scale. It is added after LayerNorm.",
        ),
        (
            "running totals",
            "totals",
            "You read the whole stream after each part, which is a running total. An entry is "
            "what that one part adds.",
        ),
        (
            "no position embedding",
            "no positions",
            "Your first entry has the token's embedding alone. The position's is in the "
            "stream too.",
        ),
        (
            "all attention first",
            "grouped",
            "You list every layer's attention, and then every MLP. Keep the model's own order.",
        ),
    ),
)
