"""Reads a TOML file into a pydantic model, with errors that name the place."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import chardet
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from fluesense.durations import format_duration, parse_duration
from fluesense.errors import InputError, nearest
from fluesense.files import read_limited
from fluesense.messages import Template, _, joined, text_of
from fluesense.toml_text import BACKSLASH_HINT, as_meant, line_of, stray_escape, syntax_fault

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]
MAX_CONFIG_BYTES = 4_000_000

_TYPE_NAME = re.compile(r"(?:function-|constrained-|dict\[|list\[|literal\[).*|float|int|str")
_TABLE = Template("write a table, such as {{ key = value }}")
_NUMBER = Template("write a number, such as 40 or 0.5")
_WHOLE = Template("write a whole number")
_TRUTH = Template("write true or false")
_REMEDIES = {  # by pydantic's type of error
    "missing": Template("fill this in"),
    "list_type": Template('write a list in brackets, such as ["a", "b"]'),
    "tuple_type": Template("write a list in brackets, such as [0, 100]"),
    "string_type": Template("write text in quotes"),
    "string_too_short": Template("it needs at least {min_length} characters"),
    "string_too_long": Template("it may have at most {max_length} characters"),
    "string_pattern_mismatch": Template("it must match the pattern {pattern}"),
    "too_short": Template("give at least {min_length}"),
    "too_long": Template("give at most {max_length}"),
    "greater_than": Template("it must be greater than {gt}"),
    "greater_than_equal": Template("it must be at least {ge}"),
    "less_than": Template("it must be less than {lt}"),
    "less_than_equal": Template("it must be at most {le}"),
    "literal_error": Template("choose from {expected}"),
    "finite_number": Template("write a finite number"),
    **dict.fromkeys(("dict_type", "model_type"), _TABLE),
    **dict.fromkeys(("float_type", "float_parsing"), _NUMBER),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), _WHOLE),
    **dict.fromkeys(("bool_type", "bool_parsing"), _TRUTH),
}


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] < bounds[1]:
        raise ValueError(_("write [lowest, highest], with the lowest first"))
    return bounds


Seconds = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
Range = Annotated[tuple[float, float], AfterValidator(_ascending)]


class UnknownKey(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(_("unknown key {key!r}; {remedy}", key=key, remedy=nearest(key, known)))
        self.key = key


class Section(BaseModel):
    """A table of a recipe or site file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                raise UnknownKey(key, known)
        return table


S = TypeVar("S", bound=BaseModel)


def encoding_of(content: bytes) -> str | None:
    """None if it is not text. Only the words outside ASCII tell; rows of numbers would drown them."""
    words = dict.fromkeys(word for word in re.split(rb"[\s!-/:;=]", content) if not word.isascii())
    return chardet.detect(b" ".join(words), include_encodings=ENCODINGS)["encoding"]


def read_toml_text(path: Path, what: str) -> str:
    content = read_limited(path, MAX_CONFIG_BYTES, what)
    if (encoding := encoding_of(content)) is None:
        raise InputError(_("{path}: this {what} is not text; save it as UTF-8", path=path, what=what))
    return as_meant(content.decode(encoding, "replace"))


def load_toml(path: Path, schema: type[S], what: str) -> S:
    text = read_toml_text(path, what)
    if line := stray_escape(text):
        raise InputError(
            _("{path}, line {line}: {backslash_hint}", path=path, line=line, backslash_hint=BACKSLASH_HINT)
        )
    try:
        return schema.model_validate(table := tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(syntax_fault(path, text, error)) from error
    except ValidationError as error:
        line = line_of(text, _place_to_mend(error))
        fault = _out_of_place(error, table, schema, what) or describe(error)
        place = _("{path}, line {line}", path=path, line=line) if line else path
        raise InputError(_("{place}: {fault}", place=place, fault=fault)) from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            _(
                "{path}: nested too deeply, or a number too long, for a {what}; is it one?",
                path=path,
                what=what,
            )
        ) from error


def _out_of_place(error: ValidationError, table: dict[str, Any], schema: type[BaseModel], what: str) -> str:
    """Why a key is unknown, where that is no misspelling: the wrong file, or a line added at its end."""
    fault, known = error.errors()[0], schema.model_fields.keys()
    if not isinstance(cause := fault.get("ctx", {}).get("error"), UnknownKey):
        return ""
    if len(table.keys() - known) > max(len(table) / 2, 2):
        return _(
            "{key!r} and most other keys are not those of a {what}; is it the right file?",
            key=cause.key,
            what=what,
        )
    if cause.key in known and not isinstance(fault["input"][cause.key], dict):
        section = ".".join(map(str, fault["loc"]))
        return _(
            "{key!r} is no key of [{section}]; move its line above the first [heading]",
            key=cause.key,
            section=section,
        )
    return ""


def _place_to_mend(error: ValidationError) -> list[str | int]:
    fault = error.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKey):
        return [*fault["loc"], cause.key]
    if cause and isinstance(fault["input"], dict):
        # A check across keys starts its message with the one at fault.
        return [*fault["loc"], *re.split(r"[ :\]]", str(cause).lstrip("["))[0].split(".")]
    return list(fault["loc"])


def remedy_of(fault: ErrorDetails) -> str:
    context = fault.get("ctx", {})
    if isinstance(cause := context.get("error"), Exception):
        return text_of(cause)
    if "expected" in context:
        context = {"expected": joined(re.split(", | or ", context["expected"]))}
    return remedy(**context) if (remedy := _REMEDIES.get(fault["type"])) else fault["msg"]


def describe(error: ValidationError) -> str:
    """The first fault, as `place = value: remedy`."""
    fault = error.errors()[0]
    # For a key that takes several types, pydantic adds the name of each to the place.
    place = ".".join(str(part) for part in fault["loc"] if not _TYPE_NAME.fullmatch(str(part)))
    message = remedy_of(fault)
    if fault["type"] == "missing":
        return _("{place} is missing; add it", place=place)
    if isinstance(fault["input"], dict):
        return _("in [{place}]: {fault}", place=place, fault=message) if place else message
    return _("{place}: {fault}", place=f"{place} = {fault['input']!r:.80}", fault=message)
