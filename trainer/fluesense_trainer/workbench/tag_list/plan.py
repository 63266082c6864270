"""What a pasted list would do to the site file, to be shown before it is done."""

import hashlib
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from fluesense.errors import InputError
from fluesense.messages import _, joined
from fluesense_trainer.data.words import fold, split_unit
from fluesense_trainer.workbench import site_edit
from fluesense_trainer.workbench.tag_list import cells
from fluesense_trainer.workbench.tag_list.columns import LABELS, ROLES, UNDECIDED, header_of, roles_of
from fluesense_trainer.workbench.tag_list.entries import Assumed, Entry, entry_of
from fluesense_trainer.workbench.tag_list.rows import rows_of
from fluesense_trainer.workbench.toml_edit import changed, tables

HEARTBEAT = "heartbeat"
_BEATS = re.compile("heart.?beat|watch.?dog|life.?(?:bit|sign|count)|心跳|看门狗|生命信号", re.IGNORECASE)
# A line replaces all of these, so that nothing of an earlier list stays behind.
READING_KEYS = {*site_edit.PLACE_KEYS, "table", "type", "order", "bit", "index", "scale", "offset", "unit"}


@dataclass(frozen=True)
class Outcome:
    line: int | None = None  # from 1
    entry: Entry | None = None
    fault: str | None = None


@dataclass(frozen=True)
class Plan:
    rows: list[list[str]]
    header: int | None
    guesses: list[str]  # by column
    roles: list[str]  # the same, but for those that the user has chosen
    outcomes: dict[str, Outcome]  # by tag
    heartbeat: str | None

    @property
    def entries(self) -> dict[str, Entry]:
        return {tag: each.entry for tag, each in self.outcomes.items() if each.entry}

    @property
    def obstacle(self) -> str | None:
        if not any(each.line or each.fault for each in self.outcomes.values()):
            return _(
                "No line names a tag of the model. If the list has other names, give each tag's line below."
            )
        if UNDECIDED in self.roles:
            headings = self.rows[self.header] if self.header is not None else [""] * len(self.roles)
            names = [headings[at] or at + 1 for at, role in enumerate(self.roles) if role == UNDECIDED]
            return _("Say what each marked column holds: {names}.", names=joined(names))
        if twice := [role for role in ROLES if self.roles.count(role) > 1]:
            return _("Two columns are {role}; leave one.", role=LABELS[twice[0]])
        if len({"place", "hex"} & {*self.roles}) != 1:
            return _("Choose the one column that holds the addresses.")
        return None

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.entries, self.heartbeat)).encode()).hexdigest()[:16]


def plan_of(
    text: str,
    wanted: Sequence[str],
    assumed: Assumed,
    *,
    roles: Sequence[str] = (),
    lines: Mapping[str, int] = {},
    heartbeat: str | None = None,
    for_nodes: bool | None = None,
) -> Plan:
    """`roles` and `lines` are the user's own choices, and `heartbeat` the tag to find a heartbeat for."""
    rows = rows_of(text)
    header = header_of(rows)
    found, names = _lines_naming(rows, header, wanted)
    if heartbeat and not found.get(heartbeat):
        beats = [at + 1 for at, row in enumerate(rows) if at != header and any(map(_BEATS.search, row))]
        found[heartbeat] = [line for line in beats if [line] not in found.values()]
    found |= {tag: [line] * (0 < line <= len(rows)) for tag, line in lines.items() if tag in found}
    headings = [""] * len(rows[0] if rows else ()) if header is None else rows[header]
    taken = [rows[line - 1] for each in found.values() for line in each]
    guesses = roles_of(headings, taken or rows[0 if header is None else header + 1 :], names)
    roles = [
        role if role in LABELS else guess
        for guess, role in zip(guesses, chain(roles, repeat("")), strict=False)
    ]
    outcomes = {tag: _outcome(rows, each, list(roles), assumed, for_nodes) for tag, each in found.items()}
    return Plan(rows, header, guesses, list(roles), outcomes, heartbeat)


