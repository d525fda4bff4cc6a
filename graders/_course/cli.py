"""`sumtrans course`: an instructor's commands, in the order of their use."""

import typer

from graders._course.commands import grade, lessons, lms, mark, setup

app = typer.Typer(help="Run the course for a class, on nbgrader.", no_args_is_help=True)
for command in (
    setup.init, setup.release, setup.restore, setup.status,
    setup.assign, lessons.new, lessons.prove, lms.collect, grade.grade, mark.mark,
    lms.export, lms.feedback, lms.gradescope,
):  # fmt: skip
    app.command()(command)
