"""Whose is each file, by the naming schemes of Canvas and Moodle, or by its folder."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

from graders._course.lms.archive import File, Listing, Parts, is_work
from graders._course.model.enrolment import Enrolment
from graders._course.model.students import Lms, Sender
from sumtrans import UserError

_UPLOAD = r"_(?:(?P<upload>\d{1,20})_(?P<file>.+)|(?P<page>(?:text|link)\.html))"
_CANVAS = r"(?P<late>_LATE)?_(?P<id>\d{1,20})" + _UPLOAD  # after the name
_ANONYMOUS = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]{1,20})" + _UPLOAD)
# Moodle's default group has no number.
_MOODLE = re.compile(
    r"(?P<name>.*?)(?:_(?P<id>\d{1,20}))?_assignsubmission_[a-z]+(?:_(?P<file>.*))?", re.DOTALL
)
# Folders that one student may well have side by side.
_OWN_FOLDER = re.compile(
    r"my-course|exercises|solutions|notebooks|old|new|backup|draft|final|work|src"
    r"|(v|version|attempt|try|week|lesson|part)[ _-]?\d+",
    re.IGNORECASE,
)

Owned = tuple[Sender, Parts]  # with the file's path within the submission
Scheme = Callable[[Parts], Owned | None]
Choice = Callable[[list[re.Match[str]]], re.Match[str]]


@dataclass(frozen=True)
class Sorted:
    submissions: dict[Sender, list[File]]
    unplaced: list[str]
    wrappers: list[str]  # the folders that held the class, or a section of it


def sort_files(listing: Listing, enrolled: Enrolment, sections: bool | None = None) -> Sorted:
    """Sort by the scheme that finds the most students.

    `sections` says whether a folder that holds only folders is a section of the class. If that
    matters and is not given, it raises UserError.
    """
    paths, lessons = [file.parts for file in listing.files], list(enrolled.senders)
    names = {folder for senders in enrolled.senders.values() for folder in senders}
    canvas = partial(_canvas, best=_likeliest([path[-1] for path in paths], enrolled))
    wrapper = _wrapper(paths, names, lessons)
    downloads = [wrapper, *_downloads(paths, wrapper)]
    from_lms = [_sort_by(scheme, listing, downloads) for scheme in (_moodle, _anonymous, canvas)]
    best = max(from_lms, key=lambda attempt: len(attempt.submissions))
    by_folder = _sort_by(_folder, listing, downloads)
    if len(best.submissions) >= len(by_folder.submissions):
        return best
    if sections is False:
        is_one = wrapper and wrapper[-1] in _folders_of_folders(paths, wrapper[:-1], lessons)
        return _sort_by(_folder, listing, [wrapper[:-1]]) if is_one else by_folder
    found = _folders_of_folders(paths, wrapper, lessons)
    if sections:
        return _sort_by(_folder, listing, [wrapper, *((*wrapper, name) for name in found)])
    for name, inside in found.items():
        if len(inside) > 1:
            raise UserError(
                f"{name}/ has work in {len(inside)} folders ({', '.join(sorted(inside)[:3])}) and "
                "none of its own. If they are students, collect again with --sections; if it is "
                "all one student's, with --no-sections."
            )
    return by_folder


def _moodle(parts: Parts) -> Owned | None:
    match = _MOODLE.fullmatch(parts[0])
    if not match or not (within := (*filter(None, [match["file"]]), *parts[1:])):
        return None
    return Sender("moodle", match["id"] or "", match["name"].strip()), within


def _anonymous(parts: Parts) -> Owned | None:
    if len(parts) > 1 or not (match := _ANONYMOUS.fullmatch(parts[0])):
        return None
    return _uploaded("canvas-anonymous", match)


def _readings(file: str) -> list[re.Match[str]]:
    """A group's name may end in numbers, and a file's start with them: mon_1_23_45_6_notes.txt."""
    found, ends = list[re.Match[str]](), 0
    while match := re.fullmatch(f"(?P<name>.{{{ends},}}?){_CANVAS}", file):
        ends = match.end("name") + 1
        if match["late"]:
            return [match]
        if not (found and "0" in (match["id"][0], (match["upload"] or "1")[0])):
            found.append(match)
    return found


def _likeliest(files: list[str], enrolled: Enrolment) -> Choice:
    """How to choose among a name's readings, by what the class and the other files show."""
    readings, lessons = list(filter(None, map(_readings, files))), tuple(enrolled.senders)
    names = defaultdict[str, set[str]](set)
    for first, *_ in readings:
        names[first["id"]].add(first["name"])
    known = {one for student in enrolled.students for one in student.values("canvas")}
    sure = {(one[0]["name"], one[0]["id"]) for one in readings if len(one) == 1}

    def rank(match: re.Match[str], first: re.Match[str]) -> tuple[bool, ...]:
        is_lesson, user = (match["file"] or "").startswith(lessons), match["id"]
        is_known = user in known or (match["name"], user) in sure
        if len(names[first["id"]]) > 1:  # no user has two names, so that number is a group's
            return match is not first, is_known, is_lesson
        return is_known, is_lesson and match is first, len(user) > 2, is_lesson

    return lambda found: max(found, key=lambda match: rank(match, found[0]))


def _canvas(parts: Parts, best: Choice = itemgetter(0)) -> Owned | None:
    if len(parts) > 1 or not (found := _readings(parts[0])):
        return None
    match = best(found)
    if (anonymous := _ANONYMOUS.fullmatch(parts[0])) and anonymous["id"] != match["id"]:
        return None
    return _uploaded("canvas", match)


