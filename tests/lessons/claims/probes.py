"""What 06_probes says of the model."""

import torch

from sumtrans import circuits, data, svd
from tests.lessons.claims.carry import about, above, below, between


def claims(ns):
    yield f"{len(ns.toks):,} sums"
    yield f"the first {ns.train.stop:,} sums"
    scores = circuits.sum_scores(ns.model, ns.toks[:1000])[..., 3]
    found = {tuple(site) for site in (scores > circuits.SUM_THRESHOLD).nonzero().tolist()}
    *early, _ = ns.places.values()
    assert found == {(head, pos) for _, heads, pos in early for head in heads}
    for _, heads, pos in early:
        yield f"{' and '.join(f'0.{head}' for head in heads)} at {ns.positions[pos]}"
    yield from sums(ns)
    yield from survey(ns)
    yield from limits(ns)
    yield from shapes(ns)


def sums(ns):
    early, failed, late, bare = ns.sum_scores.values()
    ring = ns.axes["layer 1 at C2"].U[:, :2]
    assert svd.digits_in_order(torch.stack([ring[ns.units == d].mean(0) for d in range(10)]))
    table, right = ns.confusion["0.0 and 0.1 at B3"], torch.eye(10)
    assert (table * (right.roll(1, 0) + right.roll(-1, 0))).sum() > 0.6 * (
        table * (1 - right)
    ).sum()
    yield f"from layer 1 in more than {above(late, 0.99)} of the sums"
    yield f"from B3 in about {about(early, 0.74)}"
    yield f"from 0.0 at C2 in about {about(failed, 0.19)}"
    yield f"an accuracy of about {about(failed, 0.19)}"
    yield f"it gets under {below(bare, 0.25)}"
    assert abs(failed - bare) < 0.05

    trained, held_out = ns.memorised.values()
    assert trained[0] == 1 and trained == sorted(trained, reverse=True)
    yield f"with {ns.sizes[-1]} it scores about {about(trained[-1], 0.17)}"
    yield from {f"stays at chance, {about(score, 0.1)}" for score in held_out}


def survey(ns):
    (total, digit, carry), controls = ns.survey.permute(1, 2, 0, 3)
    yield f"from layer 0 in more than {above(carry[0], 0.99)} of the sums"
    between(controls[2, :, :3], 0.45, 0.6)
    assert (controls[2, :, 3] == 1).all()
    yield f"at these positions, {between(total[0], 0.2, 0.4)}"
    yield f"above {above(total[1, [0, 3]], 0.9)} for the outer columns"
    yield f"{between(total[1, 1:3], 0.6, 0.8)} for the inner two"

    def answer_score(column):
        rows = ns.collect_activations(ns.model, ns.few, 1, [0, 1, 2], 9 + column)
        return ns.held_out_accuracy(rows, data.split(ns.few)[2][:, column], 10, 1500)

    yield f"you get more than {above([answer_score(1), answer_score(2)], 0.85)}"
    yield f"readable everywhere, {between(digit, 0.4, 0.75)}"
    assert (digit[0] > total[0]).all()
    between(controls[:2, :, 0], 0.15, 0.25)
    yield "stand near 20%"


def limits(ns):
    plain, whitened = torch.tensor(list(ns.faint.values()))
    assert (whitened - plain)[:2].min() > 0.15 and (whitened - plain)[2] < 0.04
    yield f"stays below {below(whitened[2], 0.25)}"

    assert ns.readable[0] < 1 - ns.carried[1500:].float().mean() + 0.02 and ns.flipped[0] < 0.01
    yield "From 0.0 at C1 the probe does no better"
    yield f"0.2 at C1 both tests score more than {above([ns.readable[2], ns.flipped[2]], 0.99)}"
    yield f"from 0.1 at C1, in about {about(ns.readable[1], 0.85)}"
    yield f"with {about(ns.readable[1], 0.85)} accuracy"
    yield f"brings the carry in fewer than {below(ns.flipped[1], 0.01)}"
    yield "For 0.1 at C1, that patch does not"


def shapes(ns):
    ordered = [svd.digits_in_order(factor.Vh[:2].T) for factor in ns.factors]
    assert ordered == [True, False, False, True]
    total, digit, shuffled, _ = (svd.plane_share(factor.S) for factor in ns.factors)
    yield f"directions hold about {about(total, 0.88)}"
    yield f"first two hold about {about(digit, 0.5)}"
    yield f"with about {about(shuffled, 0.7)} in two directions"
    total, digit, shuffled, failed = (shares[1] for shares in ns.spectra.values())
    yield f"share there is below {below(shuffled, 0.35)}"
    yield f"has about {about(total, 0.87)} at frequency 1"
    yield f"for A3 about {about(digit, 0.38)}"
    yield f"has about {about(failed, 0.69)} at frequency 1"
