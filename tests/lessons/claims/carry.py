"""What 05_carry says of the model."""

import math

import torch

from sumtrans import carry, circuits, data


def about(value, stated, form=".0%", slack=0.012):
    """A round figure. Another CPU may move a few borderline sums, which must not change it."""
    assert abs(float(value) - stated) <= slack, f"{float(value)} is not about {stated}"
    return format(stated, form)


def between(values, low, high):
    values = torch.as_tensor(values)
    assert low < values.min() and values.max() < high, values
    return f"between {low:.0%} and {high:.0%}"


def above(values, level):
    assert torch.as_tensor(values).min() > level, values
    return f"{level:.0%}"


def below(values, level):
    assert torch.as_tensor(values).max() < level, values
    return f"{level:.0%}"


def claims(ns):
    found = (circuits.carry_scores(ns.model, ns.toks) > circuits.CARRY_THRESHOLD).permute(2, 0, 1)
    assert found.nonzero().tolist() == [[d, h, p] for d, (_, h, p) in enumerate(ns.carry_sites)]
    first, second, third = (ns.names[site].replace("=", "`=`") for site in ns.carry_sites)
    yield f"{first} for C0, {second} for C1, and {third} for C2"
    yield third
    assert ns.sum_site[1:] in circuits.find_sum_sites(ns.model, ns.toks)
    yield ns.names[ns.sum_site]
    yield from ablation(ns)
    yield from methods(ns)
    yield from patching(ns)
    yield from lens(ns)


def ablation(ns):
    hurt = torch.eye(4, dtype=torch.bool)[[0, 1, 2, 2]]
    assert (ns.accuracy[~hurt] > 0.995).all()
    yield f"accuracy falls to {between(ns.accuracy[hurt][:3], 0.5, 0.6)}"
    yield f"the control falls to about {about(ns.accuracy[3, 2], 0.49)}"

    def purity(digit, marks):
        """How often a point's nearest neighbour bears its mark."""
        points = ns.ablated_points[:, digit]
        nearest = torch.cdist(points, points).fill_diagonal_(math.inf).argmin(1)
        return (marks[nearest] == marks)[:, digit].float().mean()

    assert purity(2, (ns.a + ns.b) % 10) > 0.98 and purity(2, ns.answer) < 0.8

    *tables, control = ns.outcomes.values()
    tables, rate = torch.stack(tables), data.carries(ns.toks).float().mean(0)
    stray = torch.lerp(*control[:, 2:].sum(1), rate[2])
    yield f"about {about(stray, 0.37)} of the predictions are neither"
    assert control[1, 1] - control[0, 1] > 0.3
    yield f"more than {above(tables[..., :2].sum(-1), 0.99)} of the predictions are A + B or"
    gaps = tables[:, 1, 1] - tables[:, 0, 1]
    assert (gaps[:2] > 0.03).all() and (gaps < 0.15).all() and gaps[2].abs() < 0.02
    for digit, site in enumerate(ns.carry_sites[:2]):
        chained = (ns.a + ns.b)[:, digit + 1] == 9
        plain, rest = (
            carry.carry_outcomes(ns.predicted[site][rows], ns.toks[rows], digit)[:, 1].diff()
            for rows in (~chained, chained)
        )
        assert plain.abs() < 0.07 and rest > 0.5, (plain, rest)
    assert tables[2, :, 0].diff().abs() < 0.01
    yield f"in about {about(tables[2, :, 0].mean(), 0.97)} of sums"
    between(tables[:2, :, 0].mean(1), 0.4, 0.6)
    c0, c1, c2 = (about(*pair) for pair in zip(rate, (0.52, 0.48, 0.44), strict=False))
    yield f"About {c2} of the sums carry into C2, against {c1} for C1 and {c0} for C0"
    rare, common = ns.by_mix.values()
    assert (rare[:, 0] == 1).all() and (common[:, 1] == 1).all()


def methods(ns):
    mean, zero, resample = (ns.by_method[method] for method in carry.METHODS)
    assert all((table[0] - table[1]).abs().max() < 0.1 for table in (mean, zero, resample))
    assert (mean - zero).abs().max() < 0.05
    digits = ns.ablated_logits(ns.model, ns.toks, [ns.carry_sites[2]], "resample").argmax(-1)
    follows = (digits == (ns.a + ns.b + data.carries(ns.toks).roll(1, 0)) % 10)[:, 2]
    yield f"in more than {above(follows.float().mean(), 0.99)} of the sums, the model adds"
    mean, zero, resample = torch.tensor(list(ns.by_head.values()))
    odd = int((mean - zero).argmax())
    yield f"0.{odd} at C1"
    yield f"both leave more than {above([mean[odd], resample[odd]], 0.99)} of the digits right"
    yield f"zero leaves about {about(zero[odd], 0.48)}"


def patching(ns):
    for role, twin in zip(("recipient", "donor"), ns.twins[2], strict=True):
        a, b, c = ("".join(map(str, digits[0].tolist())) for digits in data.split(twin))
        yield f"| {role} | {a[:3]}**{a[3]}** | {b[:3]}**{b[3]}** | {c[:2]}**{c[2]}**{c[3]} |"
    assert 9 not in data.split(ns.recipients)[2][:, 2]

    def flipped(digit, heads):
        sites = [(0, head, ns.carry_sites[digit][2]) for head in heads]
        return carry.carry_turn(ns.model, sites, digit, ns.plane).flipped

    heads = [{head} for _, head, _ in ns.carry_sites]
    own = [flipped(digit, head) for digit, head in enumerate(heads)]
    others = [flipped(digit, {0, 1, 2} - head) for digit, head in enumerate(heads)]
    yield f"more than {above(own, 0.99)} of the recipients"
    yield f"does so for fewer than {below(others, 0.01)}"

    def radians(value, stated):
        return about(value, stated, ".2f", 0.006)

    turn, control = ns.turns[2].values()
    assert (turn > 0).all() and control.mean().abs() < 0.01
    yield f"about {radians(turn.mean(), 0.64)} radians on average"
    yield f"standard deviation of about {radians(turn.std(), 0.09)}"
    yield "mean turn is below 0.01"
    real, patched, _ = torch.tensor(list(ns.mean_turns.values()))
    yield "about {}, {} and {}".format(*map(radians, patched, (0.73, 0.60, 0.64)))
    assert (real - patched).abs().max() < 0.01
    yield "within 0.01 radians"


def lens(ns):
    *early, late = ns.lens.values()
    yield f"or the true digit, in {between(torch.stack(early), 0.1, 0.3)}"
    yield f"gets more than {above(late, 0.99)} right"
    before, after = ns.early_points
    backwards = (ns.turn_angle(before, after) < 0).float().mean()
    yield f"about {about(backwards, 0.48)} of the points"
    push = after - before
    assert ns.turn_angle(push.mean(0).expand_as(push), push).abs().max() < math.radians(15)
    assert (ns.real_turns[2] > 0).all()
