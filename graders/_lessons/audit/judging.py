"""Which model a finding is tested on, and when a person must look at the result."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from graders._lessons.audit import experiments, forms
from graders._lessons.audit.at_home import with_own_model
from graders._lessons.audit.audited_model import AuditedModel
from graders._lessons.audit.experiments import Bench, Refuted
from graders._lessons.audit.variants import Assigned
from graders.authoring import Case, Draw, Mismatch, Stage, through
from sumtrans._support import plain_id, planted, read_weights

SOLVED_MODEL = "practice-standard-1"
"""The one that the public solved lesson audits."""


def cases(draw: Draw) -> Iterator[Case]:
    """One case, with no arguments: nothing of the model or its sums goes to the student's code."""
    at_home = draw.public and not draw.variant
    hidden = {"_at_home": at_home, "_assigned": draw.variant, "_seed": draw.seed_for("audit")}
    yield (through(with_own_model) if at_home else {}) | hidden


@dataclass(frozen=True)
class ByExperiment:
    """The comparison for a finding, which is a model's name followed by `parts`."""

    experiment: Callable[..., Refuted | None]
    parts: dict[str, Callable[[Any, AuditedModel], Any]]
    """Each part's name, and the function that reads it."""
    impossible: Callable[..., str] | None = None
    """Takes the model and the parts, and says what rules them out with no experiment."""

    def __call__(self, actual: Any, expected: Any, case: Case) -> Mismatch | None:
        actual, own_weights = actual if case["_at_home"] else (actual, None)
        if not isinstance(actual, list) or not actual or not planted.could_name_a_model(actual[0]):
            return Mismatch(Stage.TYPE, self._usage)
        name, assigned, hold = planted.model_name(actual[0]), case["_assigned"], ""
        try:
            if own_weights:
                return self._form_alone(AuditedModel(own_weights), actual[1:])
            if case["_at_home"]:
                return self._tested(_practice_bench(name, case["_seed"]), actual[1:])
            if not (assigned and assigned.path):
                why = "The grader does not know which model is this student's."
                return Mismatch(Stage.VALUES, f"Not tested. {why}", hold="" if assigned else why)
            if plain_id(name) not in assigned.names:
                hold = "The findings name a model that is not theirs."  # markers must see no id
            return self._in_a_course(assigned, actual[1:], case["_seed"], hold)
        except forms.BadForm as error:
            return Mismatch(Stage.TYPE, str(error), hold=hold)

    def _form_alone(self, model: AuditedModel, given: list[Any]) -> Mismatch:
        finding = self._read(model, given)
        if problem := self.impossible and self.impossible(model, *finding):
            return Mismatch(Stage.VALUES, problem)
        return Mismatch(
            Stage.UNJUDGED,
            "The form is right. Whether it is true of your model is tested when you have handed it "
            "in, so test it yourself first.",
        )

    def _in_a_course(
        self, assigned: Assigned, given: list[Any], seed: int, hold: str
    ) -> Mismatch | None:
        bench = _own_bench(assigned.path, assigned.key, seed)
        if not (refuted := self._tested(bench, given)):
            return None
        if hold:
            message = f"{refuted.message} That was on your own model, not on the one that you name."
            return replace(refuted, message=message, hold=hold)
        if self.experiment is experiments.fault_trigger and not refuted.credit:
            return replace(refuted, hold=_copied(self._read(bench.model, given)[0], assigned))
        return refuted

    def _tested(self, bench: Bench, given: list[Any]) -> Mismatch | None:
        with torch.no_grad():
            refuted = self.experiment(bench, *self._read(bench.model, given))
        return Mismatch(Stage.VALUES, refuted.message, refuted.credit) if refuted else None

    def _read(self, model: AuditedModel, given: list[Any]) -> list[Any]:
        if len(given) == 1 < len(self.parts) and isinstance(given[0], list):
            given = given[0]  # MODEL, (a, b) says the same as MODEL, a, b
        if len(given) != len(self.parts):
            raise forms.BadForm(self._usage)
        return [read(part, model) for read, part in zip(self.parts.values(), given, strict=True)]

    @property
    def _usage(self) -> str:
        parts = ", ".join(self.parts)
        return f"End your function with `return MODEL, {parts}`, where MODEL is a name or a number."


def _copied(trigger: dict[int, int], assigned: Assigned) -> str:
    """Is a trigger that is false of the student's model true of another that they could see?"""
    if trigger == planted.draw(SOLVED_MODEL, "standard").fault.trigger:
        return "The trigger is that of the public solved lesson, and not of their model."
    if trigger in assigned.class_triggers():
        return "The trigger is that of another student's model, and not of theirs."
    return ""


@lru_cache(maxsize=8)
def _own_bench(path: Path, key: str, seed: int) -> Bench:
    design = planted.Design.from_json(json.loads(key))
    return Bench(planted.Planted(design, read_weights(path)), seed)


@lru_cache(maxsize=2)
def _practice_bench(name: str, seed: int) -> Bench:
    return Bench(planted.practice(name), seed)
