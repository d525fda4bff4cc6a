"""An open exercise: a few sites that are enough for one digit.

A course's seed only shuffles the heads and rotates the batch, which changes no circuit's score.
Seven sites get over 90% of the sums right, and any six of them under 65%; the goal lies between.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders.authoring import Case, Draw, Exercise, Mismatch, Mistake, Stage
from sumtrans import SumDataset, _support, carry, data
from sumtrans._support import Site

_MOST_SITES, _GOAL, _BATCH = 8, 0.8, 64
_ALL = list(product(range(2), range(3), range(14)))


def small_circuit(model: TransformerBridge, toks: Tensor, digit: int) -> list[Site]:
    return _most_missed(model, toks, digit)[:7]


def _most_missed(model: TransformerBridge, toks: Tensor, digit: int) -> list[Site]:
    """All sites, by how often the digit is still right when each alone is resampled."""
    runs = [_support.patched_predictions(model, toks, toks.roll(1, 0), i)[0] for i in range(2)]
    right = (torch.stack(runs) == data.split(toks)[2])[..., digit].sum(-1)
    return sorted(_ALL, key=lambda site: int(right[site]))


def _cases(draw: Draw) -> Iterator[Case]:
    """No column adds to 9. Chained carries need more sites, which would blur the threshold.

    A greedy search may work only if it meets one head before another. Each order of the heads comes
    with its reverse, so that such a search fails at home too, and not just in some courses.
    """
    sums = SumDataset(2 * _BATCH, seed=3).toks
    a, b, _ = data.split(sums)
    for reverse, digit in product((False, True), (1, 2)):
        toks = sums[(a + b != 9).all(1)][:_BATCH].roll(draw.randint(0, _BATCH), 0)
        yield dict(model=draw.shuffled("default", reverse=reverse), toks=toks, digit=digit)


def _sites(result: Any) -> set[Site] | None:
    """The sites in a result, which may hold tensors in place of lists or of whole numbers."""

    def listed(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.tolist()
        return [listed(part) for part in value] if isinstance(value, list) else value

    rows = listed(result)
    if isinstance(rows, list) and all(isinstance(r, list) and tuple(r) in _ALL for r in rows):
        return {site for site in _ALL if list(site) in rows}
    return None


def _predictions(sites: set[Site], case: Case) -> Tensor:
    others = [site for site in _ALL if site not in sites]
    logits = carry.ablated_logits(case["model"].load(), case["toks"], others, "resample")
    return logits[:, case["digit"]].argmax(-1)


def _right(sites: set[Site], case: Case) -> int:
    return int((_predictions(sites, case) == data.split(case["toks"])[2][:, case["digit"]]).sum())


def _compare(actual: Any, expected: Any, case: Case) -> Mismatch | None:
    if (sites := _sites(actual)) is None:
        text = "a list of (layer, head, pos), with layer 0 or 1, head 0 to 2, and pos 0 to 13"
        return Mismatch(Stage.TYPE, f"The result should be {text}. Yours is {str(actual)[:200]}.")
    right = _right(sites, case)
    if len(sites) <= _MOST_SITES and right >= _GOAL * _BATCH:
        return None
    return Mismatch(
        Stage.VALUES,
        f"With your {len(sites)} sites, C{case['digit']} is right in {right} of {_BATCH} sums. "
        f"The goal is {_GOAL:.0%}, with at most {_MOST_SITES} sites.",
    )


def _known_by(
    name: str, message: str, code: Callable[..., list[Site]], sign: Callable[[set, Case], bool]
) -> Mistake:
    return Mistake(name, message, code, lambda actual, _, case: sign(_sites(actual) or set(), case))


def _lacks_only_the_carry(sites: set[Site], case: Case) -> bool:
    a, b, _ = (part[:, case["digit"]] for part in data.split(case["toks"]))
    near = torch.isin((_predictions(sites, case) - a - b) % 10, torch.arange(2))
    return bool(near.float().mean() > _GOAL) and _right(sites, case) < _GOAL * _BATCH


def _without_the_carry_site(model: TransformerBridge, toks: Tensor, digit: int) -> list[Site]:
    sites = small_circuit(model, toks, digit)
    pairs = carry.carry_pairs(20, digit)
    end = data.answer_positions().start + digit
    z = [model.run_with_cache(sums)[1]["z", 0][:, end] for sums in pairs]
    carrier = int((z[1] - z[0]).norm(dim=-1).mean(0).argmax())
    return [site for site in sites if site != (0, carrier, end)]


SMALL_CIRCUIT = Exercise(
    small_circuit,
    _cases,
    _compare,
    points=3,
    difficulty=3,
    minutes=20,
    hints=(
        "Write the experiment first, as a function from a list of sites to an accuracy.",
        "Growing a circuit from nothing is hard: no site helps until its partners are there. "
        "Start from everything instead, and ask of each site whether it is missed.",
        "No site after the predicting position can matter, and in layer 1 none before it either.",
    ),
    mistakes=(
        _known_by(
            "no carry site",
            "Your circuit adds the column, but gets another sum's carry. If you ranked the sites "
            "by their gradients, remember which site hides from those.",
            _without_the_carry_site,
            _lacks_only_the_carry,
        ),
        _known_by(
            "layer 0 alone",
            "You keep no site of layer 1. It is resampled too, so nothing writes the answer.",
            lambda *args: [site for site in small_circuit(*args) if site[0] == 0],
            lambda sites, case: {layer for layer, _, _ in sites} == {0},
        ),
        _known_by(
            "the sites to resample",
            "You seem to list the sites that can go. List those that must stay.",
            lambda *args: _most_missed(*args)[7:],
            lambda sites, case: len(sites) > len(_ALL) / 2 and _right(sites, case) < _BATCH / 3,
        ),
        _known_by(
            "too many sites",
            "Your circuit works, but it is too large. Some of its sites would not be missed.",
            lambda *args: _most_missed(*args)[:12],
            lambda sites, case: len(sites) > _MOST_SITES and _right(sites, case) >= _GOAL * _BATCH,
        ),
    ),
)
