"""The commands that take work from an LMS, or give it marks and feedback."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from graders._course.commands.shared import Directory, Zip, flag, save, say
from graders._course.lms.archive import MAX_MB
from sumtrans import UserError

Format = StrEnum("Format", ["csv", "canvas", "moodle"])
Visibility = StrEnum("Visibility", ["visible", "after_due_date", "after_published"])


def collect(
    directory: Directory,
    assignment: str,
    archive: Annotated[Path, typer.Argument(help="An LMS's zip, or a zip or folder of folders.")],
    max_mb: Annotated[int, typer.Option(min=1, help="The most that it may unpack to.")] = MAX_MB,
    allow_older: bool = flag("--allow-older", "Let older work replace newer."),
    sections: bool | None = typer.Option(None, help="Is a folder of folders a class's section?"),
) -> None:
    """Put the class's submissions into the course."""
    from graders._course.lms import collect as collecting
    from graders._course.store import open_course

    course = open_course(directory)
    name = course.assignment(assignment)
    say(*collecting.collect(course, name, archive, max_mb, allow_older, sections))


def export(
    directory: Directory,
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="A CSV to write.")],
    format: Annotated[
        Format | None, typer.Option(case_sensitive=False, help="Default: the roster's, or csv.")
    ] = None,
    roster: Annotated[Path | None, typer.Option(help="A grade sheet, or a file of ids.")] = None,
    assignment: str | None = typer.Option(None, help="Export this one only."),
    column: str | None = typer.Option(None, help="The title or id of a Canvas column."),
    total: bool = flag("--total", "Give each student's weighted total, out of 100."),
    all_in: bool = flag("--all-collected", "For --total: all work handed in is in the course."),
    provisional: bool = flag("--provisional", "Also fill in the scores that await a marker."),
) -> None:
    """Write the marks as a table, or the final ones into a copy of the LMS's grade sheet."""
    if roster is None and (column or format in (Format.canvas, Format.moodle)):
        raise UserError("Download the grade sheet from the LMS, and give it with --roster.")
    if total and assignment:
        raise UserError("--total is of all assignments. Leave it or --assignment out.")
    if output.suffix.casefold() in (".db", ".xls", ".xlsx", ".ods", ".toml", ".ipynb"):
        raise UserError(f"The marks are written as CSV. Name the file {output.stem}.csv.")

    from graders._course import copies
    from graders._course.lms.export import Filling
    from graders._course.lms.scores import Scores
    from graders._course.lms.table import table
    from graders._course.store import opening, rosters

    with opening.readable(directory) as course, course.lock():
        listed = course.root / course.settings.roster if course.settings.roster else None
        if (path := roster or listed) and output.exists() and output.samefile(path):
            raise UserError(f"Give -o another name, so that {path} stays as it was downloaded.")
        sheet = rosters.read(path) if path else None
        names = course.handed_in(assignment)
        if roster and sheet and _is_filled(sheet.lms, roster, format, column):
            data, report = Filling(course, sheet, provisional, all_in).fill(names, column, total)
        else:
            scores = Scores(course, names, sheet)
            totals = scores.totals(all_in) if total else {}
            data, report = table(scores, totals, partial(copies.attention, course))
        unused = [] if assignment else sorted(course.catalogue.keys() - course.assignments())
        report += [f"{n}: left out, as it is not in use." for n in unused if course.students(n)]
    save(data, output)
    say(*report, f"Wrote {output}.")


def _is_filled(lms: str, path: Path, format: Format | None, column: str | None) -> bool:
    """Whether the marks go into the roster itself, and not into a table of their own."""
    if format == Format.csv:
        if column:
            raise UserError("--format csv makes a table of its own. Leave it or --column out.")
        return False
    if lms == "list" and (format or column):
        raise UserError(
            f"{path} is no grade sheet with students in it. Canvas's has the columns Student and "
            "ID; Moodle's grading worksheet has rows that start like 'Participant 123'."
        )
    if format not in (None, lms):
        raise UserError(f"{path} is a {lms.title()} sheet, but --format is {format}.")
    return lms != "list"


def feedback(
    directory: Directory,
    assignment: Annotated[str | None, typer.Argument(help="Default: all of them.")] = None,
    zip_file: Annotated[
        Path | None,
        typer.Option("--zip", "-o", dir_okay=False, help="Also a zip that the LMS hands back."),
    ] = None,
    max_mb: int | None = typer.Option(None, min=1, help="Split the zip into parts of this size."),
    show: bool = flag("--open", "Open the class's page in the browser."),
) -> None:
    """Bring the students' pages and the class's page up to date, as after manual marking."""
    import webbrowser

    from graders._course import pages, store
    from graders._course.pages import returning

    course = store.open_course(directory)
    handed_in = course.handed_in(assignment)
    if zip_file and len(handed_in) > 1:
        raise UserError(f"A zip is for one assignment. Name {' or '.join(handed_in)} after DIR.")
    if max_mb and not zip_file:
        raise UserError("--max-mb is for the zip. Give --zip too.")
    for name in handed_in:
        with course.lock():
            results = store.results(course, name)
            page = pages.write(course, name, results)
            say(f"{name}: the class is on {page}, and each student in {page.parent / name}")
            if zip_file:
                say(*returning.write(course, results, zip_file, max_mb))
        if show and not webbrowser.open(page.as_uri()):
            say(f"No browser could be started. Open {page.as_uri()}")


def gradescope(
    directory: Directory,
    assignment: str,
    output: Zip = None,
    holds: Annotated[
        Path | None,
        typer.Option(metavar="EXPORT.zip", help='List the holds in an "Export Submissions" zip.'),
    ] = None,
    visibility: Annotated[
        Visibility, typer.Option(help="When students see their marks and diagnoses.")
    ] = Visibility.after_due_date,
) -> None:
    """Build a Gradescope autograder for one assignment, or list the marks that it holds."""
    from graders._course.gradescope import bundle, results
    from graders._course.store import open_course

    if holds and not output:
        return say(*results.holds(holds))
    if holds or not output:
        raise UserError("Give either -o, to build the autograder, or --holds.")
    if output.suffix.casefold() != ".zip":
        raise UserError(f"Gradescope takes a zip. Name the file {output.stem}.zip.")
    course = open_course(directory)
    data, advice = bundle.bundle(course, course.assignment(assignment), visibility)
    save(data, output)
    return say(
        f"Wrote {output}. It holds the assignment's seed, so keep it from students.",
        advice,
        "Before you publish the marks, list those that are held with --holds.",
    )
