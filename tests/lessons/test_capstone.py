"""The capstone's cases are far from the finders' thresholds, and remembered answers fail them."""

import pytest
import torch

from graders import _catalogue
from graders._judge.cases import arguments
from graders._judge.judge import key_for
from sumtrans import circuits

MARGIN = 0.12
FINDERS = {
    "find_carry_sites": (circuits.carry_scores, circuits.CARRY_THRESHOLD),
    "find_sum_sites": (circuits.sum_scores, circuits.SUM_THRESHOLD),
}
pytestmark = pytest.mark.parametrize("name", FINDERS)


def test_every_course_has_the_same_scores_and_none_is_near_the_threshold(name):
    scores, threshold = FINDERS[name]
    public, hidden = (key_for(_catalogue.find(name), seed).cases for seed in (None, 1))
    for twins in zip(public, hidden, strict=True):
        one, other = (scores(**arguments(case)).amax(-1).sort(0).values for case in twins)
        assert torch.equal(one, other)
        assert (one - threshold).abs().min() > MARGIN, "choose another batch in RIVALS"


def test_the_public_answers_are_wrong_for_every_rival_of_a_course(name):
    public, hidden = (key_for(_catalogue.find(name), seed).expected for seed in (None, 1))
    assert public[0] == hidden[0] == []
    assert all(one and one != other for one, other in zip(public[1:], hidden[1:], strict=True))
