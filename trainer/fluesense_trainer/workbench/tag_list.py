"""A PLC's list of tags, as pasted from a spreadsheet or its programming tool."""

import csv
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data.words import fold, says, split_unit
from fluesense_trainer.workbench.fields import parse_value

MOST_LINES, MOST_CHARACTERS = 20_000, 2000
HEADERS = {
    "place": r"(?:modbus|opc(?:ua)?|register|寄存器|通[讯信])?"
    r"(?:address|addr|ref(?:erence)?|node(?:id)?|地址|节点)|register|寄存器",
    "type": r"(?:data|数据)?(?:type|类型)",
    "unit": r"(?:eng(?:ineering)?|工程)?(?:units?|单位)",
    "scale": r"scale|factor|gain|multiplier|(?:比例|缩放)?系数|倍率",
    "bit": r"bit|位",
}
_REFERENCE = re.compile(r"([0134]\d{4,5}|[134]x\d{1,5})(?:[.:](\d\d?))?", re.IGNORECASE)
_NUMBER = re.compile(r"(\d{1,5})(?:[.:](\d\d?))?")
_NODE = re.compile(r"(?:nsu?=.+;)?[isgb]=.+")
_TYPE = re.compile(r"bool|bit|l?real|float\d*|double|d?word|u?[dl]?int\d*", re.IGNORECASE)
_SCALING = re.compile(r"offset|range|span|raw|min|max|order|swap|偏移|量程|[上下]限|字节序", re.IGNORECASE)


def read_tag_list(text: str, wanted: Sequence[str], first_address: int | None) -> dict[str, dict[str, Any]]:
    """The site file's keys for each wanted tag that a cell names. Without `first_address`, as 40001."""
    rows = _rows(text)
    header = _header(rows)
    columns = {key: place for key in HEADERS if (place := _column(header, key)) is not None}
    naming = defaultdict(list)
    for line, row in enumerate(rows):
        for cell in set(map(fold, row)) if row is not header else ():
            naming[cell].append(line)
    # An export's header may add a unit to the name. Nothing looser is taken: (A) and (B) are two tags.
    bare = {tag: fold(split_unit(tag)[0]) for tag in wanted}
    uses, found = Counter(bare.values()), {}
    for tag in wanted:
        name = fold(tag) if fold(tag) in naming or uses[bare[tag]] > 1 else bare[tag]
        lines = naming.get(name, [])
        entries = [_entry(line + 1, rows[line], name, columns, first_address) for line in lines]
        if any(entry != entries[0] for entry in entries):
            raise InputError(
                _(
                    "Lines {lines} all fit {tag!r}, at different addresses; leave one",
                    lines=", ".join(str(line + 1) for line in lines),
                    tag=tag,
                )
            )
        if entries:
            found[tag] = entries[0]
    if not found:
        raise InputError(
            _(
                "No line names a tag of the model, such as {example!r}. Each line needs a tag's name and "
                "its address.",
                example=wanted[0] if wanted else "",
            )
        )
    return found


def unread_columns(text: str) -> list[str]:
    """Those that may change what a register means, in ways that differ from maker to maker."""
    return [cell for cell in _header(_rows(text)) if _SCALING.search(cell)]


def _header(rows: list[list[str]]) -> list[str]:
    return next((cells for cells in rows if _column(cells, "place") is not None), [])


def _rows(text: str) -> list[list[str]]:
    lines = unicodedata.normalize("NFKC", text).splitlines()
    if len(lines) > MOST_LINES:
        raise InputError(_("Paste at most {most:,} lines", most=MOST_LINES))
    # A node's own semicolon separates nothing; it hides as the wide one, which normalising has freed.
    lines = [re.sub(r"\b(nsu?=[^;\s]+);", r"\1；", line[:MOST_CHARACTERS]) for line in lines]
    marks = (mark for mark in "\t;,|" if 2 * sum(mark in line for line in lines) >= sum(map(bool, lines)))
    separator = next(marks, " ")
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
    return [[cell.strip().replace("；", ";") for cell in row] for row in rows]


def _column(cells: list[str], key: str) -> int | None:
    return next((place for place, cell in enumerate(cells) if says(re.compile(HEADERS[key]), cell)), None)


def _entry(
    line: int, row: list[str], name: str, columns: dict[str, int], first_address: int | None
) -> dict[str, Any]:
    if columns:
        cells = {key: row[place] for key, place in columns.items() if place < len(row) and row[place]}
    else:
        others = [cell for cell in row if fold(cell) != name]
        places = [cell for cell in others if _NODE.fullmatch(cell) or _REFERENCE.fullmatch(cell)]
        places = places or [cell for cell in others if _NUMBER.fullmatch(cell)]
        # Without a header, any further number might be a scale, which must not be lost.
        is_clear = len(places) == 1 and not any(map(_is_number, others[others.index(places[0]) + 1 :]))
        cells = {"place": places[0]} if is_clear else {}
        if kind := next(filter(_TYPE.fullmatch, others), None):
            cells["type"] = kind
    place = cells.pop("place", "")
    entry = {
        key: parse_value("text" if key in ("type", "unit") else "number", [c], None)
        for key, c in cells.items()
    }
    if _NODE.fullmatch(place):
        return {"node": place} | {key: entry[key] for key in entry if key != "type"}
    if first_address is None and (match := _REFERENCE.fullmatch(place)):
        where: dict[str, Any] = {"ref": parse_value("reference", [match[1]], None)}
    elif not (match := _NUMBER.fullmatch(place)):
        raise InputError(
            _(
                "Line {line}, {text!r}: found no one Modbus address or OPC UA node; paste a header that "
                "names its column",
                line=line,
                text=" ".join(row)[:80],
            )
        )
    elif first_address is None:
        raise InputError(
            _(
                "Line {line}: the address {text} may count from 0 or from 1; choose how the list counts",
                line=line,
                text=place,
            )
        )
    else:
        where = {"address": int(match[1]) - first_address}
    kind = str(entry.get("type")).lower()
    if match[2] == "0" and kind not in ("bool", "bit"):  # which is also how programs spell a whole number
        raise InputError(
            _(
                "Line {line}: {text} may be a whole register or its bit 0; remove the .0, or give the type "
                "BOOL",
                line=line,
                text=place,
            )
        )
    return where | entry | ({"bit": int(match[2])} if match[2] else {})


def _is_number(cell: str) -> bool:
    return isinstance(parse_value("number", [cell], None), int | float)
