"""The exercises that measure what an intervention did."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.carry.interventions import in_variants
from graders._lessons.cases import tiny_adder
from graders.authoring import Case, Close, Draw, Exercise, Mismatch, Mistake, Stage
from sumtrans import _support, carry, data
from sumtrans._support import Tokens

# carry_outcomes

_SHARES = Close(atol=1e-5)


def _outcome_cases(draw: Draw) -> Iterator[Case]:
    """In one case no sum has a carry, and in the last every sum has."""
    for num_digits, size, digit in ((2, 30, 0), (3, 90, 1), (5, 90, 2), (4, 1009, 0), (4, 40, 3)):
        toks = draw.toks(num_digits, size, chain_share=0.8)
        answer = data.split(toks)[2]
        errors = (2 * draw.randn(*answer.shape)).round().long()
        yield dict(predicted=(answer + errors) % 10, toks=toks, digit=digit)
    toks = data.encode("15+27", "19+29", "38+46", num_digits=2)
    yield dict(predicted=torch.randint(10, (3, 2), generator=draw.rng), toks=toks, digit=0)


def _outcomes(
    predicted: Tensor,
    toks: Tokens,
    digit: int,
    *,
    offsets: Callable[[Tensor, Tensor, Tensor], Tensor] = lambda p, total, c: (p - total) % 10,
    carried: Callable[[Tensor], Tensor] | None = None,
    share: Callable[[Tensor, int], Tensor] = lambda rows, batch: rows.mean(0),
    only_2_to_8: bool = False,
) -> Tensor:
    """The right answer, with the parts that learners get wrong left open."""
    a, b, c = data.split(toks)
    offset = offsets(predicted, a + b, c)[:, digit]
    named = offset[:, None] == torch.tensor([0, 1, 9])
    other = (offset > 1) & (offset < 9) if only_2_to_8 else ~named.any(1)
    kinds = torch.cat([named, other[:, None]], 1).float()
    group = (carried(a + b) if carried else data.carries(toks))[:, digit]
    return torch.stack([share(kinds[group == value], len(toks)) for value in (0, 1)])


CARRY_OUTCOMES = Exercise(
    carry.carry_outcomes,
    _outcome_cases,
    _SHARES,
    points=2,
    difficulty=2,
    minutes=15,
    hints=(
        "`data.split(toks)` gives the digits of A, B and C, and `data.carries(toks)` the carry "
        "into each column. All are `[batch, digit]`, like `predicted`.",
        "Make one Boolean column for each of the four outcomes. The mean of Booleans, as floats, "
        "is a share, and torch's mean over no rows is already NaN.",
    ),
    mistakes=(
        Mistake(
            "measured from the true digit",
            "You measure the prediction from the true answer digit, which includes the carry. "
            "Measure it from A + B, so that a column means the same in both rows.",
            partial(_outcomes, offsets=lambda p, total, c: (p - c) % 10),
        ),
        in_variants(
            "difference not wrapped",
            "Your difference can be negative. Digits wrap round: predicting 0 where A + B is 9 "
            "is one too many. Take the remainder mod 10 of the whole difference.",
            _SHARES,
            *(
                partial(_outcomes, offsets=offsets, only_2_to_8=only_2_to_8)
                for offsets in (lambda p, total, c: p - total % 10, lambda p, total, c: p - total)
                for only_2_to_8 in (False, True)
            ),
        ),
        Mistake(
            "wrong sign",
            "Your columns for one too many and one too few have changed places. Check which way "
            "round you subtract.",
            partial(_outcomes, offsets=lambda p, total, c: (total - p) % 10),
        ),
        Mistake(
            "carry out, not in",
            "You group the sums by whether this column makes a carry. What moves this digit is "
            "the carry that it receives, from the column on its right.",
            partial(_outcomes, carried=lambda total: total > 9),
        ),
        Mistake(
            "chained carries missed",
            "You count a carry only if the next column's own digits add to 10 or more. A column "
            "that adds to 9 also passes on a carry that it receives.",
            partial(_outcomes, carried=lambda total: torch.nn.functional.pad(total > 9, (-1, 1))),
        ),
        Mistake(
            "shares of the whole batch",
            "Your eight numbers add up to 1. Each row is a share of its own group of sums, so "
            "each row adds up to 1.",
            partial(_outcomes, share=lambda rows, batch: rows.sum(0) / batch),
        ),
        Mistake(
            "zeros for an empty row",
            "A row without sums should be NaN. Zeros would claim a measurement that was not made.",
            lambda *args: _outcomes(*args).nan_to_num(),
        ),
    ),
)

# turn_angle


def _angle_cases(draw: Draw) -> Iterator[Case]:
    """No turn is near 0 or pi, where rounding could decide its sign, but for those of exactly 0."""

    def points(angle: Tensor) -> Tensor:
        length = 0.2 + 2 * draw.randn(*angle.shape, 1).abs()
        return length * torch.stack([angle.cos(), angle.sin()], -1)

    for shape in ((), (7,), (5, 3), (60,), (503,)):
        start = math.tau * torch.rand(shape, generator=draw.rng)
        turn = (0.1 + 2.9 * torch.rand(shape, generator=draw.rng)) * draw.randn(*shape).sign()
        yield dict(before=points(start), after=points(start + turn))
    unturned = points(math.tau * torch.rand(200, generator=draw.rng))
    yield dict(before=unturned, after=2 * unturned, _unturned=True)


class _CloseAngles(Close):
    """An arccosine is a fair method, though near 0 it keeps only half of a float's digits."""

    def __call__(self, actual: Any, expected: Tensor, case: Case) -> Mismatch | None:
        if "_unturned" not in case:
            return super().__call__(actual, expected, case)
        if isinstance(actual, Tensor) and actual.isnan().any():
            return Mismatch(
                Stage.VALUES,
                "A point that does not turn gets NaN. Rounding can take its cosine just past 1, "
                "where there is no arccosine.",
            )
        return Close(atol=math.sqrt(self.atol))(actual, expected, case)


