"""Reads a TOML file into a pydantic model, with errors that name the place."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from charset_normalizer import CharsetMatch, from_bytes
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from fluesense.durations import format_duration, parse_duration
from fluesense.errors import InputError, nearest
from fluesense.files import read_limited

ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
MAX_CONFIG_BYTES = 4_000_000


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] < bounds[1]:
        raise ValueError("write [lowest, highest], with the lowest first")
    return bounds


Seconds = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
Range = Annotated[tuple[float, float], AfterValidator(_ascending)]


class Section(BaseModel):
    """A table of a recipe or site file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}; {nearest(key, known)}")
        return table


S = TypeVar("S", bound=BaseModel)


def decode(content: bytes) -> CharsetMatch | None:
    return from_bytes(content, cp_isolation=ENCODINGS).best()


def load_toml(path: Path, schema: type[S], what: str) -> S:
    text = decode(read_limited(path, MAX_CONFIG_BYTES, what))
    if text is None:
        raise InputError(f"{path}: this {what} is not text; save it as UTF-8")
    try:
        return schema.model_validate(tomllib.loads(str(text)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error)}") from error


def describe(error: ValidationError) -> str:
    """The first fault, as `place = value: remedy`."""
    fault = error.errors()[0]
    place = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        return f"{place} is missing; add it"
    if isinstance(fault["input"], dict):
        return f"in [{place}]: {message}" if place else message
    return f"{place} = {fault['input']!r:.80}: {message}"
