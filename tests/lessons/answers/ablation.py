"""Right answers to 02_ablation, in other styles than the lesson's."""

import copy
from functools import partial
from itertools import product

import einops
import torch
import torch.nn.functional as F


def digit_losses__cross_entropy(logits, toks):
    n = toks.shape[1] // 3
    return F.cross_entropy(logits[:, :-1].transpose(1, 2), toks[:, 1:], reduction="none")[:, -n:]


def digit_losses__float64_loops(logits, toks):
    equals = toks[0].tolist().index(11)
    probs = logits.double().softmax(-1)
    return torch.tensor(
        [
            [-probs[i, pos - 1, row[pos]].log() for pos in range(equals + 1, len(row))]
            for i, row in enumerate(toks)
        ]
    )


def digit_losses__logsumexp(logits, toks):
    n = (toks.shape[1] - 2) // 3
    logits = logits[:, 2 * n + 1 : -1]
    return logits.logsumexp(-1) - (logits * F.one_hot(toks[:, 2 * n + 2 :], 12)).sum(-1)


def mean_ablate__mask(activation, head, pos):
    mask = torch.zeros(*activation.shape[1:3], 1, dtype=torch.bool)
    mask[pos, head] = True
    return torch.where(mask, einops.reduce(activation, "b s h d -> s h d", "mean"), activation)


def mean_ablate__float64_loop(activation, head, pos):
    rows = [row.double() for row in activation]
    mean = sum(row[pos, head] for row in rows) / len(rows)
    for row in rows:
        row[pos, head] = mean
    return torch.stack(rows).to(activation.dtype)


def _mean_losses(logits, toks):
    return digit_losses__cross_entropy(logits, toks).mean(0)


def _names(layer, mode):
    return [f"blocks.{layer}.attn.hook_{x}" for x in {"write": "z", "read": "qkv"}[mode]]


def _overwrite(activation, hook, cache, head, pos):
    activation[:, pos, head] = cache[hook.name][:, pos, head].mean(0)


@torch.inference_mode()
def ablation_loss__cached_means_in_place(model, toks, layer, head, pos, mode="write"):
    clean, cache = model.run_with_cache(toks)
    hook = partial(_overwrite, cache=cache, head=head, pos=pos)
    ablated = model.run_with_hooks(toks, fwd_hooks=[(name, hook) for name in _names(layer, mode)])
    return _mean_losses(ablated, toks) - _mean_losses(clean, toks)


def ablation_loss__float64_with_gradients(model, toks, layer, head, pos, mode="write"):
    model = copy.deepcopy(model).double().requires_grad_(True)
    clean = model(toks)
    for name in _names(layer, mode):
        model.add_hook(name, lambda x, hook: mean_ablate__mask(x, head, pos))
    return _mean_losses(model(toks), toks) - _mean_losses(clean, toks)


@torch.no_grad()
def ablation_sweep__one_clean_run(model, toks, layer, mode="write"):
    clean, cache = model.run_with_cache(toks)
    losses = []
    for head, pos in product(range(model.cfg.n_heads), range(model.cfg.n_ctx)):
        hook = partial(_overwrite, cache=cache, head=head, pos=pos)
        hooks = [(name, hook) for name in _names(layer, mode)]
        losses.append(_mean_losses(model.run_with_hooks(toks, fwd_hooks=hooks), toks))
    return torch.stack(losses).unflatten(0, (model.cfg.n_heads, -1)) - _mean_losses(clean, toks)


def ablation_sweep__one_big_batch(model, toks, layer, mode="write"):
    heads, seq = model.cfg.n_heads, toks.shape[1]

    def hook(activation, hook):
        copies = activation.unflatten(0, (heads, seq, -1))
        for head, pos in product(range(heads), range(seq)):
            copies[head, pos, :, pos, head] = copies[head, pos, :, pos, head].mean(0)
        return copies.flatten(0, 2)

    many = toks.repeat(heads * seq, 1)
    logits = model.run_with_hooks(many, fwd_hooks=[(name, hook) for name in _names(layer, mode)])
    losses = digit_losses__cross_entropy(logits, many).unflatten(0, (heads, seq, -1))
    return losses.mean(2) - _mean_losses(model(toks), toks)


def top_sites__sorted(sweep, digit, k):
    sites = product(range(sweep.shape[0]), range(sweep.shape[1]))
    return sorted(sites, key=lambda site: -sweep[site][digit].item())[:k]


def top_sites__unravel_index(sweep, digit, k):
    rises = sweep[..., digit]
    best = rises.flatten().argsort().flip(0)[:k]
    return list(zip(*torch.unravel_index(best, rises.shape), strict=True))
