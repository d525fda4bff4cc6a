"""The `sumtrans` command. Each subcommand imports what is heavy only when it runs."""

import atexit
import gc
import io
import sys

import typer

from graders._course import cli as course_commands
from graders._judge.verdict import GraderFault
from graders._learner import cli as learner_commands
from graders._sandbox.limits import SandboxFault
from sumtrans import UserError
from sumtrans import _cli as model_commands

app = typer.Typer(
    help="Reverse-engineer a tiny transformer that adds numbers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(learner_commands.app)
app.add_typer(model_commands.app)
app.add_typer(course_commands.app, name="course")


def _shorten_start_and_exit() -> None:
    """Settings of the whole process, so they are made here and not where a library is imported."""
    # nbformat imports jsonschema, which takes this optional package if it can. It spends seconds
    # building parsers for a format ("iri") that no notebook has.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # Imports make a million objects and little garbage, and each full collection visits them all.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def main() -> None:
    """Run the command. Bad input is explained in a line; a bug keeps its traceback."""
    _shorten_start_and_exit()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, for Windows's pipes
    try:
        app()
    except (UserError, OSError, GraderFault, SandboxFault) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except MemoryError:
        typer.echo("Error: The machine ran out of memory.", err=True)
        sys.exit(2)
