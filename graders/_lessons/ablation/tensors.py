"""The exercises of 02_ablation that take tensors alone."""

from collections.abc import Callable, Iterator
from functools import partial

from torch import Tensor

from graders._lessons.cases import CloseWithDtype
from graders.authoring import Case, Close, Draw, Exercise, Mistake, SameSites
from sumtrans import ablation, data, predictions
from sumtrans._support import Tokens

# digit_losses


def _losses_cases(draw: Draw) -> Iterator[Case]:
    for digits, size in ((2, 7), (3, 7), (6, 1), (2, 503)):
        yield dict(logits=2 * draw.randn(size, 3 * digits + 2, 12), toks=draw.toks(digits, size))
    yield dict(logits=60 * draw.randn(9, 17, 12), toks=draw.toks(5, 9))
    toks = draw.toks(draw.shared, 20)
    yield dict(logits=draw.shared.load()(toks), toks=toks)


def _losses(
    logits: Tensor,
    toks: Tokens,
    *,
    early: int = 1,
    score: Callable[[Tensor], Tensor] = lambda logits: logits.log_softmax(-1),
) -> Tensor:
    """The right answer, with the parts that learners get wrong left open."""
    answer = data.split(toks)[2]
    end = toks.shape[1] - early
    scores = score(logits[:, end - answer.shape[1] : end])
    return -scores.gather(-1, answer[..., None])[..., 0]


def _capped(actual: Tensor, expected: Tensor, case: Case) -> bool:
    """True if the losses are capped, as by log(p + epsilon) with any epsilon."""
    gap = expected - actual
    return bool((gap > -1e-2).all() and (gap[expected < 5] < 1e-2).all() and actual.max() < 110)


DIGIT_LOSSES = Exercise(
    predictions.digit_losses,
    _losses_cases,
    Close(atol=1e-4, rtol=1e-4),
    points=2,
    difficulty=2,
    minutes=10,
    hints=(
        "A sum of `n` digits has `3 * n + 2` tokens. The answer is the last `n` of them, and the "
        "logits that predict it lie one position earlier.",
        "Take `log_softmax` over the vocabulary, then pick the right digit's entry with `gather`. "
        "Its index needs as many axes as the tensor that it picks from.",
    ),
    mistakes=(
        Mistake(
            "logits not shifted",
            "You score each digit against the logits at its own position. Those predict the token "
            "after it: a digit is predicted before the model has seen it.",
            partial(_losses, early=0),
        ),
        Mistake(
            "wrong sign",
            "These are log-probabilities, which are never positive. A loss is never negative, and "
            "grows as the right digit becomes less likely.",
            lambda logits, toks: -_losses(logits, toks),
        ),
        Mistake(
            "logits as log-probabilities",
            "You take the right digit's logit for its log-probability. A logit means something "
            "only beside the other tokens' logits, so normalise over the vocabulary first.",
            partial(_losses, score=lambda logits: logits),
        ),
        Mistake(
            "no logarithm",
            "You negate the probability itself. Cross-entropy is built on its logarithm.",
            partial(_losses, score=lambda logits: logits.softmax(-1)),
        ),
        Mistake(
            "log of a softmax",
            "Right on paper, but a very small probability rounds to 0, and its logarithm is "
            "infinite. Ablated models go there. PyTorch can take both steps at once, safely.",
            partial(_losses, score=lambda logits: logits.softmax(-1).log()),
        ),
        Mistake(
            "loss capped",
            "Your small losses are right, but the large ones stop at a ceiling: an epsilon or a "
            "clamp keeps the logarithm finite by making it wrong. PyTorch can take the softmax and "
            "the logarithm at once, with no need of either.",
            partial(_losses, score=lambda logits: (logits.softmax(-1) + 1e-12).log()),
            _capped,
        ),
        Mistake(
            "softmax over positions",
            "Your softmax runs over the answer's positions. The probabilities that must add to 1 "
            "are those of the twelve tokens at one position.",
            partial(_losses, score=lambda logits: logits.log_softmax(1)),
        ),
        Mistake(
            "averaged too soon",
            "You average over the batch. Keep a loss for each sum and each digit: the caller "
            "decides what to average.",
            lambda logits, toks: _losses(logits, toks).mean(0),
        ),
        Mistake(
            "one loss for all",
            "You return one mean loss, as F.cross_entropy does unless it is told not to reduce. "
            "Keep a loss for each sum and each digit.",
            lambda logits, toks: _losses(logits, toks).mean(),
        ),
    ),
)

# mean_ablate


def _ablate_cases(draw: Draw) -> Iterator[Case]:
    yield dict(activation=draw.randn(7, 8, 3, 5), head=2, pos=1)
    yield dict(activation=draw.randn(7, 11, 4, 6), head=0, pos=draw.randint(4, 11))
    yield dict(activation=draw.randn(2, 17, 9, 11), head=draw.randint(1, 9), pos=0)
    yield dict(activation=draw.randn(1009, 4, 3, 2), head=2, pos=1)
    _, cache = draw.shared.load().run_with_cache(draw.toks(draw.shared, 20))
    yield dict(activation=cache["blocks.0.attn.hook_z"], head=1, pos=draw.randint(9, 14))


def _replaced(activation: Tensor, where: tuple[int | slice, ...], value: Tensor | float) -> Tensor:
    ablated = activation.clone()
    ablated[:, *where] = value
    return ablated


def zeroed(activation: Tensor, head: int, pos: int) -> Tensor:
    return _replaced(activation, (pos, head), 0)


def axes_swapped(activation: Tensor, head: int, pos: int) -> Tensor:
    return _replaced(activation, (head, pos), activation[:, head, pos].mean(0))


