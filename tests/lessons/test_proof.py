"""A seeded part of the proof. `python -m tests.lessons.proof` is the whole."""

import ast
import random

import pytest

from graders._catalogue import SHIPPED
from graders._catalogue.proof import verdict
from graders.authoring import Experiment
from tests.lessons import solved
from tests.lessons.proof import PROVED, proof_of

each_seed = pytest.mark.parametrize("seed", [None, 1])


@pytest.fixture(scope="module", params=[name for names in PROVED.values() for name in names])
def proof(request):
    """At this scope an exercise's tests run together, while its keys and models are cached."""
    if request.param == "greater_than_circuit":
        request.getfixturevalue("gpt2_downloaded")
    return proof_of(request.param)


@pytest.mark.parametrize("lesson", PROVED)
def test_the_solutions_pass(lesson):
    """Experiments, which may train a model, are left to the slow tests."""
    for proof in map(proof_of, PROVED[lesson]):
        if not isinstance(proof.exercise.compare, Experiment):
            found = verdict(proof.exercise, proof.solution)
            assert found.status == "passed", f"{proof.exercise.name}: {found.message}"


@pytest.mark.slow
@each_seed
def test_right_answers_in_other_styles_pass(proof, seed):
    assert proof.refused_answers(seed) == []


@pytest.mark.slow
@each_seed
def test_each_mistake_gets_its_own_diagnosis(proof, seed):
    assert proof.misdiagnosed_mistakes(seed) == []


@pytest.mark.slow
def test_mutants_that_behave_differently_are_rejected(proof):
    is_experiment = isinstance(proof.exercise.compare, Experiment)
    sample = random.Random(0).sample(
        proof.mutants, min(2 if is_experiment else 6, len(proof.mutants))
    )
    fates = {mutant.change: proof.fate(mutant) for mutant in sample}
    assert is_experiment or "rejected" in fates.values()
    assert "escaped" not in fates.values(), fates


@pytest.mark.slow
def test_the_reference_itself_earns_nothing(proof):
    exercise = proof.exercise
    for function in (exercise.reference, lambda *args, **named: exercise.reference(*args, **named)):
        found = verdict(exercise, function)
        assert (found.points, found.mistake) == (0, "calls the reference")


@pytest.mark.parametrize("lesson", PROVED)
def test_each_exercise_has_hints_mistakes_an_example_and_other_styles(lesson):
    for name in PROVED[lesson]:
        exercise, definition = (
            SHIPPED.exercise(name),
            ast.parse(solved.solution_source(name)).body[-1],
        )
        assert exercise.hints, name
        assert len(exercise.mistakes) >= (3 if len(definition.body) > 2 else 1), name
        assert len({m.message for m in exercise.mistakes}) == len(exercise.mistakes), name
        assert ">>>" in ast.get_docstring(definition), name
        assert len(proof_of(name).right_answers) >= 3, name
