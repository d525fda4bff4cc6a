"""sumtrans.toml: what it may hold, and how it is read."""

import tomllib
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

import tomlkit
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from graders._course.model.late import Extension
from graders._course.model.students import no_such
from graders._course.store.records import replace_file
from graders._sandbox.limits import Limits
from sumtrans import UserError

FILE_NAME = "sumtrans.toml"
BACKUP = ".sumtrans.toml.backup"
FORMAT_VERSION = 3


def moment(value: object, zone: ZoneInfo | None) -> datetime:
    """Read a time, quoted or not. A bare date means its last second, and no offset means `zone`."""
    if isinstance(value, str):
        text = value.strip().replace(" UTC", "Z")
        with suppress(ValueError):
            value = (date if len(text) <= len("2027-01-31") else datetime).fromisoformat(text)
    if not isinstance(value, date):
        raise UserError("write a date, or a date and time like 2027-01-31T23:59:00")
    found = value if isinstance(value, datetime) else datetime.combine(value, time(23, 59, 59))
    if not (found.tzinfo or zone):
        raise UserError('a time without an offset needs a `timezone`, such as "Europe/Paris"')
    return found if found.tzinfo else found.replace(tzinfo=zone)


def _extension(value: object, info: ValidationInfo) -> Extension:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return moment(value, info.context)
    if not 0 <= value <= 3650:
        raise UserError("write a number of days from 0 to 3650, or the new due date")
    return timedelta(days=value)


def _zone(name: object) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        known = sorted(available_timezones())
        raise UserError(f"there is {no_such('timezone', str(name), known)}") from None


Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[int | float, Field(gt=0, allow_inf_nan=False)]
Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and (unknown := sorted(table.keys() - cls.model_fields.keys())):
            problems = (no_such("setting", key, list(cls.model_fields)) for key in unknown)
            raise UserError(f"there is {' and '.join(problems)}")
        return table


class LimitSettings(_Table):
    seconds: Positive = Limits.seconds
    memory_mb: Positive = Limits.memory_mb
    output_bytes: Positive = Limits.output_bytes


class LateSettings(_Table):
    policy: Literal["none", "zero", "per_day"]
    percent_per_day: Annotated[float, Field(gt=0, le=100)] | None = None
    grace_minutes: Amount = 0

    @model_validator(mode="after")
    def _rate_goes_with_its_policy(self) -> Self:
        if (self.policy == "per_day") != (self.percent_per_day is not None):
            raise UserError('percent_per_day and policy = "per_day" go together')
        return self


class LessonSettings(_Table):
    due: Annotated[datetime, BeforeValidator(lambda v, info: moment(v, info.context))] | None = None
    weight: Amount | None = None
    points: dict[str, Amount] = {}  # by exercise or written question
    extensions: dict[str, Annotated[Extension, BeforeValidator(_extension)]] = {}


class Settings(_Table):
    format_version: int
    course_id: Text
    seed: Text
    timezone: str | None = None
    uncontained: bool = False
    roster: str | None = None
    teams: list[list[Text]] = []  # students who may share work
    limits: LimitSettings = LimitSettings()
    late: LateSettings | None = None
    lessons: dict[str, LessonSettings] = {}

    def lesson(self, name: str) -> LessonSettings:
        return self.lessons.get(name, LessonSettings())

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")


def read(path: Path, zone: str | None = None) -> Settings:
    """Raises UserError, naming each key that is unknown, absent or of the wrong type.

    `zone` stands in for a missing `timezone`.
    """
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if type(version := table.get("format_version")) is int and version > FORMAT_VERSION:
            raise UserError(f"it has format {version}, which needs a later sumtrans")
        return Settings.model_validate(table, context=_zone(table.get("timezone", zone)))
    except ValidationError as error:
        problems = dict(map(_problem, error.errors()))
        raise UserError(f"Cannot use {path}: {'; '.join(problems.values())}.") from None
    except ValueError as error:
        raise UserError(f"Cannot use {path}: {error}.") from None


def _problem(error: Any) -> tuple[str, str]:
    """The key that pydantic complains of, and the complaint in the file's own terms."""
    parts = error["loc"][:2] if error["loc"][:1] == ("limits",) else error["loc"]
    key = ".".join(map(str, parts))
    if error["type"] == "missing":
        return key, f"it lacks the setting {key}"
    if error["type"] == "value_error":
        return key, f"{f'in {key}, ' if key else ''}{error['ctx']['error']}"
    wanted = error["msg"].removeprefix("Input ").replace("a valid ", "a ")
    wanted = "should be a table" if "dictionary" in wanted else wanted
    return key, f"{key} {wanted}, not {error['input']!r}"


def back_up(root: Path) -> None:
    """Keep a copy of settings that have been read without fault: the seed is nowhere else."""
    replace_file(root / BACKUP, (root / FILE_NAME).read_bytes())


def document(root: Path) -> tomlkit.TOMLDocument:
    """The settings, to be changed with all else left as it was typed."""
    return tomlkit.parse((root / FILE_NAME).read_text(encoding="utf-8-sig"))


def with_lessons(document: tomlkit.TOMLDocument, *names: str) -> bytes:
    """The text of the settings with these lessons in use."""
    for name in names:
        document.setdefault("lessons", tomlkit.table(is_super_table=True)).setdefault(name, {})
    return tomlkit.dumps(document).encode()
