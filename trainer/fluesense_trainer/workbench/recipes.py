"""A recipe as the workbench keeps it: what `train` reads, and two facts of its own in comments."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fluesense.errors import InputError
from fluesense.messages import _, joined
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.formula import parse_formula
from fluesense_trainer.signals import tags_of as tags_of_signals
from fluesense_trainer.workbench.toml_edit import Key, changed, comments, inline, parsed

# `exports` names the recipe's files. `unused` keeps the keys of tags that were taken out of the model,
# which a recipe may not hold, for when they are put back.
_ASIDE = re.compile(r"^#: ((?:exports|unused\.\S.*?) = .*)\n?", re.MULTILINE)


def asides(text: str) -> dict[str, Any]:
    found: dict[str, Any] = {"exports": [], "unused": {}}
    for line in _ASIDE.findall(text):
        with suppress(ValueError):
            aside = parsed(line)
            if isinstance(aside.get("exports"), list):
                found["exports"] = list(map(str, aside["exports"]))
            found["unused"] |= aside.get("unused", {})
    return found


def with_asides(text: str, **stated: Any) -> str:
    facts = asides(text) | stated
    lines = [f"#: exports = {inline(facts['exports'])}\n"] if facts["exports"] else []
    lines += [f"#: unused.{inline(name)} = {inline(keys)}\n" for name, keys in facts["unused"].items()]
    return "".join(lines) + _ASIDE.sub("", text)


def tags_of(text: str) -> dict[str, dict[str, Any]]:
    """The keys of each tag, in use or not."""
    tags = tomllib.loads(text).get("tags")
    tags = asides(text)["unused"] | (tags if isinstance(tags, dict) else {})
    return {name: keys for name, keys in tags.items() if isinstance(keys, dict)}


def with_key(text: str, key: Key, value: Any) -> str:
    """Also moves the tags that this takes out of use to `unused`, and those that it uses back."""
    unused, was_used = asides(text)["unused"], _used(text)
    touched = set(key[1:2]) if key[0] == "tags" else set()
    for name in touched & unused.keys():
        text = changed(text, ["tags", name], unused.pop(name))
    text = with_asides(changed(text, key, value), unused=unused)
    used, tags = _used(text), tags_of(text)
    for name in sorted(used & unused.keys()):
        text = changed(text, ["tags", name], tags[name])
        del unused[name]
    for name in sorted((was_used | touched) & tags.keys() - used):
        text = changed(text, ["tags", name], None)
        unused |= {name: tags[name]} if tags[name] else {}
    return with_asides(text, unused=unused)


def without_formula(text: str, name: str) -> str:
    """Also as an input. One that something else rests on is refused."""
    inputs = [each for each in _names(tomllib.loads(text).get("inputs")) if each != name]
    text = with_key(with_key(text, ["inputs"], inputs), ["run_when", name], None)
    users = [other for other, keys in tags_of(text).items() if other != name and name in _needs(keys)]
    if users or name in _used(text):
        raise InputError(
            _("{name} is still used by {users}; change that first", name=name, users=joined(users))
            if users
            else _("{name} is still the target, or has a role in the dosing; change that first", name=name)
        )
    return with_key(text, ["tags", name], None)


def with_draft(text: str, draft: str) -> str:
    """The draft, with all that the user has already said: answers, periods, formulas and comments."""
    own = [line for line in comments(_ASIDE.sub("", text)) if line not in comments(draft)]
    merged = with_asides("".join(f"{line}\n" for line in own) + draft, exports=asides(text)["exports"])
    for key, value in tomllib.loads(text).items():
        if key not in ("target", "tags"):
            merged = with_key(merged, [key], value)
    for name, keys in tags_of(text).items():
        for key, value in keys.items():
            merged = with_key(merged, ["tags", name, key], value)
    return merged


def about_the_data(text: str) -> str:
    """The part of a recipe that holds for any target."""
    kept, values = with_asides("", exports=asides(text)["exports"]), tomllib.loads(text)
    for key in (*Reading.model_fields, "exclude"):
        kept = changed(kept, [key], values.get(key))
    own = {name: {key: keys[key] for key in keys if key != "effect"} for name, keys in tags_of(text).items()}
    return with_asides(kept, unused=own)


def create(path: Path, exports: Sequence[str], text: str = "") -> None:
    with path.open("x", encoding="utf-8", newline="") as stream:
        stream.write(with_asides(text, exports=list(exports)))


def _used(text: str) -> set[str]:
    """As `Recipe.tag_names`, but for a recipe that is only half written."""
    values, tags = tomllib.loads(text), tags_of(text)
    waiting = [
        name
        for key in ("target", "inputs", "run_when", "dosing", "absorber")
        for name in _names(values.get(key))
    ]
    used = set()
    while waiting:
        if (name := waiting.pop()) not in used:
            used.add(name)
            waiting += _needs(tags.get(name, {}))
    return used


def _needs(tag: dict[str, Any]) -> Iterator[str]:
    yield from _names(tag.get("hold_when"))
    with suppress(ValueError):
        yield from tags_of_signals([parse_formula(str(tag.get("formula") or ""))])


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _names(each)
