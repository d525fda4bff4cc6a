"""Reading attention by role, and an open exercise: steering it by a query."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.cases import Hooked
from graders._lessons.paths.language import TinyGPT2, gpt2s_and_rows, tokens
from graders.authoring import Behaves, Case, Close, Draw, Exercise, Mistake

_GOAL = 0.9


def attention_between(
    model: TransformerBridge, toks: Tensor, destinations: Tensor, sources: Tensor
) -> Tensor:
    return _by_row(model, toks, destinations, sources).mean(0)


def _patterns(model: TransformerBridge, toks: Tensor) -> Tensor:
    """[batch, layer, head, destination, source]"""
    _, cache = model.run_with_cache(toks, names_filter=lambda name: name.endswith("hook_pattern"))
    return torch.stack([cache["pattern", layer] for layer in range(model.cfg.n_layers)], 1)


def _by_row(
    model: TransformerBridge, toks: Tensor, destinations: Tensor, sources: Tensor
) -> Tensor:
    return _patterns(model, toks)[torch.arange(len(toks)), :, :, destinations, sources]


def _between_cases(draw: Draw) -> Iterator[Case]:
    for model, rows in gpt2s_and_rows(draw):
        toks = tokens(draw, model, rows)
        destinations = 2 + draw.randn(rows).argsort() % 7
        sources = torch.tensor([draw.randint(0, int(end)) for end in destinations])
        yield dict(model=model, toks=toks, destinations=destinations, sources=sources)


ATTENTION_BETWEEN = Exercise(
    attention_between,
    _between_cases,
    Close(atol=1e-4),
    points=1,
    difficulty=2,
    minutes=10,
    hints=(
        '`cache["pattern", layer]` is `[batch, head, destination, source]`.',
        "Index the batch axis with `torch.arange(batch)`, so that it runs in step with the two "
        "tensors of positions. Then look at the shape: where has the batch axis gone?",
    ),
    mistakes=(
        Mistake(
            "source and destination exchanged",
            "You ask how much the source attends to the destination, which lies in its future. "
            "The destination, whose query it is, comes first among the pattern's axes.",
            lambda model, toks, ends, sources: _by_row(model, toks, sources, ends).mean(0),
        ),
        Mistake(
            "every row with every pair",
            "You read each row's positions in all the rows, so the roles are mixed up. A `:` on "
            "the batch axis does not run in step with your indices.",
            lambda model, toks, ends, sources: _patterns(model, toks)[..., ends, sources].mean(
                (0, -1)
            ),
        ),
        Mistake(
            "always from the last position",
            "You look from the last position, whatever `destinations` says. We will need S2 too.",
            lambda model, toks, ends, sources: _by_row(model, toks, ends * 0 - 1, sources).mean(0),
        ),
    ),
)


@dataclass(frozen=True)
class _Mirrored(TinyGPT2):
    """A model with attention as sharp as a trained one's, and some axes of q and k negated."""

    signs: int = 0
    """The seed that chooses them."""

    def build(self) -> TransformerBridge:
        model, rng = super().build(), torch.Generator().manual_seed(self.signs)
        for block in model.blocks:
            signs = 2 * torch.randint(2, (self.n_heads * self.d_head,), generator=rng) - 1
            for linear, factors in ((block.attn.q, 4 * signs), (block.attn.k, signs)):
                linear.weight.mul_(factors[:, None])
                linear.bias.mul_(factors)
        return model


def query_nudge(
    model: TransformerBridge, toks: Tensor, layer: int, head: int, sources: Tensor
) -> Tensor:
    return _solved(model, toks, layer, head, sources)


def _keys(model: TransformerBridge, toks: Tensor, layer: int, head: int) -> tuple[Tensor, Tensor]:
    """The keys, and the last position's query."""
    _, cache = model.run_with_cache(toks, names_filter=lambda name: name.endswith(("_q", "_k")))
    return cache["k", layer][:, :, head], cache["q", layer][:, -1, head]


def _solved(
    model: TransformerBridge, toks: Tensor, layer: int, head: int, sources: Tensor, lead: float = 10
) -> Tensor:
    """The nudge that gives the source's score a lead over all the others."""
    keys, query = _keys(model, toks, layer, head)
    scores = lead * math.sqrt(keys.shape[-1]) * torch.eye(toks.shape[1])[sources]
    return (torch.linalg.pinv(keys) @ scores[..., None])[..., 0] - query


