"""`sumtrans course grade` beside stock `nbgrader autograde`, and on a small and a large class.

    python benchmarks/grading.py [--lesson NAME] [--versus 20] [--further 40] [--sizes 30 300]

Every submission differs in the code of every attempted answer: 70% are right, 20% wrong and 10%
left as stubs. A wrong one returns twice the result, which is quick to diagnose, so one more class
has the slips of wrong_answers/ in their place. Each submission carries the saved figures of a
solved run. Times are whole commands, start-up included. What a further submission costs is the
difference between two classes, and is set beside `check` of the same answers in a warm process.
Memory is the peak of the whole process tree's proportional set size, so it needs Linux.
"""

import argparse
import io
import json
import os
import random
import shutil
import sys
import sysconfig
import tempfile
import time
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
import psutil
from nbclient import NotebookClient

from graders import check
from graders._catalogue import SHIPPED
from graders._course.release.creation import CONFIG, create
from graders._course.store import Course, open_course, results

SCRIPTS = sysconfig.get_path("scripts")
SLIPS = Path(__file__).with_name("wrong_answers") / "held_out.json"
FIRST = 4  # the submissions that come before the further ones, and warm both sides up


@dataclass(frozen=True)
class Run:
    seconds: float
    processor_seconds: float
    peak_mb: float = 0


def processor_time() -> float:
    """Of this process, and of all that it has waited for."""
    return sum(os.times()[:4])


def solved_cells(lesson: str) -> dict[str, Any]:
    notebook = NotebookClient(nbformat.read(SHIPPED[lesson].solved_file, 4), timeout=600).execute()
    return {cell.id: cell for cell in notebook.cells}


def answer(solution: str, student: int, rng: random.Random) -> str:
    """The solution with a statement of this student's own; 2 times in 9, with a wrong result."""
    source = solution.replace("### BEGIN SOLUTION", f"student = {student}")
    if rng.random() < 2 / 9:
        start, _, result = source.rpartition("\n    return ")
        source = f"{start}\n    result = {result}\n    return 2 * result"
    return source


@cache
def written_slips(exercise: str) -> list[str]:
    rows = json.loads(SLIPS.read_bytes())
    return [row["code"] for row in rows if row["exercise"] == exercise]


