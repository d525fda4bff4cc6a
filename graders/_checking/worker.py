"""What runs inside the sandbox. It holds the cases' inputs, but no seed and no expected result."""

import linecache
import marshal
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from unittest import mock

from graders import _catalogue
from graders._checking.program import Program
from graders._checking.statements import Statement
from graders._judge import outcome
from graders._judge.cases import Case, arguments
from graders._judge.outcome import Outcome
from graders._judge.running import Namespace, failure, quiet, run_answer, standard_torch


def warm_up(cases: Sequence[Case]) -> None:
    """Load the catalogue and build the models once, for every later answer to inherit."""
    _catalogue.exercises()
    for case in cases:
        arguments(case)


def enter_folder(folder: str) -> None:
    """Let an answer read and import the files beside its notebook, as it can in Jupyter."""
    os.chdir(folder)
    if "" not in sys.path:
        sys.path.append("")


def run(program: Program, cases: Sequence[Case], borrowed: Sequence[str]) -> bytes:
    exercise = _catalogue.find(program.name)
    lent = {name: _catalogue.find(name).reference for name in borrowed}
    with _notebook_module() as namespace:
        own = [s for s in program.statements if not (s.is_definition and s.binds & lent.keys())]
        namespace.update(lent)
        failures = _execute(own, namespace)
        if program.name in namespace:
            outcomes = run_answer(namespace[program.name], exercise, cases, namespace, lent)
        else:
            missing = Outcome(error=f"NameError: name {program.name!r} is not defined")
            outcomes = [missing] * len(cases)
    return outcome.encode([_root_cause(result, failures) for result in outcomes])


@contextmanager
def _notebook_module() -> Iterator[Namespace]:
    """A fresh `__main__`, in which magics and shell commands do nothing."""
    notebook, real = ModuleType("__main__"), sys.modules["__main__"]
    vars(notebook).update(get_ipython=mock.MagicMock(), display=lambda *args, **kwargs: None)
    sys.modules["__main__"] = notebook
    try:
        yield vars(notebook)
    finally:
        sys.modules["__main__"] = real


def _execute(statements: Sequence[Statement], namespace: Namespace) -> dict[Statement, Outcome]:
    """Run each statement. One that lacks a name is tried again, as that may be further down."""
    failures: dict[Statement, Outcome] = {}

    def attempt(s: Statement) -> None:
        linecache.cache[s.filename] = (0, None, s.cell.split("\n"), s.filename)
        try:
            exec(marshal.loads(s.code), namespace)
        except BaseException as error:
            failures[s] = failure(error, namespace)

    with quiet(), standard_torch():
        for statement in statements:
            attempt(statement)
        for statement in [s for s in failures if failures[s].error.startswith("NameError")]:
            del failures[statement]
            attempt(statement)
    return failures


def _root_cause(result: Outcome, failures: dict[Statement, Outcome]) -> Outcome:
    """A name is often undefined because the statement that defines it failed."""
    for statement, cause in failures.items():
        if any(result.error.startswith(f"NameError: name {n!r}") for n in statement.binds):
            return cause
    return result