def _nudge_cases(draw: Draw) -> Iterator[Case]:
    """A course's seed only mirrors the axes and reorders the rows, which changes no method's score.

    Each prompt comes once with every source, so that a method must work for all of them.
    """
    plain = _Mirrored(0, 3, 2, 16, draw.seed_for("signs"))
    rng = torch.Generator().manual_seed(0)
    for model, layer, head, seq in ((plain, 0, 1, 5), (Hooked(plain), 1, 0, 7), (plain, 2, 1, 9)):
        toks = torch.randint(50, (4, seq), generator=rng).repeat_interleave(seq, 0)
        order = draw.randn(len(toks)).argsort()
        yield dict(model=model, toks=toks[order], layer=layer, head=head, sources=order % seq)


def _attention(vectors: Tensor, case: Case) -> Tensor:
    """[batch, source]: where the head looks from the last position, once it is nudged."""

    def nudge(q: Tensor, hook: object) -> Tensor:
        q[:, -1, case["head"]] += vectors.to(q)
        return q

    model = case["model"].load()
    with model.hooks(fwd_hooks=[(f"blocks.{case['layer']}.attn.hook_q", nudge)]):
        return _patterns(model, case["toks"])[:, case["layer"], case["head"], -1]


def _on_target(vectors: Tensor, case: Case) -> Tensor:
    return _attention(vectors, case).gather(1, case["sources"][:, None])[:, 0]


def _problem(vectors: Tensor, _: Tensor, case: Case) -> str | None:
    shares = _on_target(vectors, case).nan_to_num(0)
    if shares.min() >= _GOAL - 1e-4:
        return None
    return (
        f"In {int((shares < _GOAL - 1e-4).sum())} of {len(shares)} rows the source gets less than "
        f"{_GOAL:.0%} of the attention. The worst is row {int(shares.argmin())}, with "
        f"{shares.min():.1%}."
    )


def _along_the_key(
    model: TransformerBridge, toks: Tensor, layer: int, head: int, sources: Tensor
) -> Tensor:
    return 20 * _keys(model, toks, layer, head)[0][torch.arange(len(toks)), sources]


def _is_along_the_key(vectors: Tensor, case: Case) -> bool:
    keys, query = _keys(case["model"].load(), case["toks"], case["layer"], case["head"])
    key = keys[torch.arange(len(keys)), case["sources"]]
    return any(torch.cosine_similarity(v, key).min() > 0.99 for v in (vectors, vectors + query))


def _is_too_gentle(vectors: Tensor, case: Case) -> bool:
    attention = _attention(vectors, case)
    wins = attention.argmax(1).equal(case["sources"])
    return wins and float(attention.amax(1).min()) < _GOAL and not _is_along_the_key(vectors, case)


def _known_by(
    name: str, message: str, code: Callable[..., Tensor], sign: Callable[[Tensor, Case], object]
) -> Mistake:
    return Mistake(name, message, code, lambda actual, _, case: bool(sign(actual.float(), case)))


QUERY_NUDGE = Exercise(
    query_nudge,
    _nudge_cases,
    Behaves(_problem),
    points=3,
    difficulty=4,
    minutes=20,
    hints=(
        "The keys do not change, so once you have cached them and the query, you can try any "
        "nudge without running the model. Test your result before you return it.",
        "Which scores would you *like* to see? Scores are linear in the query, and there are no "
        "more keys than dimensions. Solve for it, or use gradient descent until the goal is met.",
    ),
    mistakes=(
        _known_by(
            "along the source's key",
            "You push along the source's own key. That raises its score, but a longer key that "
            "points the same way gains even more. The source must beat all the others.",
            _along_the_key,
            _is_along_the_key,
        ),
        _known_by(
            "too gentle",
            "The source has the highest score in every row, but not by enough. Scores are divided "
            "by the root of d_head, and the softmax shares the rest among all the other positions.",
            partial(_solved, lead=2),
            _is_too_gentle,
        ),
        _known_by(
            "one source for all rows",
            "You send every row's attention to the same position. Each row has its own source.",
            lambda model, toks, layer, head, at: _solved(model, toks, layer, head, at * 0 + at[0]),
            lambda vectors, case: len(_attention(vectors, case).argmax(1).unique()) == 1,
        ),
    ),
)