_ANGLES = _CloseAngles(atol=1e-4)


def _bearing_change(before: Tensor, after: Tensor) -> Tensor:
    return after[..., 1].atan2(after[..., 0]) - before[..., 1].atan2(before[..., 0])


def _turn(before: Tensor, after: Tensor) -> Tensor:
    return (_bearing_change(before, after) + math.pi) % math.tau - math.pi


TURN_ANGLE = Exercise(
    carry.turn_angle,
    _angle_cases,
    _ANGLES,
    points=2,
    difficulty=2,
    minutes=10,
    hints=(
        "`torch.atan2(y, x)` is the angle of the point $(x, y)$, in the right quadrant. Index "
        "with `[..., 0]` to allow any batch shape.",
        "Either subtract two such angles and wrap the result, or find the sine and cosine of the "
        "turn itself: the cross and dot products give them, times the same positive number.",
    ),
    mistakes=(
        Mistake(
            "not wrapped",
            "You subtract two angles, but do not wrap the result. A small step across the "
            "negative x axis then looks like nearly a whole turn the other way.",
            _bearing_change,
        ),
        Mistake(
            "wrong sign",
            "Your turns are clockwise. From (1, 0) to (0, 1) is +pi/2. Check the order of before "
            "and after, and that atan2 gets y first.",
            lambda before, after: _turn(after, before),
        ),
        Mistake(
            "atan2's arguments swapped",
            "You get pi/2 minus the turn, so a point that stays put seems to turn by a right "
            "angle. atan2 takes the sine's part first, and then the cosine's.",
            lambda *args: _turn(*args).cos().atan2(_turn(*args).sin()),
        ),
        Mistake(
            "unsigned angle",
            "Your angles are never negative. The dot product alone tells how far apart two "
            "directions are, but not which way round: adding 1 would look like taking 1 away.",
            lambda *args: _turn(*args).abs(),
            lambda actual, true, case: "_unturned" in case or not _ANGLES(actual, true.abs(), case),
        ),
        Mistake(
            "wrapped to a whole turn",
            "Your angles run from 0 to 2 pi, so a slight clockwise turn looks huge and would "
            "spoil any mean. Wrap them to lie between -pi and pi.",
            lambda *args: _turn(*args) % math.tau,
        ),
        Mistake(
            "atan for atan2",
            "Turns of more than a right angle come out wrong. The arctangent of a ratio cannot "
            "tell a direction from its opposite; it needs the two numbers separately.",
            lambda *args: _turn(*args).tan().atan(),
        ),
        Mistake(
            "degrees",
            "Your angles are in degrees. Give radians, to compare with pi/5.",
            lambda *args: _turn(*args).rad2deg(),
        ),
    ),
)

