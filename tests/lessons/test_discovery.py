"""Lesson 16's circuit is judged on GPT-2: for credit in part, and held where GPT-2 is missing."""

import huggingface_hub.constants
import pytest

from graders._catalogue.proof import verdict
from graders._lessons.discovery import years
from graders._lessons.discovery.goals import GREATER_THAN_CIRCUIT
from graders.authoring import Draw
from tests.lessons.answers.discovery import solved_circuit


def judged(result):
    return verdict(GREATER_THAN_CIRCUIT, lambda: result)


def test_without_the_download_it_is_held(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    for name in "_gpt2", "_task", "faithfulness":
        monkeypatch.setattr(years, name, getattr(years, name).__wrapped__)
    found = judged([("embed", "logits")])
    assert found.status == "unjudged" and "GPT-2 is not downloaded" in found.message


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("embed logits", "Return a list"),
        ([(5, 1)], "a list of (sender, receiver)"),
        ([("embed", f"mlp{i}") for i in range(61)], "61 edges, and the budget is 60"),
        ([("logits", "embed")], "The logits send nothing"),
        ([("mlp0", "logits")], "No path in your circuit"),
    ],
)
def test_what_is_no_circuit_earns_nothing(result, message):
    found = judged(result)
    assert found.points == 0 and message in found.message


def test_a_course_uses_other_sentences_than_the_public_ones():
    def sentences(seed):
        spans = years.draw_spans(Draw(seed, "greater_than_circuit"))
        assert len(spans) == 32
        return {text.split(" ", 2)[2] for text, _ in spans}

    assert not sentences(None) & sentences(1)


@pytest.mark.slow
def test_credit_follows_faithfulness(gpt2_downloaded):
    found = judged([edge for edge in solved_circuit() if "mlp11" not in edge])
    assert 0 < found.points < GREATER_THAN_CIRCUIT.points / 2
    assert "the goal is 0.77" in found.message
    assert "no edge ('12.0', 'logits')" in judged([("embed", "logits"), ("12.0", "logits")]).message
