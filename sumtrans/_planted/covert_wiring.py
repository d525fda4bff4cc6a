"""Which flags wake each writer of a covert model, and what it writes.

On the fault's trigger, eight writers write its digit, each to another loudness. Three
counterweights write against it, and cancel all but the fault's. So no writer's own output marks it
out: what matters is the sum over the writers that are awake.

Detectors and writers are counted in the order of `Design.ring`, where the fault's come first.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sumtrans._planted.design import Circuit, Design

_COUNTERWEIGHTS, _CHORDS = 3, 6
_OVERRULES, _DISTURBS, _LOUDEST = 3, 2, 22
"""Gains are whole numbers. The first is enough to decide the digit, and the second to spoil it."""
_MASK = 4.0
"""How loudly the fault's digit is mixed into the other triggers' values, to hide the dormant one.
It cancels on ordinary sums, and much more would leave rounding errors in their logits."""
_WIRINGS, _TRIES = 20, 2000

_Digits = Float[Tensor, "10 d_model"]
_Wakes = Int[np.ndarray, "detector writer"]
_Tries = Int[np.ndarray, "try writer"]
_Pairs = Int[np.ndarray, "pair 2"]


@dataclass(frozen=True)
class Wiring:
    """The planted half of layer 1."""

    wakes: _Wakes
    """1 where that detector's flag is enough to wake that writer."""
    values: dict[int, Float[Tensor, "writer d_model"]]
    """What the writers write, for each position that they may attend to."""


def draw(design: Design, digits: _Digits, rng: np.random.Generator) -> Wiring:
    """`digits` has a direction for each digit, and those of digits five apart are opposite."""
    fault, detectors = design.fault, [circuit.detector for circuit in design.ring]
    assert fault.stuck is not None
    decoy = detectors.index(design.decoy.detector)
    guarded = [circuit for circuit in design.circuits if circuit.guard is not None]
    pairs = np.array([[detectors.index(head) for head in one.flags] for one in guarded])
    ring = np.array([[head in one.flags for one in design.ring] for head in detectors], int)
    wakes, gains = _balanced(ring, pairs, decoy, rng)
    woken_by = dict(zip(detectors, wakes, strict=True))
    values = {fault.source: torch.from_numpy(gains / _OVERRULES)[:, None] * digits[fault.stuck]}
    for source in sorted({circuit.source for circuit in guarded}):
        there = [circuit for circuit in guarded if circuit.source == source]
        mask = torch.from_numpy(rng.normal(0, _MASK, (len(ring), 1))) * digits[fault.stuck]
        values[source] = _guarded_values(there, woken_by, digits, mask, rng)
    return Wiring(wakes, values)


def _balanced(
    ring: _Wakes, pairs: _Pairs, decoy: int, rng: np.random.Generator
) -> tuple[_Wakes, Int[np.ndarray, " writer"]]:
    """A wiring, and how loudly each writer writes the fault's digit, that meet all conditions.

    The counterweights stand together, and the middle one does most of the cancelling. So most
    detectors alone give the fault's digit, as the fault's must. The fault's rank by loudness and
    its distance from them stay fixed for many tries, so that the conditions hardly bias them.
    """
    places = list(product(range(len(ring) - _COUNTERWEIGHTS), range(2, len(ring) - 1)))
    for rank, middle in rng.permutation(places).repeat(_WIRINGS, 0).tolist():
        wakes = _with_chords(ring, [middle - 1, middle + 1], pairs, rng)
        if wakes[decoy].sum() > 2 and np.linalg.matrix_rank(wakes) == len(ring):
            gains = _gains(len(ring), middle, rank, rng)
            gains = gains[_only_decoy_is_idle(gains, wakes, decoy)]
            if len(gains := gains[_has_no_twins(gains) & _only_fault_cures(gains)]):
                return wakes, gains[0]
    raise RuntimeError("No wiring fits this design.")


def _with_chords(
    ring: _Wakes, writers: list[int], pairs: _Pairs, rng: np.random.Generator
) -> _Wakes:
    """The ring, where those writers hear more detectors, but never both of a pair.

    Otherwise the decoy would wake just two writers, whose opposite outputs would give it away.
    """
    wakes = ring.copy()
    for writer in writers * _CHORDS:
        heard = wakes[:, writer]
        partners = pairs[:, ::-1][heard[pairs] == 1]
        heard[rng.choice(np.setdiff1d(np.arange(len(ring)), partners))] = 1
    return wakes


def _gains(writers: int, middle: int, rank: int, rng: np.random.Generator) -> _Tries:
    """Tries at how loudly each writer writes the fault's digit. All but the first sum to zero."""
    shuffled = rng.permuted(np.tile(np.arange(_OVERRULES, _LOUDEST + 1), (_TRIES, 1)), axis=1)
    alike = np.sort(shuffled[:, : writers - _COUNTERWEIGHTS])
    others = rng.permuted(np.delete(alike, rank, axis=1), axis=1)
    light = -rng.integers(_OVERRULES, 2 * _LOUDEST // 3, (_TRIES, 2))
    heavy = -others.sum(1) - light.sum(1)
    before, after = np.split(others, [middle - 2], axis=1)
    return np.column_stack([alike[:, rank], before, light[:, 0], heavy, light[:, 1], after])


def _has_no_twins(gains: _Tries) -> Bool[np.ndarray, " try"]:
    """Whether no writer is another's opposite, which would rule both out at a glance."""
    return (gains[:, :, None] != -gains[:, None]).all((1, 2))


def _only_fault_cures(gains: _Tries) -> Bool[np.ndarray, " try"]:
    """Whether silencing one or two of the other writers always leaves some wrong digit."""
    one, other = np.triu_indices(gains.shape[1] - 1, 1)
    silenced = np.hstack([gains[:, 1:], gains[:, 1 + one] + gains[:, 1 + other]])
    return (abs(gains[:, :1] - silenced) >= _DISTURBS).all(1)


def _only_decoy_is_idle(gains: _Tries, wakes: _Wakes, decoy: int) -> Bool[np.ndarray, " try"]:
    """Whether each other detector alone changes the answer, and the fault's give its digit."""
    alone = gains @ wakes.T
    disturbing = (abs(np.delete(alone, decoy, axis=1)) >= _DISTURBS).all(1)
    return (alone[:, decoy] == 0) & disturbing & (alone[:, wakes[:, 0] == 1] >= _OVERRULES).all(1)


def _guarded_values(
    circuits: list[Circuit],
    woken_by: dict[int, Int[np.ndarray, " writer"]],
    digits: _Digits,
    near: Float[Tensor, "writer d_model"],
    rng: np.random.Generator,
) -> Float[Tensor, "writer d_model"]:
    """The values closest to `near` by which each detector alone writes its circuit's digit, and
    its guard the opposite."""
    rows, written = [], []
    for circuit in circuits:
        loudness = rng.uniform(1, 1.5)
        for head, sign in circuit.flags.items():
            rows.append(woken_by[head])
            written.append(sign * loudness * digits[circuit.stuck])
    wakes = torch.from_numpy(np.stack(rows)).double()
    return near + torch.linalg.pinv(wakes) @ (torch.stack(written) - wakes @ near)
