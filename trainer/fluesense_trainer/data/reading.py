"""The recipe's keys that say how to read its files."""

from typing import Annotated, Literal

from pydantic import Field

from fluesense.config import Seconds, Section


class Reading(Section):
    time: str | None = None
    period: Annotated[Seconds, Field(ge=0.001)] | None = None
    columns: list[str] | None = None
    encoding: str | None = None
    date_order: Literal["day_first", "month_first"] | None = None
    time_zone: str | None = None
    max_age: Seconds | None = None
