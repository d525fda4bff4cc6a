"""Find the circuit of any addition model, and measure how much of the model it accounts for."""

import math
from dataclasses import dataclass
from itertools import product

import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from sumtrans import _checks, _forward, _patching
from sumtrans._patching import Sites
from sumtrans._types import Site, Tokens
from sumtrans.chains import chain_sweep
from sumtrans.data import carries, split
from sumtrans.predictions import answer_logits

__all__ = ["CARRY_THRESHOLD", "CHAIN_THRESHOLD", "SUM_THRESHOLD", "Completeness", "carry_scores",
           "completeness", "find_carry_sites", "find_chain_sites", "find_circuit",
           "find_digit_circle", "find_sum_sites", "loss_recovered", "sum_scores"]  # fmt: skip

CARRY_THRESHOLD = 0.7
SUM_THRESHOLD = 0.25
CHAIN_THRESHOLD = 0.25


@dataclass(frozen=True)
class Completeness:
    """How a model does when only a circuit is kept, and every other site is resampled."""

    recovered: float
    """As `loss_recovered`."""
    accuracy: float
    """The share of answer digits that are right."""
    random_recovered: float
    """The control: the mean over random circuits with as many sites in each layer."""
    random_accuracy: float


def carry_scores(model: TransformerBridge, toks: Tokens) -> Float[Tensor, "head pos answer_digit"]:
    """How often a digit takes its donor's carry when one site of layer 0 is resampled.

    Row i's donor is row i - 1, as in `carry.ablated_logits`. Take the rows whose carry into the
    digit differs from their donor's. The score is the share of them whose prediction is
    (A + B + the donor's carry) mod 10, with their own A and B. Without such rows it is 0.
    """
    predicted = _resampled_predictions(model, toks)
    a, b, _ = split(toks)
    donated = carries(toks).roll(1, 0)
    differs = donated != carries(toks)
    follows = (predicted == (a + b + donated) % 10) & differs
    return follows.sum(2) / differs.sum(0).clamp(min=1)


def sum_scores(model: TransformerBridge, toks: Tokens) -> Float[Tensor, "head pos answer_digit"]:
    """How often a digit breaks, by more than a carry, when one site of layer 0 is resampled.

    The score is the share of all rows in which the clean model has the digit right, and the
    resampled one predicts neither (A + B) mod 10 nor (A + B + 1) mod 10.
    """
    predicted = _resampled_predictions(model, toks)
    a, b, c = split(toks)
    broken = (predicted != (a + b) % 10) & (predicted != (a + b + 1) % 10)
    return (broken & (answer_logits(model, toks).argmax(-1) == c)).float().mean(2)


def find_carry_sites(model: TransformerBridge, toks: Tokens) -> list[tuple[int, int]]:
    """The sorted (head, pos) of layer 0 whose `carry_scores` exceed 0.7 for some answer digit."""
    return _above(carry_scores(model, toks).amax(-1), CARRY_THRESHOLD)


def find_sum_sites(model: TransformerBridge, toks: Tokens) -> list[tuple[int, int]]:
    """The sorted (head, pos) of layer 0 whose `sum_scores` exceed 0.25 for some answer digit."""
    return _above(sum_scores(model, toks).amax(-1), SUM_THRESHOLD)


def find_chain_sites(model: TransformerBridge) -> list[tuple[int, int]]:
    """The sorted (head, pos) of layer 0 above 0.25 in some `chain_sweep` of length 2 or more."""
    n = _checks.num_digits(model)
    chains = [(digit, length) for digit in range(n) for length in range(2, n - digit)]
    sweeps = (chain_sweep(model, *chain)[0] for chain in chains)
    return sorted({site for sweep in sweeps for site in _above(sweep, CHAIN_THRESHOLD)})


@torch.no_grad()
def find_digit_circle(model: TransformerBridge) -> Float[Tensor, "d_model 2"]:
    """Two orthonormal directions on which digit d's unembedding lies near the angle 2 pi d / 10.

    Let M = W_U[:, :10] @ T, where row d of T is (cos, sin) of that angle. The result is the
    orthonormal pair nearest to M: U @ Vh of its thin SVD. Every model has such a pair, so see
    `svd.plane_share` and `svd.digits_in_order` for whether its digits do form a circle.
    """
    angles = torch.arange(10).to(model.W_U) * math.tau / 10
    target = torch.stack([angles.cos(), angles.sin()], dim=1)
    u, _, vh = torch.linalg.svd(model.W_U[:, :10] @ target, full_matrices=False)
    return u @ vh