def every_position(activation: Tensor, head: int, pos: int) -> Tensor:
    return _replaced(activation, (slice(None), head), activation[:, :, head].mean(0))


def _in_place(activation: Tensor, head: int, pos: int) -> Tensor:
    return activation.copy_(ablation.mean_ablate(activation, head, pos))


MEAN_ABLATE = Exercise(
    ablation.mean_ablate,
    _ablate_cases,
    CloseWithDtype(atol=1e-5, rtol=1e-5),
    points=2,
    difficulty=1,
    minutes=5,
    hints=(
        "Index the activation down to the one site. What is left has shape `[batch, d_head]`: "
        "one vector for each sum.",
        "Start from a `.clone()`. Assigning a `[d_head]` vector to a `[batch, d_head]` slice "
        "broadcasts it to every sum.",
    ),
    mistakes=(
        Mistake(
            "zero instead of mean",
            "You put zeros at the site. That also removes the constant part, on which the rest of "
            "the model may count. Remove only what differs from sum to sum.",
            zeroed,
        ),
        Mistake(
            "mean over the wrong axis",
            "You average over d_head, so each sum still has a value of its own at the site. After "
            "the ablation every sum should hold the same vector there.",
            lambda x, head, pos: _replaced(x, (pos, head), x[:, pos, head].mean(-1, keepdim=True)),
        ),
        Mistake(
            "mean of everything",
            "You average over the batch and d_head at once, which leaves one number. The site's "
            "mean is a vector: tell the mean which axis to run over.",
            lambda x, head, pos: _replaced(x, (pos, head), x[:, pos, head].mean()),
        ),
        Mistake(
            "mean over positions too",
            "Your mean runs over the positions as well as the sums. A head does different work at "
            "each position, so each site has a mean of its own.",
            lambda x, head, pos: _replaced(x, (pos, head), x[:, :, head].mean((0, 1))),
        ),
        Mistake(
            "head and position swapped",
            "You index the position axis with head, and the head axis with pos. The arguments come "
            "in one order and the activation's axes in the other.",
            axes_swapped,
        ),
        Mistake(
            "every position",
            "You ablate the head at every position. A site is one head at one position.",
            every_position,
        ),
        Mistake(
            "every head",
            "You ablate every head at that position. The other heads should keep their vectors.",
            lambda x, head, pos: _replaced(x, (pos,), x[:, pos].mean(0)),
        ),
        Mistake(
            "in place",
            "The values are right, but you write them into the caller's tensor, which would spoil "
            "a cache for every later use. Assigning it to a new name makes no copy.",
            _in_place,
        ),
    ),
)

# top_sites


def _sites_cases(draw: Draw) -> Iterator[Case]:
    def untied(*shape: int) -> Tensor:
        """Evenly spaced values in random order. The one furthest from zero is a fall."""
        ranks = draw.randn(*shape).flatten(0, 1).argsort(0).reshape(shape)
        return (ranks - 0.6 * ranks.max()) / 4

    yield dict(sweep=untied(3, 8, 2), digit=1, k=5)
    yield dict(sweep=untied(4, 11, 3), digit=0, k=1)
    yield dict(sweep=untied(2, 17, 5), digit=3, k=34)
    sweep = ablation.ablation_sweep(draw.shared.load(), draw.toks(draw.shared, 20), 0)
    yield dict(sweep=sweep, digit=2, k=3)


def _top(rises: Tensor, k: int, width: int | None = None) -> list[tuple[int, int]]:
    order = rises.flatten().argsort(descending=True, stable=True)
    return [divmod(site, width or rises.shape[1]) for site in order[:k].tolist()]


TOP_SITES = Exercise(
    ablation.top_sites,
    _sites_cases,
    SameSites(ordered=True),
    points=2,
    difficulty=2,
    minutes=10,
    hints=(
        "Select the digit first, which leaves `[head, pos]`. `topk` and `argsort` work along one "
        "axis, so flatten the two into one. `topk` returns a pair, `(values, indices)`.",
        "In the flattened table each head takes up `seq` entries in a row, so `divmod(i, seq)` "
        "turns a flat index `i` back into a pair. `divmod` takes no tensors: get whole numbers "
        "from the indices with `.tolist()` first.",
    ),
    mistakes=(
        Mistake(
            "ranked by size",
            "You rank by absolute value. A site whose ablation lowers the loss is not one that the "
            "digit depends on: keep the sign.",
            lambda sweep, digit, k: _top(sweep[..., digit].abs(), k),
        ),
        Mistake(
            "least important sites",
            "These are the sites that raise the loss least. Sorting is ascending by default.",
            lambda sweep, digit, k: _top(-sweep[..., digit], k),
        ),
        Mistake(
            "largest last",
            "These are the right sites, from last to first. The largest rise should lead.",
            lambda sweep, digit, k: _top(sweep[..., digit], k)[::-1],
        ),
        Mistake(
            "head and position swapped",
            "Your pairs are (pos, head). Which of the two changes faster along a flattened table?",
            lambda sweep, digit, k: [(pos, head) for head, pos in _top(sweep[..., digit], k)],
        ),
        Mistake(
            "unflattened by the wrong size",
            "You split the flat index by the number of heads. Think how many entries lie between "
            "the start of one head's row and the start of the next.",
            lambda sweep, digit, k: _top(sweep[..., digit], k, len(sweep)),
        ),
        Mistake(
            "all digits together",
            "You rank by the rise over all answer digits. Only the one named by digit counts.",
            lambda sweep, digit, k: _top(sweep.sum(-1), k),
        ),
    ),
)
