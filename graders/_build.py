"""Generate each lesson's solved and stub notebooks from its one source, solutions/LESSON.py.

python -m graders._build [LESSON...]
"""

import copy
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader.preprocessors import ClearSolutions

from graders import _catalogue
from graders._checking import masters
from graders._judge.exercise import Exercise

_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def source(lesson: str) -> Path:
    return masters.solved(lesson).with_suffix(".py")


def generate(lesson: str) -> dict[Path, str]:
    """The text of the lesson's two notebooks, by path."""
    solved = _solved(lesson)
    stub, _ = ClearSolutions().preprocess(copy.deepcopy(solved), {"language": "python"})
    return {
        masters.solved(lesson): nbformat.writes(solved) + "\n",
        masters.stub(lesson): nbformat.writes(stub) + "\n",
    }


def _solved(lesson: str) -> NotebookNode:
    cells, counts, answered = [], Counter[str](), []
    for cell in jupytext.read(source(lesson), fmt="py:percent").cells:
        [kind] = cell.metadata.get("tags") or ["demo" if cell.cell_type == "code" else "prose"]
        counts[kind] += 1
        name = f"{kind}_{counts[kind]}"
        if kind == "answer":
            answered.append(_catalogue.find(re.findall(r"^def (\w+)", cell.source, re.M)[-1]))
            cells += _exercise_cells(answered[-1], counts[kind], cell.source)
        elif kind == "written":
            points = cell.metadata["points"]
            marks = _nbgrader(kind, name, grade=True, solution=True, points=points)
            cells.append(new_markdown_cell(cell.source, id=name, metadata=marks))
        elif kind == "setup":
            marks = _nbgrader(kind, name, locked=True)
            cells.append(new_code_cell(cell.source, id=name, metadata=marks))
        elif kind == "demo":
            cells.append(new_code_cell(cell.source, id=name, metadata={"tags": [kind]}))
        else:
            cells.append(new_markdown_cell(cell.source, id=name))
    if tuple(answered) != _catalogue.exercises(lesson):
        raise ValueError(f"{lesson} must set the catalogue's exercises, in the catalogue's order.")
    return new_notebook(cells=cells, metadata=_METADATA)


def _exercise_cells(exercise: Exercise, number: int, answer: str) -> list[NotebookNode]:
    name, stars = exercise.name, "★" * exercise.difficulty + "☆" * (5 - exercise.difficulty)
    points = f"{exercise.points} point{'s' * (exercise.points != 1)}"
    heading = [
        f"### Exercise {number}: `{name}`",
        f"Difficulty {stars} · about {exercise.minutes} minutes · {points}",
        *(
            f"<details><summary>Hint {i}</summary>\n\n{hint}\n\n</details>"
            for i, hint in enumerate(exercise.hints, start=1)
        ),
    ]
    test = _nbgrader("check", f"check_{name}", grade=True, locked=True, points=exercise.points)
    return [
        new_markdown_cell("\n\n".join(heading), id=f"about_{name}"),
        new_code_cell(answer, id=name, metadata=_nbgrader("answer", name, solution=True)),
        new_code_cell(f"check({name})", id=f"check_{name}", metadata=test),
    ]


def _nbgrader(tag: str, grade_id: str, **settings: float) -> dict[str, Any]:
    defaults = dict.fromkeys(("grade", "solution", "locked", "task"), False)
    metadata = {"schema_version": 3, "grade_id": grade_id, **defaults, **settings}
    return {"tags": [tag], "nbgrader": metadata}


if __name__ == "__main__":
    for lesson in sys.argv[1:] or _catalogue.lessons():
        for path, text in generate(lesson).items():
            path.write_text(text, encoding="utf-8", newline="\n")
            print(path)
