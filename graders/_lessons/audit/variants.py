"""A model of their own for each student: how it is made, handed out and put before the judge.

A course loads this file by itself and on every export, so it imports torch only where it must.
"""

import hashlib
import json
import runpy
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from graders._judge.verdict import Verdict
from sumtrans import UserError, _handout

REGISTER = "audit/students.json"  # in the course, beside the folder of the models
MODELS = "models"  # in the hand-out
_CODE = 12  # the digits of its digest by which a file there is named


def variant_id(wish: str) -> str:
    """A name that starts with "practice" would load a practice model."""
    return f"_{wish}" if wish.casefold().startswith("practice") else wish


def make(secret: str, model: str, path: Path) -> dict[str, Any]:
    """Make, check and store one model, and return its key, which takes the secret to remake."""
    from sumtrans._support import planted, save_weights

    made = planted.make_checked(f"{secret}/10_audit/{model}")
    save_weights(path, made.weights, {})
    return json.loads(json.dumps(asdict(made.design)))


@cache
def _truth() -> dict[str, Any]:
    """Importing it would import the whole lesson."""
    return runpy.run_path(str(Path(__file__).with_name("truth.py")))


@dataclass(frozen=True)
class Assigned:
    """The variant on which one student's audit is judged. Its repr holds no key."""

    model_id: str = ""
    digest: str = ""  # of its file
    problem: str = ""  # why the student has no model
    path: Path | None = field(default=None, repr=False)
    names: frozenset[str] = field(default=frozenset(), repr=False)  # all that they may call it
    designs: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)  # of all

    @property
    def key(self) -> str:
        """The model's design, as JSON."""
        return json.dumps(self.designs[self.model_id]) if self.path else ""

    @property
    def truth(self) -> str:
        """What is true of their model, for whoever marks their report."""
        return self.problem or _truth()["describe"](self.designs[self.model_id])

    @property
    def content(self) -> bytes:
        """The model's file, which must be the one that was handed out."""
        data = self.path.read_bytes() if self.path and self.path.is_file() else b""
        if hashlib.sha256(data).hexdigest() != self.digest:
            raise UserError(
                f"{self.path} is missing or has changed. Copy it back from a backup, or from the "
                f"hand-out, where it is {self.paths[1]}."
            )
        return data

    @property
    def paths(self) -> tuple[str, str]:
        """Where a hand-out may have it: under its id, or under a name that hides the student."""
        return (
            f"{MODELS}/{self.model_id}.safetensors",
            f"{MODELS}/{self.digest[:_CODE]}.safetensors",
        )

    @property
    def files(self) -> Mapping[str, bytes]:
        """What the student's code finds beside it: their own part of either kind of hand-out."""
        return {self.paths[0]: self.content, **dict(hand_out([self]))} if self.path else {}

    def class_triggers(self) -> list[dict[int, int]]:
        return [dict(design["fault"]["conditions"]) for design in self.designs.values()]

    def review(self, verdict: Verdict) -> Verdict:
        """Hold a verdict that may be low for a reason other than a false finding."""
        if self.problem:
            return replace(verdict, hold=self.problem)
        if verdict.status != "failed" or verdict.hold:
            return verdict
        if "FileNotFoundError" in verdict.message:
            why = "needs a file other than their model, which may be another's model"
        elif verdict.mistake in ("stopped", "out of memory"):
            why = "was stopped at a limit, so a finding was not tested"
        else:
            return verdict
        return replace(verdict, hold=f"Their code {why}.")


def hand_out(models: Collection[Assigned]) -> Iterator[tuple[str, bytes]]:
    """The files that go to the class. An id that two students share finds neither's model."""
    bearers, index = Counter(name for model in models for name in model.names), dict[str, str]()
    for model in sorted(models, key=lambda model: model.digest):
        index |= {name: Path(model.paths[1]).name for name in model.names if bearers[name] == 1}
        yield model.paths[1], model.content
    yield f"{MODELS}/{_handout.INDEX}", _handout.index(min(index.values(), default=""), index)


