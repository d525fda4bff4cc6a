"""Two circuits to find within a budget, each judged by its faithfulness on prompts held back."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.discovery import years
from graders.authoring import Case, Draw, Exercise, Experiment, Mismatch, Mistake, partly
from sumtrans import UserError, carry, data, edges, patching
from sumtrans.edges import Edge

CARRY_GOAL, YEARS_GOAL, YEARS_BUDGET = 0.92, 0.77, 60

_Metric = Callable[[Tensor], Tensor]


def _judged(
    result: Any, budget: int, measure: Callable[[frozenset[Edge]], float], goal: float, floor: float
) -> Mismatch | str | None:
    """Full credit from `goal` up. Below it, credit rises evenly from none at `floor` to half.

    The lesson's own demonstrations come close to each goal, so the last step is most of the work.
    """
    if not isinstance(result, list | tuple):
        return f"Return a list of (sender, receiver), not {type(result).__name__}."
    try:
        live = edges.prune(result)
        circuit = frozenset(map(tuple, result))
        if len(circuit) > budget:
            return f"Your circuit has {len(circuit):,} edges, and the budget is {budget}."
        if any(sender == "logits" for sender, _ in circuit):
            return "The logits send nothing. An edge is (sender, receiver), in that order."
        if not live:
            return 'No path in your circuit leads from "embed" to "logits", so it explains nothing.'
        found = measure(circuit)
    except UserError as error:
        return str(error)
    if found >= goal:
        return None
    text = f"On the held-out prompts its faithfulness is {found:.3f}, and the goal is {goal}."
    if len(live) < budget:
        text += f" It has {len(live)} live edges, of the {budget} that you may use."
    else:
        text += " All its edges are live, so exchange some: a large score need not help a circuit."
    return partly(max(0, (found - floor) / (goal - floor)) / 2, text)


def search_edges(
    model: TransformerBridge, toks: Tensor, donor_toks: Tensor, metric: _Metric, budget: int
) -> list[Edge]:
    circuit = _top(model, toks, donor_toks, metric, budget + 6, steps=8)
    while len(circuit) > budget:
        others = [[edge for edge in circuit if edge != dropped] for dropped in circuit]
        circuit = others[edges.faithfulness(model, toks, donor_toks, metric, others).argmax()]
    return circuit


def _top(
    model: TransformerBridge, toks: Tensor, donors: Tensor, metric: _Metric, count: int, steps: int
) -> list[Edge]:
    return edges.top_edges(edges.edge_scores(model, toks, donors, metric, steps=steps), count)


def _carry_task(size: int, digit: int, seed: int) -> tuple[Tensor, Tensor, _Metric]:
    toks, donors = carry.carry_pairs(size, digit, seed=seed)
    own, donated = (data.split(sums)[2][:, digit] for sums in (toks, donors))
    return toks, donors, partial(patching.logit_diff, pos=9 + digit, right=own, wrong=donated)


def _search_cases(draw: Draw) -> Iterator[Case]:
    """A course's seed only reorders the heads, which changes no method's score."""
    for name, digit in ("default", 2), ("default", 1), ("rival_a", 2):
        task = dict(zip(("toks", "donor_toks", "metric"), _carry_task(64, digit, 1), strict=True))
        yield dict(model=draw.shuffled(name), **task, budget=10, _digit=digit)


def _test_search(result: Any, case: Case) -> Mismatch | str | None:
    def measure(circuit: frozenset[Edge]) -> float:
        held_out = _carry_task(300, case["_digit"], 2)
        return float(edges.faithfulness(case["model"].load(), *held_out, [circuit]))

    return _judged(result, case["budget"], measure, CARRY_GOAL, floor=0.7)


def _is_top(steps: int, result: Any, _: Any, case: Case) -> bool:
    task = case["toks"], case["donor_toks"], case["metric"]
    top = _top(case["model"].load(), *task, case["budget"], steps)
    return (
        isinstance(result, list | tuple)
        and len(result) == len(top)
        and all(e in result or [*e] in result for e in top)
    )


SEARCH_EDGES = Exercise(
    search_edges,
    _search_cases,
    Experiment(_test_search, tries=1),
    points=3,
    difficulty=4,
    minutes=25,
    hints=(
        "A score estimates the loss of one edge from the *whole* model. In a small circuit an edge "
        "can be worth much more, or much less. What does it cost you to measure that?",
        "Let the scores draw up a shortlist that is somewhat too long. Then let experiments decide "
        "which edges go, one at a time, since each removal changes what the others are worth.",
    ),
    mistakes=(
        Mistake(
            "the tangent's top edges",
            "These are the top edges of plain attribution, which misses most of the carry's path.",
            partial(_top, steps=1),
            partial(_is_top, 1),
        ),
        Mistake(
            "integrated scores, untested",
            "A ranking is not enough here. Measure some circuits before you choose one.",
            partial(_top, steps=8),
        ),
        Mistake(
            "the whole shortlist",
            "You return more edges than the budget allows.",
            lambda model, toks, donors, metric, budget: _top(model, toks, donors, metric, 16, 8),
        ),
    ),
)


def greater_than_circuit() -> None:
    """Only names the exercise: an experiment runs no reference. The circuit is in the solution."""


def _test_years(result: Any, case: Case) -> Mismatch | str | None:
    measure = partial(years.faithfulness, spans=case["_spans"])
    return _judged(result, YEARS_BUDGET, measure, YEARS_GOAL, floor=0.35)


GREATER_THAN_CIRCUIT = Exercise(
    greater_than_circuit,
    lambda draw: [dict(_spans=years.draw_spans(draw))],
    Experiment(_test_years, tries=1),
    points=5,
    difficulty=5,
    minutes=40,
    hints=(
        "A run of GPT-2 takes seconds, so your `search_edges` would take hours. Get as far as you "
        "can with the scores that you have, and spend the whole budget on live edges.",
        "Look at the signs in the chart of the strongest edges. What does a positive score say "
        "about an edge? Would you spend your budget on it?",
    ),
    mistakes=(
        Mistake(
            "receiver before sender",
            "Your edges are back to front.",
            lambda: [("mlp0", "embed"), ("logits", "mlp0")],
        ),
        Mistake(
            "the embedding left out",
            "Nothing brings the prompt into your circuit.",
            lambda: [("mlp0", "9.1.v"), ("9.1", "logits")],
        ),
        Mistake(
            "the first MLP left out",
            "The heads read the year from the first MLP, which your circuit lacks.",
            lambda: [("embed", "9.1.v"), ("9.1", "logits")],
        ),
    ),
)
