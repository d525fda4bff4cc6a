"""The `sumtrans course` commands. Each imports nbgrader only when it runs."""

import typer

app = typer.Typer(help="Run the course for a class, on nbgrader.", no_args_is_help=True)