def enrol(
    blank: Course, root: Path, lesson: str, solved: dict[str, Any], size: int, slips: bool = False
) -> Course:
    course = open_course(shutil.copytree(blank.root, root))
    for student in range(size):
        notebook, rng = json.loads(course.release(lesson).read_bytes()), random.Random(student)
        for cell in notebook["cells"]:
            tags, model = cell["metadata"].get("tags", []), solved[cell["id"]]
            if "answer" in tags and rng.random() < 0.9:
                cell["source"] = answer(model.source, student, rng)
                if slips and "return 2 * result" in cell["source"]:
                    cell["source"] = random.Random(student).choice(written_slips(cell["id"]))
            elif "written" in tags:
                cell["source"] = f"{model.source} ({student})"
            elif "demo" in tags:
                cell["outputs"] = model.outputs
        folder = course.submitted(f"student{student:03}", lesson)
        folder.mkdir(parents=True)
        (folder / f"{lesson}.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
    return course


def measure(course: Course, program: str, *arguments: str, memory: bool = False) -> Run:
    environment = os.environ | {"PATH": os.pathsep.join([SCRIPTS, os.environ["PATH"]])}
    log, peak = course.root / "log.txt", 0
    start, computed = time.perf_counter(), processor_time()
    with log.open("wb") as output:
        command = [str(Path(SCRIPTS, program)), *arguments]
        process = psutil.Popen(
            command, cwd=course.root, env=environment, stdout=output, stderr=output
        )
        while memory and process.poll() is None:
            peak = max(peak, _tree_memory(process))
            time.sleep(0.5)
        if process.wait():
            sys.exit(log.read_text(encoding="utf-8"))
    return Run(time.perf_counter() - start, processor_time() - computed, peak / 2**20)


def _tree_memory(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                total += process.memory_full_info().pss
    return total


def automatic(course: Course, lesson: str) -> list[list[float | None]]:
    return [[mark.auto for mark in one.marks.values()] for one in results(course, lesson)]


def versus(ours: Course, stock: Course, slipping: Course, lesson: str, size: int) -> None:
    (stock.root / CONFIG).unlink()
    fast = measure(ours, "sumtrans", "course", "grade", ".")
    searched = measure(slipping, "sumtrans", "course", "grade", ".")
    slow = measure(stock, "nbgrader", "autograde", lesson, "--Execute.timeout=600")
    again = measure(ours, "sumtrans", "course", "grade", ".")
    if automatic(ours, lesson) != automatic(stock, lesson):
        sys.exit("The two gradebooks differ.")
    print(f"{size} submissions, with the same marks from both:")
    print(f"  stock nbgrader autograde {slow.seconds:7.1f} s")
    print(f"  sumtrans course grade    {fast.seconds:7.1f} s, {slow.seconds / fast.seconds:.1f}x")
    print(f"  and again, unchanged     {again.seconds:7.1f} s")
    ratio = slow.seconds / searched.seconds
    print(f"  with real slips instead  {searched.seconds:7.1f} s, {ratio:.1f}x that stock run")


def checked(course: Course, lesson: str, student: str) -> Run:
    """A student's `check` of each answer, on one thread as in grading."""
    cells = nbformat.read(course.submitted(student, lesson) / f"{lesson}.ipynb", 4).cells
    code = [cell.source for cell in cells if cell.metadata.get("tags") in (["setup"], ["answer"])]
    path = course.root / f"{student}.py"  # the search for a slip reads the source
    path.write_text("\n\n".join(code), encoding="utf-8")
    names: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(path.read_bytes(), path, "exec"), names)
    start, computed = time.perf_counter(), processor_time()
    for name in SHIPPED[lesson].exercise_names:
        with redirect_stdout(io.StringIO()), suppress(AssertionError):
            check(names[name])
    return Run(time.perf_counter() - start, processor_time() - computed)


def further(first: Course, whole: Course, lesson: str, size: int) -> None:
    few, all_of = (measure(one, "sumtrans", "course", "grade", ".") for one in (first, whole))
    checks = [checked(whole, lesson, student) for student in whole.students(lesson)][FIRST:]
    print(f"Each of {size} further submissions, and a warm check of the same answers:")
    for label, kind in (("by the clock", "seconds"), ("processor time", "processor_seconds")):
        graded = (getattr(all_of, kind) - getattr(few, kind)) / size
        warm = sum(getattr(run, kind) for run in checks) / size
        print(f"  {label:14} {graded:.2f} s and {warm:.2f} s, {graded / warm:.2f}x")


def scale(courses: dict[int, Course]) -> None:
    runs = {}
    for size, course in courses.items():
        run = runs[size] = measure(course, "sumtrans", "course", "grade", ".", memory=True)
        print(f"{size} submissions: {run.seconds / size:.2f} s each, peak {run.peak_mb:.0f} MB")
    small, large = min(runs), max(runs)
    pace = (runs[large].seconds / large) / (runs[small].seconds / small)
    peak = runs[large].peak_mb / runs[small].peak_mb
    print(f"{large} against {small}: {pace:.2f}x the time each, {peak:.2f}x the memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--lesson", default="02_ablation", choices=SHIPPED)
    parser.add_argument("--versus", type=int, default=20, help="0 skips stock nbgrader")
    parser.add_argument("--further", type=int, default=40, help="0 skips the warm check")
    parser.add_argument("--sizes", type=int, nargs="*", default=[30, 300])
    options = parser.parse_args()
    print(f"{options.lesson}, on {len(os.sched_getaffinity(0))} cores")
    solved = solved_cells(options.lesson)
    with tempfile.TemporaryDirectory() as scratch:
        blank = create(Path(scratch, "blank"), [options.lesson])

        def course(name: str, size: int, slips: bool = False) -> Course:
            return enrol(blank, Path(scratch, name), options.lesson, solved, size, slips)

        if size := options.versus:
            slipping = course("slipping", size, slips=True)
            versus(course("ours", size), course("stock", size), slipping, options.lesson, size)
        if size := options.further:
            further(course("first", FIRST), course("whole", FIRST + size), options.lesson, size)
        if options.sizes:
            scale({size: course(f"class{size}", size) for size in sorted(set(options.sizes))})


if __name__ == "__main__":
    main()
