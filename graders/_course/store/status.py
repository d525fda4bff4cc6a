"""How far each lesson has got, and the command to run next."""

import shlex
from collections import Counter

from graders._course.model.results import Result
from graders._course.store import standing
from graders._course.store.course import Course

COLUMNS = ("missing", "ungraded", "unmarked", "held", "final")
# The first of these that any lesson needs is the one to run next.
_STEPS = {
    "release": "sumtrans course release {dir} {name}",
    "grade": "sumtrans course grade {dir} {name}",
    "autograde": "nbgrader autograde {name} --force, in {dir}",
    "mark": "sumtrans course mark {dir} {name}",
    "feedback": "sumtrans course feedback {dir} {name} --open",
    "export": "sumtrans course export {dir} --roster DOWNLOADED.csv -o upload.csv",
    "collect": "sumtrans course collect {dir} {name} SUBMISSIONS.zip",
    "assign": "sumtrans course assign {dir} ROSTER.csv",
}


def report(course: Course, directory: str) -> list[str]:
    """A row for each lesson. `directory` is the course's folder, as its user types it."""
    enrolled, built = standing.enrolment(course), course.assignments()
    names = sorted({*built, *course.settings.lessons})
    width, first = max(map(len, ["lesson", *names])), dict[str, str]()
    lines = [f"{'lesson':<{width}}{''.join(f'{c:>10}' for c in COLUMNS)}  next"]
    for name in names:
        with course.gradebook() as gradebook:
            is_released = name in gradebook and course.release(name).is_file()
            is_current = is_released and not standing.unreleased(course, gradebook[name])
        results = standing.results(course, name, enrolled=enrolled) if is_released else []
        counts = Counter(map(_column, results))
        counts["missing"] += len({*enrolled.students} - {s for r in results for s in r.owners})
        step = _step(course, name, results) if is_current else "release"
        first.setdefault(step, name)
        lines.append(f"{name:<{width}}{''.join(f'{counts[c]:>10}' for c in COLUMNS)}  {step}")
    lines += enrolled.unknown
    lines += [f"{name}: {one}" for name in built for one in enrolled.owners(name).problems]
    if step := next((one for one in _STEPS if one in first), ""):
        lines += ["", "Next: " + _STEPS[step].format(dir=shlex.quote(directory), name=first[step])]
    return lines


def _column(result: Result) -> str:
    if result.score is None:
        return "ungraded" if result.ungraded else "missing"
    return "unmarked" if result.state == "provisional" else result.state


def _step(course: Course, name: str, results: list[Result]) -> str:
    lesson = course.catalogue.get(name)
    if any(one.ungraded for one in results):
        return "grade" if lesson else "autograde"
    if any(mark.pending for one in results for mark in one.marks.values()):
        return "mark"
    if results:  # any other hold is explained on the class's page
        return "feedback" if any(one.holds for one in results) else "export"
    variants = lesson.variants if lesson else None
    return "assign" if variants and not variants.Register.read(course.root).students else "collect"
