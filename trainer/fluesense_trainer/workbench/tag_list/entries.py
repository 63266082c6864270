"""One line of a tag list as a tag's keys in the site file. A line that is unclear raises InputError."""

import re
from dataclasses import dataclass, field
from math import isclose
from typing import Any

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.workbench.fields import faults_of
from fluesense_trainer.workbench.tag_list import cells
from fluesense_trainer.workbench.tag_list.columns import ROLES

HOLDING, BIT_AREAS = "4", ("0", "1")
_SCALED_UNIT = re.compile(r"(0\.0*1)\s*(\D.*)")
_SCALE_IN_WORDS = re.compile(r"[×*÷/除乘]以?\s*(?:0\.0*1|10+)(?![\d.])|(?<![A-Za-z\d])x\s*10+\b|10+\s*倍")


@dataclass(frozen=True)
class Assumed:
    """What the user says of the whole list."""

    first: int | None = None  # what its addresses count from, where they are not as 40001
    raw_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Entry:
    keys: dict[str, Any]
    station: int | None = None
    doubts: list[str] = field(default_factory=list)


def entry_of(row: list[str], roles: list[str], assumed: Assumed) -> Entry:
    typed = {
        role: cell
        for role, cell in zip(roles, row, strict=True)
        if role in ROLES and not cells.is_blank(cell)
    }
    place = typed.get("place") or typed.get("hex", "")
    if cells.is_node(place):  # whose server knows the type
        typed = {
            role: cell for role, cell in typed.items() if role not in ("type", "width", "order", "station")
        }
    said: dict[str, Any] = {role: ROLES[role].read(cell) for role, cell in typed.items()}
    for role in (role for role in said if said[role] is None):
        if role in ("place", "hex"):
            raise InputError(
                _(
                    "{text!r} is no Modbus address or OPC UA node. A PLC's own address, such as %MW100, "
                    "must be given as its Modbus address.",
                    text=place[:80],
                )
            )
        raise InputError(
            _("{column}: {text!r} is not understood", column=ROLES[role].label, text=typed[role][:80])
        )
    if not place:
        raise InputError(_("It has no address"))
    doubts: list[str] = []
    keys: dict[str, Any] = (
        {"node": place} if cells.is_node(place) else _register(typed, said, assumed.first, doubts)
    )
    if "bit" in said and keys.setdefault("bit", said["bit"]) != said["bit"]:
        raise InputError(_("Its address and its column of bits disagree"))
    # Lists give a whole number the bit 0, and spreadsheets write 40001.0. Only a WORD may mean that bit.
    if keys.get("bit") == 0 and (kind := said.get("type")) != "bool" and (kind or "bit" not in said):
        if (kind or "uint").startswith("uint") and not {"scale", "divisor", "unit"} & said.keys():
            raise InputError(
                _("It may be a whole register or its bit 0; clear its bit, or give the type BOOL")
            )
        del keys["bit"]
    keys |= _scaling(said, keys, assumed)
    for cell in (cell for role, cell in zip(roles, row, strict=True) if role not in ROLES):
        if "scale" not in keys and _SCALE_IN_WORDS.search(cell):
            doubts.append(_("{text!r} may speak of a scale, which was not taken.", text=cell[:80]))
    schema = cells.OPCUA_TAG if "node" in keys else cells.MODBUS_TAG
    # A list may leave the types to be filled in by hand.
    untyped = (
        {} if {"node", "type", "bit"} & keys.keys() or str(keys.get("ref"))[0] in BIT_AREAS else {"bit": 0}
    )
    if faults := faults_of(schema, {"device": ""} | untyped | keys):
        raise InputError(faults[0].text)
    return Entry(keys, said.get("station"), doubts)


