"""The generated notebooks, and what can be read from them without importing torch."""

import json
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the notebooks inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "_notebooks" if (_PACKAGE / "_notebooks").is_dir() else _PACKAGE.parent


def stub(lesson: str) -> Path:
    return ROOT / "exercises" / f"{lesson}.ipynb"


def solved(lesson: str) -> Path:
    return ROOT / "solutions" / f"{lesson}.ipynb"


@cache
def lessons() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in (ROOT / "exercises").glob("*.ipynb")))


def exercise_names(lesson: str) -> list[str]:
    return [cell["metadata"]["nbgrader"]["grade_id"] for cell in _tagged(lesson, "answer")]


def points(lesson: str) -> dict[str, float]:
    worth = [cell["metadata"]["nbgrader"]["points"] for cell in _tagged(lesson, "check")]
    return dict(zip(exercise_names(lesson), worth, strict=True))


def setup_code(lesson: str) -> list[str]:
    return ["".join(cell["source"]) for cell in _tagged(lesson, "setup")]


@cache
def _tagged(lesson: str, tag: str) -> list[dict]:
    cells = json.loads(stub(lesson).read_bytes())["cells"]
    return [cell for cell in cells if tag in cell["metadata"].get("tags", ())]
