"""Between a form's fields and TOML's values, and from a schema's faults back to the fields."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from fluesense.config import remedy_of
from fluesense.errors import InputError
from fluesense.messages import Template, _
from fluesense_trainer.typed import number
from fluesense_trainer.workbench.labels import title

MOST_KEY_PARTS = 6
MOST_BRACKETS = 100

UNREADABLE = Template("{text!r} is no key or value")
_NUMBER = Template("Write a number, such as 40 or 0.5")
_WHOLE = Template("Write a whole number")
_REMEDIES = {
    "missing": Template("Fill this in"),
    "float_parsing": _NUMBER,
    "finite_number": _NUMBER,
    "int_parsing": _WHOLE,
    "int_from_float": _WHOLE,
    "too_short": Template("Choose at least {min_length}"),
    "too_long": Template("Choose at most {max_length}"),
    "greater_than": Template("Must be above {gt:g}"),
    "greater_than_equal": Template("Must be at least {ge:g}"),
    "less_than": Template("Must be below {lt:g}"),
    "less_than_equal": Template("Must be at most {le:g}"),
}


class FieldFault(NamedTuple):
    key: str  # dotted
    text: str
    is_across_keys: bool = False  # of that table; its English starts with the one at fault

    @property
    def place(self) -> str:
        """Starts with the key of its field."""
        return f"{self.key}.{self.text.lstrip('[')}".lstrip(".") if self.is_across_keys else self.key

    @property
    def title(self) -> str:
        """Its field, as the screen names it."""
        return title(self.key)

    def tag(self, names: Sequence[object]) -> object:
        """The one among whose own fields it belongs."""
        own = (
            name
            for name in names
            for table in ("tags", "run_when")
            if f"{self.place}.".startswith(f"{table}.{name}.")
        )
        return max(own, key=lambda name: len(str(name)), default=None)


def parse_key(text: str) -> list[str]:
    key = _json(text)
    if not (isinstance(key, list) and 0 < len(key) <= MOST_KEY_PARTS and all(type(p) is str for p in key)):
        raise InputError(UNREADABLE(text=text[:80]))
    return key


def _json(text: str) -> Any:
    try:
        if text.count("[") + text.count("{") > MOST_BRACKETS:
            raise ValueError(text)
        return json.loads(text)
    except ValueError:
        raise InputError(UNREADABLE(text=text[:80])) from None


def parse_value(kind: str, typed: Sequence[str], held: Any) -> Any:
    """None removes the key. What is no number is kept as typed, for the schema to refuse beside its field."""
    first = typed[0] if typed else ""
    members = as_list(held)
    match kind:
        case "name":
            return first or None
        case "link":  # which stays when it is empty, since its key says how the device is reached
            return first.strip()
        case "number":
            return _number(first) if first.strip() else None
        case "reference":  # of which a leading 0 names the table
            return _number(first) if re.match(r"\s*[1-9]", first) else first.strip() or None
        case "list":
            return [each for part in re.split("[,，;；、]", first) if (each := part.strip())] or None
        case "range":
            return list(map(_number, typed)) if any(map(str.strip, typed)) else None
        case "switch":
            return first == "true"
        case "join" | "leave":
            member = first if len(typed) == 1 else list(typed)
            if kind == "join":
                return members if member in members or not member else [*members, member]
            return [each for each in members if as_typed(each) != member] or None
        case "json":
            return _json(first)
    return first.strip() or None


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_typed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(as_typed, value))
    return "" if value is None else str(value)


def _number(typed: str) -> int | float | str:
    return typed if (value := number(typed)) is None else value


def faults_of(schema: type[BaseModel], values: dict[str, Any]) -> list[FieldFault]:
    try:
        schema.model_validate(values)
    except ValidationError as error:
        return list(dict.fromkeys(_faults(error)))
    return []


def _faults(error: ValidationError) -> Iterator[FieldFault]:
    for each in error.errors():
        key, context = ".".join(map(str, each["loc"])), each.get("ctx", {})
        if cause := context.get("error"):
            text = cause.args[0] if cause.args else str(cause)
        else:
            text = remedy(**context) if (remedy := _REMEDIES.get(each["type"])) else remedy_of(each)
        if each["input"] == "" and each["loc"][-1:] in ((0,), (1,)):
            text = _("Fill in both ends, or neither")
        yield FieldFault(key, text, bool(cause) and isinstance(each["input"], dict))
