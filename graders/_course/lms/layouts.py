"""Whose is each file, by the naming schemes of Canvas and Moodle, or by its folder."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from graders._course.lms.archive import File, Listing, Parts
from graders._course.lms.students import Lms, Sender

_UPLOAD = r"_(?:(?P<upload>\d{1,20})_(?P<file>.+)|(?P<page>(?:text|link)\.html))"
_CANVAS = re.compile(r"(?P<name>.*?)(?P<late>_LATE)?_(?P<id>\d{1,20})" + _UPLOAD)
_ANONYMOUS = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]{1,20})" + _UPLOAD)
_MOODLE = re.compile(
    r"(?P<name>.*?)_(?P<id>\d{1,20})_assignsubmission_[a-z]+(?:_(?P<file>.*))?", re.DOTALL
)

Owned = tuple[Sender, Parts]  # with the file's path within the submission


@dataclass(frozen=True)
class Sorted:
    submissions: dict[Sender, list[File]]
    unplaced: list[str]
    wrapper: Parts  # the folders that held the whole class


def _is_work(name: str) -> bool:
    return name.casefold().endswith((".ipynb", ".ipynb.json", ".ipynb.txt", ".zip"))


def sort_files(listing: Listing, names: Collection[str], lessons: Collection[str]) -> Sorted:
    """Sort by the scheme that finds the most students. `names` are students known already."""
    wrapper = _wrapper([file.parts for file in listing.files], names, lessons)
    schemes = (_moodle, _anonymous, _canvas, _folder)
    attempts = [_sort_by(scheme, listing, wrapper) for scheme in schemes]
    return max(attempts, key=lambda attempt: len(attempt.submissions))


def _moodle(parts: Parts) -> Owned | None:
    match = _MOODLE.fullmatch(parts[0])
    if not match or not (within := (*filter(None, [match["file"]]), *parts[1:])):
        return None
    return Sender("moodle", match["id"], match["name"].strip()), within


def _anonymous(parts: Parts) -> Owned | None:
    if len(parts) > 1 or not (match := _ANONYMOUS.fullmatch(parts[0])):
        return None
    return _uploaded("canvas-anonymous", match)


def _canvas(parts: Parts) -> Owned | None:
    if len(parts) > 1 or not (match := _CANVAS.fullmatch(parts[0])):
        return None
    if (anonymous := _ANONYMOUS.fullmatch(parts[0])) and anonymous["id"] != match["id"]:
        return None
    return _uploaded("canvas", match)


def _uploaded(lms: Lms, match: re.Match[str]) -> Owned:
    sender = Sender(lms, match["id"], match["name"], bool(match["late"]), match["upload"] or "")
    return sender, (match["file"] or match["page"],)


def _folder(parts: Parts) -> Owned | None:
    if len(parts) == 1 or _MOODLE.fullmatch(parts[0]):
        return None
    return Sender("folders", parts[0], parts[0]), parts[1:]


def _wrapper(paths: list[Parts], names: Collection[str], lessons: Collection[str]) -> Parts:
    """The chain of lone folders at the top, down to the first that is one student's."""
    tops = {path[0] for path in paths if len(path) > 1}
    if len(tops) != 1 or any(_canvas(path) or _anonymous(path) or _moodle(path) for path in paths):
        return ()
    (top,) = tops
    inside = [path[1:] for path in paths if len(path) > 1]
    subfolders = {path[0] for path in inside if len(path) > 1}
    from_lms = any(_canvas(path) or _anonymous(path) or _moodle(path) for path in inside)
    own_work = any(len(path) == 1 and _is_work(path[0]) for path in inside)
    own_folders = subfolders <= {*lessons, "my-course"}
    if not from_lms and (top in names or own_folders or (own_work and len(subfolders) < 2)):
        return ()
    return (top, *_wrapper(inside, names, lessons))


def _sort_by(scheme: Callable[[Parts], Owned | None], listing: Listing, wrapper: Parts) -> Sorted:
    depth = len(wrapper)
    senders: dict[str, Sender] = {}
    files = defaultdict(list)
    unplaced = []
    for file in listing.files:
        inside = len(file.parts) > depth and file.parts[:depth] == wrapper
        if not inside or not (owned := scheme(file.parts[depth:])):
            unplaced.append(f"{file.path}: its name does not say whose it is")
            continue
        sender, within = owned
        known = senders.get(sender.lms_id, sender)
        upload = min(known.upload or sender.upload, sender.upload or known.upload)
        senders[sender.lms_id] = replace(known, late=known.late or sender.late, upload=upload)
        files[sender.lms_id].append(replace(file, parts=within))
    filled = {file.parts[: depth + 1] for file in listing.files}
    empty = [path for path in listing.folders if len(path) == depth + 1 and path not in filled]
    unplaced += [f"{'/'.join(path)}: the folder is empty" for path in empty]
    return Sorted({senders[key]: files[key] for key in files}, unplaced, wrapper)