def _lines_naming(
    rows: list[list[str]], header: int | None, wanted: Sequence[str]
) -> tuple[dict[str, list[int]], set[str]]:
    naming = defaultdict(list)
    for at, row in enumerate(rows):
        for cell in set(map(fold, row)) if at != header else ():
            naming[cell].append(at + 1)
    # An export's header may add a unit to the name. Nothing looser is taken: (A) and (B) are two tags.
    bare = {tag: fold(split_unit(tag)[0]) for tag in wanted}
    uses = Counter(bare.values())
    names = {tag: fold(tag) if fold(tag) in naming or uses[bare[tag]] > 1 else bare[tag] for tag in wanted}
    return {tag: naming.get(name, []) for tag, name in names.items()}, {*names.values()}


def _outcome(
    rows: list[list[str]], lines: list[int], roles: list[str], assumed: Assumed, for_nodes: bool | None
) -> Outcome:
    if not lines:
        return Outcome()
    if (
        len(
            {
                tuple(cell for role, cell in zip(roles, rows[line - 1], strict=True) if role in ROLES)
                for line in lines
            }
        )
        > 1
    ):
        return Outcome(
            fault=_("Lines {lines} all fit it, and differ; give the right one", lines=joined(lines[:10]))
        )
    try:
        entry = entry_of(rows[lines[0] - 1], roles, assumed)
        if for_nodes is not None and for_nodes != ("node" in entry.keys):
            raise InputError(
                _("The chosen device is reached by OPC UA, but this is a Modbus address")
                if for_nodes
                else _("The chosen device is reached by Modbus, but this is an OPC UA node")
            )
    except InputError as error:
        return Outcome(lines[0], fault=error.message)
    if "place" in roles and (doubt := _gap_after(rows[lines[0] - 1 : lines[0] + 1], roles, entry)):
        entry.doubts.append(doubt)
    return Outcome(lines[0], entry)


def _gap_after(pair: list[list[str]], roles: list[str], entry: Entry) -> str | None:
    """Some makers' INT has 32 bits, which shows in the address of the next line."""
    here, after = (cells.whole(row[roles.index("place")]) for row in (pair[0], pair[-1]))
    if entry.keys.get("type", "").endswith("int16") and here is not None and after == here + 2:
        kind = pair[0][roles.index("type")]
        if "16" not in kind and "width" not in roles:
            return _("{type} is taken as 16 bits, but the next line is two registers on.", type=kind)
    return None


def applied(plan: Plan, text: str, device: str) -> str:
    """The site file with the plan's entries."""
    if any("node" in entry.keys for entry in plan.entries.values()):
        text = site_edit.with_key(text, ["devices", device, "link"], "opcua")
    held = tables(tomllib.loads(text), "tags")
    stations = {entry.station for entry in plan.entries.values()}
    others = [
        name for name, keys in held.items() if keys.get("device") == device and name not in plan.entries
    ]
    is_free = not any(site_edit.PLACE_KEYS & held[name].keys() for name in others)
    devices: dict[int | None, str] = {None: device}
    for station in sorted(each for each in stations if each is not None):
        text, devices[station] = _device_at(text, device, station, is_free and len(stations) == 1)
    for name, entry in plan.entries.items():
        kept = {key: value for key, value in held.get(name, {}).items() if key not in READING_KEYS}
        text = changed(text, ["tags", name], kept | {"device": devices[entry.station]} | entry.keys, 1)
    if beat := plan.entries.get(plan.heartbeat or ""):
        text = changed(text, ["devices", devices[beat.station], "heartbeat", "tag"], plan.heartbeat)
    return text


def _device_at(text: str, chosen: str, station: int, may_renumber: bool) -> tuple[str, str]:
    """The device with that unit number on the chosen one's link, which is made if there is none."""
    devices = tables(tomllib.loads(text), "devices")
    own = {key: value for key, value in devices[chosen].items() if key != HEARTBEAT}
    link = site_edit.link_of(own)
    for name, keys in ({chosen: own} | devices).items():
        is_beside = name == chosen or name.startswith(f"{chosen}_unit") or own.get(link)
        if is_beside and keys.get(link) == own.get(link) and keys.get("unit", 1) == station:
            return text, name
    if may_renumber and "unit" not in own:
        return changed(text, ["devices", chosen, "unit"], station), chosen
    name = f"{chosen}_unit{station}"
    while name in devices:
        name += "_"
    return changed(text, ["devices", name], own | {"unit": station}), name
