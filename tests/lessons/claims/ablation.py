"""What 02_ablation says of the model."""

import math

import torch

from sumtrans import chains, data, predictions

A0, A1, A2, A3, PLUS, B0, B1, B2, B3, EQUALS, C0, C1, C2, C3 = range(14)


def claims(ns):
    for section in (_suspects, _writes, _reads, _circuit):
        yield from section(ns)


def _needed(sweep, digit):
    """The sites whose ablation does serious damage."""
    return {tuple(site) for site in (sweep[..., digit] > 1).nonzero().tolist()}


def _suspects(ns):
    assert predictions.mean_attention(ns.model, ns.toks, 0)[2, C1, [A3, B3]].sum() > 0.9
    yield "Head 0.2 at C1 looks at the column that decides a carry"
    results = predictions.head_results(ns.model, ns.toks, 0)
    lengths = results.norm(dim=-1).mean(0)
    assert lengths[A1, 2] == lengths.max()
    yield "head 0.2 at A1 writes more loudly"
    assert (results - results.mean(0))[:, C1, 1].norm(dim=-1).mean() < lengths[C1, 1] / 10
    yield "head 0.1 at C1, which lesson 1 found to be little more than a bias"

    own, mismatched = ns.scale.values()
    yield f"costs {math.log(10):.1f} nats"
    yield f"over {mismatched.min() // 10 * 10:.0f} nats on every digit"
    yield f"stays below {math.ceil(own.max() * 1000) / 1000}"
    yield "of head 0.2 at C1, for a dozen sums"

    chooser, loudest, constant, zeroed = ns.trial.values()
    yield f"The loss of C2 goes up by {zeroed[2]:.1f} nats"
    yield "the chooser (0.2 at C1), the loudest (0.2 at A1)"
    yield "just zeroed (0.1 at C1)"
    assert chooser[[0, 1, 3]].abs().max() < 0.005
    yield f"the loss of C2 rises by {chooser[2]:.2f}"
    yield f"The loudest site costs at most {math.ceil(loudest.max() * 100) / 100}"
    assert constant.max() < 0.01
    assert zeroed[2] > chooser[2]
    yield "mean-ablating 0.1 at C1 costs less than 0.01"
    yield "calls 0.1 at C1 vital for C2"


def _writes(ns):
    for digit in range(4):
        matter = (ns.writes_1[..., digit].abs() > 0.01).nonzero().tolist()
        assert matter == [[head, EQUALS + digit] for head in range(3)]
    assert [ns.writes_1[:, EQUALS + i, i].argmax() == 0 for i in range(4)] == [0, 1, 1, 1]
    yield "Head 1.0 matters most"

    rise = ns.writes_0[..., 2]
    yield f"heads 0.0 and 0.1 at B2 cost {rise[0, B2]:.1f} and {rise[1, B2]:.1f} nats"
    yield f"head 0.0 costs {rise[0, C1]:.1f} and head 0.2 costs {rise[2, C1]:.1f}"
    assert rise[:2, B2].min() > rise[:, C1].max()
    for i in (1, 2, 3):
        carry = {(2, EQUALS + i)} if i < 3 else set()
        assert _needed(ns.writes_0, i) == {(0, B0 + i), (1, B0 + i), (0, EQUALS + i)} | carry
    assert ns.writes_0[2, :, 3].abs().max() < 0.01
    yield "C3 does not need head 0.2 at all"
    assert _needed(ns.writes_0, 0) == {(0, A0), (0, B0), (0, EQUALS), (1, EQUALS)}
    yield "It needs head 0.0 as early as A0, and its second head at `=` is 0.1"


def _reads(ns):
    def column(head, i):
        return {(head, A0 + i), (head, B0 + i)}

    yield "If 0.2 supplies the carry into C2"
    for i in (1, 2):
        assert _needed(ns.reads_0, i) == column(0, i) | column(1, i) | column(2, i + 1)
    yield "heads 0.0 and 0.1 read the digit's own column, A2 and B2, while head 0.2 reads only"
    assert _needed(ns.reads_0, 0) == column(0, 0) | column(1, 1)
    yield "For C0 it is 0.1 that reads the next column"
    yield "0.1 at `=`, 0.2 at C0 and 0.2 at C1"
    assert ns.reads_0[:, EQUALS:].abs().max() < 0.01
    yield "At B2, heads 0.0 and 0.1 combine A2 and B2"
    yield "head 0.0 reads the same two digits, and head 0.2 reads A3 and B3"
    yield "Head 0.2 seems to compute a carry"


def _circuit(ns):
    rises = ns.writes_0[..., 2].flatten().sort(descending=True).values
    assert rises[3] > 100 * rises[4]
    assert len(_needed(ns.writes_0, 2)) + len(_needed(ns.writes_1, 2)) == 7
    of_c2, of_c1 = ns.accuracies.values()
    assert of_c2[2] == 1
    yield f"C2 is right in all {len(ns.fresh):,} fresh sums"
    a, b, c = data.split(ns.fresh)
    fixed_guess = torch.stack([digits.bincount().max() / len(c) for digits in c.T]) + 1e-6
    assert (of_c2 <= fixed_guess).tolist() == [True, True, False, True]
    assert of_c1[2] <= fixed_guess[2]
    yield f"gets C1 right in only {of_c1[1]:.0%} of sums"

    wrong = ~ns.right_keeping(ns.seven_sites(1), ns.fresh)[:, 1]
    assert (a + b == 9)[wrong, 2].float().mean() > 0.5
    assert 0.05 < min(*ns.reads_0[1, [A3, B3], 1], ns.writes_0[1, C0, 1]) < 1
    yield "for C1, head 0.1 reads A3 and B3, and writes at C0"
    assert 1 - ns.with_eighth < wrong.float().mean() / 2
    assert 0.05 < ns.writes_0[2, EQUALS, 0] < 1
    assert chains.chain_sweep(ns.model, 0, 2)[0, 2, EQUALS] > 0.9
    yield "The faint marks of head 0.2 in the panels for C0"
