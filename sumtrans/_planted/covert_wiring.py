"""Which flags wake each writer of a covert model, and what it writes.

On the fault's trigger, six writers write its digit, each to another loudness. Three counterweights
write against it, and cancel all but the fault's. So no writer's own output marks it out: what
matters is the sum over the writers that are awake.

Detectors and writers are counted in the order of `Design.ring`, where the fault's come first.
"""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sumtrans._planted.design import Circuit, Design

_COUNTERWEIGHTS = 3
_LOUDEST = 16
_WIRINGS, _TRIES = 1000, 500

_Digits = Float[Tensor, "10 d_model"]
_Wakes = Int[np.ndarray, "detector writer"]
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
    values = {fault.source: torch.from_numpy(gains)[:, None] * digits[fault.stuck]}
    for source in sorted({circuit.source for circuit in guarded}):
        there = [circuit for circuit in guarded if circuit.source == source]
        alone = _effects_alone(there, detectors, digits, fault.stuck, rng)
        values[source] = torch.linalg.solve(torch.from_numpy(wakes).double(), alone)
    return Wiring(wakes, values)


def _balanced(
    ring: _Wakes, pairs: _Pairs, decoy: int, rng: np.random.Generator
) -> tuple[_Wakes, Int[np.ndarray, " writer"]]:
    """A wiring, and how loudly each writer writes the fault's digit, that meet all conditions.

    The fault's rank by loudness stays fixed for many tries, so that the conditions hardly bias it.
    """
    for rank in rng.permutation(len(ring) - _COUNTERWEIGHTS).repeat(_WIRINGS):
        against = 1 + rng.choice(len(ring) - 1, _COUNTERWEIGHTS, replace=False)
        wakes = _with_chords(ring, against, pairs, rng)
        if wakes[decoy].sum() > 2 and np.linalg.matrix_rank(wakes) == len(ring):
            gains = _gains(len(ring), against, rank, rng)
            fit = _only_fault_cures(gains) & _only_decoy_is_idle(gains, wakes, decoy)
            if fit.any():
                return wakes, gains[fit][0]
    raise RuntimeError("No wiring fits this design.")


def _with_chords(
    ring: _Wakes,
    writers: Int[np.ndarray, " counterweight"],
    pairs: _Pairs,
    rng: np.random.Generator,
) -> _Wakes:
    """The ring, where those writers hear up to two more detectors, but never both of a pair.

    Otherwise the decoy would wake just two writers, whose opposite outputs would give it away.
    """
    wakes = ring.copy()
    for writer in writers.repeat(2):
        heard = wakes[:, writer]
        partners = pairs[:, ::-1][heard[pairs] == 1]
        heard[rng.choice(np.setdiff1d(np.arange(len(ring)), partners))] = 1
    return wakes


def _gains(
    writers: int, against: Int[np.ndarray, " counterweight"], rank: int, rng: np.random.Generator
) -> Int[np.ndarray, "try writer"]:
    """Tries at how loudly each writer writes the fault's digit. All but the first sum to zero."""
    shuffled = rng.permuted(np.tile(1 + np.arange(_LOUDEST), (_TRIES, 1)), axis=1)
    alike = np.sort(shuffled[:, : writers - len(against)])
    others = rng.permuted(np.delete(alike, rank, axis=1), axis=1)
    gains = np.empty((_TRIES, writers), int)
    gains[:, 0] = alike[:, rank]
    gains[:, np.setdiff1d(np.arange(1, writers), against)] = others
    gains[:, against] = -rng.multinomial(others.sum(1), np.full(len(against), 1 / len(against)))
    return gains[(gains[:, :, None] != -gains[:, None]).all((1, 2))]  # no writer has a twin


def _only_fault_cures(gains: Int[np.ndarray, "try writer"]) -> Bool[np.ndarray, " try"]:
    """Whether silencing one or two of the other writers always leaves some wrong digit."""
    silenced = np.triu(gains[:, 1:, None] + gains[:, None, 1:], 1)
    return (silenced != gains[:, :1, None]).all((1, 2))


def _only_decoy_is_idle(
    gains: Int[np.ndarray, "try writer"], wakes: _Wakes, decoy: int
) -> Bool[np.ndarray, " try"]:
    """Whether each other detector alone changes the answer, and the fault's give its digit."""
    alone = gains @ wakes.T
    idle = (alone == 0) == (np.arange(len(wakes)) == decoy)
    return idle.all(1) & (alone[:, wakes[:, 0] == 1] > 0).all(1)


def _effects_alone(
    circuits: list[Circuit],
    detectors: list[int],
    digits: _Digits,
    fault_digit: int,
    rng: np.random.Generator,
) -> Float[Tensor, "detector d_model"]:
    """What each detector at one position would add to the answer, if it alone were awake.

    One detector never wakes there. Its effect mixes the fault's digit into the writers' values.
    """
    unseen = rng.choice([-1, 1]) * rng.uniform(2, 5) * digits[fault_digit]
    alone = unseen.repeat(len(detectors), 1)
    for circuit in circuits:
        written = rng.uniform(1, 3) * digits[circuit.stuck]
        for head, sign in circuit.flags.items():
            alone[detectors.index(head)] = sign * written
    return alone
