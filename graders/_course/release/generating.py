"""The students' notebook from the one in source/, by nbgrader's own steps, with nothing written."""

import copy
import logging
from contextlib import chdir
from fnmatch import fnmatch
from typing import Any
from urllib.parse import unquote

from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import SaveCells
from traitlets import Bool
from traitlets.utils.importstring import import_item

from graders._course.store import Course
from sumtrans import UserError


class ClearAttachments(Preprocessor):
    """Drops the pictures that a cell no longer shows. nbgrader keeps those of a model answer."""

    enabled = Bool(True)

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> tuple[Any, Any]:
        attached, text = cell.pop("attachments", {}), f"{cell.source}\n{unquote(cell.source)}"
        if shown := {name: data for name, data in attached.items() if f"attachment:{name}" in text}:
            cell.attachments = shown
        return cell, resources


def generate(course: Course, name: str, source: NotebookNode) -> tuple[Any, Any]:
    """What `nbgrader generate_assignment` makes, under the course's nbgrader configuration.

    That is the release, and the gradebook's master, which has hidden tests and no solutions.
    """
    config, log = course.nbgrader_config, logging.getLogger(__name__)
    log.setLevel(logging.CRITICAL)  # the exception says it
    notebook = master = copy.deepcopy(source)
    resources = {"metadata": {"path": str(course.source(name).parent)}, "nbgrader": {}}
    with chdir(course.root):
        folders = CourseDirectory(config=config, root=str(course.root))
        converter = GenerateAssignment(coursedir=folders, config=config, log=log)
        for kind in [*converter.preprocessors, ClearAttachments]:
            step = (import_item(kind) if isinstance(kind, str) else kind)(parent=converter)
            if isinstance(step, SaveCells):
                master = copy.deepcopy(notebook)
                continue
            try:
                notebook, resources = step(notebook, resources)
            except Exception as error:  # nbgrader raises RuntimeError, ValidationError and more
                why = getattr(error, "message", error)
                raise UserError(f"nbgrader cannot release {course.source(name)}: {why}") from error
    return notebook, master


def beside_source(course: Course, name: str) -> dict[str, bytes]:
    """The files in the lesson's source folder that nbgrader would copy to its release."""
    folder = course.source(name).parent
    ignored = [*CourseDirectory(config=course.nbgrader_config).ignore, "*.ipynb"]
    # nbgrader's own search ignores nothing, and so copies solutions, if the path holds a "[".
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    kept = (n for n in names if not any(fnmatch(part, one) for part in n.parts for one in ignored))
    return {name.as_posix(): (folder / name).read_bytes() for name in sorted(kept)}
