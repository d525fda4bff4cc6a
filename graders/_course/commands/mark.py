"""`sumtrans course mark`."""

from getpass import getuser
from pathlib import Path
from typing import Annotated

import typer

from graders._course.commands.shared import Directory, flag, say
from sumtrans import UserError


def mark(
    directory: Directory,
    assignment: Annotated[str | None, typer.Argument(help="Default: all of them.")] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write a sheet for a marker elsewhere.")
    ] = None,
    filled: Annotated[
        Path | None, typer.Option("--from", metavar="FILE.csv", help="Take a filled sheet in.")
    ] = None,
    question: Annotated[
        list[str] | None, typer.Option(help="Only this question, such as written_1. Repeatable.")
    ] = None,
    share: str | None = typer.Option(None, metavar="K/N", help="The Kth of N shares of the class."),
    marker: str | None = typer.Option(None, metavar="NAME", help="Who marks. Default: your login."),
    names: bool = flag("--names", "With --to: students' ids in place of codes."),
    semicolons: bool = flag("--semicolons", "With --to: for an Excel that uses decimal commas."),
    overwrite: bool = flag("--overwrite", "With --from: replace marks made meanwhile."),
    port: int | None = typer.Option(None, min=1, max=65535, help="Default: the course's own."),
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Mark the written answers one question at a time, on a local page or through a sheet."""
    if filled and (to or question or share):
        raise UserError("--from takes in a whole sheet. Leave out --to, --question and --share.")
    if (semicolons or names) and not to:
        raise UserError(f"--{'names' if names else 'semicolons'} goes with --to.")
    if overwrite and not filled:
        raise UserError("--overwrite goes with --from.")
    if to and (to.suffix.casefold() != ".csv" or to.is_dir()):
        raise UserError("The sheet is written as CSV. Give --to a file whose name ends in .csv.")

    from graders._course.marking import from_sheet, selection, to_sheet
    from graders._course.store import open_course

    course, part = open_course(directory), selection.Share.parse(share or "1/1")
    assignments, report = selection.graded_assignments(course, assignment)
    say(*report)
    if filled:
        say(*from_sheet.apply(course, assignments, filled, overwrite, marker))
    elif not (queues := selection.queues(course, assignments, question or [])):
        say("Nothing needs a marker: there is no written question, and no mark is held.")
    elif to:
        sections = [to_sheet.section(one, part, names, bool(question)) for one in queues]
        say(*to_sheet.write(to, sections, semicolons, marker))
    else:
        from graders._course.marking import api, server

        page = api.Api(course, assignment, question or [])
        server.serve(page, part.start(queues) | {"marker": marker or getuser()}, port, browser, say)
