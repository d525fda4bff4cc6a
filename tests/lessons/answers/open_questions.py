"""Right answers to 07_open_questions, in other styles."""

import copy
from functools import partial

import torch
from torch.nn import functional as F

from sumtrans import data, predictions


def chain_length__walk_right(toks):
    def length(totals):
        for steps, total in enumerate(totals, start=1):
            if total != 9:
                return steps if total > 9 else 0
        return 0

    a, b, _ = data.split(toks)
    return torch.tensor([[length(r[i + 1 :]) for i in range(len(r))] for r in (a + b).tolist()])


def chain_length__from_the_carries(toks):
    a, b, _ = data.split(toks)
    nines = (a + b == 9).float()
    runs = [nines[:, i + 1 :].cumprod(1).sum(1) for i in range(a.shape[1])]
    return (torch.stack(runs, dim=1) + 1) * data.carries(toks)


def accuracy_by_chain__bincount(model, toks):
    n = (toks.shape[1] - 2) // 3
    right = model(toks)[:, -n - 1 : -1].softmax(-1).argmax(-1) == toks[:, -n:]
    lengths = data.chain_length(toks)
    return lengths[right].bincount(minlength=n) / lengths.flatten().bincount(minlength=n)


def accuracy_by_chain__float64(model, toks):
    logits = predictions.answer_logits(copy.deepcopy(model).double(), toks)
    right = (logits.argmax(-1) == data.split(toks)[2]).double()
    groups = F.one_hot(data.chain_length(toks), right.shape[1]).double()
    return torch.einsum("bd,bdk->k", right, groups) / groups.sum((0, 1))


def pair_means__einsum(values, a, b):
    rows, columns = F.one_hot(a, 10).double(), F.one_hot(b, 10).double()
    totals = torch.einsum("ni,nj,nd->ijd", rows, columns, values.double())
    return totals / (rows.T @ columns)[..., None]


def pair_means__row_by_row(values, a, b):
    totals, counts = torch.zeros(10, 10, values.shape[1]), torch.zeros(10, 10, 1)
    for row, i, j in zip(values, a.tolist(), b.tolist(), strict=True):
        totals[i, j] += row
        counts[i, j] += 1
    return totals / counts


def variance_explained__normal_equations(features, targets):
    x = F.pad(features, (1, 0), value=1.0)
    residual = targets - x @ torch.linalg.inv(x.T @ x) @ x.T @ targets
    return 1 - residual.var(0).sum() / targets.var(0).sum()


def variance_explained__projection_in_float64(features, targets):
    x, y = (t.double() - t.double().mean(0) for t in (features, targets))
    return ((torch.linalg.qr(x).Q.T @ y).norm() / y.norm()).item() ** 2


def variance_explained__column_of_ones(features, targets):
    x = torch.cat([features, torch.ones(len(features), 1)], dim=1)
    error = F.mse_loss(x @ torch.linalg.lstsq(x, targets).solution, targets)
    return float(1 - error / targets.var(0, correction=0).mean())


def loss_recovered__own_hooks(model, toks, keep):
    logits, cache = model.run_with_cache(toks)

    def patch(z, hook, name, kept):
        patched = cache[name].roll(1, 0)
        for head, pos in kept:
            patched[:, pos, head] = z[:, pos, head]
        return patched

    def loss(sites):
        hooks = []
        for layer in range(model.cfg.n_layers):
            name = f"blocks.{layer}.attn.hook_z"
            kept = [site[1:] for site in sites if site[0] == layer]
            hooks.append((name, partial(patch, name=name, kept=kept)))
        return predictions.digit_losses(model.run_with_hooks(toks, fwd_hooks=hooks), toks).mean()

    clean = predictions.digit_losses(logits, toks).mean()
    return 1 - (loss(keep) - clean) / (loss([]) - clean)


def loss_recovered__float64(model, toks, keep):
    return loss_recovered__own_hooks(copy.deepcopy(model).double(), toks, keep).item()
