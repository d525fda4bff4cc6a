"""Reports answers that match the solutions or a classmate's, or that get round the library's ban.

A report is for the instructor's eyes, and never changes a mark.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from graders._course.model.students import listed
from graders._course.store import Course, records, standing
from sumtrans import UserError

LISTED = 3
_FORMAT = 1


@dataclass(frozen=True)
class Pair:
    """A student's closest match of one kind, with the texts."""

    student: str
    other: str  # a student's id, or words such as "the published solutions"
    texts: list[tuple[str, bool, str, str]]  # the cell, whether it is code, and the two answers


@dataclass(frozen=True)
class Report:
    lines: dict[str, list[str]]  # by student, for the attention list
    pairs: list[Pair]
    state: str = field(compare=False)  # a digest of what was compared


def attention(course: Course, assignment: str) -> dict[str, list[str]]:
    """By student, the lines that the attention list takes as its reports."""
    return report(course, assignment).lines


def report(course: Course, assignment: str) -> Report:
    """Compare the class's autograded notebooks. The result is kept until one of them changes."""
    enrolled = standing.enrolment(course)
    owners = enrolled.owners(assignment)
    graded = {s: course.graded(s, assignment) for s in course.students(assignment)}
    paths = {s: path for s, path in graded.items() if s not in owners.outside and path.is_file()}
    teams = [[s for s, its in owners.students.items() if team & {*its}] for team in enrolled.teams]
    files = [course.source(assignment), course.release(assignment), *paths.values()]
    state = records.fingerprint((list(paths), [*map(records.last_written, files)], teams))
    kept = course.root / "pages" / f".{assignment}.copies"
    with suppress(OSError, UserError):
        if (saved := records.load(Report, _FORMAT, kept, "")).state == state:
            return saved
    found = Report(*_compare(course, assignment, paths, teams), state)
    with suppress(OSError):  # a read-only course can still be exported
        kept.parent.mkdir(exist_ok=True)
        records.dump(found, _FORMAT, kept)
    return found


def _compare(
    course: Course, assignment: str, paths: dict[str, Path], teams: list[list[str]]
) -> tuple[dict[str, list[str]], list[Pair]]:
    from graders._course.copies import comparison, library_use, reading  # NumPy is slow to import

    release = reading.notebook(course.release(assignment))
    given, given_code = reading.given(course, assignment, release), set(reading.code(release))
    works, lines = {}, {}
    for student, path in paths.items():
        notebook = reading.notebook(path)
        works[student] = reading.answers(notebook)
        code = reading.code(notebook, course.submitted(student, assignment))
        lines[student] = library_use.uses(code, given_code)[:LISTED]
    solutions = reading.solutions(course, assignment)
    teams = teams + reading.lms_groups(course.senders(assignment))
    everyone, pairs = works | solutions, []
    partners = defaultdict[str, dict[str, tuple[str, ...]]](dict)
    for match in comparison.matches(given, works, solutions, teams):
        student, other, is_solution = match.student, match.other, match.other in solutions
        if is_solution or not (partners[student] and partners[other]):
            texts = comparison.side_by_side(given, works[student], everyone[other], match.parts)
            pairs.append(Pair(student, other.removeprefix("/"), texts))
        if is_solution:
            lines[student] += _lines({other.removeprefix("/"): match.parts})
        else:
            partners[student][other] = partners[other][student] = match.parts
    for student, others in partners.items():
        lines[student] += _lines(others)
    return {student: found for student, found in lines.items() if found}, pairs


def _lines(partners: dict[str, tuple[str, ...]]) -> list[str]:
    """A line names together only those who match in the very same parts."""
    by_parts = defaultdict[tuple[str, ...], list[str]](list)
    for other, parts in partners.items():
        by_parts[parts].append(other)
    return [
        f"Possible copy: matches {listed(others, LISTED)} in {', '.join(parts)}."
        for parts, others in by_parts.items()
    ]
