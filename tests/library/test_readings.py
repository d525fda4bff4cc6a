"""Predictions, QK circuits and SVDs, against plain computations."""

import math
from dataclasses import astuple
from itertools import product
from statistics import correlation, median_low

import pytest
import torch

from sumtrans import predictions, qk, svd
from tests.library.plain import assert_close


def test_logits_and_losses(random):
    assert_close(predictions.answer_logits(random.model, random.toks), random.clean.logits)
    losses = predictions.digit_losses(random.model(random.toks), random.toks)
    assert_close(losses, random.clean.losses)


def test_prediction_stats(random):
    probs = (-random.clean.losses).exp().flatten().tolist()
    loss = -sum(map(math.log, probs)) / len(probs)
    stats = predictions.prediction_stats(random.model, random.toks)
    assert_close(astuple(stats), [loss, sum(probs) / len(probs), median_low(probs), min(probs)])


def test_attention_and_head_results(random):
    for layer, clean in enumerate(random.clean.layers):
        arguments = random.model, random.toks, layer
        assert_close(predictions.attention_patterns(*arguments), clean.pattern)
        assert_close(predictions.mean_attention(*arguments), clean.pattern.mean(0))
        assert_close(predictions.head_results(*arguments), clean.results)


def test_qk_circuits(random):
    model = random.model
    mean = sum(model.W_E[row] + model.W_pos for row in random.toks) / len(random.toks)
    for layer, head in product(random.layers, range(random.arch.n_heads)):
        w_q, w_k = model.W_Q[layer, head], model.W_K[layer, head]
        by_token = (mean @ w_q) @ (model.W_E @ w_k).T
        by_position = (model.W_pos @ w_q) @ (model.W_pos @ w_k).T
        assert_close(qk.qk_matrix(model, layer)[head], w_q @ w_k.T)
        assert_close(qk.token_scores(model, random.toks, layer)[head], by_token)
        assert_close(qk.position_scores(model, layer)[head], by_position)


def test_the_hierarchy_decides_every_carry():
    digits = torch.arange(10)
    assert torch.equal(qk.hierarchy_carry(digits[:, None], digits), digits[:, None] + digits > 9)
    assert qk.hierarchy_carry(9, 1) and not qk.hierarchy_carry(9, 0)


def test_another_order_decides_otherwise():
    digits = torch.arange(10)
    carried = qk.hierarchy_carry(digits[:, None], digits, order=range(9, -1, -1))
    assert torch.equal(carried, torch.maximum(digits[:, None], digits) >= 5)


def test_hierarchy_order():
    scores = torch.randn(3, 2, 12, generator=torch.Generator().manual_seed(0))
    ordered = scores[..., [0, 9, 1, 8, 2, 7, 3, 6, 4, 5]]
    centred = ordered - ordered.mean(-1, keepdim=True)
    assert_close(qk.hierarchy_order(scores), centred / centred.abs().sum(-1, keepdim=True))


def test_hierarchy_correlation_is_spearman_with_tied_ranks():
    def ranks(values):
        return [sum(x < value for x in values) + values.count(value) / 2 for value in values]

    scores = torch.randint(6, (20, 12), generator=torch.Generator().manual_seed(0))
    falling = [-qk.HIERARCHY.index(digit) for digit in range(10)]
    spearman = [correlation(ranks(row[:10]), falling) for row in scores.tolist()]
    assert_close(qk.hierarchy_correlation(scores), spearman)
    assert_close(qk.hierarchy_correlation(torch.tensor(falling)), 1)


@pytest.mark.parametrize("measure", [qk.hierarchy_order, qk.hierarchy_correlation])
def test_a_flat_row_follows_no_order(measure):
    assert not measure(torch.tensor([0.1] * 10 + [3, 4])).any()


def assert_thin_svd(result, matrix):
    U, S, Vh = result
    identity = torch.eye(min(matrix.shape))
    assert_close(U @ S.diag() @ Vh, matrix)
    assert_close(U.T @ U, identity)
    assert_close(Vh @ Vh.T, identity)
    assert S.tolist() == sorted(S.abs().tolist(), reverse=True)


def test_svds(random):
    model = random.model
    assert_thin_svd(svd.unembed_svd(model), model.W_U[:, :10])
    for layer, head in product(random.layers, range(random.arch.n_heads)):
        circuit = model.W_E[:10] @ model.W_V[layer, head] @ model.W_O[layer, head]
        assert_thin_svd([part[head] for part in svd.ov_svd(model, layer)], circuit)


def test_plane_share():
    assert_close(svd.plane_share(torch.tensor([[3.0, 2, 1], [0, 0, 0]])), [13 / 14, 0])


@pytest.mark.parametrize(
    ("steps", "in_order"),
    [
        (list(range(10)), True),
        ([3.3 - digit for digit in range(10)], True),
        ([digit / 10 for digit in range(10)], True),
        ([0, 1, 2, 4, 3, 5, 6, 7, 8, 9], False),
        ([3 * digit for digit in range(10)], False),
        ([1.2 * digit for digit in range(10)], False),
        ([0] * 10, False),
    ],
)
def test_digits_in_order(steps, in_order):
    points = torch.polar(torch.arange(1.0, 11), torch.tensor(steps) * math.pi / 5)
    assert svd.digits_in_order(torch.view_as_real(points)) is in_order


def test_project_residual(random):
    directions = random.model.W_U[:, :3].double()
    for layer, clean in enumerate(random.clean.layers):
        projected = svd.project_residual(random.model, random.toks, directions, layer)
        assert_close(projected, clean.resid @ directions)
