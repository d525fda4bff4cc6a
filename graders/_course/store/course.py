"""A course's folders, settings and gradebook."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import AcquireReturnProxy, FileLock, Timeout

from graders._catalogue import Catalogue, of_course
from graders._course.model.students import Sender, choose
from graders._course.store import backups, records, tables
from graders._course.store.gradebook import Gradebook
from graders._course.store.settings import Settings
from graders._sandbox.limits import Limits
from sumtrans import UserError

LOCK, DATABASE = ".sumtrans.lock", "gradebook.db"


@dataclass(frozen=True, eq=False)
class Course:
    root: Path
    settings: Settings
    given_config: Any = None  # nbgrader's, if one of its commands has read it already

    @property
    def seed(self) -> str:
        """Private: the hidden cases are drawn from it."""
        return self.settings.seed

    @property
    def limits(self) -> Limits:
        return Limits(**self.settings.limits.model_dump())

    @property
    def database(self) -> Path:
        return self.root / DATABASE

    @cached_property
    def catalogue(self) -> Catalogue:
        """The shipped lessons, and the course's own."""
        return of_course(self.root)

    @cached_property
    def nbgrader_config(self) -> Any:
        """What nbgrader's own commands would read in the course's folder."""
        if self.given_config is not None:
            return self.given_config
        from nbgrader.apps.baseapp import NbGrader

        with chdir(self.root):
            app = NbGrader(raise_config_file_errors=True)
            app.init_syspath()  # a late policy may be a module in the course's folder
            app.load_config_file()
        return app.config

    def lock(self) -> AcquireReturnProxy:
        """Keep other commands from writing to the course, after waiting for one that does.

        Use it in a `with`. A thread may take it again, and the system frees it if the process dies.
        """
        lock = FileLock(self.root / LOCK, is_singleton=True)
        try:
            return lock.acquire(blocking=False)
        except Timeout:
            print(f"Waiting for another command that writes to {self.root}.", file=sys.stderr)
            return lock.acquire()

    @contextmanager
    def gradebook(self) -> Iterator[Gradebook]:
        """One transaction. It needs no `lock`, so marking goes on while `grade` runs."""
        with tables.transaction(self.database) as session:
            yield Gradebook(session)
        backups.soon(self.database)

    def source(self, assignment: str) -> Path:
        """The master notebook, with solutions and hidden tests."""
        return self.root / "source" / assignment / f"{assignment}.ipynb"

    def release(self, assignment: str) -> Path:
        """The notebook that students get."""
        return self.root / "release" / assignment / f"{assignment}.ipynb"

    def submitted(self, student: str, assignment: str) -> Path:
        return self.root / "submitted" / student / assignment

    def autograded(self, student: str, assignment: str) -> Path:
        return self.root / "autograded" / student / assignment

    def graded(self, student: str, assignment: str) -> Path:
        """The autograded notebook."""
        return self.autograded(student, assignment) / f"{assignment}.ipynb"

    def assignments(self) -> list[str]:
        """The lessons in use that have been built, and the instructor's nbgrader assignments."""
        names = sorted(folder.name for folder in self.root.glob("source/*"))
        in_use = (n for n in names if n in self.settings.lessons or n not in self.catalogue)
        return [name for name in in_use if self.source(name).is_file()]

    def assignment(self, name: str) -> str:
        """The assignment that a user means by `name`, or an error that lists them."""
        return choose("assignment", name, self.assignments())

    def handed_in(self, name: str | None = None) -> list[str]:
        """The assignment that `name` means, or all, less those for which no work has come in."""
        names = [self.assignment(name)] if name else self.assignments()
        if found := [one for one in names if self.students(one)]:
            return found
        raise UserError(
            f"Nothing has been handed in{f' for {names[0]}' if name else ''}. Run `sumtrans course "
            f"collect`, or put work in {self.root / 'submitted'}/STUDENT/ASSIGNMENT/."
        )

    def students(self, assignment: str) -> list[str]:
        """Those who have a submitted folder for the assignment."""
        names = sorted(folder.name for folder in self.root.glob("submitted/*"))
        return [name for name in names if self.submitted(name, assignment).is_dir()]

    def senders(self, assignment: str) -> dict[str, Sender]:
        """Who sent each of those folders."""
        students = self.students(assignment)
        return {one: records.read_sender(self.submitted(one, assignment)) for one in students}

    def assignment_seed(self, assignment: str) -> int:
        """The seed of the hidden cases. It gives away neither the course's seed nor another's."""
        digest = hashlib.sha256(f"{self.seed}/{assignment}".encode()).digest()
        return int.from_bytes(digest[:8]) >> 1
