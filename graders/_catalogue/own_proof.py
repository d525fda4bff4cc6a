"""The proof of the graders on an instructor's own lesson, for `course prove` and `release`."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType

from graders._catalogue import declarations
from graders._catalogue.catalogue import SHIPPED, of_course
from graders._catalogue.demonstrations import Problems, demonstrate
from graders._catalogue.errors import LessonError, blamed, place
from graders._catalogue.folder import LessonFolder
from graders._catalogue.lesson import Lesson, names_if_sound
from graders._catalogue.mutants import Mutant
from graders._catalogue.proof import Findings, Proof, prove
from graders._catalogue.source import SourceCell
from graders._catalogue.time_limit import time_limit
from graders._judge.answer import Namespace
from graders._judge.answer_key import key_for
from graders._judge.printing import quiet
from graders._judge.running import run_case
from graders._sandbox.limits import Limits
from sumtrans import UserError

CELL_SECONDS = 300
"""For all of a lesson's demonstrations, and for each of its other cells."""


@dataclass(frozen=True)
class Report:
    """What the proof found of one exercise. Each line starts with a file and a line number."""

    counts: Counter[str]
    faults: list[str]
    """A right answer fails, or a declared mistake passes or is misnamed."""
    gaps: list[str]
    """Another wrong answer passes, the time limit is too tight, or a demonstration hangs."""
    equivalent: list[str]


def prove_lesson(lesson: Lesson, seeds: Sequence[int]) -> dict[str, Report]:
    """By the instructor's exercise. Raises UserError for a lesson that cannot be built."""
    if not (own := lesson.own):
        return {}
    _ = lesson.stub
    _refuse_taken_names(lesson.name, own)
    _ = lesson.recording
    with _as_a_student_has_it(own):
        namespace, proofs = _run(lesson, own), []
        for exercise in own.exercises:
            for seed in seeds:
                declarations.try_out(exercise, own.path, seed)
            source = own.answers[exercise.name].text
            proofs.append(Proof(exercise, source, namespace, vars(own.declarations)))
        found = [prove(proof, seeds) for proof in proofs]
        slow = {proof.exercise.name: _too_slow(proof) for proof in proofs}
        shown, unfinished = _demonstrate(own, proofs, namespace)
    reports = {
        (name := proof.exercise.name): _report(own, proof, one, shown.get(name, []) + slow[name])
        for proof, one in zip(proofs, found, strict=True)
    }
    if unfinished and proofs:
        reports[proofs[-1].exercise.name].gaps.append(unfinished)
    return reports


def _demonstrate(
    own: LessonFolder, proofs: Sequence[Proof], namespace: Namespace
) -> tuple[Problems, str]:
    """What the demonstrations show or, if they do not end, the line at which they were stopped."""
    cells = [_compiled(cell) for cell in own.cells if cell.kind == "demo"]
    try:
        with blamed(own.path), time_limit(CELL_SECONDS):
            return demonstrate(proofs, cells, namespace), ""
    except LessonError as error:
        return {}, f"{error}. So the demonstrations proved nothing. Make them quicker."


def before_release(lesson: Lesson, seed: int) -> list[str]:
    """Refuses a lesson whose proof has a fault. Returns lines on its gaps, if it has any."""
    reports = prove_lesson(lesson, [seed]).values()
    if faults := [fault for report in reports for fault in report.faults]:
        raise UserError(
            "\n".join([f"{lesson.name} fails its proof, so nothing was released.", *faults])
        )
    gaps = [f"  {gap}" for report in reports for gap in report.gaps]
    return [f"{lesson.name} fails its proof:", *gaps] if gaps else []


def _too_slow(proof: Proof) -> list[str]:
    """An honest answer may be slower than the solution, and so may the machine that grades it."""
    cases, start = key_for(proof.exercise, None).cases, time.process_time()
    with quiet():
        for case in cases:
            run_case(proof.solution, case, proof.namespace)
    taken, limit = time.process_time() - start, proof.exercise.seconds or Limits().seconds
    text = f"The solution takes {taken:.2g} of its {limit:g} seconds. Allow more `seconds`."
    return [text] if taken > limit / 2 else []


def _report(own: LessonFolder, proof: Proof, found: Findings, shown: list[str]) -> Report:
    path, line = place(proof.exercise.reference, own.path)
    cell = own.answers[proof.exercise.name]

    def at(mutant: Mutant) -> str:
        return f"{cell.path}, line {cell.line + mutant.line}: with `{mutant.change}` the solution"

    return Report(
        found.counts,
        faults=[f"{path}, line {line}: {text}" for text in found.problems],
        gaps=[
            *(f"{at(m)} is wrong, yet passes. Add a case that shows it." for m in found.survivors),
            *(f"{cell.path}, line {cell.line}: {text}" for text in shown),
        ],
        equivalent=[f"{at(m)} passes, and seems to do as well." for m in found.equivalent],
    )


def _refuse_taken_names(name: str, own: LessonFolder) -> None:
    """`check` finds an exercise by its name alone, among all lessons in a student's folder."""
    course = of_course(own.path.parents[1]).values()
    for other in (*SHIPPED.values(), *(one for one in course if one.own and one.name != name)):
        for taken in own.answers.keys() & names_if_sound(other):
            problem = f"{other.name} has an exercise called {taken}. Rename yours."
            raise own.answers[taken].error(problem)


def _run(lesson: Lesson, own: LessonFolder) -> Namespace:
    """Run the lesson's own cells, after the set-up and solutions of the lesson that it adds to."""
    namespace: Namespace = {"__name__": "__main__", "display": lambda *args, **kwargs: None}
    with quiet():
        for raw in SHIPPED[lesson.name].solved["cells"] if lesson.shipped else ():
            if raw["metadata"].get("tags") in (["setup"], ["answer"]):
                exec("".join(raw["source"]), namespace)
        for cell in own.cells:
            if cell.kind in ("setup", "answer"):
                with blamed(own.path), time_limit(CELL_SECONDS):
                    exec(_compiled(cell), namespace)
    return namespace


def _compiled(cell: SourceCell) -> CodeType | str:
    """With the file's line numbers. A demonstration that only IPython can run is left as text."""
    try:
        return compile("\n" * cell.line + cell.text, cell.path, "exec")
    except SyntaxError:
        if cell.kind != "demo":
            raise
        return cell.text


@contextmanager
def _as_a_student_has_it(own: LessonFolder) -> Iterator[None]:
    """The public files lie in the working folder, and are imported by their plain names."""
    names = [name.removesuffix(".py") for name in own.public_files if name.endswith(".py")]
    modules = {name: own.module(f"public.{name}") for name in names}
    displaced = {name: sys.modules[name] for name in names if name in sys.modules}
    with TemporaryDirectory() as folder, chdir(folder):
        for name, data in own.public_files.items():
            Path(name).write_bytes(data)
        sys.modules.update(modules)
        try:
            yield
        finally:
            for name in names:
                del sys.modules[name]
            sys.modules.update(displaced)