def _register(
    typed: dict[str, str], said: dict[str, Any], first: int | None, doubts: list[str]
) -> dict[str, Any]:
    place, kind = said.get("place") or said["hex"], said.get("type")
    text = typed.get("place") or typed["hex"]
    keys = _location(text, place, said.get("function") or said.get("area"), first, kind)
    if 30_000 < keys.get("address", 0) < 50_000:
        doubts.append(
            _("{text} is taken as counted from 0, although it looks like an address as 40001.", text=text)
        )
    keys |= {"type": kind} if kind else {}
    keys |= {"bit": place.bit} if place.bit is not None else {}
    if order := said.get("order") or cells.byte_order(typed.get("type", "")):
        keys["order"] = order
    if kind and said.get("width") not in (None, width := int(kind[-2:]) // 16 if kind != "bool" else 1):
        raise InputError(
            _(
                "A {type} takes {width} registers, but the list says {stated}",
                type=kind,
                width=width,
                stated=said["width"],
            )
        )
    return keys


def _location(
    text: str, place: cells.Address, area: str | None, first: int | None, kind: str | None
) -> dict[str, Any]:
    """With a leading 0 or 1, five digits may as well be a plain number, so the user's word decides."""
    is_stated = place.area not in (None, "hex")
    like_reference = not place.area and cells.is_reference(place.digits)
    if is_stated or (like_reference and (first is None or (first == 1 and place.digits[0] in "34"))):
        own, count = (place.area, place.digits) if is_stated else (place.digits[0], place.digits[1:])
        if area not in (None, own):
            raise InputError(
                _("The address {text} and its function code name different kinds of register", text=text)
            )
        return _reference(str(own), int(count))
    if first is None:
        raise InputError(
            _("The address {text} may count from 0 or from 1; choose how the list counts", text=text)
        )
    if not area and kind == "bool" and place.bit is None and place.area == "hex":
        raise InputError(_("{text} may be a coil or a hexadecimal address; add its function code", text=text))
    if first == 0 and area in (None, HOLDING):
        return {"address": int(place.digits)}
    return _reference(area or HOLDING, int(place.digits) - first + 1)


def _reference(area: str, count: int) -> dict[str, Any]:
    text = f"{area}{count:04}"
    return {"ref": text if area == "0" else int(text)}


def _scaling(said: dict[str, Any], keys: dict[str, Any], assumed: Assumed) -> dict[str, Any]:
    """A list may say the scale in several ways, which must then agree."""
    unit, offset = said.get("unit"), said.get("offset")
    scales = [said["scale"]] if "scale" in said else []
    scales += [1 / said["divisor"]] if "divisor" in said else []
    if "decimals" in said and "int" in keys.get("type", ""):  # a float's are only for display
        scales.append(10.0 ** -said["decimals"])
    if unit and (match := _SCALED_UNIT.fullmatch(unit)):
        scales, unit = [*scales, float(match[1])], match[2]
    own: Any = said.get("range") or (said.get("low"), said.get("high"))
    raw: Any = said.get("raw_range") or (said.get("raw_low"), said.get("raw_high"))
    is_count = "int" in keys.get("type", "") and "bit" not in keys
    if None in raw and is_count and assumed.raw_range and set(scales) <= {1}:
        raw = assumed.raw_range
    if None not in own and None not in raw and raw[0] != raw[1]:
        scales = [each for each in scales if each != 1] + [(own[1] - own[0]) / (raw[1] - raw[0])]
        offset = offset or own[0] - scales[-1] * raw[0]
    elif own[1] is not None and is_count and not scales:
        raise InputError(
            _("It has a range but no scale. Give the raw range, or leave the range's columns unused.")
        )
    if any(not isclose(each, scales[0], rel_tol=1e-3) for each in scales):
        raise InputError(
            _("Its columns give different scales: {scales}", scales=", ".join(f"{each:g}" for each in scales))
        )
    found = {
        "scale": float(f"{scales[-1]:.10g}") if scales and scales[-1] != 1 else None,
        "offset": offset and float(f"{offset:.10g}"),
        "unit": unit,
    }
    return {key: value for key, value in found.items() if value}
