"""Right answers to 01_model, in other styles than the lesson's."""

import copy
import statistics

import torch
import torch.nn.functional as F

from sumtrans import data


def carries__as_on_paper(toks):
    rows = []
    for text in data.decode(toks):
        a, b = text.split("=")[0].split("+")
        row = [0]
        for x, y in zip(a[:0:-1], b[:0:-1], strict=True):
            row.insert(0, (int(x) + int(y) + row[0]) // 10)
        rows.append(row)
    return torch.tensor(rows)


def carries__booleans(toks):
    a, b, c = data.split(toks)
    return (a + b) % 10 != c


@torch.inference_mode()
def answer_logits__one_digit_at_a_time(model, toks):
    equals = toks[0].tolist().index(data.EQUALS)
    ends = range(equals + 1, toks.shape[1])
    return torch.stack([model(toks[:, :end])[:, -1] for end in ends], dim=1)


def answer_logits__float64_with_gradients(model, toks):
    model = copy.deepcopy(model).double().requires_grad_(True)
    return model(toks)[:, data.answer_positions(model.cfg.n_ctx // 3)]


def prediction_stats__cross_entropy(model, toks):
    n = toks.shape[1] // 3
    logits = model(toks)[:, 2 * n + 1 : -1]
    losses = F.cross_entropy(logits.flatten(0, 1), toks[:, -n:].flatten(), reduction="none")
    probs = (-losses).exp()
    return losses.mean(), probs.mean(), probs.median(), probs.min()


def prediction_stats__python_floats(model, toks):
    table = answer_logits__float64_with_gradients(model, toks).softmax(-1).tolist()
    probs = [
        rows[i][digit]
        for rows, answer in zip(table, data.split(toks)[2].tolist(), strict=True)
        for i, digit in enumerate(answer)
    ]
    loss = -torch.tensor(statistics.geometric_mean(probs)).log().item()
    return [loss, statistics.mean(probs), statistics.median_low(probs), min(probs)]


def mean_attention__one_sum_at_a_time(model, toks, layer):
    caches = [model.run_with_cache(row[None])[1] for row in toks]
    return sum(cache["pattern", layer][0].double() for cache in caches) / len(toks)


def mean_attention__from_queries_and_keys(model, toks, layer):
    _, cache = model.run_with_cache(toks)
    scores = torch.einsum("bqhd,bkhd->bhqk", cache["q", layer], cache["k", layer])
    future = torch.ones(scores.shape[-2:]).triu(1).bool()
    return (scores / model.cfg.d_head**0.5).masked_fill(future, -torch.inf).softmax(-1).mean(0)


def head_results__float64_loop(model, toks, layer):
    z = model.run_with_cache(toks)[1]["z", layer].double()
    W_O = model.W_O[layer].double()
    return torch.stack([z[:, :, head] @ W_O[head] for head in range(model.cfg.n_heads)], dim=2)


def head_results__from_pattern_and_values(model, toks, layer):
    _, cache = model.run_with_cache(toks)
    z = cache["pattern", layer] @ cache["v", layer].transpose(1, 2)
    return (z @ model.blocks[layer].attn.W_O).transpose(1, 2)
