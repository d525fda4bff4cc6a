"""The exercises of 02_ablation."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._judge.cases import Case, Draw
from graders._judge.compare import Close
from graders._judge.exercise import Exercise, Mistake
from sumtrans import ablation, predictions
from sumtrans._types import Tokens

LESSON = "02_ablation"

# ablation_loss


def _loss_cases(draw: Draw) -> Iterator[Case]:
    small, wide, deep, shared = draw.models
    yield dict(model=small, toks=draw.toks(small), layer=0, head=1, pos=5)
    yield dict(model=wide, toks=draw.toks(wide), layer=1, head=2, pos=8, mode="read")
    yield dict(model=deep, toks=draw.toks(deep), layer=0, head=1, pos=12, mode="read")
    yield dict(model=shared, toks=draw.toks(shared, 20), layer=1, head=0, pos=10, mode="write")


def _rise(
    model: TransformerBridge,
    toks: Tokens,
    layer: int,
    head: int,
    pos: int,
    mode: str = "write",
    *,
    ablate: Callable[[Tensor, int, int], Tensor] = ablation.mean_ablate,
    read: Sequence[str] = "qkv",
) -> Tensor:
    """The right answer, with the parts that learners get wrong left open."""
    hooks = [
        (f"blocks.{layer}.attn.hook_{name}", lambda x, hook: ablate(x, head, pos))
        for name in (read if mode == "read" else "z")
    ]
    ablated = predictions.digit_losses(model.run_with_hooks(toks, fwd_hooks=hooks), toks)
    return (ablated - predictions.digit_losses(model(toks), toks)).mean(0)


def _zeroed(activation: Tensor, head: int, pos: int) -> Tensor:
    ablated = activation.clone()
    ablated[:, pos, head] = 0
    return ablated


ABLATION_LOSS = Exercise(
    LESSON,
    ablation.ablation_loss,
    _loss_cases,
    Close(atol=1e-4, rtol=1e-4),
    points=3,
    difficulty=3,
    minutes=20,
    hints=("A hook is a function `(activation, hook)` that returns the activation to use.",),
    mistakes=(
        Mistake(
            "zero instead of mean",
            "You put zeros in the head's place. Zero also removes the constant that later layers "
            "count on; mean ablation removes only what differs from sum to sum.",
            partial(_rise, ablate=_zeroed),
        ),
        Mistake(
            "query left out",
            "Your read ablation leaves the query alone, so the head still reads this position "
            "when it decides where to look.",
            partial(_rise, read="kv"),
        ),
        Mistake(
            "wrong sign",
            "You subtract the wrong way round. A site that matters makes the loss rise.",
            lambda *args: -_rise(*args),
        ),
    ),
    off_limits=(ablation.ablation_sweep,),
)

EXERCISES = (ABLATION_LOSS,)
