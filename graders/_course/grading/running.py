"""Grades a class: the one path behind `sumtrans course grade` and `nbgrader autograde`."""

from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from graders._course.grading.assignment import Assignment, Graded
from graders._course.model.results import Result
from graders._course.model.students import listed
from graders._course.store import Course, settings, standing, swap
from graders._judge.verdict import GraderFault
from graders._runner.start import start_sandbox
from graders._sandbox.sandbox import Sandbox, SandboxFault
from sumtrans import UserError, progress

if TYPE_CHECKING:
    from graders._runner.examiner import Examiner

Say = Callable[[str], None]
Work = Mapping[str, Collection[str] | None]  # the students of each assignment, or None for all


def choose_work(course: Course, assignment: str | None, student: str | None, say: Say) -> Work:
    """The lessons, and the folders in each, that an instructor's arguments mean."""
    work: Work = dict.fromkeys(course.handed_in(assignment))
    if student is not None:
        enrolled = standing.enrolment(course)
        work = {name: folders for name in work if (folders := enrolled.folders(student, name))}
        if not work:
            raise UserError(f"{student} has handed in nothing for {assignment or 'any lesson'}.")
    for name in work.keys() - course.catalogue.keys():
        say(f"{name} is not a lesson of sumtrans. Grade it with `nbgrader autograde`.")
    return {name: work[name] for name in work if name in course.catalogue}


def grade(
    course: Course, work: Work, say: Say, jobs: int | None, force: bool, uncontained: bool
) -> Iterator[tuple[str, list[Result], int]]:
    """Grade what is stale, or with `force` all. The caller holds the course's lock.

    Yields each assignment with the whole class's results, and how often the grader failed.
    """
    for student in (student for name in work for student in course.students(name)):
        if student.encode(errors="replace").decode() != student:
            raise UserError(f"The folder name {student!a} in submitted/ is not UTF-8. Rename it.")
    swap.recover(course)
    assignments, sandbox = {name: Assignment(course, name) for name in work}, None
    settings.back_up(course.root)
    with ExitStack() as stack:
        for name, assignment in assignments.items():
            before = standing.results(course, name, work[name])
            if todo := [one.student for one in before if force or assignment.is_stale(one)]:
                first = sandbox is None
                sandbox = sandbox or stack.enter_context(_sandbox(course, jobs, uncontained))
                examiner = _examiner(sandbox, assignment)
                if first and (warning := sandbox.warning):
                    say(f"Warning: {warning}")
                with closing(_in_parallel(assignment, todo, examiner, sandbox)) as done:
                    for graded in progress(done, name, len(todo)):
                        assignment.store(graded)
            for result in before:
                assignment.carry_exchange_files(result.student)
            everyone, chosen = standing.results(course, name), {one.student for one in before}
            results = [one for one in everyone if one.student in chosen]
            _summarise(name, results, len(todo), say)
            if outside := sorted({*course.students(name)} - {one.student for one in everyone}):
                say(f"  Not on the roster, so left out: {listed(outside, 50)}.")
            yield name, everyone, sum(one.status == "grader_fault" for one in results)
    for line in standing.enrolment(course).unknown:
        say(line)


def _summarise(name: str, results: list[Result], fresh: int, say: Say) -> None:
    scored = sum(one.score is not None for one in results)
    say(
        f"{name}: {fresh} graded now, {len(results) - fresh} unchanged; "
        f"{scored} with a score, {len(results) - scored} without."
    )
    for one in results:
        unscored = [f"no score ({one.status}). {one.reason}"] * (one.score is None)
        for line in (*unscored, *one.holds, *one.notes):
            say(f"  {one.student}: {line}")


def secrets(course: Course) -> list[Path]:
    """What students' code must not read."""
    return [course.root, course.root / settings.FILE_NAME]


def _sandbox(course: Course, jobs: int | None, uncontained: bool) -> Sandbox:
    jobs = jobs or (len(psutil.Process().cpu_affinity()) if psutil.LINUX else 1)
    uncontained |= course.settings.uncontained
    return start_sandbox(course.limits, jobs, hidden=secrets(course), uncontained=uncontained)


def _examiner(sandbox: Sandbox, assignment: Assignment) -> "Examiner":
    """If this fails, so would every submission: better to stop, and keep the marks there are."""
    from graders._runner.examiner import Examiner  # the sandbox imports torch meanwhile

    try:
        seed = assignment.course.assignment_seed(assignment.name)
        return Examiner(sandbox, assignment.lesson, seed)
    except (GraderFault, SandboxFault) as fault:
        raise GraderFault(f"{assignment.name} was left as it was. {fault}") from fault


def _in_parallel(
    assignment: Assignment, students: list[str], examiner: "Examiner", sandbox: Sandbox
) -> Generator[Graded, None, None]:
    """Each as it is done. None is kept afterwards, so a larger class takes no more memory."""

    def one(student: str) -> Graded:
        graded = assignment.grade(student, examiner)
        sandbox.forget()
        return graded

    # A spare thread reads and compares while the others wait for their forks.
    pool = ThreadPoolExecutor(sandbox.jobs + sandbox.forks)
    try:
        for future in as_completed(pool.submit(one, student) for student in students):
            yield future.result()
    finally:  # after Ctrl-C, closing the sandbox ends the threads
        pool.shutdown(wait=False, cancel_futures=True)
