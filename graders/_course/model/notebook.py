"""A notebook with nbgrader's roles, whether released, solved or autograded, read by question."""

import hashlib
import json
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from graders._catalogue import check_cell, question_of
from graders._course.model.students import safe_name
from graders._course.model.untrusted import Json, as_typed, joined

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
SOLUTION_LINE = re.compile(r"^.*\b(BEGIN|END) SOLUTION\b.*\n?", re.MULTILINE)
LEFT_EMPTY = "*This cell was left empty. The notebook has this text elsewhere:*"
ENCLOSED = "*This cell was left empty. The answer may be in a file that came with the notebook:*"

_TARGET = re.compile(r"""(?:\]\(|\]:|\bsrc=)\s*(?:<([^>\n]+)|"([^"\n]+)|'([^'\n]+)|([^\s)>]+))""")
_PUT_BACK = "It was added back by nbgrader."  # under its option add_missing_cells
_HIDDEN_TEST = re.compile(
    r"\n### BEGIN HIDDEN TESTS\nimport graders\n\ngraders\.check\(\w+, name=.*\n.*"
)


def roles(cell: Mapping[str, Any]) -> Json:
    """What nbgrader's metadata says of a cell."""
    return cell.get("metadata", {}).get("nbgrader", {})


def is_added(cell: Json) -> bool:
    """Whether the student added it to an autograded notebook."""
    return str(cell.get("id")).startswith("added-")


def typed(cell: Json) -> str:
    """A cell's text as it was typed, without the lines that mark a solution."""
    text = joined(cell.get("source"))
    return SOLUTION_LINE.sub("", text if cell["cell_type"] == "code" else as_typed(text)).strip()


def targets(text: str) -> list[str]:
    """What the links and pictures of some Markdown point to."""
    return list(map("".join, _TARGET.findall(text)))


def points_by_cell(cells: Iterable[Json]) -> dict[str, float]:
    graded = (role for role in map(roles, cells) if role.get("grade") or role.get("task"))
    return {role.get("grade_id", ""): role.get("points", 0) for role in graded}


def question_names(graded: Iterable[str]) -> dict[str, str]:
    """By the id of each cell with points, what people call it: an exercise's check by its name."""
    cells = list(graded)
    return {cell: cell if question_of(cell) in cells else question_of(cell) for cell in cells}


def with_hidden_test(source: str, exercise: str, in_kernel: bool) -> str:
    """A check cell as nbgrader runs it without the course's configuration.

    Its cases are drawn afresh, since nbgrader's feedback shows the cell. An exercise that a kernel
    cannot judge fails, since any cell that raises nothing earns its points.
    """
    source = _HIDDEN_TEST.sub("", source)
    if "### BEGIN HIDDEN TESTS" in source:
        return source
    test = 'raise AssertionError("Not judged: grade this with `sumtrans course grade`.")'
    if in_kernel:
        check = f'graders.check({exercise}, name="{exercise}", seed=secrets.randbits(63))'
        test = f"import secrets\n\nimport graders\n\n{check}"
    return f"{source}\n### BEGIN HIDDEN TESTS\n{test}\n### END HIDDEN TESTS"


@dataclass(frozen=True)
class Question:
    name: str
    points: float
    test: Json  # the cell that has the points; for a written question that is the answer
    answer: Json | None  # None for an instructor's own test or task
    prompt: Json | None  # the lesson's Markdown cell above it
    before: list[Json]  # the cells that the student added right beside a written answer
    after: list[Json]

    @property
    def is_written(self) -> bool:
        return self.answer is self.test

    @property
    def is_exercise(self) -> bool:
        return self.answer is not None and not self.is_written


class GradedNotebook:
    def __init__(
        self, cells: Sequence[Json], pictures: Callable[[], Mapping[str, Path]] = dict
    ) -> None:
        """`pictures` lists the picture files beside it, by their relative paths."""
        self.cells, self._pictures = list(cells), pictures
        self.answers = {roles(c).get("grade_id", ""): c for c in cells if roles(c).get("solution")}
        places = {roles(cell).get("grade_id", ""): at for at, cell in enumerate(cells)}
        self.questions = dict[str, Question]()
        for cell, name in question_names(points_by_cell(cells)).items():
            at, test = places[cell], cells[places[cell]]
            tested = self.answers.get(name) if cell == check_cell(name) else None
            answer = self.answers.get(cell, tested)
            runs = (self.cells[:at][::-1], self.cells[at + 1 :]) if answer is test else ((), ())
            before, after = (list(takewhile(is_added, run)) for run in runs)
            prompt = self._prompt(places[name] if answer is tested is not None else at)
            points = roles(test).get("points", 0)
            self.questions[name] = Question(name, points, test, answer, prompt, before[::-1], after)

    def _prompt(self, at: int) -> Json | None:
        if roles(self.cells[at]).get("task") and self.cells[at]["cell_type"] == "markdown":
            return self.cells[at]
        above = takewhile(lambda cell: not roles(cell).get("solution"), self.cells[:at][::-1])
        return next((c for c in above if c["cell_type"] == "markdown" and not is_added(c)), None)

    def is_run_of(self, submitted: "GradedNotebook") -> bool:
        """Whether nbgrader may have made it from `submitted`. It puts only locked cells back."""
        locked = {roles(cell).get("grade_id") for cell in self.cells} - {None, *self.answers}
        lost = submitted._texts(but=locked) - self._texts()
        gained = self._texts(but=locked) - submitted._texts()
        return not lost and all(_PUT_BACK in text for text in gained)

    def _texts(self, but: Container[str | None] = ()) -> set[str]:
        return {joined(c.get("source")) for c in self.cells if roles(c).get("grade_id") not in but}

    def picture(self, target: str) -> Path | None:
        """The file that a Markdown picture names. An upload may have lost its folder or name."""
        path = PurePosixPath(unquote(target).replace("\\", "/"))
        if path.suffix.lower() not in PICTURES:
            return None
        files = {name.casefold(): file for name, file in self._pictures().items()}
        again = [f"{path.stem}-{n}{path.suffix}" for n in range(9, 0, -1)]  # as Canvas renames
        flat = map(safe_name, ["_".join(path.parts[-2:]), path.name, *again])
        names = [str(path), "/".join(map(safe_name, path.parts)), *flat]
        return next((files[name.casefold()] for name in names if name.casefold() in files), None)

    def digests(self, checksum: Callable[[Path], str], variant: object = None) -> dict[str, str]:
        """By question, a digest of what a marker looks at. Equal answers have equal digests.

        An exercise's covers its code. A written answer's covers its words, its pictures and the
        cells added beside it. Any other test or task may rest on anything, so its covers all.
        """
        whole, found = [*self.answers.values(), *filter(is_added, self.cells)], {}
        for name, one in self.questions.items():
            shown = [*one.before, one.answer, *one.after] if one.answer else whole
            content = [self._content(cell, checksum, one.is_written) for cell in shown]
            text = json.dumps([repr(variant), content], sort_keys=True)
            found[name] = hashlib.sha256(text.encode()).hexdigest()[:24]
        return found

    def _content(self, cell: Json, checksum: Callable[[Path], str], outputs: bool) -> list[object]:
        text = typed(cell)
        if cell["cell_type"] == "code":
            return [[line.rstrip() for line in text.splitlines()], outputs and cell.get("outputs")]
        shown = set(map(self.picture, targets(text)))
        shown |= {file for file in self._pictures().values() if file.name in unquote(text)}
        pictures = sorted(checksum(file) for file in shown if file)
        return [text.split(), cell.get("attachments") or {}, pictures]