def _uploaded(lms: Lms, match: re.Match[str]) -> Owned:
    uploads = {int(match["upload"]): match["file"]} if match["upload"] else {}
    sender = Sender(lms, match["id"], match["name"], bool(match["late"]), uploads)
    return sender, (match["file"] or match["page"],)


def _from_lms(parts: Parts) -> Owned | None:
    return _moodle(parts) or _anonymous(parts) or _canvas(parts)


def _folder(parts: Parts) -> Owned | None:
    if len(parts) == 1 or _MOODLE.fullmatch(parts[0]):
        return None
    return Sender("folders", parts[0], parts[0]), parts[1:]


def _wrapper(paths: list[Parts], names: Collection[str], lessons: Collection[str]) -> Parts:
    """The chain of lone folders at the top, down to the first that is one student's."""
    tops = {path[0] for path in paths if len(path) > 1}
    if len(tops) != 1 or any(map(_from_lms, paths)):
        return ()
    (top,) = tops
    inside = [path[1:] for path in paths if len(path) > 1]
    # Folders such as utils/ and figs/ hold no work, and do not make a class of one student.
    work = [path for path in inside if is_work(path[-1])] or inside
    subfolders = {path[0] for path in work if len(path) > 1}
    own_work = any(len(path) == 1 and is_work(path[0]) for path in inside)
    own_folders = all(_is_own(name, lessons) for name in subfolders)
    is_student = top in names or own_folders or (own_work and len(subfolders) < 2)
    if is_student and not any(map(_from_lms, inside)):
        return ()
    return (top, *_wrapper(inside, names, lessons))


def _is_own(folder: str, lessons: Collection[str]) -> bool:
    return folder in lessons or bool(_OWN_FOLDER.fullmatch(folder))


def _work_by_folder(paths: list[Parts], wrapper: Parts) -> dict[str, list[Parts]]:
    """For each folder in `wrapper`, the paths within it of its notebooks and zips."""
    depth, found = len(wrapper), defaultdict(list)
    for path in paths:
        if len(path) > depth + 1 and path[:depth] == wrapper and is_work(path[-1]):
            found[path[depth]].append(path[depth + 1 :])
    return found


def _downloads(paths: list[Parts], wrapper: Parts) -> list[Parts]:
    """The folders in `wrapper`, if each holds an LMS's download, as for one section each."""
    work = _work_by_folder(paths, wrapper)
    owners = [[_from_lms(path) for path in inside] for inside in work.values()]
    ids = [{owned[0].lms_id for owned in folder if owned} for folder in owners]
    # One student's hw_1_2_final.ipynb looks like Canvas's too, but no download holds only that.
    is_moodle = any(owned and owned[0].lms == "moodle" for folder in owners for owned in folder)
    if all(map(all, owners)) and (is_moodle or any(len(folder) > 1 for folder in ids)):
        return [(*wrapper, name) for name in work if not _MOODLE.fullmatch(name)]
    return []


def _folders_of_folders(
    paths: list[Parts], wrapper: Parts, lessons: Collection[str]
) -> dict[str, set[str]]:
    """The folders in `wrapper` that may be sections, with their folders that may be students'."""
    found = {}
    for name, work in _work_by_folder(paths, wrapper).items():
        inside = {path[0] for path in work if not _is_own(path[0], lessons)}
        if inside and all(len(path) > 1 for path in work):
            found[name] = inside
    return found


def _sort_by(scheme: Scheme, listing: Listing, wrappers: list[Parts]) -> Sorted:
    """`wrappers` are the folders to whose contents the scheme applies; the deepest counts."""
    senders: dict[str, Sender] = {}
    homes: dict[str, Parts] = {}
    files = defaultdict(list)
    unplaced = []
    for file in listing.files:
        around = [w for w in wrappers if len(file.parts) > len(w) and file.parts[: len(w)] == w]
        wrapper = max(around, key=len, default=())
        if not around or not (owned := scheme(file.parts[len(wrapper) :])):
            unplaced.append(f"{file.path}: its name does not say whose it is")
            continue
        sender, within = owned
        if homes.setdefault(sender.lms_id, wrapper) != wrapper and sender.lms == "folders":
            raise UserError(
                f"{'/'.join(homes[sender.lms_id])}/ and {'/'.join(wrapper)}/ both have a folder "
                f"{sender.name}. Rename one, or remove it if they are one student."
            )
        known = senders.get(sender.lms_id, sender)
        if sender.lms == "moodle" and known.name != sender.name:
            raise UserError(
                f"{known.name} and {sender.name} both have Moodle's number {sender.lms_id}. If "
                "two downloads were merged, remove the one that is not this assignment's."
            )
        late, zipped = known.late or sender.late, max(known.zipped, file.zipped)
        uploads = known.uploads | sender.uploads
        senders[sender.lms_id] = replace(known, late=late, zipped=zipped, uploads=uploads)
        upload = next(iter(sender.uploads), None)
        files[sender.lms_id].append(replace(file, parts=within, upload=upload))
    used = ["/".join(wrapper) for wrapper in dict.fromkeys(homes.values()) if wrapper]
    unplaced += _left_out(listing, wrappers)
    return Sorted({senders[key]: files[key] for key in files}, unplaced, used)


def _left_out(listing: Listing, wrappers: list[Parts]) -> list[str]:
    """What may be a student's, and has no file in the listing."""
    filled = {file.parts[:n] for file in listing.files for n in range(len(file.parts))}
    empty = [path for path in listing.folders if path[:-1] in wrappers and path not in filled]
    hidden = [path for path in listing.hidden if path[:-1] in wrappers or is_work(path[-1])]
    return [f"{'/'.join(path)}: the folder is empty" for path in empty] + [
        f"{'/'.join(path)}: its name starts with a dot, which hides it" for path in sorted(hidden)
    ]
