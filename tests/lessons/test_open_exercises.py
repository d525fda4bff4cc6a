"""The open exercises of 09_paths and 11_gpt2: a seed changes the answer, but no method's score."""

import pytest
import torch

from graders._catalogue import SHIPPED
from graders._catalogue.proof import verdict
from graders._judge.answer_key import key_for
from graders._judge.cases import arguments
from graders._judge.outcome import Outcome
from graders._lessons.gpt2 import attention
from graders._lessons.paths import circuit, steering
from sumtrans import load_model
from tests.lessons.proof import proof_of

SEEDS = (None, 1, 2)


def reports(name, method):
    """What the experiment says of a method, on each case, for each seed."""
    exercise = SHIPPED.exercise(name)
    keys = (key_for(exercise, seed) for seed in SEEDS)
    return [
        [
            exercise.compare(method(**arguments(case)), expected, case).message
            for case, expected in zip(key.cases, key.expected, strict=True)
        ]
        for key in keys
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["column_twins", "carry_vector", "small_circuit", "query_nudge", "name_donors"]
)
def test_the_public_results_do_not_pass_in_a_course(name):
    public, hidden = (key_for(SHIPPED.exercise(name), seed) for seed in (None, 1))
    assert public.failure([Outcome(value) for value in public.expected]) is None
    assert hidden.failure([Outcome(value) for value in public.expected])


@pytest.mark.slow
def test_a_borderline_vector_scores_the_same_in_every_course():
    first, *others = reports("carry_vector", lambda **case: 0.55 * steering.carry_vector(**case))
    assert all(other == first for other in others)


@pytest.mark.slow
def test_a_borderline_nudge_scores_the_same_in_every_course():
    found = reports("query_nudge", lambda **case: 0.3 * attention.query_nudge(**case))
    first, *others = ([text.partition("The worst")[0] for text in texts] for texts in found)
    assert all(other == first for other in others)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_search_that_needs_one_head_before_another_fails_in_every_course(seed):
    sizes, solution = load_model().W_Q[0].norm(dim=(1, 2)), proof_of("small_circuit").solution

    def search(model, toks, digit):
        order = [int((sizes - head.norm()).abs().argmin()) for head in model.W_Q[0]]
        is_lucky = order.index(2) < order.index(1)
        return solution(model, toks, digit) if is_lucky else []

    assert "With your 0 sites" in verdict(SHIPPED.exercise("small_circuit"), search, seed).message


def test_the_circuit_lies_far_from_the_threshold():
    key = key_for(SHIPPED.exercise("small_circuit"), 1)
    for case, found in zip(key.cases, key.expected, strict=True):
        sites = set(map(tuple, found))
        assert circuit._right(sites, case) > 0.9 * 64
        assert max(circuit._right(sites - {site}, case) for site in sites) < 0.65 * 64


@pytest.mark.parametrize(
    ("name", "result", "words"),
    [
        ("small_circuit", lambda *args: [(2, 11)], "list of (layer, head, pos)"),
        ("small_circuit", lambda *args: [(0, 2, "C1")], "pos 0 to 13"),
        ("small_circuit", lambda *args: [], "With your 0 sites"),
        ("carry_vector", lambda *args: torch.zeros(48), "in 0 of"),
        ("carry_vector", lambda *args: torch.full((48,), 3e38), "the goal is 90%"),
        ("column_twins", lambda toks, digit: toks + 0.5, "of torch.int64"),
        ("column_twins", lambda toks, digit: toks * -100, "differs outside that column"),
        ("name_donors", lambda toks, *args: toks + 100, "not a name"),
        ("query_nudge", lambda _, toks, *args: torch.full((len(toks), 16), 3e38), "less than 90%"),
        ("logit_diff", lambda *args: 0.0, "No gradient"),
    ],
)
def test_a_wild_result_gets_a_plain_message(name, result, words):
    assert words in verdict(SHIPPED.exercise(name), result).message
