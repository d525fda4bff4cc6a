"""Writes one student's files into a folder, laid out as they were on the student's machine."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from graders._course.lms import archive
from graders._course.lms.archive import File, Parts, is_work
from graders._course.model import students
from graders._course.model.late import TIMESTAMP
from graders._course.store.records import SENDER
from sumtrans import UserError

MAX_DEPTH = 8
MAX_FOLDER_BYTES = 120


def unpack(files: list[File], assignment: str, folder: Path) -> list[str]:
    """Fill a new folder, with the student's zips opened where they lie. Returns notes."""
    tree, files = _Tree(folder), _unwrapped(files, assignment)
    zips, notes = [file for file in files if file.path.casefold().endswith(".zip")], []
    tree.write([file for file in files if file not in zips])
    for file in zips:
        try:
            inner, home = _unwrapped(archive.unzipped(file), assignment), file.parts[:-1]
        except UserError as problem:
            tree.write([file])
            notes.append(f"{file.path} was not opened. {problem}")
            continue
        if _tops(inner) & tree.names_in(home):  # so that two versions are never mixed
            home += (students.unused(PurePosixPath(file.path).stem, tree.names_in(home)),)
        tree.write([replace(one, parts=home + one.parts) for one in inner])
    if tree.moved:
        notes.append(f"Moved to the top, as its path is too long: {min(tree.moved)}/.")
    return notes


class _Tree:
    """Gives each file and folder a safe name that no other has, whatever the letter case."""

    def __init__(self, root: Path) -> None:
        root.mkdir()
        self._folders: dict[Parts, Path] = {(): root}
        self._taken = defaultdict[Path, set[str]](set, {root: {TIMESTAMP, SENDER}})
        self.moved = set[str]()

    def write(self, files: list[File]) -> None:
        for file in sorted(files, key=lambda file: (len(file.parts), file.parts)):
            with self._claim(self._folder(file.parts[:-1]), file.parts[-1]).open("xb") as target:
                file.copy(target)

    def names_in(self, parts: Parts) -> set[str]:
        return self._taken[self._folder(parts)] - {TIMESTAMP, SENDER}

    def _folder(self, parts: Parts) -> Path:
        if parts not in self._folders:
            path = "/".join(map(students.safe_name, parts))
            fits = len(parts) <= MAX_DEPTH and len(path.encode()) <= MAX_FOLDER_BYTES
            if not fits:
                self.moved.add(path[:MAX_FOLDER_BYTES])
            name = students.safe_name(parts[-1])
            name = f"_{name.lstrip('_')}" if name.startswith("__") else name  # or grading skips it
            self._folders[parts] = self._claim(self._folder(parts[:-1] if fits else ()), name)
            self._folders[parts].mkdir()
        return self._folders[parts]

    def _claim(self, folder: Path, name: str) -> Path:
        name = students.unused(students.safe_name(name), self._taken[folder])
        self._taken[folder].add(name.casefold())
        return folder / name


def _unwrapped(files: list[File], assignment: str) -> list[File]:
    """Without the lone folders round the work, and without the assignment's own folder.

    A folder that holds no notebook stays: code names it, as in `from utils.mine import f`.
    """
    for _ in range(4 * MAX_DEPTH):
        holders = {file.parts[0] for file in files if len(file.parts) > 1 and is_work(file.path)}
        top = assignment if assignment in holders else min(holders, default=None)
        inside = [file for file in files if len(file.parts) > 1 and file.parts[0] == top]
        others = [file for file in files if len(file.parts) == 1 or file.parts[0] != top]
        lifted = [replace(file, parts=file.parts[1:]) for file in inside]
        if not inside or (others and top != assignment) or _tops(lifted) & _tops(others):
            break
        files = lifted + others
    return files


def _tops(files: list[File]) -> set[str]:
    return {students.safe_name(file.parts[0]).casefold() for file in files}
