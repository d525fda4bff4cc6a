"""What 12_directions says of the model. Whatever is trained is trained from three seeds."""

import torch
import torch.nn.functional as F

from sumtrans import data, directions
from sumtrans.directions import Place, interchange_accuracy, logits_with, read
from tests.lessons.claims.carry import about, above, below

SEEDS = (1, 2)
"""Besides the lesson's own."""


def score(ns, place, swap):
    return interchange_accuracy(ns.model, ns.fresh, ns.donors, 2, place, swap)


def searches(ns, place, own):
    found = (directions.learn_direction(ns.model, ns.toks, 2, place, seed=s) for s in SEEDS)
    return [own, *(direction[:, 0] for direction in found)]


def random_scores(ns, place, width):
    drawn = torch.randn(5, width, generator=torch.Generator().manual_seed(1))
    return [score(ns, place, direction) for direction in drawn]


def claims(ns):
    yield from candidates(ns)
    yield from learning(ns)
    yield from editing(ns)
    yield from illusion(ns)


def candidates(ns):
    without, with_carry = (ns.coordinate[ns.fresh_carried == carry] for carry in (0, 1))
    assert without.max() < with_carry.min()
    assert data.decode(data.encode("1121+1131", "1149+1149")) == [
        "1121+1131=2252",
        "1149+1149=2298",
    ]
    random, whole, means, readout = ns.scores.values()
    below([random, *random_scores(ns, ns.stream, 48)], 0.01)
    yield f"One direction of the 48 scores above {above(means, 0.97)}"
    yield f"scores only about {about(whole, 0.4, slack=0.03)}"
    told = (ns.fresh_rows - ns.rows.mean(0)) @ ns.readout + ns.carried.float().mean() > 0.5
    reads = above((told == ns.fresh_carried).float().mean(), 0.99)
    yield f"in more than {reads} of fresh sums, moves it in under {below(readout, 0.01)}"
    spread = [(ns.rows @ F.normalize(v, dim=0)).std() for v in (ns.readout, ns.difference)]
    assert spread[0] < spread[1] / 10

    a, b, _ = data.split(ns.skewed)
    above((((a + b) >= 10) == data.carries(ns.skewed))[:, 2].float().mean(), 0.9)
    plain, repaired = ns.skewed_scores
    yield f"falls below {below(plain, 0.4)}, and ours is back above {above(repaired, 0.97)}"


def learning(ns):
    early, late = (searches(ns, p, ns.learnt[p.hook]) for p in (ns.stream, ns.last_stream))
    yield f"the search scores above {above([score(ns, ns.stream, v) for v in early], 0.97)}"
    above(F.cosine_similarity(torch.stack(early), ns.difference).abs(), 0.85)
    yield "difference of means is above 0.85"
    scores = [ns.by_layer["difference of means"][1], *(score(ns, ns.last_stream, v) for v in late)]
    yield f"both score below {below(scores, 0.2)}"


def editing(ns):
    finer = [
        ns.carries_one(ns.fresh_rows + s * ns.difference) for s in torch.arange(0.6, 1.2, 0.05)
    ]
    best = torch.cat([ns.pushed, torch.stack(finer)]).mean(1)
    yield f"The best strength gets under {below(best, 0.85)}"
    yield f"Our `steer_carry` gets more than {above(ns.steered, 0.99)}"
    early, late = ns.agreement
    assert early.min() > 0.9 and late.diagonal(5).max() < 0
    yield "every cosine is above 0.9"
    moved = (ns.predicted == (ns.fresh_answer[:, 2] + 1) % 10).float().mean()
    yield f"moves more than {above(moved, 0.99)} of the digits"


def illusion(ns):
    yield "head 0.1"
    yield "0.2 at C1"
    suspects = searches(ns, ns.idle, ns.suspect)
    joined, chance = [score(ns, ns.idle, v) for v in suspects], random_scores(ns, ns.idle, 96)
    yield f"More than {above(joined, 0.25)}, where"
    yield f"a random direction gets under {below(chance, 0.01)}"
    lengths = torch.stack(suspects).view(3, 4, -1).square().sum(-1)
    assert ((lengths[:, [0, 2]].sum(1) - 0.5).abs() < 0.1).all() and (lengths[:, 1] < 0.02).all()
    spread = ns.idle_rows.var(0).view(4, -1).sum(1)
    assert spread[3] < spread[[0, 2]].min() / 20

    swapped = logits_with(ns.model, ns.fresh, ns.idle, read(ns.model, ns.donors, ns.idle))
    above((swapped.argmax(-1) == ns.fresh_answer)[:, 2].float().mean(), 0.99)
    whole, honest_whole = ns.controls["the whole place"]
    yield f"stays above {above(honest_whole, 0.97)} when all of it is swapped"
    yield f"The suspect falls below {below(whole, 0.01)}"
    honest = ns.mean_difference(read(ns.model, ns.toks, ns.busy), ns.carried)
    honest_apart = score(ns, ns.busy, torch.block_diag(*honest.view(4, -1, 1)))
    apart = [score(ns, ns.idle, torch.block_diag(*v.view(4, -1, 1))) for v in suspects]
    yield f"still scores above {above(honest_apart, 0.97)}"
    yield f"the suspect under {below(apart, 0.01)}"
    above(score(ns, Place(ns.idle.hook, ns.idle.pos), torch.eye(288)), 0.25)
