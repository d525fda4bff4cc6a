"""`sumtrans course init`, `release`, `restore` and `status`."""

from pathlib import Path
from typing import Annotated

import typer

from graders._course.commands.shared import Directory, flag, say
from sumtrans import UserError


def init(
    directory: Directory,
    lessons: str | None = typer.Option(None, metavar="A,B", help="Default: all of them."),
) -> None:
    """Make an nbgrader course, with each lesson as a released assignment."""
    from graders._course.release.creation import create

    course = create(directory, None if lessons is None else lessons.split(","))
    say(
        f"Made {directory}, with the assignments {', '.join(course.assignments())}.",
        f"Give students the notebooks in {directory / 'release'}, and keep the rest private.",
        f"Points, due dates and the late policy are set in {directory / 'sumtrans.toml'}.",
        f"Its timezone is {course.settings.timezone}.",
    )


def release(
    directory: Directory,
    name: str | None = typer.Argument(None, help="Puts it in use. Default: all in use."),
) -> None:
    """Build source/ and release/ from sumtrans.toml and the lessons. On a fault nothing changes."""
    from graders._course.release import publishing
    from graders._course.store import open_course

    say(*publishing.release(open_course(directory), name) or ["No lesson is in use."])


def restore(
    directory: Directory,
    backup: Annotated[Path | None, typer.Argument(help="Default: the latest.")] = None,
    empty: bool = flag("--empty", "Begin again, without the manual marks."),
) -> None:
    """Put the gradebook back from a backup. The one that it replaces is kept."""
    if backup and empty:
        raise UserError("--empty takes no backup. Leave one of them out.")
    from graders._course.store import opening

    say(*opening.restore(directory, backup, empty))


def status(directory: Directory) -> None:
    """Show how far each lesson has got, and the command to run next."""
    from graders._course.store import opening, status

    with opening.readable(directory) as course:
        say(*status.report(course, str(directory)))
