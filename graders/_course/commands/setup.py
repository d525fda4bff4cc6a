"""The commands that make a course, hand it out and look after it."""

import zipfile
from pathlib import Path
from typing import Annotated

import typer

from graders._course.commands.shared import Directory, Zip, flag, say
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


def assign(
    directory: Directory,
    roster: Annotated[Path | None, typer.Argument(help="A grade sheet, or ids.")] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(metavar="STUDENT=MODEL", help="Say which model a student's work is for."),
    ] = None,
    output: Zip = None,
) -> None:
    """Give each student a model of their own to audit. Run it again for late joiners."""
    from graders._course.model.students import listed
    from graders._course.release import assigning
    from graders._course.store import open_course, rosters

    course = open_course(directory)
    name = next(name for name, lesson in course.catalogue.items() if lesson.variants)
    if name not in course.assignments():
        raise UserError(f"The course lacks {name}. Add it: sumtrans course release DIR {name}")
    if not (roster or match) and course.settings.roster:
        roster = course.root / course.settings.roster
    if not (roster or match or output):
        raise UserError("Give a ROSTER: a Canvas sheet, a Moodle worksheet, or a list of ids.")
    students = rosters.read(roster).roster.students if roster else []
    register, new = assigning.assign(course, name, students, dict(map(_pair, match or ())))
    folder = course.release(name).parent
    left = [key for key, holder in register.students.items() if holder.left]
    say(
        f"{name}: {len(new)} new, {len(register.students) - len(new) - len(left)} unchanged.",
        f"Hand out {folder}. It names nobody: students find their model by an id that the "
        "roster has for them, such as their login.",
    )
    if left:
        say(f"Not on the roster, so out of the hand-out until they are: {listed(left, 20)}.")
    if match:
        say("Grade again for the matches to count.")
    if output:
        paths = sorted(p for p in folder.rglob("*") if p.is_file() and p != output.resolve())
        output.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(output, "w") as archive:  # so that one model is in memory at a time
            for path in paths:
                archive.write(path, path.relative_to(folder.parent))
        say(f"Wrote {output}, which holds no key.")


def _pair(text: str) -> tuple[str, str]:
    student, _, model = (part.strip() for part in text.partition("="))
    if not (student and model):
        raise UserError(f"--match takes STUDENT=MODEL, not {text!r}.")
    return student, model.removesuffix(".safetensors")
