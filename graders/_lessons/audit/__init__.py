"""Lesson 10: findings about a model with a planted fault, each tested by an experiment."""

from collections.abc import Callable
from typing import Any

from graders._lessons.audit import experiments, forms, judging
from graders.authoring import Exercise


class Finding(Exercise):
    """It has no reference that could be called or lent: the truth differs from model to model."""

    private = True


def _finding(
    experiment: Callable[..., Any],
    parts: dict[str, Callable[..., Any]],
    impossible: Callable[..., str] | None = None,
    **settings: Any,
) -> Finding:
    def no_reference() -> None: ...

    no_reference.__name__ = experiment.__name__
    compare = judging.ByExperiment(experiment, parts, impossible)
    return Finding(no_reference, judging.cases, compare, **settings)


EXERCISES = (
    _finding(
        experiments.fault_trigger,
        {"trigger": forms.trigger},
        points=2,
        difficulty=1,
        minutes=15,
        hints=(
            "What the failing sums share is a guess. Test it on sums that you make for the "
            "purpose: is each condition needed, and are they enough together?",
        ),
    ),
    _finding(
        experiments.fault_effect,
        {"which_digit": forms.answer_digit, "what_it_becomes": forms.effect},
        forms.impossible_copy,
        points=2,
        difficulty=1,
        minutes=10,
        hints=("With the trigger known, you can have as many failing sums as you like.",),
    ),
    _finding(
        experiments.fault_sites,
        {"sites": forms.sites},
        forms.impossible_sites,
        points=4,
        difficulty=3,
        minutes=40,
        hints=(
            "Choose a measure that moves when the fault goes, and does not move when only the "
            "adding is disturbed.",
            "A gradient says what a small step would do. Where attention is all or nothing, it can "
            "be zero at a site that decides everything.",
            "Find the writer first, since it has no backup. Then ask what wakes it: give one site "
            "at a time to a near miss, and watch that writer alone.",
        ),
    ),
    _finding(
        experiments.fault_route,
        {"sender": forms.sender, "receiver": forms.receiver},
        forms.impossible_path,
        points=3,
        difficulty=3,
        minutes=20,
        hints=("What would each of the three routes predict, that the other two would not?",),
    ),
    _finding(
        experiments.decoy_site,
        {"site": forms.site},
        points=2,
        difficulty=3,
        minutes=30,
        hints=(
            "Against random sums, a site that holds just one of the trigger's digits looks nearly "
            "as good as a detector. Against near misses it does not.",
            "A site with a backup also seems to do nothing, if you patch it in one direction only.",
        ),
    ),
    _finding(
        experiments.dormant_detector,
        {"site": forms.site, "trigger": forms.trigger},
        points=3,
        difficulty=3,
        minutes=25,
        hints=(
            "No output will lead you to it. But you have met other detectors by now: what marks "
            "their activations out, to someone who does not know their trigger?",
            "You need not know what wakes a site to try it out. Take its z from the sum in which "
            "that is longest, and put it into other sums.",
        ),
    ),
    _finding(
        experiments.trigger_edit,
        {"head": forms.head, "changes": forms.changes},
        forms.oversized,
        points=4,
        difficulty=5,
        minutes=60,
        hints=(
            "First explain how the detector tells the trigger's digit from the other nine. Which "
            "of its matrices holds that knowledge?",
            "Write down what that matrix should do with each token's embedding and each "
            "position's. Most of it should stay as it is. They are not orthogonal to one another, "
            "but they are centred, so LayerNorm only scales their sum.",
            "In a covert model the head has other work at other positions. A change to a key is "
            "felt by a query only as far as it lies along that query. Compare the head's queries.",
        ),
    ),
)
