"""What 04_svd says of the model."""

import math
import re

import torch
from safetensors import safe_open

from sumtrans import _weights, circuits, svd
from tests.lessons.claims.qk import carry_sites, name


def claims(ns):
    sites = carry_sites(ns)
    first, second, third = (name(*site) for site in sites)
    yield f"{first}, {second} and {third}"
    yield from ov_circuits(ns, sites)
    yield from levels(ns, sites)
    yield from circle(ns)
    yield from stream(ns)


def ov_circuits(ns, sites):
    carrying = {head for head, _ in sites}
    summing = {head for head, _ in circuits.find_sum_sites(ns.model, ns.toks)}
    [carry], [total], [both] = carrying - summing, summing - carrying, carrying & summing
    yield f"Head 0.{carry} works on carries, head 0.{total} on sums, and head 0.{both} on both"
    share = ns.ov_S[:, 0] ** 2 / ns.ov_S.square().sum(-1)
    yield f"Head 0.{carry} is close to having one direction: its first holds {share[carry]:.0%}"
    yield f"For head 0.{both} that is {share[both]:.0%}. Head 0.{total}, with {share[total]:.0%}"

    low, high = ns.along_first[:, :5], ns.along_first[:, 5:]
    assert (low < 0).all() and (high > 0).all()
    spread = torch.maximum(low.amax(1) - low.amin(1), high.amax(1) - high.amin(1))
    step = high.mean(1) - low.mean(1)
    assert spread[carry] < 0.2 * step[carry] and spread[both] < 0.4 * step[both]
    yield f"the first direction of head 0.{carry}"
    yield f"Head 0.{carry} writes about one value"
    yield f"Head 0.{both} does the same"
    yield f"head 0.{total} also changes sign between 4 and 5"
    yield f"For heads 0.{both} and 0.{carry}, the same plane shows a low group and a high group"

    points = (ns.ov_U * ns.ov_S[:, None])[total, :, :2]
    gaps = points.diff(dim=0).norm(dim=-1)
    assert svd.digits_in_order(points) and gaps[5:].max() < gaps[:5].min()
    yield f"a natural guess is that head 0.{total} puts"
    yield f"head 0.{total} does take the digits once round the origin"
    assert gaps[4] > (points[5] - points[9]).norm()
    yield "the gap from 4 to 5 is wider than that whole bunch"

    assert (ns.ov_Vh[carry, 0] @ ns.plane).square().sum() < 0.2, "mostly outside the plane"
    yield f"head 0.{carry} in layer 0 already writes whether a column carries"
    yield f"Head 0.{carry} signals a carry"
    flat = svd.plane_share(ns.ov_S[carry])
    assert flat > svd.plane_share(ns.S)
    yield f"head 0.{carry} scores higher still, with over {math.floor(100 * flat)}%"


def levels(ns, sites):
    assert (ns.model.W_E[ns.toks] + ns.model.W_pos).std(-1).max() < 0.5, "LayerNorm scales it up"
    for column, (head, pos) in enumerate(sites, start=1):
        output, total = ns.written[:, pos, head], (ns.A + ns.B)[:, column]
        low, middle, high = output[total < 9], output[total == 9], output[total > 9]
        assert low.max() < middle.min() and middle.max() < high.min()
    output, carried = ns.written[:, 12, 0], (ns.A + ns.B)[:, 3] > 9
    assert output[carried].min() < output[~carried].max()
    assert output[~carried].min() < output[carried].max()
    yield f"control is again {name(0, 12)}, which looks at the same column as {name(*sites[2])}"


def circle(ns):
    rows = ns.model.W_U[:, :10]
    strength = rows.norm(dim=1).sort(descending=True)
    assert strength.values[10] < 0.05 * strength.values[0], "most of the matrix is nearly blank"
    waves = rows[strength.indices[:2]]
    power = torch.fft.fft(waves).abs().square()
    assert (2 * power[:, 1] > 0.95 * power.sum(1)).all()
    assert torch.cosine_similarity(*waves, dim=0).abs() < 0.2, "like a cosine and a sine"

    assert ns.S[4] < 0.03 * ns.S[0] and svd.digits_in_order(ns.Vh[:2].T)
    yield "start {:.1f}, {:.1f}, {:.1f}, {:.1f}, and the rest".format(*ns.S)
    points = torch.complex(*ns.Vh[:2])
    steps = (points.roll(-1) / points).angle().abs().rad2deg()
    yield f"from {steps.min():.0f} to {steps.max():.0f} degrees"
    recipes = str(safe_open(_weights.locate("default"), "pt").metadata())
    assert set(re.findall(r"circle_init\W+(\w+)", recipes)) == {"false"}, "it was not built in"
    yield f"holds {svd.plane_share(ns.S):.0%} of the unembedding"
    ceiling = math.ceil(20 * ns.by_chance.max()) / 20
    yield f"average {ns.by_chance.mean():.0%}, and the best of 1000 stays below {ceiling:.0%}"


def stream(ns):
    digits = ns.S[:2, None] * ns.Vh[:2]
    assert ((ns.last @ digits).argmax(-1) == ns.C).float().mean(0).min() > 0.95, "at all places"
    (early, late), (_, rest) = ns.readings.values()
    yield f"give over {math.floor(100 * late)}% of the digits right"
    yield f"The other eight directions give {rest:.0%}, where chance is {1 / 10:.0%}"
    yield f"the plane gives only {early:.0%}"
