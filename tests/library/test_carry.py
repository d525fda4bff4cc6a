"""The causal tests and the measures of chained carries, against plain computations."""

import cmath
import math
from dataclasses import astuple
from itertools import product

import pytest
import torch

from sumtrans import _patching, carry, chains, data
from tests.library import plain
from tests.library.plain import assert_close


def test_ablated_logits_and_projection(random):
    arguments = random.model, random.toks, random.sites
    means = [layer.z.mean(0, keepdim=True) for layer in random.clean.layers]
    mean, zero = plain.patch(*arguments, means), plain.patch(*arguments, [0 * z for z in means])
    assert_close(carry.ablated_logits(*arguments), mean.logits)
    assert_close(carry.ablated_logits(*arguments, "zero"), zero.logits)
    assert_close(carry.ablated_logits(*arguments, "resample"), plain.resample(*arguments).logits)
    assert_close(carry.ablated_logits(random.model, random.toks, []), random.clean.logits)
    directions = random.model.W_U[:, :3].double()
    assert_close(carry.ablated_projection(*arguments, directions), mean.resid @ directions)


def test_patched_residual(random):
    model, toks, donors = random.model, random.toks, random.toks.flip(0)
    patched = plain.patch(model, toks, random.sites, plain.outputs(model, donors))
    labels = data.position_labels(random.arch.num_digits)
    by_label = ((layer, head, labels[pos]) for layer, head, pos in random.sites)
    assert_close(carry.patched_residual(model, toks, donors, by_label), patched.resid)


def test_logit_lens(random):
    for layer, clean in enumerate(random.clean.layers):
        assert_close(carry.logit_lens(random.model, random.toks, layer), clean.lens)


def test_carry_outcomes():
    toks = data.encode(*["40+00"] * 4, *["05+05"] * 2, num_digits=2)
    predicted = torch.tensor([[4, 4, 5, 7, 9, 1], [0] * 6]).T
    shares = [[0.5, 0.25, 0, 0.25], [0, 0.5, 0.5, 0]]
    assert_close(carry.carry_outcomes(predicted, toks, 0), shares)
    assert_close(carry.carry_outcomes(predicted, toks, 1), [[1, 0, 0, 0], [math.nan] * 4])


def phase(before, after):
    pairs = zip(before.tolist(), after.tolist(), strict=True)
    return torch.tensor([cmath.phase(complex(*end) / complex(*start)) for start, end in pairs])


def test_turn_angle():
    before, after = torch.randn(2, 50, 2, generator=torch.Generator().manual_seed(0))
    assert_close(carry.turn_angle(before, after), phase(before, after))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_half_turn_is_positive_and_an_unknown_one_stays_unknown(dtype):
    points = torch.tensor([[1, 0], [-1, 0], [0, 1], [0, -1], [math.nan, 0]], dtype=dtype)
    assert_close(carry.turn_angle(points, 0 - points), [math.pi] * 4 + [math.nan])


def test_carry_turn(random):
    model, n, circle = random.model, random.arch.num_digits, random.model.W_U[:, :2]
    digit, sites = n - 2, [(0, head, 3 * n - 1) for head in range(random.arch.n_heads)]
    without, with_carry = carry.carry_pairs(30, digit, n, seed=5)
    patched = plain.patch(model, without, sites, plain.outputs(model, with_carry))
    start, moved, end = (
        run.resid[:, digit] @ circle.double()
        for run in (plain.run(model, without), patched, plain.run(model, with_carry))
    )
    angles = phase(start, moved)
    flipped = patched.logits[:, digit].argmax(-1) == with_carry[:, -2]
    assert_close(
        astuple(carry.carry_turn(model, sites, digit, circle, size=30, seed=5)),
        [angles.mean(), angles.std(correction=0), phase(start, end).mean(), flipped.float().mean()],
    )


def test_measures_by_chain_length(random):
    model, n = random.model, random.arch.num_digits
    toks = chains.chained_sums(1010, n)  # more than one batch
    _, _, answer, _, lengths = plain.columns(toks)
    clean, blinded = plain.run(model, toks), toks.clone()
    blinded[1:, -n:], blinded[0, -n:] = answer[:-1], answer[-1]
    for measure, values in (
        (chains.accuracy_by_chain, clean.logits.argmax(-1) == answer),
        (chains.loss_by_chain, clean.losses),
        (chains.blind_accuracy_by_chain, plain.run(model, blinded).logits.argmax(-1) == answer),
    ):
        means = [(values * (lengths == k)).sum() / (lengths == k).sum() for k in range(n)]
        assert_close(measure(model, toks), means)


def test_a_chain_length_that_never_occurs_is_nan(model):
    assert_close(chains.accuracy_by_chain(model, data.encode("5+5")), [1, 1, math.nan, math.nan])


def test_error_profile(random):
    toks = chains.chained_sums(300, random.arch.num_digits)
    a, b, answer, _, lengths = plain.columns(toks)
    wrong = (plain.run(random.model, toks).logits.argmax(-1) != answer).double()
    chained, nine = (lengths > 1).double(), (a + b == 9).roll(-1, 1).double()
    expected = chains.ErrorProfile(
        digit_accuracy=1 - wrong.mean(),
        sum_accuracy=1 - wrong.amax(1).mean(),
        by_digit=1 - wrong.mean(0),
        errors_chained=(wrong * chained).sum() / wrong.sum(),
        digits_chained=chained.mean(),
        errors_at_nine=(wrong * nine).sum() / wrong.sum(),
        digits_at_nine=nine.mean(),
    )
    for name, value in vars(chains.error_profile(random.model, toks)).items():
        assert_close(value, getattr(expected, name))


@pytest.mark.parametrize(("digit", "length"), [(0, 3), (2, 1)])
def test_chain_sweep_skips_only_sites_that_cannot_matter(model, digit, length):
    without, with_carry = _patching.carry_pairs(12, digit, length, n=4, seed=42)
    donors, expected = plain.outputs(model, with_carry), torch.zeros(2, 3, 14)
    for site in product(*map(range, expected.shape)):
        predicted = plain.patch(model, without, [site], donors).logits.argmax(-1)
        expected[site] = (predicted == with_carry[:, -4:])[:, digit].float().mean()
    assert expected.max() > 0.5
    assert_close(chains.chain_sweep(model, digit, length, size=12), expected)
