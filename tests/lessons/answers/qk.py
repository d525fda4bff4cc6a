"""Right answers to 03_qk, in other styles than the lesson's."""

import einops
import numpy as np
import torch

HIERARCHY = (0, 9, 1, 8, 2, 7, 3, 6, 4, 5)


def hierarchy_carry__loop(a, b, order=HIERARCHY):
    pairs = zip(a.flatten().tolist(), b.flatten().tolist(), strict=True)
    return torch.tensor([min(pair, key=order.index) >= 5 for pair in pairs]).reshape(a.shape)


def hierarchy_carry__overwrite(a, b, order=HIERARCHY):
    carry = torch.zeros_like(a)
    for digit in reversed(order):
        carry[(a == digit) | (b == digit)] = digit > 4
    return carry


def qk_matrix__loop(model, layer=0):
    pairs = zip(model.W_Q[layer], model.W_K[layer], strict=True)
    return torch.stack([W_Q @ W_K.T for W_Q, W_K in pairs])


def qk_matrix__float64_einsum(model, layer=0):
    return torch.einsum("hqd,hkd->hqk", model.W_Q[layer].double(), model.W_K[layer].double())


def qk_matrix__factored(model, layer=0):
    return model.QK.AB[layer]


def position_scores__queries_and_keys(model, layer=0):
    queries, keys = model.W_pos @ model.W_Q[layer], model.W_pos @ model.W_K[layer]
    return einops.einsum(queries, keys, "head dest d, head source d -> head dest source")


def position_scores__float64(model, layer=0):
    pos, W_Q, W_K = (w.double() for w in (model.W_pos, model.W_Q[layer], model.W_K[layer]))
    return torch.einsum("qm,hmd,hnd,kn->hqk", pos, W_Q, W_K, pos)


def token_scores__from_the_cache(model, toks, layer=0):
    with torch.no_grad():
        _, cache = model.run_with_cache(toks)
    queries = cache["blocks.0.hook_resid_pre"].mean(0) @ model.W_Q[layer]
    return queries @ (model.W_E @ model.W_K[layer]).mT


def token_scores__float64_mean_last(model, toks, layer=0):
    W_E, W_Q, W_K = (w.double() for w in (model.W_E, model.W_Q[layer], model.W_K[layer]))
    each = [(W_E[row] + model.W_pos) @ W_Q @ W_K.mT @ W_E.T for row in toks]
    return sum(each) / len(each)


def hierarchy_order__float64_loop(scores):
    rows = []
    for row in scores.reshape(-1, 12).tolist():
        centred = [row[digit] - sum(row[:10]) / 10 for digit in HIERARCHY]
        rows.append([value / sum(map(abs, centred)) for value in centred])
    return torch.tensor(rows, dtype=torch.float64).reshape(*scores.shape[:-1], 10)


def hierarchy_order__normalize(scores):
    digits = scores[..., :10].clone().requires_grad_()
    scaled = torch.nn.functional.normalize(digits - digits.mean(-1, keepdim=True), p=1, dim=-1)
    return scaled.index_select(-1, torch.tensor(HIERARCHY))


def hierarchy_correlation__corrcoef(scores):
    places = np.argsort(HIERARCHY)
    rows = scores.reshape(-1, 12)[:, :10].numpy()
    found = [np.corrcoef((-row).argsort().argsort(), places)[0, 1] for row in rows]
    return torch.tensor(found).reshape(scores.shape[:-1])


def hierarchy_correlation__counting(scores):
    ordered = hierarchy_order__normalize(scores)
    beaten_by = (ordered[..., None, :] > ordered[..., :, None]).sum(-1)
    return 1 - ((beaten_by - torch.arange(10)) ** 2).sum(-1) / 165
