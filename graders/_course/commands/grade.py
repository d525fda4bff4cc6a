"""`sumtrans course grade`."""

from typing import TYPE_CHECKING

import typer

from graders._course.commands.shared import Directory, flag, say

if TYPE_CHECKING:
    from graders._course.grading.running import Say, Work
    from graders._course.store import Course


def grade(
    directory: Directory,
    assignment: str | None = typer.Argument(None, help="Default: all of them."),
    jobs: int | None = typer.Option(None, min=1, help="At once. Default: one a core."),
    student: str | None = typer.Option(None, help="Only this one, by id, login or name."),
    force: bool = flag("--force", "Grade unchanged work too."),
    uncontained: bool = flag("--uncontained", "Run code even if it cannot be contained."),
) -> None:
    """Grade what was handed in, into nbgrader's gradebook, and write the feedback pages."""
    from graders._course.grading.running import choose_work
    from graders._course.store import open_course

    course = open_course(directory)
    work = choose_work(course, assignment, student, say)
    if not (work and grade_and_report(course, work, say, jobs, force, uncontained)):
        raise typer.Exit(1)


def grade_and_report(
    course: "Course", work: "Work", say: "Say", jobs: int | None, force: bool, uncontained: bool
) -> bool:
    """`nbgrader autograde` comes here too. Returns False if the grader failed on any work."""
    from graders._course import copies, pages
    from graders._course.grading import running

    faults = 0
    with course.lock():
        for name, results, failed in running.grade(course, work, say, jobs, force, uncontained):
            page = pages.write(course, name, results)
            if reported := len(copies.attention(course, name)):
                say(f"  Possible copies or uses of the library: {reported}.")
            say(f"  The class: {page}")
            faults += failed
    return not faults
