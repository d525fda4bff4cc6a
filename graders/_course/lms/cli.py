"""The `sumtrans course` commands that bring work in and take marks out."""

import math
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from graders._course.lms.archive import MAX_MB

app = typer.Typer()

Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The course's folder.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]


class Format(StrEnum):
    csv = "csv"
    canvas = "canvas"
    moodle = "moodle"


class Visibility(StrEnum):
    visible = "visible"
    after_due_date = "after_due_date"
    after_published = "after_published"


def say(*lines: str) -> None:
    """Students chose some of these words, so control characters do not reach the terminal."""
    for line in lines:
        typer.echo("".join(char if char.isprintable() else " " for char in line))


def _save(data: bytes, path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give -o the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@app.command()
def collect(
    directory: Directory,
    assignment: str,
    archive: Annotated[
        Path,
        typer.Argument(help="A Canvas or Moodle zip, or a zip or folder of students' folders."),
    ],
    max_mb: Annotated[int, typer.Option(min=1, help="The most that it may unpack to.")] = MAX_MB,
) -> None:
    """Put the class's submissions into the course."""
    from graders._course.course import open_course
    from graders._course.lms import collect as collecting

    course = open_course(directory)
    assignment = course.assignment(assignment)
    found = collecting.collect(course, assignment, archive, max_mb)
    counts = Counter(one.outcome for one in found.collected)
    late = sum(one.sender.late for one in found.collected)
    lines = [
        f"{assignment}: {counts['new']} new, {counts['replaced']} replaced, "
        f"{counts['unchanged']} unchanged; {late} late."
    ]
    if found.wrapper and found.collected[0].sender.lms == "folders":
        lines.append(f"Each folder in {found.wrapper}/ was taken as one student's.")
    for one in found.collected:
        renamed = one.sender.lms == "folders" and one.student != one.sender.name
        if renamed or len(found.collected) == 1:
            lines.append(f"{one.sender.name} is in submitted/{one.student}.")
        lines += [f"{one.student}: {note}" for note in one.notes]
    say(*lines, *(f"Not placed: {line}" for line in found.unplaced))


@app.command()
def export(
    directory: Directory,
    output: Output,
    format: Annotated[
        Format | None, typer.Option(case_sensitive=False, help="Default: the roster's, or csv.")
    ] = None,
    roster: Annotated[
        Path | None, typer.Option(help="The grade sheet downloaded from Canvas or Moodle.")
    ] = None,
    assignment: Annotated[str | None, typer.Option(help="Export this one only.")] = None,
    column: Annotated[
        str | None, typer.Option(help="The title or id of the Canvas column to fill.")
    ] = None,
) -> None:
    """Write the marks as a table, or into a copy of the LMS's grade sheet."""
    if roster is None and (column or format in (Format.canvas, Format.moodle)):
        raise ValueError("Download the grade sheet from the LMS, and give it with --roster.")
    if roster and format == Format.csv:
        raise ValueError("--format csv makes a table of its own. Leave it or --roster out.")
    if roster and output.exists() and output.samefile(roster):
        raise ValueError(f"Give -o another name, so that {roster} stays as it was downloaded.")
    if output.suffix.casefold() in (".db", ".xls", ".xlsx", ".ods", ".toml", ".ipynb"):
        raise ValueError(f"The marks are written as CSV. Name the file {output.stem}.csv.")

    from graders._course.course import open_course
    from graders._course.lms import export as exporting
    from graders._course.lms import rosters

    work = exporting.submissions(open_course(directory), assignment)
    if roster:
        done = exporting.into_roster(work, rosters.read(roster, format), column)
    else:
        done = exporting.plain(work)
    _save(done.data, output)
    say(*done.report, f"Wrote {output}.")


@app.command()
def feedback(
    directory: Directory,
    assignment: Annotated[str | None, typer.Argument(help="Default: all of them.")] = None,
) -> None:
    """Bring the students' pages and the class's page up to date, as after manual marking."""
    from graders._course import pages
    from graders._course.course import open_course
    from graders._course.lms.export import submissions

    course = open_course(directory)
    for name in submissions(course, assignment):
        overview = pages.write(course, name)
        say(f"{name}: the class is on {overview}, and each student in {overview.with_suffix('')}")


@app.command()
def gradescope(
    directory: Directory,
    assignment: str,
    output: Output,
    visibility: Annotated[
        Visibility, typer.Option(help="When students see their marks and diagnoses.")
    ] = Visibility.after_due_date,
) -> None:
    """Build a Gradescope autograder for one assignment."""
    from graders._course.course import open_course
    from graders._course.gradescope.bundle import bundle

    if output.suffix.casefold() != ".zip":
        raise ValueError(f"Gradescope takes a zip. Name the file {output.stem}.zip.")
    course = open_course(directory)
    made = bundle(course, course.assignment(assignment), visibility)
    _save(made.data, output)
    say(
        f"Wrote {output}. It holds the assignment's seed, so keep it from students.",
        f"In Gradescope, give the autograder {made.automatic_points:g} points, manual grading "
        f"{made.manual_points:g}, and the container at least "
        f"{math.ceil(course.limits.memory_mb / 1024) + 1} GB of memory.",
    )
