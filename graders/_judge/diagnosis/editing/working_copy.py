"""A copy of the learner's code that can be edited and run, apart from the notebook's own."""

import ast
from collections.abc import Collection
from contextlib import ExitStack
from types import CodeType
from typing import Any, TypeGuard

import torch

from graders._judge.cases import Case
from graders._judge.diagnosis import edits
from graders._judge.diagnosis.editing.memo import REMEMBER, Memo, remember
from graders._judge.diagnosis.editing.meter import TICK, Meter, add_ticks
from graders._judge.diagnosis.editing.source import Source
from graders._judge.diagnosis.editing.watch import SEE, Watcher
from graders._judge.diagnosis.edits.edit import Edit, is_tick, slots
from graders._judge.models import ModelSpec
from graders._judge.outcome import Outcome
from graders._judge.running import run_case

_RUN, _MODEL_CHECK, _MODEL_BUILD, _PER_NODE, _WATCHING = 350, 500, 40_000, 3, 130
"""The work of the grader's own steps, in the meter's units."""
_LEAST_ALLOWANCE = 25_000
_LARGER_CASES = 10
"""How many times the work of the watched case another may take."""


class WorkingCopy:
    def __init__(self, source: Source, sound: Collection[str], meter: Meter) -> None:
        self.source, self._meter, self._memo = source, meter, Memo(meter)
        self._modules = {name: ast.Module([tree], []) for name, tree in source.parse().items()}
        self._sound, self._models = sound, set[str]()
        self.editable = [name for name in self.trees if name == source.entry or name not in sound]
        self.watcher = Watcher()
        self._allowance = meter.budget
        """The work that one run may do."""
        for tree in self.trees.values():
            add_ticks(tree)
        self._index()

    @property
    def trees(self) -> dict[str, Any]:
        return {name: module.body[0] for name, module in self._modules.items()}

    def watch(self, case: Case) -> Outcome:
        """Run the code as it stands, and note the values of its expressions."""
        self.watcher, start = Watcher(), self._meter.work
        self._models = {name for name, value in case.items() if isinstance(value, ModelSpec)}
        costly = [node for node in self._slots if self._is_costly(node)]
        with ExitStack() as undo:
            for name in self.editable:
                undo.enter_context(self.watcher.inserted(self.trees[name]))
            for call in costly:
                undo.callback(setattr, call, "func", call.func)
                remember(call)
            code = {name: self.source.compile(name, tree) for name, tree in self.trees.items()}
        self._allowance = self._meter.budget // 2
        outcome = self.run(code, case)
        self._allowance = _LARGER_CASES * max(_LEAST_ALLOWANCE, self._meter.work - start)
        self._meter.work += _WATCHING * len(self._slots)
        return outcome

    def limit_runs(self, case: Case) -> int:
        """The work of the code as it stands. From now on, a run that does far more is stopped."""
        start = self._meter.work
        crashed = self.run(self._code, case).error
        work = self._meter.work - start
        self._allowance = max(_LEAST_ALLOWANCE, 3 * work) * (4 if crashed else 1)
        return work

    def edits(self, outcome: Outcome) -> list[Edit]:
        """The edits of the code that the watched run reached, likeliest first.

        There are none if it reads a number that was set elsewhere, since that may be the slip.
        """
        if any(isinstance(value, int | float) for value in self.source.globals.values()):
            return []
        watcher = self.watcher
        places = [
            place
            for name in self.editable
            for place in edits.places(name, self.trees[name], watcher.values, watcher.scopes)
            if not is_tick(place.node) and (place.ran or outcome.error)
        ]
        text = self.source.functions[self.source.entry].__doc__ or ""
        return edits.likeliest_first(places, text, outcome.trace)

    def remember_costly_calls(self) -> None:
        """Wrap each costly call in a memo. Do this last, as it rewrites the learner's trees."""
        for node in self._slots:
            if self._is_costly(node):
                remember(node)
        self._index()

    def compiled(self, edit: Edit) -> dict[str, CodeType]:
        """The code with one edit. Raises SyntaxError, ValueError or TypeError if that is none."""
        self._meter.work += _PER_NODE * len(self._slots)
        with edit.applied(self._slots):
            return self._code | {n: self.source.compile(n, self.trees[n]) for n in edit.functions}

    def run(self, code: dict[str, CodeType], case: Case) -> Outcome:
        meter, namespace = self._meter, self.source.fresh_globals()
        namespace |= {TICK: meter.tick, SEE: self.watcher, REMEMBER: self._memo, "_torch_": torch}
        namespace["__name__"] = "__edited__"

        def answer(*args: object) -> object:
            for part in code.values():
                exec(part, namespace)
            meter.limit = meter.work + self._allowance
            with meter.counting_passes():
                return namespace[self.source.entry](*args)

        outcome = run_case(answer, case, namespace)
        models = sum(isinstance(value, ModelSpec) for value in case.values())
        meter.work += _RUN + models * _MODEL_CHECK
        if outcome.damage in ("hooks", "weights"):
            meter.work += _MODEL_BUILD
        return outcome

    def _index(self) -> None:
        self._slots = slots(*self._modules.values())
        self._code = {name: self.source.compile(name, tree) for name, tree in self.trees.items()}

    def _is_costly(self, node: Any) -> TypeGuard[ast.Call]:
        """Is it a call of a model, of an earlier answer, or of a library's function of a model?"""
        match node:
            case ast.Call(func=ast.Attribute(ast.Name(id=name), method)) if name in self._models:
                return method in ("run_with_cache", "forward")
            case ast.Call(func=ast.Name(id=name)) if name not in self.source.globals:
                return name in (*self._models, *self._sound) and name not in self.editable
            case ast.Call():
                given = [*node.args, *(keyword.value for keyword in node.keywords)]
                borrowed = getattr(node.func, "id", None) in self._sound
                return borrowed or any(getattr(x, "id", None) in self._models for x in given)
        return False
