"""The job that tries edits of an answer."""

import ctypes
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from graders._judge import outcome
from graders._judge.answer import Answer
from graders._judge.cases import Case
from graders._judge.diagnosis import report
from graders._judge.diagnosis.editing import facts
from graders._judge.diagnosis.editing.meter import Meter
from graders._judge.diagnosis.editing.source import NotEditable, Source
from graders._judge.diagnosis.editing.working_copy import WorkingCopy
from graders._judge.diagnosis.report import Report, Tried
from graders._judge.exercise import Function
from graders._judge.outcome import Outcome
from graders._judge.printing import quiet
from graders._judge.running import disabled, seeded_beside_torch

_NEW_RESULT, _BYTES_PER_UNIT = 350, 20
"""The work of sending a result, and of the judge's look at it."""
_FEWEST_EDITS = 60
"""An answer so slow that the budget would not cover this many runs is not searched."""


@dataclass(frozen=True)
class Request:
    """Which edits to run on which cases. An edit is its index in the watched run's list."""

    forbidden: Sequence[Function]
    borrowed: Mapping[str, Function]
    sound: Sequence[str]
    """The learner's functions in which the slip is known not to be."""
    watched: Case
    edits: Sequence[int] | None
    """None for all, likeliest first."""
    cases: Sequence[Case]
    budget: int
    """The work that the job may take, but for finishing one edit."""


def try_edits(answer: Answer, request: Request) -> bytes:
    """Run the edits on the cases, in order, until the budget is spent."""
    try:
        source = Source(answer, request.borrowed)
    except NotEditable:
        return report.encode(Report(), [])
    try:
        source.check_harmless()
    except NotEditable:
        return report.encode(Report(facts=facts.of_text(source, request.sound)), [])
    meter = Meter(request.budget)
    with (
        quiet(),
        _silent_libraries(),
        seeded_beside_torch(),
        disabled(request.forbidden),
        meter.memory_capped(),
    ):
        return _try(WorkingCopy(source, request.sound, meter), meter, request)


def _try(code: WorkingCopy, meter: Meter, request: Request) -> bytes:
    first = code.watch(request.watched)
    found = facts.of_text(code.source, request.sound) + facts.of_run(code)
    edits = [] if first.error.startswith("Overrun") else code.edits(first)
    code.remember_costly_calls()
    if request.edits is None and code.limit_runs(request.watched) > request.budget / _FEWEST_EDITS:
        edits = []
    outcomes, numbers, tried = [first], {outcome.encode([first]): 0}, []

    def number(result: Outcome) -> int:
        result = _trimmed(result)
        data = outcome.encode([result])
        meter.work += len(data) // _BYTES_PER_UNIT
        if data not in numbers:
            numbers[data] = len(outcomes)
            outcomes.append(result)
            meter.work += 0 if result.error else _NEW_RESULT
        return numbers[data]

    for index in range(len(edits)) if request.edits is None else request.edits:
        if meter.spent:
            break
        edit = edits[index]
        try:
            edited = code.compiled(edit)
        except (SyntaxError, ValueError, TypeError):
            results: tuple[int, ...] = ()
        else:
            results = tuple(number(code.run(edited, case)) for case in request.cases)
        lines = tuple(code.source.line(*where) for where in edit.lines)
        tried.append(Tried(index, edit.slip, edit.rank, lines, results))
    tried_commonest = all(edit.rank > 0 for edit in edits[len(tried) :])
    return report.encode(Report(tried, tried_commonest, found, len(outcomes)), outcomes)


def _trimmed(result: Outcome) -> Outcome:
    if isinstance(result.value, Tensor) and result.value.numel() > 400_000:
        return Outcome(outcome.Foreign("a very large tensor"))
    return result


@contextmanager
def _silent_libraries() -> Iterator[None]:
    """Discard the process's own output, to which LAPACK writes directly when it is given NaN."""
    with ExitStack() as stack:
        with suppress(OSError), Path(os.devnull).open("wb") as nothing:
            for stream in (1, 2):
                stack.callback(os.close, kept := os.dup(stream))
                stack.callback(os.dup2, kept, stream)
                os.dup2(nothing.fileno(), stream)
        if sys.platform != "win32":
            stack.callback(ctypes.CDLL(None).fflush, None)
        yield
