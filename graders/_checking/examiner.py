"""Judge a saved notebook. Its code runs in a sandbox; the comparison happens here, outside it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from graders import _catalogue
from graders._checking import masters, worker
from graders._checking.notebook import Notebook
from graders._checking.program import Code, Program
from graders._isolation.sandbox import Sandbox, SandboxFault, Stopped
from graders._judge import outcome
from graders._judge.cases import visible
from graders._judge.exercise import Exercise
from graders._judge.judge import Halted, Key, failed, judge, key_for, not_attempted
from graders._judge.outcome import Outcome, printable
from graders._judge.verdict import GraderFault, Verdict

__all__ = ["Examiner", "GraderFault", "Verdict"]


class Examiner:
    """Judges one lesson's notebooks, from any number of threads.

    The sandbox should preload `graders._checking.worker`.
    """

    def __init__(self, sandbox: Sandbox, lesson: str, seed: int | None = None) -> None:
        self._sandbox, self._lesson, self._seed = sandbox, lesson, seed
        self._exercises = _catalogue.exercises(lesson)
        keys = [key_for(exercise, seed) for exercise in self._exercises]
        sandbox.prepare(worker.warm_up, [visible(case) for key in keys for case in key.cases])

    def judge(self, notebook: Notebook, only: str | None = None) -> list[Verdict]:
        """A verdict on each of the lesson's exercises, or on the one named."""
        code = self._code(notebook)
        chosen = [exercise for exercise in self._exercises if only in (None, exercise.name)]
        return [self._verdict(exercise, code, notebook) for exercise in chosen]

    def answer_source(self, notebook: Notebook, name: str) -> str | None:
        """The learner's cell that holds their answer to an exercise."""
        code = self._code(notebook)
        found = next(iter(code.programs(name)), None) or code.syntax_error(name)
        return found.cell if found else None

    def _code(self, notebook: Notebook) -> Code:
        names = [exercise.name for exercise in self._exercises]
        return Code(masters.setup_code(self._lesson), notebook.code, names)

    def _verdict(self, exercise: Exercise, code: Code, notebook: Notebook) -> Verdict:
        verdicts = []
        for program in code.programs(exercise.name):
            leans_on = [name for name in _catalogue.earlier(exercise) if program.uses(name)]
            verdict, _ = judge(exercise, self._seed, partial(self._run, program, code), leans_on)
            if verdict.status == "passed":
                return verdict
            verdicts.append(verdict)
        if verdicts:
            return verdicts[0]
        if broken := code.syntax_error(exercise.name):
            message = f"Your answer's cell is not valid Python.\n{printable(broken.error)}"
            return failed(exercise, "syntax error", message)
        return _why_absent(exercise, notebook)

    def _run(self, program: Program, code: Code, key: Key, lent: Sequence[str]) -> list[Outcome]:
        try:
            data = self._sandbox.call(worker.run, program, list(map(visible, key.cases)), lent)
        except Stopped as stopped:
            raise Halted(str(stopped)) from stopped
        except SandboxFault as fault:
            raise GraderFault(
                f"The grader failed; this is not your answer's fault. {fault}"
            ) from fault
        try:
            outcomes = outcome.decode(data, len(key.cases))
        except ValueError as error:
            raise Halted("Your code interfered with the grader, so no result came back.") from error
        return [_with_syntax_error(result, code) for result in outcomes]


def _with_syntax_error(result: Outcome, code: Code) -> Outcome:
    """Point to the broken cell that would have defined a missing name."""
    if result.error.startswith("NameError: name '") and (
        broken := code.syntax_error(result.error.split("'")[1])
    ):
        note = f"The cell that defines it is not valid Python.\n{printable(broken.error)}"
        return replace(result, error=f"{result.error}\n{note}")
    return result


def _why_absent(exercise: Exercise, notebook: Notebook) -> Verdict:
    verdict, definition = not_attempted(exercise), f"def {exercise.name}("
    if any(definition in source for source in notebook.code):
        return verdict
    if any(definition in cell.source for cell in notebook.cells):
        why = (
            f"{exercise.name} is in a Markdown or raw cell, which never runs. Make it a code cell."
        )
    else:
        why = f"No cell defines {exercise.name}. Keep the name that the stub gives."
    return replace(verdict, message=why)