# logit_lens


def _lens_cases(draw: Draw) -> Iterator[Case]:
    small, wide, deep, shared = draw.models
    few = [(small, 0, 7), (wide, 0, 7), (wide, 1, 7), (deep, 1, 7), (shared, 0, 7)]
    for model, layer, size in (*few, (tiny_adder(draw), 0, 1009)):
        toks = draw.toks(model, size)
        plain = _lens_by_hand(model.load(), toks, layer, correction=0)
        yield dict(model=model, toks=toks, layer=layer, _without_epsilon=plain)


class _CloseToEither(Close):
    """Accepts results with or without LayerNorm's epsilon, which only guards a division."""

    def __call__(self, actual: Any, expected: Tensor, case: Case) -> Mismatch | None:
        if not super().__call__(actual, case["_without_epsilon"], case):
            return None
        return super().__call__(actual, expected, case)


def _lens_by_hand(model: TransformerBridge, toks: Tokens, layer: int, *, correction: int) -> Tensor:
    x = _support.activation(model, toks, layer, "hook_resid_post")[:, _support.answers(model)]
    centred = x - x.mean(-1, keepdim=True)
    return model.unembed(centred / x.std(-1, correction=correction, keepdim=True)).detach()


def _lens(
    model: TransformerBridge,
    toks: Tokens,
    layer: int,
    *,
    hook: str = "hook_resid_post",
    normalise: bool = True,
    shift: int = 0,
) -> Tensor:
    residual = _support.activation(model, toks, layer, hook).roll(-shift, 1)[
        :, _support.answers(model)
    ]
    return model.unembed(model.ln_final(residual) if normalise else residual)


LOGIT_LENS = Exercise(
    carry.logit_lens,
    _lens_cases,
    _CloseToEither(atol=5e-4, rtol=1e-4),
    points=2,
    difficulty=2,
    minutes=10,
    hints=(
        'The stream after a layer is `cache[f"blocks.{layer}.hook_resid_post"]`.',
        "`model.ln_final` and `model.unembed` are modules: call them on any tensor whose last "
        "axis is `d_model`. For the last layer your result should equal the model's own logits.",
    ),
    mistakes=(
        Mistake(
            "LayerNorm left out",
            "You unembed the raw residual stream. The model normalises it first, and the lens "
            "must read as the model does.",
            partial(_lens, normalise=False),
        ),
        Mistake(
            "unbiased standard deviation",
            "Your normalised stream is slightly too short. torch's std and var divide by "
            "d_model - 1 unless told otherwise, and LayerNorm divides by d_model. You can also "
            "call model.ln_final.",
            partial(_lens_by_hand, correction=1),
        ),
        Mistake(
            "unembedding bias left out",
            "Each token's logit is off by a constant. The unembedding has a bias as well as W_U.",
            lambda model, *args: _lens(model, *args) - model.b_U,
        ),
        Mistake(
            "stream before the layer",
            "You read the residual stream as it enters the layer, before its heads have written.",
            partial(_lens, hook="hook_resid_pre"),
        ),
        Mistake(
            "layer's output alone",
            "You unembed only what this layer adds. The residual stream also holds the "
            "embeddings and what earlier layers wrote.",
            partial(_lens, hook="hook_attn_out"),
        ),
        Mistake(
            "logits not shifted by one",
            "You keep the positions that hold the answer's digits. Each digit is predicted one "
            "position before it stands, the first of them at `=`.",
            partial(_lens, shift=1),
        ),
    ),
)
