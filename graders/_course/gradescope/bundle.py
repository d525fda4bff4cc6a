"""The autograder's zip: its two scripts, one assignment's settings, and this very sumtrans."""

import base64
import json
import math
import sys
from collections.abc import Iterator
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from graders._catalogue import SHIPPED
from graders._course.gradescope import MODELS, SETTINGS
from graders._course.grading.assignment import Assignment
from graders._course.lms.archive import zipped
from graders._course.model.marks import number
from graders._course.store import Course
from sumtrans import UserError

_HERE = Path(__file__).parent
_SCRIPTS = ("setup.sh", "run_autograder")
# What a lesson's judge needs from the network, fetched while the image is built; and its memory.
_DOWNLOADS = {"16_discovery": ("from sumtrans.gpt2 import load_gpt2\n\nload_gpt2()\n", 3072)}


def bundle(course: Course, name: str, visibility: str) -> tuple[bytes, str]:
    """The zip, and how to set Gradescope up for it."""
    if (lesson := course.catalogue.get(name)) is None:
        raise UserError(f"{name} is not a lesson of sumtrans, so its graders cannot judge it.")
    assignment = Assignment(course, name)
    manual, template = dict(assignment.points), assignment.template
    points = {one: manual.pop(one) for one in lesson.exercise_names if one in manual}
    seed, (download, judge_mb) = course.assignment_seed(name), _DOWNLOADS.get(name, ("", 0))
    settings: dict[str, object] = {
        "lesson": name,
        "seed": seed,
        "limits": asdict(course.limits),
        "points": points,
        "visibility": visibility,
        "release": template.notebook,
        "earlier": {"texts": template.earlier.texts, "answers": template.earlier.answers},
    }
    required = metadata.requires("sumtrans") or ()
    files: dict[str, str | bytes] = {
        "python-version.txt": "{}.{}\n".format(*sys.version_info),
        "requirements.txt": "".join(f"{one}\n" for one in required if "extra ==" not in one),
        "constraints.txt": _constraints(),
        "download.py": download,
        # Read as text, which undoes Windows's line ends.
        **{script: (_HERE / script).read_text(encoding="utf-8") for script in _SCRIPTS},
        **{file: path.read_bytes() for file, path in _package()},
    }
    if lesson.folder:
        # As data in the one file that students' code cannot read, even without Landlock.
        given = {file: base64.b64encode(data).decode() for file, data in lesson.files.items()}
        settings |= {"recorded": lesson.record(seed), "files": given}
    if lesson.variants:
        register = _register(course, lesson.variants, lesson.name, visibility)
        settings["register"] = register.dump()
        for model in register.students:
            files[f"{MODELS}/{register.path(model).name}"] = register.assigned(model).content
    memory_gb = math.ceil((course.limits.memory_mb + judge_mb) / 1024) + 1
    modes = dict.fromkeys(_SCRIPTS, 0o755) | {SETTINGS: 0o600}
    return zipped(files | {SETTINGS: json.dumps(settings, indent=1)}, modes), (
        f"In Gradescope, give the autograder {number(sum(points.values()))} points, manual grading "
        f"{number(sum(manual.values()))}, and the container at least {memory_gb} GB of memory."
    )


def _register(course: Course, variants: Any, lesson: str, visibility: str) -> Any:
    """Who has which model, with the keys."""
    if visibility == "visible":
        raise UserError(
            f"If students saw their verdicts on {lesson} at once, they could guess and hand "
            "in again. Choose after_due_date or after_published."
        )
    if not (register := variants.Register.read(course.root)).students:
        raise UserError("No models have been assigned. Run `sumtrans course assign` first.")
    return register


def _package() -> Iterator[tuple[str, Path]]:
    """Laid out as in a wheel, but without the solved notebooks."""
    root = _HERE.parents[2]
    for path in sorted([*root.glob("graders/**/*"), *root.glob("sumtrans/**/*")]):
        name = path.relative_to(root)
        if path.is_file() and not {"__pycache__", "_notebooks"} & set(name.parts):
            yield name.as_posix(), path
    for lesson in SHIPPED:
        yield f"graders/_notebooks/exercises/{lesson}.ipynb", SHIPPED[lesson].stub_file


def _constraints() -> str:
    """The version of each package here, less labels such as +cu130."""
    versions = {one.name: metadata.version(one.name) for one in metadata.distributions()}
    return "".join(f"{name}=={v.partition('+')[0]}\n" for name, v in sorted(versions.items()))
