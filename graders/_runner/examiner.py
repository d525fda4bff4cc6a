"""Judge a saved notebook. Its code runs in a sandbox; the comparison happens here, outside it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol
from weakref import WeakKeyDictionary

from graders._catalogue import Lesson
from graders._judge.answer_key import key_for
from graders._judge.cases import visible
from graders._judge.verdict import GraderFault, Verdict
from graders._runner import causes, files, inside, off_limits
from graders._runner.examination import Examination, SlowExperiments
from graders._runner.notebook import Notebook
from graders._runner.outline import Outline
from graders._runner.run import RunContext
from graders._runner.start import require_containment
from graders._runner.tries import Task, Try
from graders._sandbox.outside_files import Reads
from graders._sandbox.sandbox import Sandbox, SandboxFault


class Variant(Protocol):
    """What one student is judged on. Of it, only `files` may enter the sandbox."""

    @property
    def files(self) -> Mapping[str, bytes]: ...

    def review(self, verdict: Verdict) -> Verdict: ...

    def __hash__(self) -> int: ...


class Examiner:
    """Judges one lesson's notebooks, from any number of threads, in a `start_sandbox`."""

    def __init__(self, sandbox: Sandbox, lesson: Lesson, seed: int | None = None) -> None:
        """Raises UserError if a class would be graded without containment."""
        self._sandbox, self.lesson, self._seed = sandbox, lesson, seed
        self._slow_experiments: SlowExperiments = WeakKeyDictionary()
        self._outline = lru_cache(maxsize=sandbox.jobs + 1)(partial(Outline, lesson=lesson))
        cases = [visible(c) for e in lesson.exercises for c in key_for(e, seed).cases]
        sandbox.prepare(off_limits.remember, [f for e in lesson.exercises for f in e.forbidden])
        # A lesson's own modules stay out of the preloader, as another's may have the same names.
        sandbox.prepare(inside.warm_up, *(((), []) if lesson.files else (lesson.setup_code, cases)))
        require_containment(sandbox)

    def judge(
        self,
        notebook: Notebook,
        only: str | None = None,
        variant: Variant | None = None,
        folder: Path | None = None,
        reads: list[Reads | None] | None = None,
    ) -> list[Verdict]:
        """A verdict on each of the lesson's exercises, or on the one named.

        The notebook runs among copies of the files in `folder`. At home, what each run read
        elsewhere is added to `reads`.
        """
        lesson, sandbox, outline = self.lesson, self._sandbox, self._outline(notebook)
        own = files.beside(folder, notebook, sandbox.at_home) if folder else {}
        present = files.merged(own, {**lesson.files, **(variant.files if variant else {})})
        tasks = [
            Task(e, lesson.earlier(e.name), self._seed, variant, notebook.saved_shares.get(e.name))
            for e in lesson.exercises
            if only in (None, e.name)
        ]
        # A learner checks one notebook again and again. In a class, no work may affect another's.
        slow: SlowExperiments = self._slow_experiments if sandbox.at_home else {}
        context = RunContext(sandbox, outline, present, [] if reads is None else reads)
        try:
            tries = Examination(context, tasks, slow).tries()
        except SandboxFault as fault:
            why = f"The grader failed; this is not your answer's fault. {fault}"
            raise GraderFault(why) from fault
        if outline.changes_modules:
            sandbox.forget()
        verdicts = [self._verdict(found, notebook) for found in tries]
        return [variant.review(verdict) for verdict in verdicts] if variant else verdicts

    def answer_source(self, notebook: Notebook, name: str) -> str | None:
        """The learner's cell that holds their answer to an exercise."""
        return self._outline(notebook).answer_source(name)

    def _verdict(self, tries: Sequence[Try], notebook: Notebook) -> Verdict:
        """The first that earns most. It is held if the cause of a loss may not be the learner's."""
        if tries[-1].is_settled:
            return tries[-1].verdict
        verdicts = [found.verdict for found in tries]
        best = max(verdicts, key=lambda v: (v.points, v.status != "not_attempted"))
        name, holds = best.exercise, [next((v.hold for v in (best, *verdicts) if v.hold), "")]
        mishaps = (mishap for found in tries for mishap in found.mishaps)
        if lacking := causes.lacking(mishaps, notebook, self._sandbox.hidden):
            holds.append(f"{name} {lacking}.")
        elif not any(found.reproduced for found in tries):
            holds.append(
                f"The saved output of check({name}) shows a better result on the public cases than "
                "the notebook gives when it is run from the top."
            )
        message = _why_absent(name, notebook) if best.status == "not_attempted" else ""
        return replace(best, hold=" ".join(filter(None, holds)), message=message or best.message)


def _why_absent(name: str, notebook: Notebook) -> str:
    """Empty if a code cell defines the name, as the stub does."""
    defines = re.compile(rf"\b(def|class) +{name}\b").search
    if any(map(defines, notebook.code)):
        return ""
    if any(defines(cell.source) for cell in notebook.cells):
        return f"{name} is in a Markdown or raw cell, which never runs. Make it a code cell."
    return f"No cell defines {name}. Keep the name that the stub gives."
