"""The user's table of past designs, and a new duty in that table's terms."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fluesense.errors import InputError, nearest
from fluesense.messages import _, joined
from fluesense_trainer.data.names import Names
from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.data.words import COUNTER, fold, says, split_unit
from fluesense_trainer.typed import meanings

LEAST_DESIGNS = 10  # fewer errors cannot bound a further one with 90% probability
MOST_DESIGNS = 5000
MOST_COLUMNS = 40
MOST_MISSING_SHARE = 0.2

# How each column that the law needs is told by its header, after folding.
ROLES = {
    "volume": r"^(?!.*(gas|flow|烟气|流量)).*(volume|体积)|^vol\b|催化剂用?量",
    "gas": r"^(?!.*(temp|veloc|speed|温)).*(flue(gas|flow)|gas(flow|vol)|^gas|^flow)|烟气(体积)?流?量",
    "efficiency": r"eff|removal|效率|脱[硝除]率",
    "nox_in": r"nox.?in|inlet.?nox|[入进]口.*nox|nox.*[入进]口",
    "nox_out": r"nox.?out|outlet.?nox|出口.*nox|nox.*出口",
}
ROLE_WORDS = {"volume": _("volume"), "gas": _("gas flow"), "efficiency": _("efficiency")}


class FaultAt(InputError):
    """Of the column that has a role, or of one part of a duty, so that a form can show it there."""

    def __init__(self, message: str, place: str) -> None:
        super().__init__(message)
        self.place = place


@dataclass(frozen=True)
class Designs:
    path: Path
    rows: np.ndarray  # each usable design's place in the file, from 1
    volume: np.ndarray
    columns: dict[str, np.ndarray]  # all but the volume
    roles: dict[str, str]  # role: column
    full_removal: float  # 100 where the efficiency is in percent, else 1
    notes: list[str]


def _find(path: Path, wanted: str, names: Sequence[str], roles: Mapping[str, str], place: str) -> str:
    """A column by its header, with or without its unit, or by its role."""
    found = Names((name, [name.split("/")[0]]) for name in names).find(wanted)
    if len(found) == 1:
        return names[found[0]]
    if found:
        raise FaultAt(
            _(
                "{wanted!r} fits {names} in {path}; write it in full",
                wanted=wanted,
                names=joined(names[i] for i in found),
                path=path,
            ),
            place,
        )
    if wanted not in roles:
        raise FaultAt(
            _(
                "{path} has no column of numbers {wanted!r}; {remedy}",
                path=path,
                wanted=wanted,
                remedy=nearest(wanted, names),
            ),
            place,
        )
    return roles[wanted]


def _roles(path: Path, names: Sequence[str], stated: Mapping[str, str]) -> dict[str, str]:
    roles = {role: _find(path, name, names, {}, role) for role, name in stated.items()}
    if len(set(roles.values())) < len(roles):
        raise FaultAt(
            _("these name a column twice; give each its own: {names}", names=joined(roles.values())),
            list(roles)[-1],
        )
    for role, words in ROLES.items():
        if role in roles:
            continue
        found = [name for name in names if re.search(words, fold(name)) and name not in roles.values()]
        found = [name for name in found if fold(split_unit(name)[0]) == role] or found
        if len(found) == 1:
            roles[role] = found[0]
        elif found and not role.startswith("nox"):
            raise FaultAt(
                _(
                    "{path}: each of {names} may be the {role}; name one with {option}",
                    path=path,
                    names=joined(found),
                    role=ROLE_WORDS[role],
                    option=f"--{role}",
                ),
                role,
            )
    for role in ("volume", "gas", *["efficiency"] * (not {"nox_in", "nox_out"} <= roles.keys())):
        if role not in roles:
            raise FaultAt(
                _(
                    "{path}: found no column for the {role}; name it with {option}, from {names}",
                    path=path,
                    role=ROLE_WORDS[role],
                    option=f"--{role}",
                    names=joined(names),
                ),
                role,
            )
    return roles


def read_designs(path: Path, reading: Reading, stated: Mapping[str, str]) -> Designs:
    """`stated` names the columns of those roles that the user has given."""
    table = read_table([path], reading, None)
    names, notes = [name for name in table.names if not says(COUNTER, name)], list(table.notes)
    if len(table) > MOST_DESIGNS or len(names) > MOST_COLUMNS:
        raise InputError(
            _(
                "{path}: has {rows:,} rows of {columns} columns, and the limit is {most_designs:,} designs "
                "of {most_columns}; leave some out",
                path=path,
                rows=len(table),
                columns=len(names),
                most_designs=MOST_DESIGNS,
                most_columns=MOST_COLUMNS,
            )
        )
    roles = _roles(path, names, stated)
    columns = {name: table[name].astype(float) for name in names}
    if "efficiency" not in roles:
        inlet, outlet = columns[roles["nox_in"]], columns[roles["nox_out"]]
        roles["efficiency"] = "efficiency"
        columns["efficiency"] = 100 * (1 - outlet / np.where(inlet > 0, inlet, np.nan))
    volume, efficiency = columns.pop(roles["volume"]), columns[roles["efficiency"]]
    full = 1.0 if np.sum(efficiency <= 1) > np.sum(efficiency > 1) else 100.0
    usable = (volume > 0) & (columns[roles["gas"]] > 0) & (efficiency > full / 100) & (efficiency < full)
    needs = _(
        "a volume and a gas flow above 0, and an efficiency between {least:g} and {most:g}",
        least=full / 100,
        most=full,
    )
    if usable.sum() < LEAST_DESIGNS:
        raise InputError(
            _(
                "{path}: {count} designs have {needs}, and {least_designs} are the least; add more",
                path=path,
                count=usable.sum(),
                needs=needs,
                least_designs=LEAST_DESIGNS,
            )
        )
    if not usable.all():
        listed = ", ".join(map(str, np.flatnonzero(~usable)[:20] + 1))
        notes.append(
            _(
                "Rows left out, for want of {needs}: {rows}.",
                needs=needs,
                rows=listed + ", ..." * int((~usable).sum() > 20),
            )
        )
    filled = {}
    for name, column in columns.items():
        missing = np.isnan(column[usable])
        if missing.mean() > MOST_MISSING_SHARE:
            notes.append(
                _("{name}: not used, as {share:.0%} of the designs lack it.", name=name, share=missing.mean())
            )
        else:
            filled[name] = np.where(missing, np.nanmedian(column[usable]), column[usable])
    roles = {role: name for role, name in roles.items() if name in filled or role == "volume"}
    return Designs(path, np.flatnonzero(usable) + 1, volume[usable], filled, roles, full, notes)


def read_duty(pairs: Sequence[str], designs: Designs) -> dict[str, float]:
    """From words such as `gas=1200000`. The efficiency may follow from inlet and outlet NOx."""
    roles, duty = designs.roles, {}
    for pair in pairs:
        wanted, __, text = pair.replace("＝", "=").rpartition("=")
        if not wanted:
            raise InputError(
                _("{pair}: write each part of the duty as NAME=VALUE, such as gas=1200000", pair=pair)
            )
        name = _find(designs.path, wanted, [*designs.columns, roles["volume"]], roles, wanted)
        if name == roles["volume"]:
            raise FaultAt(_("{name} is the answer; remove it from the duty", name=name), name)
        if name in duty:
            raise FaultAt(_("{name} is given twice; remove one", name=name), name)
        duty[name] = _number(name, text, designs)
        if duty[name] <= 0 < designs.columns[name].min():
            raise FaultAt(
                _("{name} is above 0 in every design; correct it, or leave it out", name=name), name
            )
    if roles["efficiency"] not in duty and (implied := implied_efficiency(duty, designs)) is not None:
        duty[roles["efficiency"]] = implied
    for name in (roles["gas"], roles["efficiency"]):
        if name not in duty:
            usual = np.median(designs.columns[name])
            raise FaultAt(
                _("the duty lacks {name}; give it a value, such as {usual:.7g}", name=name, usual=usual), name
            )
    name = roles["efficiency"]
    if not designs.full_removal / 100 < duty[name] < designs.full_removal:
        raise FaultAt(
            _(
                "the duty's {name} is {value:g}; give it as {path} does, between {least:g} and {most:g}",
                name=name,
                value=duty[name],
                path=designs.path,
                least=designs.full_removal / 100,
                most=designs.full_removal,
            ),
            name,
        )
    return duty


def _number(name: str, text: str, designs: Designs) -> float:
    """The two meanings of 850,000 are a thousandfold apart, so the table shows which is meant."""
    plain = text.strip().rstrip("%％")
    if not (found := meanings(plain)):
        raise FaultAt(
            _(
                "{name}: {text!r} is no usable number; write it plainly, such as 1200000 or 0.75",
                name=name,
                text=text[:80],
            ),
            name,
        )
    usual = np.abs(designs.columns[name]).mean() or 1.0
    value = min(found, key=lambda each: abs(np.log(abs(each) / usual))) if found[1:] else found[0]
    is_percent = plain != text.strip() and name == designs.roles["efficiency"]
    return value * designs.full_removal / 100 if is_percent else value


def implied_efficiency(duty: Mapping[str, float], designs: Designs) -> float | None:
    inlet, outlet = (duty.get(designs.roles.get(role, "")) for role in ("nox_in", "nox_out"))
    return designs.full_removal * (1 - outlet / inlet) if inlet and outlet is not None else None
