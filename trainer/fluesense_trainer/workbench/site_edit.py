"""Edits of a site file. None erases what was typed for another protocol: that waits in a comment."""

import tomllib
from collections.abc import Iterator
from typing import Any

from fluesense.drivers.protocols import DRIVERS, driver_of
from fluesense.errors import InputError, nearest
from fluesense_trainer.workbench.recipes import asides, with_asides
from fluesense_trainer.workbench.toml_edit import changed, lookup, tables

LINKS = [key for driver in DRIVERS for key in driver.LINK_KEYS]
SERIAL_KEYS = {"baud", "parity", "stop_bits", "direction"}
PLACE_KEYS = {"ref", "address", "node"}


def link_of(device: dict[str, Any]) -> str:
    return next((key for key in LINKS if key in device), LINKS[0])


def with_key(text: str, key: list[str], value: Any) -> str:
    """`link`, which the file does not have, chooses one of a device's ways to be reached."""
    if value is None and key[2:] in (["write", "device"], ["heartbeat", "tag"]):
        key = key[:-1]
    if key[::2] == ["devices", "link"]:
        text = _with_link(text, key[:2], value)
    else:
        text = changed(text, key, value, _depth(key))
    if key[-1] in ("link", "device"):
        for place, fitting, known in _addressed(tomllib.loads(text)):
            text = _keeping(text, place, fitting, known)
    return text


def _depth(key: list[str]) -> int:
    return 1 if key[0] == "tags" else 2


def _with_link(text: str, device: list[str], link: Any) -> str:
    if link not in LINKS:
        raise InputError(nearest(str(link), LINKS))
    fitting = (
        {*driver_of({link: ""}).DEVICE.model_fields} - {*LINKS} - (set() if link == "serial" else SERIAL_KEYS)
    )
    known = {key for driver in DRIVERS for key in driver.DEVICE.model_fields}
    text = _keeping(text, device, fitting | {link}, known)
    return changed(text, [*device, link], lookup(tomllib.loads(text), [*device, link]) or "")


def _addressed(values: dict[str, Any]) -> Iterator[tuple[list[str], set[str], set[str]]]:
    """Each tag and each `write`, with the keys that its device takes, and those that any device does."""
    places = [(["tags", name], "TAG") for name in tables(values, "tags")]
    places += [(["sensors", name, "write"], "WRITE") for name in tables(values, "sensors")]
    for place, kind in places:
        device = tables(values, "devices").get(str(lookup(values, [*place, "device"])))
        if device is not None:
            known = {key for driver in DRIVERS for key in getattr(driver, kind).model_fields}
            yield place, {*getattr(driver_of(device), kind).model_fields}, known


def _keeping(text: str, place: list[str], fitting: set[str], known: set[str]) -> str:
    """Sets aside the table's keys that no longer fit, and brings back those that fit again."""
    unused, held = asides(text)["unused"], lookup(tomllib.loads(text), place)
    if not isinstance(held, dict):
        return text
    aside = dict(tables({"unused": unused}, "unused").get(name := ".".join(place), {}))
    for key in sorted(held.keys() & known - fitting):
        text = changed(text, [*place, key], None)
        aside |= {key: held[key]} if held[key] != "" else {}
    for key in sorted(aside.keys() & fitting):
        text = changed(text, [*place, key], held.get(key, aside.pop(key)), _depth(place))
    return with_asides(text, unused={name: keys for name, keys in (unused | {name: aside}).items() if keys})
