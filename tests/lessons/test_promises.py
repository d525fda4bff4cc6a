"""Answers that are right on small, plain cases, but break a promise on which a lesson relies."""

import json
from functools import partial
from pathlib import Path

import pytest
import torch

from graders._catalogue import SHIPPED
from graders._catalogue.proof import verdict
from tests.judge import notebook
from tests.lessons import shortcuts
from tests.lessons.proof import proof_of

SHARED = Path(__file__).parents[3] / "shared" / "cases" / "notebooks.json"


def judged(name, shortcut, *args):
    return verdict(SHIPPED.exercise(name), partial(shortcut, proof_of(name).solution, *args))


def first_quick(first, *others):
    return [first, *(pytest.param(name, marks=pytest.mark.slow) for name in others)]


@pytest.mark.parametrize(
    "name",
    first_quick("direct_attribution", "path_patch", "attribution_sweep", "logit_ledger",
                "attention_between", "query_nudge"),
)  # fmt: skip
def test_a_callers_hooks_must_survive(name):
    assert judged(name, shortcuts.resetting_hooks).mistake == "removes the caller's hooks"


@pytest.mark.parametrize("cut", [torch.Tensor.item, torch.Tensor.detach])
def test_a_gradient_must_pass_through_the_metric(cut):
    found = judged("logit_diff", lambda solution, *args: cut(solution(*args)))
    assert found.message.startswith("No gradient passes") and "slip" not in found.message


def test_the_gradient_must_be_the_whole_one():
    def half_detached(logits, pos, right, wrong):
        rows = torch.arange(len(logits))
        return (logits[rows, pos, right] - logits[rows, pos, wrong].detach()).mean()

    assert verdict(SHIPPED.exercise("logit_diff"), half_detached).status == "failed"


def test_a_point_that_does_not_turn_must_have_an_angle():
    def unsigned(before, after):
        return torch.cosine_similarity(before, after, dim=-1).acos()

    def signed(before, after):
        return torch.linalg.det(torch.stack([before, after], -1)).sign() * unsigned(before, after)

    def clamped(before, after):
        angle = torch.cosine_similarity(before, after, dim=-1).clamp(-1, 1).acos()
        return torch.where(torch.linalg.det(torch.stack([before, after], -1)) < 0, -angle, angle)

    exercise = SHIPPED.exercise("turn_angle")
    assert verdict(exercise, clamped).status == "passed"
    assert verdict(exercise, signed).message.startswith("A point that does not turn gets NaN")
    assert verdict(exercise, unsigned).mistake == "unsigned angle"


@pytest.mark.parametrize("name", first_quick("pair_means", "mean_attention", "ablation_loss"))
def test_every_row_must_count(name):
    assert "Look for rows that are left out" in judged(name, shortcuts.first_rows, 100).message


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("name", first_quick("patched_residual", "path_patch"))
def test_every_site_must_count(name, axis):
    assert judged(name, shortcuts.one_site_each, axis).status == "failed"


@pytest.mark.parametrize("name", ["mean_ablate", "find_names", "name_donors", "column_twins"])
def test_a_result_that_goes_on_into_a_model_keeps_its_dtype(name):
    found = judged(name, lambda solution, *args: solution(*args).double())
    assert "not torch.float64" in found.message


@pytest.mark.slow
def test_the_wrong_notebooks_among_the_shared_cases_fail_and_are_told_why():
    if not SHARED.exists():
        pytest.skip("../shared/cases is not here")
    why = {"ablation_sweep": "but not for 503", "path_patch": "only the last of them"}
    for row in json.loads(SHARED.read_text(encoding="utf-8")):
        if not row["passes"]:
            found = notebook.verdict(row["exercise"], row["answer"])
            assert found.points == 0 and why[row["exercise"]] in found.message
