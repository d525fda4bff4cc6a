"""The exercise that trains a probe. It is judged by what the probe does, not by its numbers."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from graders.authoring import Behaves, Case, Draw, Exercise, Function, Mismatch, Mistake, Stage
from sumtrans import data, probes

_SLACK = 0.15
"""How far held-out accuracy may fall short of the reference's."""
_LEAST_OVERLAP = 0.65
"""The mean squared cosine between the probe's plane and the true one. By chance it is 0.15."""
_GRACE = 0.1
"""Hidden cases ask this much less, so a probe that scrapes through in public keeps its mark."""
_HELD_OUT = 1000


def _circle(angles: Tensor) -> Tensor:
    return torch.stack([angles.cos(), angles.sin()], 1)


def _cases(draw: Draw) -> Iterator[Case]:
    def case(rows: Tensor, labels: Tensor, num_classes: int, **hidden: Any) -> Case:
        return dict(
            activations=rows[_HELD_OUT:].clone(),
            labels=labels[_HELD_OUT:].clone(),
            num_classes=num_classes,
            _rows=rows[:_HELD_OUT],
            _labels=labels[:_HELD_OUT],
            _grace=0.0 if draw.public else _GRACE,
            **hidden,
        )

    def clouds(centres: Tensor, d: int, size: int) -> tuple[Tensor, Tensor, Tensor]:
        """Noisy rows round the centres, their labels, and the subspace that holds the centres."""
        labels = torch.randint(len(centres), (size + _HELD_OUT,), generator=draw.rng)
        # Every feature gets the same variance, so scaling by feature favours no direction.
        phases = torch.randperm(d, generator=draw.rng) * math.tau / d
        spread = _circle(phases) if centres.shape[1] == 2 else draw.randn(d, 1).sign()
        basis = spread / spread.norm(dim=0)
        return centres[labels] @ basis.T + 0.4 * draw.randn(len(labels), d), labels, basis

    rows, labels, _ = clouds(torch.tensor([[0.0], [2.0]]), 5, 150)
    yield case(rows, labels, 2)

    # The middle class needs a bias, and the last class has no rows.
    rows, labels, _ = clouds(torch.tensor([[-2.0], [0.0], [2.0]]), 6, 240)
    yield case(rows, labels, 4)

    rows, labels, plane = clouds(2.5 * _circle(torch.arange(10) * math.tau / 10), 13, 600)
    yield case(rows + 0.5, labels, 10, _plane=plane)

    toks = draw.toks(draw.shared, 600 + _HELD_OUT)
    rows = probes.collect_activations(draw.shared.load(), toks, 1, [0, 1, 2], "C2")
    yield case(rows, data.split(toks)[2][:, -1], 10, _real=True)


def _accuracy(probe: list[Tensor], rows: Tensor, labels: Tensor) -> float:
    weight, bias = probe
    return float(((rows @ weight.float() + bias.float()).argmax(-1) == labels).float().mean())


def _needed(expected: list[Tensor], case: Case) -> float:
    return _accuracy(expected, case["_rows"], case["_labels"]) - _SLACK - case["_grace"]


def _problem(probe: list[Tensor], expected: list[Tensor], case: Case) -> str | None:
    if "_plane" in case:
        # Adding one vector to every class changes no prediction, so it must not count.
        weight = probe[0].double()
        plane = torch.linalg.svd(weight - weight.mean(1, keepdim=True)).U[:, :2]
        overlap = float((plane.T @ case["_plane"].double()).square().sum()) / 2
        if overlap < (least := _LEAST_OVERLAP - case["_grace"]):
            return (
                "These classes differ only within one plane, but your probe's two strongest "
                f"directions overlap it by {overlap:.2f}; at least {least:.2f} is needed."
            )
    accuracy, needed = _accuracy(probe, case["_rows"], case["_labels"]), _needed(expected, case)
    if accuracy >= needed:
        return None
    fitted = _accuracy(probe, case["activations"], case["labels"])
    return (
        f"Your probe gets {accuracy:.1%} of fresh rows right, and {fitted:.1%} of its training "
        f"rows. It needs {needed:.1%} of the fresh ones."
    )


def _transposed(actual: Any, expected: list[Tensor]) -> bool:
    shapes = [getattr(part, "shape", None) for part in actual] if isinstance(actual, list) else []
    return shapes == [expected[0].T.shape, expected[1].shape]


def _compare(actual: Any, expected: list[Tensor], case: Case) -> Mismatch | None:
    if _transposed(actual, expected):
        # As a fault of values, this reaches the declared mistakes, which can name its cause.
        wanted, given = list(expected[0].shape), list(actual[0].shape)
        return Mismatch(Stage.VALUES, f"weight should have shape {wanted}, but has shape {given}.")
    return Behaves(_problem)(actual, expected, case)


def _with_best_bias(weight: Tensor, rows: Tensor, labels: Tensor) -> list[Tensor]:
    """Move each class's bias until the probe predicts that class as often as it occurs."""
    logits, bias = rows @ weight.float(), torch.zeros(weight.shape[1])
    shares = labels.bincount(minlength=len(bias)) / len(labels)
    for _ in range(50):
        bias += ((shares + 1e-6) / ((logits + bias).softmax(-1).mean(0) + 1e-6)).log()
    return [weight, bias]


