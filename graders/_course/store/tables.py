"""The tables that sumtrans adds to nbgrader's gradebook, and transactions on the whole.

They hold what people decided, with its history. nbgrader's own tables mirror them for formgrader.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from nbgrader import api
from nbgrader.dbutil import ALEMBIC_DIR
from sqlalchemy import NullPool, Text, TypeDecorator, create_engine, event
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from graders._course.model import headings
from graders._course.model.marks import Basis, Decision, Mark
from graders._course.model.notebook import GradedNotebook
from graders._course.model.untrusted import Json
from graders._course.store.records import adapter
from sumtrans import UserError

FORMAT_VERSION = 3

Key = Annotated[str, mapped_column(primary_key=True)]


@dataclass(frozen=True)
class Timing:
    """nbgrader's fields on when a submission came in. Its times are in UTC, with no zone."""

    timestamp: datetime | None = None
    extension: timedelta | None = None
    penalty: float | None = None


@dataclass(frozen=True)
class Release:
    """What the last release of an assignment put in place, and what earlier ones held."""

    digest: str = ""  # of an own lesson's code. Work is never judged by a later draft.
    cells: dict[str, dict[str, Any]] = field(default_factory=dict)  # those from lessons/, in order
    points: dict[str, float] = field(default_factory=dict)  # what the settings' points replaced
    given: tuple[str, ...] = ()  # the lesson's files in source/
    beside: tuple[str, ...] = ()  # the files beside the notebook in release/
    texts: tuple[str, ...] = ()  # of the cells of all releases, since students hand in any of them
    answers: tuple[tuple[str, ...], ...] = ()  # the ids of each release's answer cells

    def noting(self, cells: Sequence[Json]) -> "Release":
        """With one more release among the earlier ones."""
        texts = sorted({*self.texts, *(headings.unedited(cell["source"]) for cell in cells)})
        answers = dict.fromkeys([*self.answers, tuple(GradedNotebook(cells).answers)])
        return replace(self, texts=tuple(texts), answers=tuple(answers))


class Typed(TypeDecorator[Any]):
    """A dataclass, stored as JSON."""

    impl, cache_ok = Text, True

    def __init__(self, kind: type) -> None:
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: Any, dialect: Any) -> str:
        return json.dumps(adapter(self.kind).dump_python(value, mode="json", exclude_defaults=True))

    def process_result_value(self, value: Any, dialect: Any) -> Any:
        return adapter(self.kind).validate_json(value)


class Base(DeclarativeBase):
    type_annotation_map = {kind: Typed(kind) for kind in (Basis, Decision, Release, Timing)}


class CourseRow(Base):
    """Its one row makes a gradebook a course's own."""

    __tablename__ = "sumtrans_course"
    format_version: Mapped[int] = mapped_column(primary_key=True, default=FORMAT_VERSION)
    release: Mapped[str] = mapped_column(default="")  # names the last release that was committed


class AssignmentRow(Base):
    __tablename__ = "sumtrans_assignment"
    assignment: Mapped[Key]
    release: Mapped[Release] = mapped_column(deferred=True)
    due: Mapped[datetime | None]  # the settings', as it was last put into nbgrader's table
    collected: Mapped[float | None]  # the POSIX time of the latest download of the whole class


class SubmissionRow(Base):
    __tablename__ = "sumtrans_submission"
    assignment: Mapped[Key]
    student: Mapped[Key]
    current: Mapped[bool] = mapped_column(default=False)  # it has a score, and may be marked
    number: Mapped[int | None]  # stands for the student's name before markers
    mirror: Mapped[str | None]  # the id of nbgrader's row that was last written from this one
    shown: Mapped[Timing]  # what was written there
    by_hand: Mapped[Timing]  # what someone set there instead
    starred: Mapped[bool] = mapped_column(default=False)  # formgrader's flag


class MarkRow(Base):
    __tablename__ = "sumtrans_mark"
    assignment: Mapped[Key]
    student: Mapped[Key]
    question: Mapped[Key]
    basis: Mapped[Basis]
    decision: Mapped[Decision]
    version: Mapped[int]

    @property
    def mark(self) -> Mark:
        return Mark(self.basis, self.decision, self.version)


class ReplacedRow(Base):
    """A decision that was replaced, with the last version of the mark that had it."""

    __tablename__ = "sumtrans_replaced"
    assignment: Mapped[Key]
    student: Mapped[Key]
    question: Mapped[Key]
    version: Mapped[int] = mapped_column(primary_key=True)
    decision: Mapped[Decision]


class RubricRow(Base):
    """A rubric as it stood when marking began, so that no upgrade changes a mark."""

    __tablename__ = "sumtrans_rubric"
    assignment: Mapped[Key]
    question: Mapped[Key]
    rubric: Mapped[str]
    copied_from: Mapped[str]


_opening = ContextVar[Path]("opening")


def _connect() -> sqlite3.Connection:
    return sqlite3.connect(f"{_opening.get().as_uri()}?mode=rw", 60, isolation_level=None, uri=True)


# One engine serves every gradebook, so that each statement is compiled once.
_ENGINE = create_engine("sqlite://", creator=_connect, poolclass=NullPool)
event.listen(_ENGINE, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))


@contextmanager
def transaction(path: Path) -> Iterator[Session]:
    """No other writer gets in between its reads and its writes. An exception undoes it all.

    The methods of nbgrader's `Gradebook` commit row by row, so its models are used in this instead.
    """
    _opening.set(path)
    try:
        with Session(_ENGINE, expire_on_commit=False) as session, session.begin():
            session.connection()
            yield session
    except DatabaseError as error:
        busy = isinstance(error, OperationalError) and "locked" in str(error.orig)
        cure = "Try again." if busy else "If it is damaged, run `sumtrans course restore`."
        raise UserError(f"Cannot use {path}: {error.orig}. {cure}") from error


def add_tables(session: Session) -> None:
    Base.metadata.create_all(session.connection())
    session.add(CourseRow())


def create(path: Path) -> None:
    """A new gradebook. nbgrader would run `alembic` for it, which may not be on PATH."""
    from alembic.migration import MigrationContext  # slow, and no other command needs it
    from alembic.script import ScriptDirectory

    path.touch()
    with transaction(path) as session:
        api.Base.metadata.create_all(session.connection())
        MigrationContext.configure(session.connection()).stamp(ScriptDirectory(ALEMBIC_DIR), "head")
        add_tables(session)
