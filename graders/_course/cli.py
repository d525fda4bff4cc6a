"""The `sumtrans course` commands. Each imports nbgrader only when it runs."""

import typer

from graders._course.lms import cli as lms_commands

app = typer.Typer(help="Run the course for a class, on nbgrader.", no_args_is_help=True)
app.add_typer(lms_commands.app)
