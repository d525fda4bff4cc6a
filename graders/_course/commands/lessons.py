"""`sumtrans course new` and `prove`, for lessons of an instructor's own."""

import typer

from graders._course.commands.shared import Directory, flag, say
from sumtrans import UserError


def new(
    directory: Directory,
    name: str = typer.Argument(help="A new lesson's name, or a shipped one's to add to it."),
    training: bool = flag("--training", "Start from a class and its training loop."),
) -> None:
    """Write a small, working lesson of your own into DIR/lessons/."""
    from graders._catalogue import starter
    from graders._course.store import open_course, records, settings

    course = open_course(directory)
    with course.lock():
        written = starter.write(course.root, name, training)
        name = written[0].relative_to(course.root).parts[1]
        in_use = settings.with_lessons(settings.document(course.root), name)
        records.replace_file(course.root / settings.FILE_NAME, in_use)
    say(
        *(f"Wrote {directory / path.relative_to(course.root)}" for path in written),
        f"Edit them, then run `sumtrans course prove {directory} {name}` "
        f"and `sumtrans course release {directory} {name}`.",
    )


def prove(
    directory: Directory,
    name: str | None = typer.Argument(None, help="Default: all of your own lessons."),
    seeds: int = typer.Option(10, min=0, help="Other courses' seeds to try as well."),
) -> None:
    """Test your own lessons' graders: solutions must pass, and mistakes and mutants fail."""
    from graders._course.marking import rubric
    from graders._course.model.students import choose
    from graders._course.store import open_course

    course = open_course(directory)
    if not (own := [one.name for one in course.catalogue.values() if one.folder]):
        raise UserError(f"{directory} has no lessons of its own. `sumtrans course new` writes one.")
    chosen = [choose("own lesson", name, own)] if name else own
    from graders._catalogue.own_proof import prove_lesson

    problems = 0
    for lesson in (course.catalogue[one] for one in chosen):
        questions = [cell["id"] for cell in lesson.cells("written")]
        if lines := [line for path in lesson.rubrics for line in rubric.misplaced(path, questions)]:
            raise UserError(" ".join(lines))
        tried = [course.assignment_seed(lesson.name), *range(seeds)]
        for exercise, report in prove_lesson(lesson, tried).items():
            found = report.faults + report.gaps
            counts = ", ".join(f"{kind}: {count}" for kind, count in report.counts.items())
            say(f"{lesson.name}, {exercise}: {'FAILED' if found else 'sound'} ({counts})")
            say(*(f"  {line}" for text in found + report.equivalent for line in text.splitlines()))
            problems += len(found)
    say(f"Problems: {problems}.")
    raise typer.Exit(1 if problems else 0)