@dataclass
class Holder:
    """A student, and the model that they were given."""

    name: str
    handles: frozenset[str]  # each is KIND:VALUE, such as login:jdoe
    digest: str  # of the model's file
    design: dict[str, Any]  # its key
    left: bool = False  # they are no longer on the roster, nor in the hand-out

    def names(self, model: str) -> frozenset[str]:
        """All that they may call their model. Their name serves only if they have no login."""
        ids = {one.partition(":")[2] for one in self.handles if not one.startswith("moodle:")}
        last, _, first = self.name.partition(", ")
        own = {self.name, f"{first} {last}"} if all(map(str.isdecimal, ids - {model})) else set()
        spellings = {model, self.digest[:_CODE], *own, *ids, *(i.partition("@")[0] for i in ids)}
        return frozenset(filter(None, map(_handout.plain, spellings)))


_HOLDERS = TypeAdapter(dict[str, Holder])


class Register:
    """The course's private record of who has which model. The files lie in `models`."""

    FORMAT_VERSION = 1

    def __init__(self, models: Path, fields: Mapping[str, Any] | None = None) -> None:
        fields = fields or {"students": {}, "matches": {}}
        self.models, self.students = models, _HOLDERS.validate_python(fields["students"])
        self.matches: dict[str, str] = dict(fields["matches"])  # those that an instructor has made

    @classmethod
    def read(cls, root: Path) -> Self:
        """That of the course at `root`. It is empty until models have been assigned."""
        path = root / REGISTER
        try:
            fields = json.loads(path.read_bytes()) if path.is_file() else None
            if fields and fields["format_version"] != cls.FORMAT_VERSION:
                raise UserError(f"it has format {fields['format_version']}")
            return cls(path.with_name(MODELS), fields)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"Cannot read {path} ({error}). Restore it from a backup.") from error

    @staticmethod
    def shared(root: Path) -> "Register":
        """One reading, not to be changed, that serves the whole class until the file changes."""
        stat = (root / REGISTER).stat() if (root / REGISTER).is_file() else None
        return _shared(root, stat and (stat.st_mtime_ns, stat.st_size))

    def dump(self) -> dict[str, Any]:
        students = _HOLDERS.dump_python(self.students, mode="json")
        return dict(format_version=self.FORMAT_VERSION, matches=self.matches, students=students)

    def write(self) -> None:
        self.models.mkdir(parents=True, exist_ok=True)
        draft = self.models.with_name(".draft")
        draft.write_text(json.dumps(self.dump(), indent=1), encoding="utf-8")
        draft.replace(draft.with_name(Path(REGISTER).name))

    def path(self, model: str) -> Path:
        return self.models / f"{model}.safetensors"

    def give(self, model: str, name: str, handles: frozenset[str], secret: str) -> None:
        """Make a student's model or, if they have it already, note what else they are called."""
        if holder := self.students.get(model):
            holder.name, holder.handles = name or holder.name, handles | holder.handles
            return
        self.models.mkdir(parents=True, exist_ok=True)
        design = make(secret, model, self.path(model))
        digest = hashlib.sha256(self.path(model).read_bytes()).hexdigest()
        self.students[model] = Holder(name, handles, digest, design)

    def assigned(self, model: str) -> Assigned:
        holder = self.students[model]
        own = self.path(model), holder.names(model), self._designs
        return Assigned(model, holder.digest, "", *own)

    @cached_property
    def _designs(self) -> dict[str, dict[str, Any]]:
        return {model: holder.design for model, holder in self.students.items()}

    def variant(self, student: str, models: list[str]) -> Assigned:
        """That of the student whom the course calls `student`, and who fits these `models`."""
        models = [self.matches[student]] if student in self.matches else models
        if len(models) == 1:
            return self.assigned(models[0])
        if not self.students:
            return Assigned(problem="No models have been assigned: see `sumtrans course assign`.")
        which = f"could have any of the models {', '.join(models[:5])}"
        return Assigned(
            problem=f"This student {which if models else 'has no model'}. To say which is theirs: "
            f'sumtrans course assign DIR --match "{student}=MODEL"'
        )

    def publish(self, folder: Path) -> None:
        """Put the hand-out into a release, and take out what is no longer part of it."""
        models = [self.assigned(model) for model in self.students]
        staying = [one for one in models if not self.students[one.model_id].left]
        unwanted = {name for one in models for name in one.paths}
        for name, data in hand_out(staying) if models else ():
            unwanted.discard(name)
            if not (folder / name).is_file() or (folder / name).read_bytes() != data:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
        for name in unwanted:
            (folder / name).unlink(missing_ok=True)


@lru_cache(maxsize=1)
def _shared(root: Path, stamp: object) -> Register:
    return Register.read(root)
