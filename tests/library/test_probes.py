"""Probes and the trigonometric fit, on planted structure and against plain computations."""

import math
from dataclasses import astuple
from itertools import product

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from sumtrans import SumDataset, data, probes, trig
from tests.library import plain
from tests.library.plain import assert_close

ANGLES = torch.arange(10) * math.pi / 5


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture(scope="module")
def clusters():
    labels = torch.arange(200) % 4
    return 7 + noise(4, 6)[labels] + noise(200, 6, seed=1), labels


@pytest.mark.parametrize("batch_size", [5, 1000])
def test_collect_activations(random, batch_size):
    heads = list(range(0, random.arch.n_heads, 2))
    for layer, clean in enumerate(random.clean.layers):
        found = probes.collect_activations(
            random.model, random.toks, layer, heads, "C0", batch_size
        )
        assert_close(found, clean.results[:, -random.arch.num_digits, heads].sum(1))


def test_the_probe_minimises_its_stated_loss(clusters):
    activations, labels = clusters
    weight, bias = (part.double().requires_grad_() for part in probes.train_probe(*clusters, 4))
    variance = activations.var(0, correction=0).mean()
    penalty = 0.005 / 2 * variance * weight.square().sum()
    (cross_entropy(activations.double() @ weight + bias, labels) + penalty).backward()
    assert weight.grad.abs().max() < 2e-3 and bias.grad.abs().max() < 2e-4


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_probe_does_not_depend_on_units(clusters, scale):
    activations, labels = clusters
    scaled = probes.train_probe(activations * scale, labels, 4)
    assert_close(scaled.weight * scale, probes.train_probe(*clusters, 4).weight, atol=1e-2)


@pytest.mark.parametrize("level", [0, 0.1, 123.456])
def test_a_probe_on_a_constant_predicts_the_commonest_label(level):
    """As at the "+" or "=" of a head that attends to itself."""
    activations, labels = torch.full((70, 3), float(level)), torch.arange(70) % 7 // 2 % 3
    probe = probes.train_probe(activations, labels, 4)
    assert probes.probe_accuracy(*probe, activations, labels) == pytest.approx(3 / 7)


def test_probe_accuracy():
    weight, bias = torch.tensor([[1.0, 0, -1]]), torch.tensor([0, 0.5, 0])
    activations, labels = torch.tensor([[1], [0.2], [-1], [-1]]), torch.tensor([0, 1, 2, 0])
    assert probes.probe_accuracy(weight, bias, activations, labels) == 0.75


def test_held_out_rows_play_no_part_in_training():
    labels = torch.arange(100) % 2
    activations = torch.cat([labels[:30], 1 - labels[30:]])[:, None].float()
    assert probes.held_out_accuracy(activations, labels, 2, num_train=30) == 0


@pytest.mark.parametrize("planted", ["sum", "digit", "carry"])
def test_probe_column_finds_only_what_is_planted(toks, planted):
    a, b, _, carries, _ = (part[:, 2] for part in plain.columns(toks))
    fact = {"sum": (a + b) % 10, "digit": a, "carry": carries}[planted]
    for name, result in probes.probe_column(one_hot(fact).float(), toks, 2).items():
        above_chance = 0.65 if name == "carry" else 0.2
        assert result.shuffled < above_chance
        assert result.accuracy == 1 if name == planted else result.accuracy < above_chance


def test_fourier_spectrum():
    weight = noise(4, 10)
    waves = torch.outer(torch.arange(10.0), ANGLES)
    power = ((weight @ waves.cos()) ** 2 + (weight @ waves.sin()) ** 2).sum(0)
    folded = [sum(power[j] for j in {k, -k % 10}) for k in range(6)]
    assert_close(probes.fourier_spectrum(weight), torch.stack(folded) / power.sum())
    circle = torch.stack([ANGLES.cos(), ANGLES.sin()])
    assert_close(probes.fourier_spectrum(circle), [0, 1, 0, 0, 0, 0])
    assert_close(probes.fourier_spectrum(0 * circle), [0] * 6)


def test_pair_means(toks):
    values, a, b = noise(150, 3), toks[:150, 3], toks[:150, 8]
    means = [values[(a == i) & (b == j)].mean(0) for i, j in product(range(10), repeat=2)]
    assert torch.stack(means).isnan().any()
    assert_close(trig.pair_means(values, a, b), torch.stack(means).view(10, 10, 3))


@pytest.mark.parametrize("rows", [30, 200_000])
def test_variance_explained_is_pooled_r_squared(rows):
    features = 3 + noise(rows, 3)
    targets = 5 + features @ noise(3, 2, seed=1) + noise(rows, 2, seed=2) * torch.tensor([1, 4])
    residuals = np.linalg.lstsq(np.c_[features.double(), np.ones(rows)], targets.double())[1]
    r_squared = 1 - residuals.sum() / rows / targets.double().var(0, correction=0).sum()
    redundant = torch.cat([features, features.sum(1, True), torch.full((rows, 1), 0.1)], dim=1)
    for given in features, features * torch.tensor([1e-8, 1, 1e8]), redundant:
        assert_close(trig.variance_explained(given, targets), r_squared, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_constant_targets_have_no_variance_to_explain(dtype):
    assert math.isnan(trig.variance_explained(noise(30, 2), torch.full((30, 2), 0.1, dtype=dtype)))


@pytest.mark.parametrize(
    ("function", "shares"),
    [
        (lambda x, y: (x + y).sin(), [1, 1, 0, 1]),
        (lambda x, y: (x - y).cos(), [0, 1, 0, 0]),
        (lambda x, y: x**2 + (3 * y).sin(), [0, 0, 1, 1]),
        (lambda x, y: (x + y).cos() + x.sin(), [0.5, 0.5, 0.5, 1]),
    ],
)
def test_fit_pairs_tells_the_accounts_apart(toks, function, shares):
    values = function(ANGLES[toks[:, 2]], ANGLES[toks[:, 7]])[:, None]
    assert_close(astuple(trig.fit_pairs(values, toks, 2)), [*shares, 2 / 99])


def test_the_leading_column_has_25_pairs(toks):
    assert trig.fit_pairs(noise(1000, 2), toks, 0).chance == 2 / 24


def test_freeze_attention(random):
    n, layer = random.arch.num_digits, random.layers[-1]
    toks, heads = SumDataset(200, n).toks, list(range(0, random.arch.n_heads, 2))
    a, b, answer = (part[:, -1] for part in data.split(toks))

    def freeze(at, name, value):
        if (at, name) == (layer, "pattern"):
            value[:, heads, 3 * n] = value[:, heads, 3 * n].mean(0)

    def by_pair(run):
        written = run.layers[layer].results[:, 3 * n, heads].sum(1)
        return torch.stack([written[10 * a + b == p].mean(0) for p in (10 * a + b).unique()])

    free, frozen = plain.run(random.model, toks), plain.run(random.model, toks, edit=freeze)
    lost = (by_pair(free) - by_pair(frozen)).square().mean(0).sum()
    variance = 1 - lost / by_pair(free).var(0, correction=0).sum()
    accuracy = (frozen.logits[:, -1].argmax(-1) == answer).float().mean()
    found = trig.freeze_attention(random.model, toks, layer, heads, 3 * n, n - 1)
    assert_close(astuple(found), [variance, accuracy])
