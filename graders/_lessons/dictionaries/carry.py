"""An open exercise: tune a dictionary until one latent is the carry."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.dictionaries.symptoms import by_symptom
from graders.authoring import Adder, Case, Draw, Exercise, Experiment, Mismatch, Stage
from sumtrans import data, dictionaries, directions
from sumtrans.dictionaries import TopKDictionary

_PLACE = directions.Place("blocks.0.hook_resid_post", "C1")
_LEAST_EXPLAINED, _GOAL = 0.75, 0.85
_MOST_LATENTS = 4096


def stream(toks: Tensor) -> Tensor:
    """The course's model's stream where the lesson reads it."""
    return directions.read(Adder("default").load(), toks, _PLACE)


def find_carry_latent(model: TransformerBridge, toks: Tensor, k: int) -> tuple[TopKDictionary, int]:
    """Train small dictionaries until one has a latent for the carry, as about half do."""
    for seed in range(12):
        pair = _trained(model, toks, k, k + 1, seed, steps=600)
        if _accuracy(model, toks[:600], *pair) > 0.95:
            break
    return pair


def _trained(
    model: TransformerBridge, toks: Tensor, k: int, n_latents: int, seed: int = 0, steps: int = 200
) -> tuple[TopKDictionary, int]:
    x = directions.read(model, toks, _PLACE)
    dictionary = dictionaries.train_autoencoder(x, n_latents, k, steps=steps, seed=seed)
    return dictionary, int(_shifts(dictionary, x, toks).argmax())


def _shifts(dictionary: TopKDictionary, x: Tensor, toks: Tensor) -> Tensor:
    """How far each latent's part of the reconstruction moves with the carry."""
    moved = directions.mean_difference(dictionary.encode(x), data.carries(toks)[:, 2])
    return moved.abs() * dictionary.W_dec.norm(dim=1)


def _accuracy(model: TransformerBridge, toks: Tensor, one: TopKDictionary, latent: int) -> float:
    swap = partial(dictionaries.swap_latents, one, latents=[latent])
    return directions.interchange_accuracy(model, toks, toks.roll(1, 0), 2, _PLACE, swap)


def _cases(draw: Draw) -> Iterator[Case]:
    yield dict(model=draw.shared, toks=draw.toks(4, 3000), k=3, _fresh=draw.toks(4, 800))


def _parsed(result: Any, k: int) -> tuple[TopKDictionary, int] | None:
    """The dictionary and the latent, if the result is a pair of those."""
    match result:
        case [{"b_enc": Tensor() as bias} as weights, int() | Tensor() as latent]:
            n_latents, number = bias.numel(), torch.as_tensor(latent).flatten().tolist()
        case _:
            return None
    if not k <= n_latents <= _MOST_LATENTS or len(number) != 1 or number[0] not in range(n_latents):
        return None
    with torch.random.fork_rng(devices=[]):
        dictionary = TopKDictionary(48, n_latents, k).requires_grad_(False)
    for name, own in dictionary.state_dict().items():
        given = weights.get(name)
        if not isinstance(given, Tensor) or given.shape != own.shape or not given.isfinite().all():
            return None
        own.copy_(given)
    return dictionary, int(number[0])


def _explained(dictionary: TopKDictionary, toks: Tensor) -> float:
    x = stream(toks)
    return dictionaries.variance_explained(x, dictionary(x))


def _moves_the_carry(result: Any, case: Case) -> Mismatch | str | None:
    if (pair := _parsed(result, case["k"])) is None:
        return Mismatch(
            Stage.TYPE,
            "The result should be a pair: a TopKDictionary for 48 numbers, with finite weights and "
            f"at most {_MOST_LATENTS} latents, and the number of one of those latents.",
        )
    dictionary, latent = pair
    explained = _explained(dictionary, case["_fresh"])
    accuracy = _accuracy(case["model"].load(), case["_fresh"], dictionary, latent)
    if explained >= _LEAST_EXPLAINED and accuracy >= _GOAL:
        return None
    return (
        f"With k = {case['k']}, your {dictionary.n_latents} latents explain {explained:.1%} of the "
        f"variance; {_LEAST_EXPLAINED:.0%} is needed. Latent {latent} has an interchange accuracy "
        f"of {accuracy:.1%}; {_GOAL:.0%} is needed."
    )


def _symptom(result: Any, case: Case) -> str | None:
    if (pair := _parsed(result, case["k"])) is None:
        return None
    (dictionary, latent), toks = pair, case["_fresh"]
    if _explained(dictionary, toks) < _LEAST_EXPLAINED:
        return "poor reconstruction"
    if dictionary.n_latents >= 16:
        return "the carry is split"
    shifts = _shifts(dictionary, stream(toks), toks)
    return "another latent" if shifts[latent] < shifts.max() / 2 else None


def _least_moved(model: TransformerBridge, toks: Tensor, k: int) -> tuple[TopKDictionary, int]:
    dictionary, _ = _trained(model, toks, k, 2 * k)
    return dictionary, int(_shifts(dictionary, stream(toks), toks).argmin())


FIND_CARRY_LATENT = Exercise(
    find_carry_latent,
    _cases,
    Experiment(_moves_the_carry),
    points=3,
    difficulty=3,
    minutes=25,
    hints=(
        "Write the experiment first. Then try sizes far apart, in both directions from 64.",
        "Why would a dictionary spend six latents on one variable? What would stop it?",
        "Even the best sizes work only about half of the time. Let your function test what it has "
        "trained, and train again if it must. Which latent's mean moves most with the carry?",
    ),
    mistakes=by_symptom(
        _symptom,
        (
            "the carry is split",
            "Your dictionary reconstructs well, but it has latents enough to share the carry among "
            "several. Then it is unlikely that one of them can move it alone.",
            partial(_trained, n_latents=48),
        ),
        (
            "poor reconstruction",
            "Your dictionary misses too much of the stream. Is it trained at PLACE, with the given "
            "k, for long enough, and with enough latents?",
            partial(_trained, n_latents=6, steps=3),
        ),
        (
            "another latent",
            "Your latent hardly moves with the carry into C2, and another in the same dictionary "
            "does. A latent for the carry's absence serves as well, so compare sizes, not signs.",
            _least_moved,
        ),
    ),
)
