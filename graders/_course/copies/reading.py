"""Takes from a course the texts to compare: the release, the solutions and each student's work."""

from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

from graders._catalogue import SHIPPED
from graders._course.copies.comparison import Answers, Given
from graders._course.model.notebook import ENCLOSED, LEFT_EMPTY, GradedNotebook, typed
from graders._course.model.students import Sender
from graders._course.store import Course, records
from sumtrans import UserError

# No student's id holds a "/".
PUBLISHED, PRIVATE = "/the published solutions", "/the course's own solutions"

_MODULES, _MODULE_BYTES = 20, 200_000


def notebook(path: Path) -> GradedNotebook:
    """Empty if it is missing or damaged, which the results report."""
    try:
        return records.read_notebook(path)
    except (OSError, UserError):
        return GradedNotebook([])


def given(course: Course, assignment: str, release: GradedNotebook) -> Given:
    stubs = {name: typed(c) for name, c in release.answers.items() if c["cell_type"] == "code"}
    written = tuple(name for name in release.answers if name not in stubs)
    # Where each student has a variant, the code states findings in a form that is alike for all.
    has_variants = assignment in course.catalogue and course.catalogue[assignment].variants
    text = "\n".join([LEFT_EMPTY, ENCLOSED, *map(typed, release.cells)])
    return Given({} if has_variants else stubs, written, text)


def answers(work: GradedNotebook) -> Answers:
    """A written answer goes on through the text cells that were added right below it."""
    found = {name: typed(cell) for name, cell in work.answers.items()}
    for name, question in work.questions.items():
        for cell in question.after:
            found[name] += f"\n\n{typed(cell)}" if cell["cell_type"] != "code" else ""
    return found


def solutions(course: Course, assignment: str) -> dict[str, Answers]:
    """The published ones, and the course's whole set if any of its answers differs."""
    shipped = SHIPPED[assignment].solved["cells"] if assignment in SHIPPED else []
    published, own = answers(GradedNotebook(shipped)), answers(notebook(course.source(assignment)))
    found = {PUBLISHED: published, PRIVATE: {} if own.items() <= published.items() else own}
    return {name: texts for name, texts in found.items() if texts}


def code(work: GradedNotebook, folder: Path | None = None) -> list[str]:
    """The code cells, and the modules that were handed in beside them."""
    sources = [typed(cell) for cell in work.cells if cell["cell_type"] == "code"]
    modules = [path for path in records.files(folder) if path.suffix == ".py"] if folder else []
    small = [path for path in modules[:_MODULES] if path.stat().st_size <= _MODULE_BYTES]
    return sources + [path.read_text(encoding="utf-8-sig", errors="replace") for path in small]


def lms_groups(sent: Mapping[str, Sender]) -> list[list[str]]:
    """The pairs who handed in together, as the LMS's download shows."""
    return [[a, b] for a, b in combinations(sent, 2) if _together(sent[a], sent[b])]


def _together(a: Sender, b: Sender) -> bool:
    """Canvas gives a group's file one id. Moodle before 4.1 named each folder Group-Student."""
    if a.lms == b.lms == "moodle" and a.digest == b.digest:
        return a.name.partition("-")[:2] == (b.name.partition("-")[0], "-")
    return bool(a.uploads) and a.uploads == b.uploads and a.digest == b.digest
