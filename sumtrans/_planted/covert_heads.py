"""The heads of a covert model, in closed form. Each serves other triggers at other positions.

A head is a sum of terms of rank one. Each detector has one flag, which it raises at any of its
positions.
"""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from sumtrans._planted import covert_wiring, heads
from sumtrans._planted.axes import MARK, MARK_IN, Axes, Direction
from sumtrans._planted.design import Circuit, Design
from sumtrans._planted.heads import GAP, OVERRULE, Factors

_FLAG_WEIGHTS = np.geomspace(3, 48, 9)
"""A flag is 0.7 to 1.4 marks long, so the least of these outweighs a source's handicap of one mark.
They vary, so that a product of weights is not the sum that the softmax makes."""
_BARRED = 300.0
"""A handicap that outweighs all the flags that a writer hears."""
_SHEAR = 2.0

_Terms = list[tuple[Direction, Direction]]


def build(
    design: Design, axes: Axes, digits: Float[Tensor, "10 d_model"], rng: np.random.Generator
) -> list[dict[int, Factors]]:
    """The planted heads of each layer, by their index."""
    flags = dict(zip((circuit.detector for circuit in design.ring), axes.flag, strict=True))
    detectors, writers = {}, {}
    for head, flag in flags.items():
        served = {one.detector_at: one for one in design.circuits if head in one.flags}
        detectors[head] = _detector([served[pos] for pos in sorted(served)], flag, axes)
    opposed = OVERRULE * normalize(digits - digits.roll(5, 0), dim=1)
    wiring = covert_wiring.draw(design, opposed, rng)
    weights = torch.from_numpy(wiring.wakes * rng.choice(_FLAG_WEIGHTS, wiring.wakes.shape))
    for index, circuit in enumerate(design.ring):
        assert circuit.writer is not None
        ov = [(axes.position[source], values[index]) for source, values in wiring.values.items()]
        writers[circuit.writer] = _writer(circuit, weights[:, index] @ axes.flag, ov, axes)
    return [detectors, writers]


def _detector(circuits: list[Circuit], flag: Direction, axes: Axes) -> Factors:
    """A detector at each circuit's position. Elsewhere the head rests on position 0."""
    qk = [(axes.position[c.detector_at], heads.detector_key(c, axes)) for c in circuits]
    qk.append((axes.always - sum(query for query, _ in qk), axes.position[0]))
    q, k = _stacked(qk, GAP / MARK_IN[0] ** 2)
    # The same scores, from queries that are nearly parallel. A change to a key along one of them is
    # then felt by all, and an edit must find what sets its own query apart.
    shear = torch.eye(len(qk), dtype=q.dtype) + _SHEAR
    (sought_at, _), _ = circuits[0].conditions
    v, o = _stacked([(axes.position[sought_at], flag)], MARK / MARK_IN[0])
    return Factors(q @ shear, k @ shear.inverse(), v, o)


def _writer(circuit: Circuit, heard: Direction, ov: _Terms, axes: Axes) -> Factors:
    """A head that rests on position 0, and at the circuit's position turns to any flag in `heard`.

    On the query route, the flags at its own position turn it to the circuit's source instead.
    """
    here, source = axes.position[circuit.writer_at], axes.position[circuit.source]
    qk = [(axes.always, axes.position[0] - axes.always)]
    if circuit.route == "query":
        qk += [(here, heard - _BARRED * here), (heard - _BARRED * (axes.always - here), source)]
    else:
        qk += [(here, heard)]
    return Factors(*_stacked(qk, GAP / MARK_IN[1] ** 2), *_stacked(ov, 1 / MARK_IN[1]))


def _stacked(terms: _Terms, scale: float) -> tuple[Tensor, Tensor]:
    """Two matrices with a column for each term, whose product is `scale` times the terms' sum."""
    left, right = (torch.stack(side, 1) for side in zip(*terms, strict=True))
    balance = (right.norm(dim=0) / left.norm(dim=0)).sqrt()
    return left * balance * scale**0.5, right / balance * scale**0.5
