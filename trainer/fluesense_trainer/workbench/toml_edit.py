"""Changes one key of a TOML text, and keeps its layout and every comment."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import chain
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, InlineTable

from fluesense.errors import InputError
from fluesense.messages import _

Key = Sequence[str]

MOST_DEPTH = 12

_STRING_OR_COMMENT = re.compile(r"""(?s:"{3}.*?"{3}|'{3}.*?'{3})|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(\#.*)""")


def parsed(text: str) -> dict[str, Any]:
    """Raises ValueError, of which TOMLDecodeError is one, for all that a page could not show or edit."""
    with suppress(RecursionError):
        level: list[Any] = [values := tomllib.loads(text)]
        for __ in range(MOST_DEPTH):
            inner = (each.values() if isinstance(each, dict) else each for each in level)
            if not (level := [each for each in chain(*inner) if isinstance(each, dict | list)]):
                return values
    raise ValueError(_("its brackets or keys nest over {most} deep", most=MOST_DEPTH))


def lookup(values: Any, key: Key) -> Any:
    for part in key:
        values = values.get(part) if isinstance(values, Mapping) else None
    return values


def tables(values: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    found = values.get(key)
    return {n: each for n, each in found.items() if isinstance(each, dict)} if isinstance(found, dict) else {}


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def changed(text: str, key: Key, value: Any, section_depth: int = 2) -> str:
    """None removes the key. New tables get a [header] down to `section_depth`, and are inline below it."""
    if lookup(tomllib.loads(text), key) == value:
        return text
    # A header among dotted keys would take in those below it.
    for depth in section_depth, 0:
        with suppress(TOMLKitError, tomllib.TOMLDecodeError):
            new = _with_comments_of(text, _edited(text, key, value, depth))
            if lookup(tomllib.loads(new), key) == value:
                return new
    raise InputError(
        _(
            "{key} cannot be set as this file is laid out; change it in the text, at the foot of the page",
            key=".".join(key),
        )
    )


def _edited(text: str, key: Key, value: Any, section_depth: int) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    for depth, part in enumerate(key):
        held = table.get(part)
        if depth < len(key) - 1 and isinstance(held, Mapping):
            table = held
            continue
        if value is None:
            del table[part]
        elif isinstance(held, Array) and isinstance(value, list) and depth == len(key) - 1:
            _refill(held, value)
        else:
            for inner in reversed(key[depth + 1 :]):
                value = {inner: value}
            table[part] = _item(value, 0 if isinstance(table, InlineTable) else section_depth - depth)
        break
    return document.as_string()


def comments(text: str) -> list[str]:
    return [match[1].strip() for match in _STRING_OR_COMMENT.finditer(text) if match[1]]


def with_plain_comments(text: str) -> str:
    """A comment may start with the wide ＃ of a Chinese keyboard, and so may a tag's name in its quotes."""
    tokens = re.compile(rf"{_STRING_OR_COMMENT.pattern}|“[^”\n]*”|＃(?P<wide>.*)")
    return tokens.sub(lambda match: match[0] if match["wide"] is None else f"#{match['wide']}", text)


def inline(value: Any) -> str:
    return _item(value, 0).as_string()


def _item(value: Any, sections: int) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    only_sections = sections > 1 and bool(value) and all(isinstance(each, dict) for each in value.values())
    table = tomlkit.table(only_sections) if sections > 0 else tomlkit.inline_table()
    for name, each in value.items():
        table[name] = _item(each, sections - 1)
    return table


def _refill(array: Array, members: list[Any]) -> None:
    """Members that stay keep their lines."""
    old = array.unwrap()
    steps = SequenceMatcher(None, list(map(repr, old)), list(map(repr, members)), False).get_opcodes()
    for step, start, end, new_start, new_end in reversed(steps):
        if step != "equal":
            for place in reversed(range(start, end)):
                del array[place]
            for member in reversed(members[new_start:new_end]):
                array.insert(start, member)


def _with_comments_of(old: str, new: str) -> str:
    """A line that went and took a comment with it comes back, commented out, where it was."""
    if not (lost := Counter(comments(old)) - Counter(comments(new))):
        return new
    before, after, lines = old.split("\n"), new.split("\n"), []
    for step, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        for line in before[start:end] if step != "equal" else ():
            if any(comment in lost for comment in comments(line)):
                lines.append(re.sub(r"^(\s*)(?=[^\s#])", r"\1# ", line))
        lines += after[new_start:new_end]
    return "\n".join(lines)
