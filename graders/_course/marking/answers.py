"""What a marker sees of a question, and of a student's answer to it."""

import json
import re
from functools import partial

from markupsafe import Markup

from graders._course import store
from graders._course.marking import anonymity
from graders._course.model.notebook import GradedNotebook, Question, is_added, typed
from graders._course.model.untrusted import Json, joined
from graders._course.pages import figures, markup
from graders._course.pages.feedback import cached_notebook, is_untouched, released
from sumtrans import UserError

PICTURE = re.compile(r"!\[|<img\s", re.IGNORECASE)


def questions(course: store.Course, assignment: str) -> dict[str, Question]:
    """The released questions that have an answer cell, in the notebook's order."""
    return {name: one for name, one in released(course, assignment).questions.items() if one.answer}


class Asked:
    """One question of an assignment, as it was released."""

    def __init__(self, course: store.Course, assignment: str, name: str) -> None:
        self.course, self.assignment, self.name = course, assignment, name
        self.release = released(course, assignment)
        if (question := self.release.questions.get(name)) is None:
            raise UserError(f"{assignment} has no question {name[:40]!r}.")
        self.is_written, self._prompt = question.is_written, question.prompt
        self.unnamed = partial(anonymity.unnamed, course, assignment)

    @property
    def prompt(self) -> Markup:
        if self.is_written and self._prompt:
            return markup.question(self._prompt, self.release)
        return markup.markdown(f"The code of `{self.name}`.")

    @property
    def model_answer(self) -> Markup:
        source = cached_notebook(self.course.source(self.assignment))
        cell = source.answers.get(self.name)
        return as_html(cell | {"source": typed(cell)}, source) if cell else Markup()


class ShownAnswer:
    """Raises UserError if the student's graded notebook is damaged, or lacks the question."""

    def __init__(self, asked: Asked, student: str, names: bool = False) -> None:
        self.notebook = cached_notebook(path := asked.course.graded(student, asked.assignment))
        if not ((question := self.notebook.questions.get(asked.name)) and question.answer):
            raise UserError(f"{path} lacks {asked.name}.")
        self.question = question
        self.variant = store.variant(asked.course, asked.assignment, student)
        self.truth = asked.unnamed(student, self.variant.truth if self.variant else "")
        self.own = [] if is_untouched(question, asked.release) else [question.answer]
        self.label, self.added = "Added beside the answer's cell", question.before + question.after
        prose = [cell for cell in self.notebook.cells if is_added(cell) and _is_prose(cell)]
        if question.is_exercise:  # the check's source is left out, as it may be a hidden test
            self.label, self.added = "The grader says", [question.test | {"source": ""}]
        elif prose and not self.own and not any(map(_is_prose, self.added)):
            self.label = "The answer's cell is empty. Written elsewhere in the notebook"
            self.added = prose + self.added
        source = "\n".join(map(typed, self.own + self.added))
        self._unnamed, self._names = partial(asked.unnamed, student, source=source), names

    def shown(self, text: str) -> str:
        """Text about this answer, with codes for the student's files unless `names` was given."""
        return text if self._names else self._unnamed(text)

    def rendered(self, cell: Json) -> Markup:
        return as_html(cell, self.notebook)

    @property
    def text(self) -> str:
        label = [f"[{self.label}:]"] * bool(self.added)
        verdict = _printed(self.question.test) if self.question.is_exercise else ""
        parts = [*map(typed, self.own), *label, *map(typed, self.added), verdict]
        return self.shown("\n\n".join(filter(None, parts)))

    def html(self) -> Markup:
        own, added = ([self.rendered(cell) for cell in part] for part in (self.own, self.added))
        label = [Markup('<p class="aside">{}:</p>').format(self.label)] * bool(added)
        truth = Markup('<p class="truth">{}</p>').format(self.truth) if self.truth else Markup()
        body = Markup().join([*own, *label, *added]) or markup.NO_ANSWER
        return truth + Markup(self.shown(str(body)))

    def figures(self, title: str) -> tuple[list[Markup], int]:
        """The figures up to the end of the answer, and which to show first.

        That is one that the student made for the answer, or else the last with the words of
        `title`, or else the last.
        """
        cells, test = self.notebook.cells, self.question.test
        above = [found for cell in cells[: cells.index(test)] for found in figures.of_cell(cell)]
        own = [found for cell in (test, *self.question.after) for found in figures.of_cell(cell)]
        words = json.dumps(title)[1:-1].casefold()  # as a figure's JSON spells them
        unwrapped = (str(figure).replace(r"\u003cbr>", " ").casefold() for figure in above)
        named = [at for at, figure in enumerate(unwrapped) if words in figure]
        return above + own, named[-1] if named and not own else len(above + own) - 1


def as_html(cell: Json, notebook: GradedNotebook) -> Markup:
    if _is_prose(cell):
        return markup.cell(cell, notebook)
    texts = filter(None, (joined(cell["source"]), _printed(cell)))
    return Markup().join(Markup("<pre>{}</pre>").format(text) for text in texts)


def _printed(cell: Json) -> str:
    return "".join(joined(o.get("text") or o.get("traceback")) for o in cell.get("outputs", []))


def _is_prose(cell: Json) -> bool:
    return cell["cell_type"] != "code"
