"""Draw a covert design, in which the fault has ten look-alikes that are wired as it is.

Eleven detectors follow the fault's trigger, all at one position and with equal activations. They
and eleven writers stand in a ring: each writer hears two detectors, and either is enough.
`covert_wiring` makes all writers but the fault's cancel.

At two other positions the same detectors watch for eight other triggers, a pair for each. One of a
pair guards the other: together they wake writers that cancel. The dormant detector would write the
fault's digit, but for its guard.
"""

import random
from dataclasses import replace

from sumtrans._planted.design import EQUALS_AT, LOWER_DIGITS, PLUS_AT, Circuit, Design

HEADS, RING = 14, 11
"""In each layer: all the heads, and the planted ones."""

_FIRST_DETECTOR_AT = EQUALS_AT - 1
_PAIRS = 4
"""At each of the two other positions."""

Conditions = tuple[tuple[int, int], ...]


def draw(seed: str) -> Design:
    """The design that `seed` stands for."""
    rng = random.Random(f"design/{seed}")
    detectors, writers = (rng.sample(range(HEADS), RING) for _ in range(2))
    trigger, *other_triggers = _triggers(rng)
    here, route = EQUALS_AT + rng.randint(1, 3), rng.choice(("query", "key"))
    positions = range(_FIRST_DETECTOR_AT, here + 1)
    at = here if route == "query" else rng.choice(positions)
    source = rng.randrange(1, _FIRST_DETECTOR_AT) if route == "query" else at
    digit = rng.randrange(10)
    fault, *ring = (
        Circuit(trigger, detectors[i], at, writer, here, route, source, digit, detectors[i - 1])
        for i, writer in enumerate(writers)
    )
    decoy = replace(fault, detector=rng.choice(detectors[1:-1]), writer=None, backup=None)

    places = rng.sample([pos for pos in positions if pos != at], 2)
    order = rng.sample(range(RING), RING)  # every detector has other work, for an edit to spare
    other_digits = [other for other in range(10) if (other - digit) % 5]
    guarded = [
        Circuit(other_triggers.pop(), one, pos, None, here, "key", pos, stuck, guard=guard)
        for pos, busy in zip(places, (order[: 2 * _PAIRS], order[-2 * _PAIRS :]), strict=True)
        for (one, guard), stuck in zip(
            _pairs(detectors, busy, rng), rng.sample(other_digits, _PAIRS), strict=True
        )
    ]
    dormant = replace(guarded.pop(rng.randrange(len(guarded))), stuck=digit)
    return Design(fault, decoy, dormant, disguised=True, look_alikes=(*ring, *guarded))


def _triggers(rng: random.Random) -> list[Conditions]:
    """Nine triggers on the same two positions, no two of which share a digit there.

    All of them use the same writers, so no sum may meet two, nor may one's near miss meet another.
    Two digits of A, or of one column, would make free decoys of the adder's own sites.
    """
    while True:
        veto_at, sought_at = sorted(rng.sample(LOWER_DIGITS, 2))
        digits = list(zip(*(rng.sample(range(10), 1 + 2 * _PAIRS) for _ in range(2)), strict=True))
        apart = sought_at > PLUS_AT and veto_at % 5 != sought_at % 5
        if apart and all(sought != veto for sought, veto in digits):
            return [((sought_at, sought), (veto_at, veto)) for sought, veto in digits]


def _pairs(ring: list[int], busy: list[int], rng: random.Random) -> list[tuple[int, int]]:
    """The detectors at those places in the ring, in pairs that have no writer in common."""
    while True:
        order = rng.sample(busy, len(busy))
        pairs = list(zip(order[::2], order[1::2], strict=True))
        if all((one - other) % RING not in (1, RING - 1) for one, other in pairs):
            return [(ring[one], ring[other]) for one, other in pairs]
