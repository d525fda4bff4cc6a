"""Tells earlier work from later: within one download, and between two."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import UTC
from functools import cache
from pathlib import Path, PurePosixPath

from graders._course.lms.archive import File
from graders._course.model.students import Sender
from graders._course.store.records import digest, read_sender, read_stamp

EARLIER = ".earlier"  # in a submitted folder. Being hidden, it is neither graded nor compared.

# What Canvas, or a browser before it, puts after a name that was used already.
_REPEAT = re.compile(
    r"(-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|-\d{1,2}| ?\(\d{1,2}\))$", re.IGNORECASE
)
_WORK = re.compile(r"\.(ipynb(\.json|\.txt)?|zip|py)$", re.IGNORECASE)


def split(files: list[File]) -> tuple[list[File], list[File]]:
    """One student's Canvas uploads: the latest of each name, and those that they replace.

    A file gets back the name that the student's code knows it by: Canvas calls mine.json
    mine-1.json the second time, but fig-1.png may have had that name all along.
    """
    by_name = defaultdict[str, list[File]](list)
    sources = [f for f in files if _WORK.search(f.path) and not f.path.casefold().endswith(".zip")]
    code = cache(lambda: b"\n".join(map(File.read, sources)))
    for file in sorted(files, key=lambda file: file.upload or 0):
        names = _former_names(file.path) if file.upload else [file.path]
        name = names[-1]
        if len(names) > 1 and not _WORK.search(name):
            name = next((one for one in names if one.encode() in code()), file.path)
        is_renamed = name != file.path and (name.endswith(".py") or not _WORK.search(name))
        key = name.casefold() if file.upload else f"{len(by_name)}/"
        by_name[key].append(replace(file, parts=(name,)) if is_renamed else file)
    groups = by_name.values()
    return [group[-1] for group in groups], [file for group in groups for file in group[:-1]]


def _former_names(name: str) -> list[str]:
    """The name, and each that it may have had before an upload or a download numbered it."""
    suffix = found[0] if (found := _WORK.search(name)) else PurePosixPath(name).suffix
    stems = [name.removesuffix(suffix)]
    while (stem := _REPEAT.sub("", stems[-1])) not in ("", stems[-1]):
        stems.append(stem)
    return [stem + suffix for stem in stems]


def is_older(new: Sender, staged: Path, old: Sender, submitted: Path, superseded: Path) -> bool:
    """Is the `staged` work older than what is `submitted`? The surest evidence decides."""
    if new.uploads and old.uploads and max(new.uploads) != max(old.uploads):
        return max(new.uploads) < max(old.uploads)
    now, then = read_stamp(staged, UTC), read_stamp(submitted, UTC)
    if now and then and (now.latest < then.earliest or then.latest < now.earliest):
        return now.latest < then.earliest
    if new.digest in (old.digest, digest(submitted)) or new.lms != old.lms:
        return False
    for folder in superseded.glob("*/submitted"):
        if digest(folder) == new.digest:  # it was replaced; if by older work, it may come back
            return not "" < old.zipped < read_sender(folder).zipped
    return bool(new.zipped) and new.zipped < old.zipped
