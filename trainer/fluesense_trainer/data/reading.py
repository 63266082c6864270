"""The recipe's keys that say how to read its files."""

from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from fluesense.config import Seconds, Section
from fluesense.durations import parse_duration
from fluesense.errors import nearest
from fluesense.messages import _

MAX_DESCRIPTION = 200  # characters

DateOrder = Literal["day_first", "month_first", "year_first"]


class Reading(Section):
    time: str | None = None
    period: Annotated[Seconds, Field(ge=0.001)] | None = None
    columns: list[str] | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    time_zone: str | None = None
    max_age: Seconds | dict[str, Seconds] | None = None  # for all tags, or by tag
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    good_flags: list[str] | None = None  # any other whose meaning is unknown is then bad

    def unit_of(self, tag: str) -> str:
        return ""

    def max_age_of(self, tag: str) -> float | None:
        return self.max_age.get(tag) if isinstance(self.max_age, dict) else self.max_age

    @field_validator("max_age", mode="before")
    @classmethod
    def _durations(cls, ages: object) -> object:
        # Left to pydantic, a fault in a table would be reported as its not being one duration.
        for age in ages.values() if isinstance(ages, dict) else ():
            parse_duration(age)
        return ages

    @field_validator("good_flags", mode="before")
    @classmethod
    def _flags_as_text(cls, flags: object) -> object:
        flags = [flags] if isinstance(flags, str | int) else flags
        return [str(flag) for flag in flags] if isinstance(flags, list | tuple) else flags

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except (LookupError, UnicodeError):
            raise ValueError(_('name an encoding, such as "gb18030", "cp1252" or "big5"')) from None
        return name

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in (zones := available_timezones()):
            raise ValueError(
                _('name a time zone, such as "Europe/Berlin"; {remedy}', remedy=nearest(name, sorted(zones)))
            )
        return name
