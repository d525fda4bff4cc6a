"""Call an answer on its cases, each time from the same clean state, and note what happens."""

import inspect
import io
import linecache
import logging
import traceback
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, NoReturn
from unittest import mock

import torch
from torch import Tensor

from graders._judge.cases import Case, arguments
from graders._judge.exercise import Exercise, Function
from graders._judge.models import ModelSpec
from graders._judge.outcome import Outcome, plain, printable

Namespace = dict[str, Any]


class OffLimits(Exception):
    """An answer called the library function that it is meant to replace."""


class Printed(io.StringIO):
    """Keeps the start of what an answer prints."""

    LIMIT = 2000

    def write(self, text: str) -> int:
        super().write(text[: max(0, self.LIMIT - self.tell())])
        return len(text)


def run_answer(
    answer: Function,
    exercise: Exercise,
    cases: Iterable[Case],
    namespace: Namespace,
    borrowed: Mapping[str, Function],
    printed: Printed | None = None,
) -> list[Outcome]:
    """Run a learner's function, with `borrowed` standing in for their functions of those names."""
    with ExitStack() as stack:
        stack.enter_context(quiet(printed))
        for function in (exercise.reference, *exercise.off_limits):
            stack.enter_context(_disabled(function))
        stack.enter_context(_rebound(namespace, borrowed))
        return [run_case(answer, case, namespace) for case in cases]


def run_case(function: Function, case: Case, namespace: Namespace | None = None) -> Outcome:
    with standard_torch():
        args = arguments(case)
        try:
            value = plain(function(*args.values()))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return failure(error, namespace)
        return Outcome(value, damage=_damage(case, args))


def failure(error: BaseException, namespace: Namespace | None) -> Outcome:
    """An exception, with those lines of its traceback that the learner wrote."""
    lines = []
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_globals is namespace:
            code = frame.f_code
            where = f" of its cell, in {code.co_name}" if code.co_name != "<module>" else ""
            source = linecache.getline(code.co_filename, number).strip()[:200]
            lines.append(f"  line {number}{where}: {source}")
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    trace = "\n".join(list(dict.fromkeys(lines))[-5:])
    return Outcome(error=printable(text, 600), trace=printable(trace))


@contextmanager
def quiet(printed: Printed | None = None) -> Iterator[None]:
    """Warnings and progress bars must cost nothing, yet nbgrader fails a cell for any stderr."""
    logging_was_off_to = logging.root.manager.disable
    logging.disable()
    try:
        with (
            redirect_stdout(printed or Printed()),
            redirect_stderr(Printed()),
            warnings.catch_warnings(action="ignore"),
            mock.patch("builtins.input", _no_input),
        ):
            yield
    finally:
        logging.disable(logging_was_off_to)


def _no_input(prompt: str = "") -> NoReturn:
    raise EOFError("input() has nobody to ask while an answer is checked. Use the arguments.")


@contextmanager
def standard_torch() -> Iterator[None]:
    """No setting of the notebook's, or of an earlier answer's, may change a verdict."""
    dtype, threads = torch.get_default_dtype(), torch.get_num_threads()
    torch.set_default_dtype(torch.float32)
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.set_default_dtype(dtype)
        torch.set_num_threads(threads)


def _damage(case: Case, args: Case) -> str:
    for name, used in args.items():
        given = case[name]
        if isinstance(given, ModelSpec):
            if damage := given.damage():
                return damage
        elif not (torch.equal(given, used) if isinstance(given, Tensor) else given == used):
            return name
    return ""


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    # This body runs with the globals of the function that it replaces.
    from graders._judge.running import OffLimits

    raise OffLimits


@contextmanager
def _disabled(function: Function) -> Iterator[None]:
    """Make a function raise OffLimits. Swapping its code reaches every alias that it has."""
    inner = inspect.unwrap(function)
    code, inner.__code__ = inner.__code__, _refuse.__code__
    try:
        yield
    finally:
        inner.__code__ = code


@contextmanager
def _rebound(namespace: Namespace, values: Mapping[str, Function]) -> Iterator[None]:
    own = {name: namespace[name] for name in values if name in namespace}
    namespace.update(values)
    try:
        yield
    finally:
        for name in values:
            namespace.pop(name, None)
        namespace.update(own)
