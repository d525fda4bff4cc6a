"""Keeps from markers what may name a student: their files, and the way to settle their model."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import quote, unquote

from markupsafe import escape

from graders._course import store
from graders._course.model.notebook import PICTURES, targets
from graders._course.store import Course, records

_NO_VARIANT = "Their model is not known. `sumtrans course grade` says how to settle that."
_CAPTION = re.compile(r"!\[([^\]\n]*)\]")
# Without a suffix a name might be any word, and with one of <>" it might span a part of a tag.
_NAME = re.compile(r'[^<>"]*\.\d*[a-zA-Z]\w*$')


def unnamed(course: Course, assignment: str, student: str, text: str, source: str = "") -> str:
    """Text or HTML about a student's work, with each of their files called like file-1.pdf.

    Those are the files that they handed in, and the pictures that the Markdown `source` names.
    """
    if not text:
        return text
    if (variant := store.variant(course, assignment, student)) and variant.problem:
        text = text.replace(variant.problem, _NO_VARIANT)
    folder, lesson = course.submitted(student, assignment), course.catalogue.get(assignment)
    named = (unquote(name) for name in (*targets(source), *_CAPTION.findall(source)))
    paths = [records.name_in(path, folder) for path in records.files(folder)]
    paths += [name for name in named if name.lower().endswith(PICTURES) and "://" not in name]
    codes = _codes(paths, given={f"{assignment}.ipynb", *(lesson.files if lesson else ())})
    names = "|".join(map(re.escape, sorted(codes, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)({names})(?!\w)", lambda name: codes[name[0]], text) if names else text


def _codes(paths: Iterable[str], given: set[str]) -> dict[str, str]:
    """By each way to spell a path or its end."""
    codes = dict[str, str]()
    files = (PurePosixPath(found[0]) for path in paths if (found := _NAME.search(path[-300:])))
    for number, path in enumerate(files, 1):
        for end in {"/".join(path.parts[i:]) for i in range(len(path.parts))} - given:
            link = quote(end, "/:", errors="replace")
            for one in (end, link, end.replace("&", "&amp;"), escape(end)):
                codes.setdefault(str(one), f"file-{number}{path.suffix}")
    return codes
