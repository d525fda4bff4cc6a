"""Two open exercises that find a carry direction. Their sums are the same in every course."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.reordered import Reordered
from graders.authoring import Case, Draw, Exercise, Experiment, Mistake
from sumtrans import SumDataset, data, directions
from sumtrans._support import Tokens
from sumtrans.directions import Place, mean_difference, read


def stream_for(digit: int) -> Place:
    """The stream after layer 0, where `digit` is predicted."""
    return Place("blocks.0.hook_resid_post", data.position_labels()[9 + digit])


def _accuracy(direction: Tensor, case: Case) -> float:
    toks = SumDataset(600, seed=12).toks
    model, place = (case.get(name) or case[f"_{name}"] for name in ("model", "place"))
    return directions.interchange_accuracy(
        model.load(), toks, toks.roll(1, 0), case["digit"], place, direction
    )


def _moves_the_carry(direction: Tensor, case: Case) -> str | None:
    if (accuracy := _accuracy(direction, case)) >= case["_goal"]:
        return None
    return (
        f"On other sums, your direction's interchange accuracy for C{case['digit']} is "
        f"{accuracy:.1%}. The goal here is {case['_goal']:.0%}."
    )


def _parallel(one: Tensor, other: Tensor) -> bool:
    return bool(functional.cosine_similarity(one.float(), other, dim=0).abs() > 0.98)


# carry_direction


def carry_direction(rows: Tensor, toks: Tokens, digit: int) -> Tensor:
    a, b, _ = data.split(toks)
    causes = [data.carries(toks)[:, digit, None], functional.one_hot((a + b)[:, digit])]
    return (torch.linalg.pinv(torch.cat(causes, 1).float()) @ rows)[0]


def _skewed_cases(draw: Draw) -> Iterator[Case]:
    adder, sums = Reordered("default", draw.seed_for("stream")), SumDataset(2000, seed=11).toks
    a, b, _ = data.split(sums)
    agrees = (a + b >= 10) == (data.carries(sums) == 1)
    for digit in (1, 2):
        toks, place = (
            sums[agrees[:, digit] | (torch.arange(len(sums)) % 16 == 0)],
            stream_for(digit),
        )
        yield dict(
            rows=read(adder.load(), toks, place),
            toks=toks,
            digit=digit,
            _model=adder,
            _place=place,
            _goal=0.9,
            _like=torch.zeros(adder.arch.d_model),
        )


def _by_direction(name: str, message: str, find: Callable[[Tensor, Tensor], Tensor]) -> Mistake:
    """A mistake that finds its direction from the rows and their carries alone."""

    def code(rows: Tensor, toks: Tokens, digit: int) -> Tensor:
        return find(rows, data.carries(toks)[:, digit])

    def recognise(result: Tensor, _: Tensor, case: Case) -> bool:
        return _parallel(result, code(case["rows"], case["toks"], case["digit"]))

    return Mistake(name, message, code, recognise)


def _readout(rows: Tensor, toks: Tokens, digit: int) -> Tensor:
    centred = (rows - rows.mean(0)).double()
    return (torch.linalg.pinv(centred, rtol=1e-5) @ data.carries(toks)[:, digit].double()).float()


def _is_faint(result: Tensor, _: Tensor, case: Case) -> bool:
    along = case["rows"] @ functional.normalize(result.float(), dim=0)
    return bool(along.var() < 0.01 * case["rows"].var(0).sum())


CARRY_DIRECTION = Exercise(
    carry_direction,
    _skewed_cases,
    Experiment(_moves_the_carry, tries=1),
    points=3,
    difficulty=3,
    minutes=20,
    hints=(
        "The two groups differ in the carry and in the column's own digits. Compare like with "
        "like: the few sums that break the pattern are the ones that tell the two apart.",
        "Take a difference of means within each group of sums whose A + B is alike, and average "
        "those. Or fit the rows from the carry and A + B together, and keep the carry's part.",
    ),
    mistakes=(
        _by_direction(
            "plain difference of means",
            "This is the plain difference of means. Here the sums with a carry also have larger "
            "digits in the column, so a swap along it moves those too.",
            mean_difference,
        ),
        _by_direction(
            "mean of the carrying rows",
            "This is the mean of the rows that carry. Much of it is what all rows share. A "
            "direction for a variable is a difference between rows.",
            lambda rows, carried: rows[carried == 1].mean(0),
        ),
        Mistake(
            "a faint direction",
            "The rows hardly vary along your direction, so a swap changes almost nothing. If you "
            "fitted the carry from the rows, you have a readout. Fit the rows from their causes.",
            _readout,
            _is_faint,
        ),
    ),
)

# learn_direction


def learn_direction(model: TransformerBridge, toks: Tokens, digit: int, place: Place) -> Tensor:
    return directions.learn_direction(model, toks, digit, place)[:, 0]


def _search_cases(draw: Draw) -> Iterator[Case]:
    adder, toks = Reordered("default", draw.seed_for("stream")), SumDataset(1000, seed=11).toks
    idle = Place("blocks.0.attn.hook_z", ["B3", "=", "C0", "C1"], head=1)
    for digit, place, width, goal in (1, stream_for(1), 48, 0.9), (2, idle, 96, 0.2):
        yield dict(
            model=adder, toks=toks, digit=digit, place=place, _goal=goal, _like=torch.zeros(width)
        )


def _of_means(model: TransformerBridge, toks: Tokens, digit: int, place: Place) -> Tensor:
    return mean_difference(read(model, toks, place), data.carries(toks)[:, digit])


def _untrained(model: TransformerBridge, toks: Tokens, digit: int, place: Place) -> Tensor:
    return torch.randn(read(model, toks[:1], place).shape[1])


def _likeness(result: Tensor, case: Case) -> float:
    means = _of_means(case["model"].load(), case["toks"], case["digit"], case["place"])
    return float(functional.cosine_similarity(result.float(), means, dim=0).abs())


def _half_way(*args: Any) -> Tensor:
    start, end = (functional.normalize(find(*args), dim=0) for find in (_untrained, _of_means))
    return start + end


def _is_under_way(result: Tensor, _: Tensor, case: Case) -> bool:
    """A search stopped too soon. The idle head shows no progress, so any miss counts."""
    if (likeness := _likeness(result, case)) > 0.99:
        return False
    return case["place"].head is not None or likeness >= 0.5 or _accuracy(result, case) >= 0.05


LEARN_DIRECTION = Exercise(
    learn_direction,
    _search_cases,
    Experiment(_moves_the_carry, tries=2),
    points=4,
    difficulty=4,
    minutes=30,
    seconds=45,
    hints=(
        "`read` the rows once, before the loop. In each step, draw indices of sums and of donors, "
        "swap along the direction, and call `logits_with`. The target is the digit that your "
        "`interchange_accuracy` asks for.",
        "Pairs whose carries agree teach little, so drop them. From `torch.randn`, Adam at a rate "
        "of 0.1 works well. Print the loss while you work: in the stream it should end below 0.2.",
    ),
    mistakes=(
        Mistake(
            "no search",
            "Your direction is still the difference of means. That does well in the stream, but "
            "at the other place only a search finds anything.",
            _of_means,
            lambda result, _, case: _likeness(result, case) > 0.99,
        ),
        Mistake(
            "nothing learnt",
            "Your direction does no better than a random one. Does the optimiser hold the tensor "
            "that you return? Is the target the own column plus the donor's carry? With the sum's "
            "own digit as the target, the best direction is one that does nothing.",
            _untrained,
            lambda result, _, case: (
                _likeness(result, case) < 0.5 and _accuracy(result, case) < 0.05
            ),
        ),
        Mistake(
            "stopped early",
            "Your direction is on its way, but not there. Print the loss. If it is still falling, "
            "raise the rate or take more steps. If it has levelled off, check the target: the "
            "donor lends its carry, and not its digits.",
            _half_way,
            _is_under_way,
        ),
    ),
    off_limits=(directions.learn_direction,),
)
