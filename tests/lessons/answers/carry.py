"""Right answers to 05_carry, in other styles than its solutions."""

import copy
import math

import torch


def _answers(toks):
    return slice(-(toks.shape[1] // 3) - 1, -1)


def _replace_by_mask(sites, source):
    """One hook for all layers, which leaves z itself alone."""

    def hook_fn(z, hook):
        mask = torch.zeros(*z.shape[1:3], 1, dtype=torch.bool)
        for layer, head, pos in sites:
            mask[pos, head] |= f"blocks.{layer}." in hook.name
        return torch.where(mask, source(hook.name), z)

    return [(lambda name: name.endswith("hook_z"), hook_fn)]


def ablated_logits__mask_in_float64(model, toks, sites, method="mean"):
    model = copy.deepcopy(model).double()
    _, cache = model.run_with_cache(toks)

    def source(name):
        z = cache[name]
        return {"mean": z.mean(0), "zero": z * 0, "resample": z[torch.arange(len(z)) - 1]}[method]

    hooks = _replace_by_mask(sites, source)
    return model.run_with_hooks(toks, fwd_hooks=hooks)[:, _answers(toks)]


@torch.inference_mode()
def ablated_logits__add_and_reset_hooks(model, toks, sites, method="mean"):
    _, cache = model.run_with_cache(toks)
    for layer, head, pos in sites:
        name = f"blocks.{layer}.attn.hook_z"

        def hook_fn(z, hook, head=head, pos=pos, clean=cache[name][:, pos, head]):
            z = z.clone()
            for i in range(len(z)):
                options = {"mean": clean.sum(0) / len(z), "zero": 0, "resample": clean[i - 1]}
                z[i, pos, head] = options[method]
            return z

        model.add_hook(name, hook_fn)
    logits = model(toks)
    model.reset_hooks()
    return logits[:, _answers(toks)]


def carry_outcomes__python_integers(predicted, toks, digit):
    n = predicted.shape[1]
    counts = torch.zeros(2, 4, dtype=torch.float64)
    for row, guess in zip(toks.tolist(), predicted[:, digit].tolist(), strict=True):
        a, b = (int("".join(map(str, part))) for part in (row[:n], row[n + 1 : 2 * n + 1]))
        place = 10 ** (n - 1 - digit)
        offset = (guess - a // place - b // place) % 10
        counts[(a % place + b % place) // place, {0: 0, 1: 1, 9: 2}.get(offset, 3)] += 1
    return counts / counts.sum(1, keepdim=True)


def carry_outcomes__bincount(predicted, toks, digit):
    n = predicted.shape[1]
    total = toks[:, digit] + toks[:, n + 1 + digit]
    column = torch.tensor([0, 1, 3, 3, 3, 3, 3, 3, 3, 2])[(predicted[:, digit] - total) % 10]
    row = (toks[:, digit - n] - total) % 10
    counts = (4 * row + column).bincount(minlength=8).view(2, 4)
    return counts / counts.sum(1, keepdim=True)


def patched_residual__mask_in_float64(model, toks, donor_toks, sites):
    model = copy.deepcopy(model).double()
    _, donors = model.run_with_cache(donor_toks)
    with model.hooks(fwd_hooks=_replace_by_mask(sites, lambda name: donors[name])):
        _, cache = model.run_with_cache(toks)
    return cache["resid_post", model.cfg.n_layers - 1][:, _answers(toks)]


def patched_residual__one_doubled_batch(model, toks, donor_toks, sites):
    size, seen = len(toks), []

    def patch(head, pos):
        def hook_fn(z, hook):
            z[:size, pos, head] = z[size:, pos, head]

        return hook_fn

    hooks = [(f"blocks.{layer}.attn.hook_z", patch(head, pos)) for layer, head, pos in sites]
    last = f"blocks.{model.cfg.n_layers - 1}.hook_resid_post"
    hooks.append((last, lambda resid, hook: seen.append(resid)))
    model.run_with_hooks(torch.cat([toks, donor_toks]), fwd_hooks=hooks)
    return seen[0][:size, _answers(toks)]


def turn_angle__complex_in_float64(before, after):
    return (torch.view_as_complex(after.double()) / torch.view_as_complex(before.double())).angle()


def turn_angle__wrapped_difference(before, after):
    first, second = (torch.atan2(point[..., 1], point[..., 0]) for point in (before, after))
    return (second - first + math.pi) % math.tau - math.pi


def turn_angle__signed_arccosine(before, after):
    """In float32 it passes too, though the lesson's smallest turns are then off by 0.0005."""
    before, after = before.double(), after.double()
    side = torch.linalg.det(torch.stack([before, after], -1)).sign()
    return side * torch.cosine_similarity(before, after, dim=-1).clamp(-1, 1).acos()


def logit_lens__by_hand_in_float64(model, toks, layer):
    x = model.run_with_cache(toks)[1]["resid_post", layer].double()[:, _answers(toks)]
    x = x - x.mean(-1, keepdim=True)
    x = x / (x.square().mean(-1, keepdim=True) + model.cfg.eps).sqrt()
    return torch.einsum("bpd,dv->bpv", x, model.W_U.double()) + model.b_U


def logit_lens__later_layers_silenced(model, toks, layer):
    names = [f"blocks.{later}.hook_attn_out" for later in range(layer + 1, model.cfg.n_layers)]
    hooks = [(name, lambda out, hook: torch.zeros_like(out)) for name in names]
    return model.run_with_hooks(toks, fwd_hooks=hooks)[:, _answers(toks)]


def logit_lens__without_epsilon(model, toks, layer):
    x = model.run_with_cache(toks)[1]["resid_post", layer][:, _answers(toks)]
    x = x - x.mean(-1, keepdim=True)
    return x / x.norm(dim=-1, keepdim=True) * model.cfg.d_model**0.5 @ model.W_U + model.b_U
