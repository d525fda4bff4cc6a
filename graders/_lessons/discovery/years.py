"""Prompts about spans of years, in sentences that the lesson never shows, and GPT-2's verdict."""

from collections.abc import Callable
from functools import cache, lru_cache

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders.authoring import Draw, Unavailable
from sumtrans import edges, patching
from sumtrans.gpt2 import load_gpt2

Spans = tuple[tuple[str, int], ...]
"""Each is a sentence with places for its first year and for the century, and that year."""

_PUBLIC = (
    "The NOUN ran from {} to {}",
    "The NOUN started in {} and finished in {}",
    "That NOUN went on between {} and {}",
    "The NOUN broke out in {} and was over by {}",
)
_HIDDEN = (
    "Their NOUN continued from {} until {}",
    "The NOUN opened in {} and closed in {}",
    "Our NOUN endured from {} through {}",
    "His NOUN stretched from the year {} until the year {}",
)
_NOUNS = ("reign", "feud", "trial", "voyage", "plague", "revolt", "truce", "alliance")


def draw_spans(draw: Draw) -> Spans:
    """Every seed has the same spread of years and nouns, so that none is much harder."""
    spans = []
    for row, sentence in enumerate(_PUBLIC if draw.public else _HIDDEN):
        for decade, noun in enumerate(draw.randn(len(_NOUNS)).argsort().tolist(), 1):
            year = 100 * (16 + (row + decade) % 2) + 10 * decade + draw.randint(0, 10)
            spans.append((sentence.replace("NOUN", _NOUNS[noun]), year))
    return tuple(spans)


@lru_cache(maxsize=64)
def faithfulness(circuit: frozenset[edges.Edge], spans: Spans) -> float:
    toks, donors, metric, whole, empty = _task(spans)
    return (metric(edges.run_circuit(_gpt2(), toks, donors, circuit)) - empty) / (whole - empty)


@cache
def _gpt2() -> TransformerBridge:
    """GPT-2, unprocessed: that changes no circuit, and leaves memory for a notebook's own copy."""
    try:
        return load_gpt2(download=False, process=False)
    except ConnectionError:
        raise Unavailable(
            "GPT-2 is not downloaded. With the internet, run this once: "
            'python -c "from sumtrans.gpt2 import load_gpt2; load_gpt2()"'
        ) from None


@lru_cache(maxsize=4)
def _task(spans: Spans) -> tuple[Tensor, Tensor, Callable[[Tensor], float], float, float]:
    """The prompts, their donors, the metric, and its value on both."""
    gpt2 = _gpt2()
    toks = gpt2.to_tokens([text.format(year, year // 100) for text, year in spans])
    donors = gpt2.to_tokens([text.format(f"{year // 100}01", year // 100) for text, year in spans])
    endings = [gpt2.to_single_token(f"{ending:02}") for ending in range(100)]
    later = torch.arange(100) > torch.tensor([[year % 100] for _, year in spans])

    def metric(logits: Tensor) -> float:
        probabilities = logits[:, -1].softmax(-1)[:, endings]
        return float(probabilities.where(later, -probabilities).sum(1).mean())

    whole, empty = (metric(patching.run_prompts(gpt2, side)) for side in (toks, donors))
    return toks, donors, metric, whole, empty
