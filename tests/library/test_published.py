"""The library reproduces values that another implementation got from the published checkpoint."""

from dataclasses import asdict

import pytest
import torch

from sumtrans import ablation, data, predictions, qk, svd


def assert_within(actual, listed, tolerance):
    torch.testing.assert_close(actual, torch.tensor(listed), atol=tolerance, rtol=0)


def test_every_listed_value_has_a_test_below(expected):
    tables = {"ablation_sweep": {"0,write", "0,read", "1,write", "1,read"},
              "token_scores": {"0", "1"}, "position_scores": {"0", "1"}}  # fmt: skip
    others = {
        "about",
        "first_sums",
        "stats",
        "unembed_singular_values",
        "ov_singular_values_layer0",
    }
    assert expected.keys() == tables.keys() | others
    assert {name: set(expected[name]) for name in tables} == tables


def test_first_sums(toks, expected):
    assert data.decode(toks[:4]) == expected["first_sums"]


def test_stats(published, toks, expected):
    stats = predictions.prediction_stats(published, toks)
    assert asdict(stats) == pytest.approx(expected["stats"], abs=1e-4)


@pytest.mark.parametrize("mode", ["write", "read"])
@pytest.mark.parametrize("layer", [0, 1])
def test_ablation_sweep(published, toks, expected, layer, mode):
    sweep = ablation.ablation_sweep(published, toks, layer, mode)
    assert_within(sweep, expected["ablation_sweep"][f"{layer},{mode}"], 1e-3)


@pytest.mark.parametrize("mode", ["write", "read"])
@pytest.mark.parametrize("layer", [0, 1])
def test_ablation_loss(published, toks, expected, layer, mode):
    rise = ablation.ablation_loss(published, toks, layer, 2, "C1", mode)
    assert_within(rise, expected["ablation_sweep"][f"{layer},{mode}"][2][11], 1e-3)


@pytest.mark.parametrize("layer", [0, 1])
def test_qk_scores(published, toks, expected, layer):
    by_token = qk.token_scores(published, toks, layer)
    by_position = qk.position_scores(published, layer)
    assert_within(by_token, expected["token_scores"][str(layer)], 1e-4)
    assert_within(by_position, expected["position_scores"][str(layer)], 1e-4)


def test_singular_values(published, expected):
    assert_within(svd.unembed_svd(published).S, expected["unembed_singular_values"], 1e-4)
    assert_within(svd.ov_svd(published).S, expected["ov_singular_values_layer0"], 1e-4)


def test_the_digits_lie_in_order_on_a_plane(published):
    _, S, Vh = svd.unembed_svd(published)
    assert svd.plane_share(S) == pytest.approx(0.99, abs=0.005)
    assert svd.digits_in_order(Vh[:2].T)