def _symptom(probe: list[Tensor], expected: list[Tensor], case: Case) -> str | None:
    """The name of the mistake that a probe of the model's activations shows."""
    if _transposed(probe, expected):
        return "weight transposed"
    if probe[0].any() and not probe[1].any():
        return "no bias"
    rows, labels = case["activations"], case["labels"]
    fitted, centred = _accuracy(probe, rows, labels), rows - rows.mean(0)
    scales = (1, centred.std(), rows.std(), rows.std(0))
    best = max(_accuracy(probe, x / scale, labels) for x in (rows, centred) for scale in scales)
    # Centring helps a half-trained probe too, but does not make it nearly perfect.
    if best >= max(0.95, fitted + 0.2):
        return "standardisation not folded in"
    if _accuracy(_with_best_bias(probe[0], centred, labels), centred, labels) >= max(
        0.95, fitted + 0.2
    ):
        return "wrong bias"
    if fitted < 0.2:
        return "nothing learned"
    return "stopped too early" if fitted < 0.95 else None


def _mistake(name: str, message: str, code: Function) -> Mistake:
    """A mistake that is recognised by its symptom, since no two wrong probes are alike."""

    def recognise(actual: Any, expected: Any, case: Case) -> bool:
        return "_real" not in case or _symptom(actual, expected, case) == name

    return Mistake(name, message, code, recognise)


def _linear_layout(*args: Any) -> tuple[Tensor, Tensor]:
    weight, bias = probes.train_probe(*args)
    return weight.T, bias


def _without_bias(*args: Any) -> tuple[Tensor, Tensor]:
    weight, bias = probes.train_probe(*args)
    return weight, 0 * bias


def _unfolded(rows: Tensor, labels: Tensor, num_classes: int) -> probes.Probe:
    centred = rows - rows.mean(0)
    return probes.train_probe(centred / centred.std(), labels, num_classes)


def _misfolded(rows: Tensor, labels: Tensor, num_classes: int) -> tuple[Tensor, Tensor]:
    """The mean's share of the bias is divided by the scale twice."""
    weight, bias = probes.train_probe(rows, labels, num_classes)
    shift = rows.mean(0) @ weight
    return weight, bias + shift - shift / (rows - rows.mean(0)).std()


def _descend(rows: Tensor, labels: Tensor, num_classes: int, rate: float) -> tuple[Tensor, Tensor]:
    """Thirty steps of plain gradient descent."""
    weight, bias = torch.zeros(rows.shape[1], num_classes), torch.zeros(num_classes)
    for _ in range(30):
        error = ((rows @ weight + bias).softmax(-1) - torch.eye(num_classes)[labels]) / len(rows)
        weight, bias = weight - rate * rows.T @ error, bias - rate * error.sum(0)
    return weight, bias


TRAIN_PROBE = Exercise(
    probes.train_probe,
    _cases,
    _compare,
    points=5,
    difficulty=4,
    minutes=30,
    hints=(
        "Make `weight` and `bias` with `torch.zeros(..., requires_grad=True)`. "
        "`F.cross_entropy` takes logits, not probabilities. While you work, print the loss: it "
        "starts at the log of the number of classes, and should fall and then level off.",
        "On standardised rows, Adam at a rate of 0.1 needs about 200 steps over all the rows. "
        '`torch.optim.LBFGS(..., max_iter=100, line_search_fn="strong_wolfe")` is faster still: '
        "call its `step` once, with a function that zeroes the gradients, computes the loss, calls "
        "`backward` and returns the loss.",
        r"Multiply out $\frac{x - \mu}{s} W + b$. What multiplies $x$ is the weight to return, "
        "and all the rest is the bias.",
    ),
    mistakes=(
        _mistake(
            "weight transposed",
            "Your weight is [classes, d], as nn.Linear stores it. This probe's logits are "
            "activations @ weight + bias.",
            _linear_layout,
        ),
        _mistake(
            "no bias",
            "Your bias is still all zeros, so every boundary between classes passes through the "
            "origin. Is it in the logits, and did the optimiser get it?",
            _without_bias,
        ),
        _mistake(
            "standardisation not folded in",
            "Your probe works on centred or rescaled activations, but not on the activations as "
            "given. Standardising is itself linear: fold it into the weight and bias you return.",
            _unfolded,
        ),
        _mistake(
            "wrong bias",
            "Your weight tells the classes apart, but your bias does not suit it. If the loss ends "
            "low, look at how the mean is folded into the bias: with which sign, and through "
            "which weight. If not, the training has not finished.",
            _misfolded,
        ),
        _mistake(
            "nothing learned",
            "On the model's activations your probe does little better than a guess, even on its "
            "training rows. Print the loss. If it stands still, check the rate, and that the "
            "optimiser steps the tensors you return. If it rises, check its sign, and that you "
            "zero the gradients. If it ends low, the fault is in the folding: is the weight "
            "divided by the scale?",
            partial(_descend, rate=-0.1),
        ),
        _mistake(
            "stopped too early",
            "Your probe has learned something of the model's activations, but does not fit even "
            "its training rows. Print the loss. If it ends low, the fault is in the folding: is "
            "the weight divided by the scale? If it swings or climbs, zero the gradients before "
            "each backward pass. If it is still falling, standardise the rows, then try more "
            "steps or another rate. If it levels off high, the penalty may be too strong.",
            partial(_descend, rate=0.05),
        ),
    ),
)
