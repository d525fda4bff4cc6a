"""An open exercise: the training loop, on planted features and on the adder."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from graders._lessons.dictionaries.carry import stream
from graders._lessons.dictionaries.symptoms import by_symptom
from graders.authoring import Case, Draw, Exercise, Experiment
from sumtrans import dictionaries, superposition
from sumtrans.dictionaries import TopKDictionary, firing_rates, variance_explained

_LEAST_FOUND, _MOST_DEAD = 20, 16
Weights = dict[str, Tensor]


def train_autoencoder(x: Tensor, n_latents: int, k: int) -> TopKDictionary:
    """The library's training on a random seed, so that each call differs, as a learner's does."""
    seed = int(torch.randint(2**31, ()))
    return dictionaries.train_autoencoder(x, n_latents, k, steps=600, seed=seed)


def _cases(draw: Draw) -> Iterator[Case]:
    def case(rows: Tensor, n_latents: int, k: int, **hidden: object) -> Case:
        x, fresh = rows.chunk(2)
        like = draw.model(TopKDictionary, x.shape[1], n_latents, k)
        return dict(x=x.clone(), n_latents=n_latents, k=k, _fresh=fresh, _like=like, **hidden)

    rows, planted = superposition.planted_features(6000, 24, 16, 0.06, draw.seed_for("planted"))
    yield case(rows, 40, 3, _part="planted", _least=0.85, _planted=planted)
    yield case(stream(draw.toks(4, 6000)), 64, 4, _part="adder", _least=0.95)


def _count_dead(dictionary: TopKDictionary, case: Case) -> int:
    return int((firing_rates(dictionary, case["x"]) == 0).sum())


def _is_good(weights: Weights, case: Case) -> str | None:
    dictionary, fresh = case["_like"].with_weights(weights), case["_fresh"]
    explained, dead = variance_explained(fresh, dictionary(fresh)), _count_dead(dictionary, case)
    text = (
        f"Your dictionary explains {explained:.1%} of the variance; {case['_least']:.0%} is needed."
    )
    if "_planted" in case:
        cosines = superposition.feature_recovery(case["_planted"], dictionary.W_dec)
        found = int((cosines > 0.9).sum())
        text += f" It finds {found} features; {_LEAST_FOUND} are needed. {dead} latents are dead."
        reached = found >= _LEAST_FOUND
    else:
        text += f" {dead} latents are dead; {_MOST_DEAD} may be."
        reached = dead <= _MOST_DEAD
    return None if reached and explained >= case["_least"] else text


def _symptom(weights: Weights, case: Case) -> str | None:
    dictionary, x = case["_like"].with_weights(weights), case["x"]
    mean = x.mean(0)
    if variance_explained(x, dictionary(x)) < 0.7:
        halves = (dictionary(x - mean) + mean, dictionary(x - mean), dictionary(x) + mean)
        if max(variance_explained(x, estimate) for estimate in halves) > 0.7:
            return "mean not folded in"
    if _count_dead(dictionary, case) > case["n_latents"] / 4:
        return "many dead"
    return "stopped too early" if _is_good(weights, case) else None


def _uncentred(x: Tensor, n_latents: int, k: int) -> TopKDictionary:
    dictionary = TopKDictionary(x.shape[1], n_latents, k)
    optimiser = torch.optim.Adam(dictionary.parameters(), lr=0.03)
    for _ in range(100):
        batch = x[torch.randint(len(x), (128,))]
        optimiser.zero_grad()
        (dictionary(batch) - batch).square().mean().backward()
        optimiser.step()
    return dictionary


TRAIN_AUTOENCODER = Exercise(
    train_autoencoder,
    _cases,
    Experiment(_is_good),
    points=4,
    difficulty=4,
    minutes=30,
    off_limits=(dictionaries.train_autoencoder,),
    hints=(
        "If every row holds the same large vector, the same few latents win on every row. Train on "
        "rows less their mean, and afterwards fold the mean into the two biases, as in lesson 6.",
        "Adam needs about 600 steps of 256 rows, at a rate that starts near 0.015 and falls to 0. "
        "Call your `revive_latents` every 20 steps or so.",
        r"The score of a raw row must be $(x - \mu) W_\text{enc} + b_\text{enc}$, and its "
        r"reconstruction must have $\mu$ added back.",
    ),
    mistakes=by_symptom(
        _symptom,
        (
            "mean not folded in",
            "Your dictionary works on centred rows, but not on the rows as given. Both biases "
            "must take the mean into account.",
            lambda x, *sizes: dictionaries.train_autoencoder(x - x.mean(0), *sizes, steps=200),
        ),
        (
            "many dead",
            "Much of your dictionary is dead. Are the rows centred while it trains? And do you "
            "revive latents often, and up to the end? Many die again after one revival.",
            _uncentred,
        ),
        (
            "stopped too early",
            "Print your loss as it trains. If it is still falling, take more steps or raise the "
            "rate. If it jumps about, let the rate fall to 0. If it ends low, check how you fold "
            "the mean, and any scale, back into the weights.",
            partial(dictionaries.train_autoencoder, steps=22),
        ),
    ),
)
