"""Right answers to 08_capstone, in other styles."""

import copy
from itertools import product

import torch

from sumtrans import carry, data, predictions


def _site_by_site(model, toks):
    for head, pos in product(range(model.cfg.n_heads), range(model.cfg.n_ctx)):
        logits = carry.ablated_logits(model, toks, [(0, head, pos)], "resample")
        yield (head, pos), logits.argmax(-1)


def _stacked_in_float64(model, toks):
    """Predictions [head, pos, batch, digit], from one forward pass over a copy for each site."""
    heads, (batch, seq) = model.cfg.n_heads, toks.shape
    chosen = torch.eye(heads * seq, dtype=torch.bool).view(-1, 1, heads, seq, 1).transpose(2, 3)

    def resample(z, hook):
        copies = z.unflatten(0, (-1, batch))
        return torch.where(chosen, copies.roll(1, 1), copies).flatten(0, 1)

    hooks = [("blocks.0.attn.hook_z", resample)]
    double = copy.deepcopy(model).double()
    logits = double.run_with_hooks(toks.repeat(heads * seq, 1), fwd_hooks=hooks)
    return logits.argmax(-1)[:, seq * 2 // 3 : -1].unflatten(0, (heads, seq, batch))


def find_carry_sites__lesson_5_and_a_set(model, toks):
    (a, b, _), own = data.split(toks), data.carries(toks)
    found = set()
    for site, predicted in _site_by_site(model, toks):
        for digit in range(a.shape[1]):
            rows = [i for i in range(len(toks)) if own[i, digit] != own[i - 1, digit]]
            offsets = (predicted - a - b)[rows, digit] % 10
            if rows and (offsets == 1 - own[rows, digit]).float().mean() > 0.7:
                found.add(site)
    return found


def find_carry_sites__stacked_in_float64(model, toks):
    (a, b, _), own = data.split(toks), data.carries(toks)
    differs = own != own.roll(1, 0)
    follows = (_stacked_in_float64(model, toks) - a - b) % 10 == own.roll(1, 0)
    return ((follows & differs).sum(2) > 0.7 * differs.sum(0)).any(-1).nonzero()


def find_sum_sites__lesson_5_and_lists(model, toks):
    a, b, c = data.split(toks)
    right = predictions.answer_logits(model, toks).argmax(-1) == c
    return [
        list(site)
        for site, predicted in _site_by_site(model, toks)
        if max((right & (predicted != (a + b) % 10) & (predicted != (a + b + 1) % 10)).sum(0))
        > len(toks) / 4
    ]


def find_sum_sites__stacked_in_float64(model, toks):
    a, b, c = data.split(toks)
    predicted = _stacked_in_float64(model, toks)
    broken = (predicted != (a + b) % 10) & (predicted != (a + b + 1) % 10)
    right = predicted[0, -1] == c  # the last position predicts nothing, so that run is clean
    return ((broken & right).double().mean(2).amax(-1) > 0.25).nonzero().tolist()[::-1]


def _first_harmonic(model):
    harmonic = torch.fft.fft(model.W_U[:, :10].double())[:, 1]
    return torch.stack([harmonic.real, -harmonic.imag], dim=1)


def find_digit_circle__inverse_square_root(model):
    m = _first_harmonic(model)
    values, vectors = torch.linalg.eigh(m.T @ m)
    return m @ vectors @ values.rsqrt().diag() @ vectors.T


def find_digit_circle__transposed_full_svd(model):
    u, _, vh = torch.linalg.svd(_first_harmonic(model).float().T)
    return torch.einsum("ik,kd->di", u, vh[:2])
