"""`sumtrans course`: an instructor's commands, in the order of their use."""

import typer

from graders._course.commands import (
    assign,
    collect,
    export,
    feedback,
    grade,
    gradescope,
    lessons,
    mark,
    setup,
)

app = typer.Typer(help="Run the course for a class, on nbgrader.", no_args_is_help=True)
for command in (
    setup.init, setup.release, setup.restore, setup.status,
    assign.assign, lessons.new, lessons.prove, collect.collect, grade.grade, mark.mark,
    export.export, feedback.feedback, gradescope.gradescope,
):  # fmt: skip
    app.command()(command)