def find_circuit(model: TransformerBridge, toks: Tokens) -> list[Site]:
    """The carry, sum and chain sites of layer 0, and all later heads where the answer is predicted.

    The result is sorted, and empty if layer 0 has no such site.
    """
    found = {*find_carry_sites(model, toks), *find_sum_sites(model, toks), *find_chain_sites(model)}
    if not found:
        return []
    last = _patching.live_sites(model, model.cfg.n_layers - 1)
    later = [(layer, head, pos) for layer in range(1, model.cfg.n_layers) for _, head, pos in last]
    return [(0, head, pos) for head, pos in sorted(found)] + later


def loss_recovered(model: TransformerBridge, toks: Tokens, keep: Sites) -> float:
    """(L_none - L_keep) / (L_none - L_clean): 1 if the sites in `keep` do all the work, 0 if none.

    Each L is the mean loss over all answer digits. For L_keep, every site of every layer that is
    not in `keep` is resampled, as in `carry.ablated_logits`; for L_none, every site is.
    The result is NaN if resampling everything changes nothing, as with a single sum.
    """
    return _keep_only(model, toks, [keep])[0][0]


def completeness(
    model: TransformerBridge, toks: Tokens, keep: Sites, draws: int = 20, seed: int = 42
) -> Completeness:
    """`loss_recovered` and accuracy for a circuit, beside `draws` random circuits of its size.

    Random sites are drawn only from those that can reach an answer digit.
    """
    if draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws}.")
    circuit = {_checks.site(model, site) for site in keep}
    rng = torch.Generator().manual_seed(seed)

    def draw(layer: int) -> list[Site]:
        live = _patching.live_sites(model, layer)
        count = len(circuit.intersection(live))
        return [live[i] for i in torch.randperm(len(live), generator=rng)[:count]]

    layers = range(model.cfg.n_layers)
    randoms = [[site for layer in layers for site in draw(layer)] for _ in range(draws)]
    own, *others = _keep_only(model, toks, [circuit, *randoms])
    return Completeness(*own, *torch.tensor(others).mean(0).tolist())


def _keep_only(
    model: TransformerBridge, toks: Tokens, circuits: list[Sites]
) -> list[tuple[float, float]]:
    """The loss recovered and the accuracy of each circuit."""
    cfg = model.cfg
    every = set(product(range(cfg.n_layers), range(cfg.n_heads), range(cfg.n_ctx)))
    donors = _patching.head_outputs(model, toks).roll(1, 1)

    def measure(keep: Sites) -> tuple[float, float]:
        others = every - {_checks.site(model, site) for site in keep}
        logits = _patching.run(model, toks, others, donors).logits
        right = logits.argmax(-1) == split(toks)[2]
        return float(_forward.digit_losses(logits, toks).mean()), float(right.float().mean())

    worst, clean = measure([])[0], measure(every)[0]
    gap = (worst - clean) or math.nan
    return [((worst - loss) / gap, accuracy) for loss, accuracy in map(measure, circuits)]


def _resampled_predictions(
    model: TransformerBridge, toks: Tokens
) -> Int[Tensor, "head pos batch answer_digit"]:
    """The predicted digits with each site of layer 0 resampled in turn."""
    donors = _patching.head_outputs(model, toks).roll(1, 1)
    clean = answer_logits(model, toks).argmax(-1)
    predicted = clean.repeat(model.cfg.n_heads, model.cfg.n_ctx, 1, 1)
    for site in _patching.live_sites(model, 0):
        predicted[site[1:]] = _patching.run(model, toks, [site], donors).logits.argmax(-1)
    return predicted


def _above(scores: Float[Tensor, "head pos"], threshold: float) -> list[tuple[int, int]]:
    return [(head, pos) for head, pos in (scores > threshold).nonzero().tolist()]
