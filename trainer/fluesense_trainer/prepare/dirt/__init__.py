"""Finds the periods of a history that do not show the running plant, from the readings alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import numpy as np

from fluesense.errors import InputError
from fluesense.messages import Message, Template, _
from fluesense_trainer.data import words
from fluesense_trainer.data.clock import spell
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.compression import compression_of
from fluesense_trainer.prepare.dirt.calibrations import calibrations
from fluesense_trainer.prepare.dirt.holds import frozen_together, holds, outlasting, zeroed_together
from fluesense_trainer.prepare.dirt.purges import level_lines, on_a_timer, purges_among, recovery_s
from fluesense_trainer.prepare.dirt.shutdowns import pauses, shutdowns
from fluesense_trainer.prepare.dirt.stretches import Stretch, covered, sampled, stretches
from fluesense_trainer.prepare.dirt.stuck import stuck
from fluesense_trainer.prepare.dirt.upsets import upsets
from fluesense_trainer.recipe import Recipe

DirtKind = Literal["excluded", "shutdown", "frozen", "calibration", "purge", "upset"]

SHORTEST_FREEZE_ROWS = 20
SHORTEST_FREEZE_S = 120.0
LONGEST_CALIBRATION_S = 2 * 3600.0

CAUSES: dict[DirtKind, Template] = {
    "excluded": Template("excluded by the recipe", key="dirt.excluded"),
    "shutdown": Template("shutdown", key="dirt.shutdown"),
    "frozen": Template("frozen readings", key="dirt.frozen"),
    "calibration": Template("calibration with no flag", key="dirt.calibration"),
    "purge": Template("purge with no flag", key="dirt.purge"),
    "upset": Template("upset by a false reading", key="dirt.upset"),
}
_ALL_TAGS = Template("all tags", key="dirt.all_tags")
_ROW = Template("row {row:,}", key="dirt.row")
_ONCE = Template("Left out of {tag}: {cause}, {start} to {end}.", key="dirt.once")
_OFTEN = Template(
    "Left out of {tag}: {cause}, {count:,} times and {rows:,} rows in all, first at {start}.",
    key="dirt.often",
)


@dataclass(frozen=True)
class DirtyPeriod:
    """With its run-down, restart or recovery."""

    kind: DirtKind
    tag: str | None  # None for all tags
    start: int
    stop: int  # the row after the last
    start_time: str | None  # of the first and the last row, on the file's clock; None without times
    end_time: str | None

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def cause(self) -> Message:
        return CAUSES[self.kind]()


def without_dirt(recipe: Recipe, table: Table) -> tuple[Table, list[DirtyPeriod]]:
    """The table with NaN for the dirty readings. A hold that the recipe's flags show is not dirt."""
    periods = excluded(table, recipe.exclude)
    if recipe.period:
        known = as_the_recipe_knows_it(recipe, blanked(table, periods))
        analysers = {name for name in known.names if recipe.tag(name).hold_when}
        flows = {name for name in known.names if recipe.tag(name).effect} - analysers
        for reagent, side in recipe.dosing.sides.items() if recipe.dosing else ():
            flows.add(reagent)
            analysers |= {name for name in (side.inlet, side.outlet) if name}
        periods += find_dirt(known, recipe.period, recipe.target, analysers, flows)
    return blanked(table, periods), sorted(periods, key=lambda period: period.start)


def find_dirt(
    table: Table,
    period_s: float,
    target: str | None = None,
    analysers: Collection[str] = (),
    flows: Collection[str] = (),
) -> list[DirtyPeriod]:
    """In order of time. Tags that are neither `analysers` nor `flows` are told by their names and purges."""
    if len(table) < 3:
        return []
    sample = sampled(table.values)
    analogue = np.flatnonzero(((sample != 0) & (sample != 1) & (sample == sample)).any(axis=0))
    names = [table.names[column] for column in analogue]
    if not names:
        return []
    columns = _by_column(table.values, analogue)
    found: list[DirtyPeriod] = []

    def set_aside(kind: DirtKind, tag: str | None, where: list[Stretch]) -> None:
        for start, stop in stretches(covered(where, len(table))) if where else ():
            found.append(_period(table, kind, tag, start, stop))
            columns[slice(None) if tag is None else names.index(tag), start:stop] = np.nan

    label = {name: words.label_of(name, table.descriptions.get(name, "")) for name in names}
    settings = {name for name in names if name not in analysers and words.is_named_as_setting(label[name])}
    dosed = np.array([name in settings or bool(words.REAGENT.search(label[name])) for name in names])
    stops = shutdowns(columns.T, period_s, names.index(target) if target in names else None, dosed)
    set_aside("shutdown", None, stops)
    set_aside("frozen", None, frozen_together(columns.T) + zeroed_together(columns.T))
    flows = {*flows, *settings}
    known = {target, *analysers} | {name for name in names if words.is_named_as_analyser(label[name])}
    known -= flows
    purged, frozen = {}, {}
    for name, readings in zip(names, columns, strict=True):
        purged[name], frozen[name] = _held(readings, period_s, name in known, name in flows)
    known |= {name for name in names if purged[name]}
    misleading = np.zeros(len(table), bool)
    paused = pauses(columns[[bool(words.LOAD.search(label[name])) for name in names]])
    for name in sorted((name for name in names if name not in flows), key=lambda name: name not in known):
        gassed = calibrations(columns[names.index(name)], period_s, name in known)
        gassed = [(start, stop) for start, stop in gassed if not paused[start:stop].any()]
        if name in known:
            misleading |= covered(gassed, len(table))
        else:  # a valve that shuts and opens wide on an analyser's test gas really does so
            gassed = [(start, stop) for start, stop in gassed if not misleading[start:stop].any()]
        short = [
            (start, stop) for start, stop in gassed if (stop - start) * period_s <= LONGEST_CALIBRATION_S
        ]
        set_aside("calibration", name, short)
        set_aside("frozen", name, list(set(gassed) - set(short)))
    for name, readings in zip(names, columns, strict=True):
        purges, freezes = (
            [(start, stop) for start, stop in each[name] if np.isfinite(readings[start:stop]).any()]
            for each in (purged, frozen)
        )
        recovery = round(recovery_s(readings, purges, period_s) / period_s) if purges else 0
        set_aside("purge", name, [(start, stop + recovery) for start, stop in purges])
        set_aside("frozen", name, [] if name in settings else freezes)
    for name, where in zip(names, stuck(columns, period_s), strict=True):
        set_aside("frozen", name, [] if name in flows else where)
    if target in names:
        believed = {name for name in names if name in known and not words.SLIP.search(label[name])}
        misled = [(each.start, each.stop) for each in found if each.tag in believed and each.kind != "purge"]
        set_aside("upset", None, upsets(columns[names.index(target)], misled, period_s))
    return sorted(found, key=lambda period: period.start)


def _held(
    readings: np.ndarray, period_s: float, is_analyser: bool, is_flow: bool
) -> tuple[list[Stretch], list[Stretch]]:
    """A tag's purges, and where else it is frozen.

    A valve rests too, and so does any compressed tag. There only a timer's regularity tells a purge.
    """
    if compression := compression_of(readings):
        lines = level_lines(readings, compression)
        held, purges = outlasting(lines, readings), on_a_timer(lines, period_s)
    else:
        held = holds(readings, is_analyser)
        purges = purges_among(held, period_s) if is_analyser or on_a_timer(held, period_s) else []
    purges = [] if is_flow else purges
    least = max(SHORTEST_FREEZE_ROWS, SHORTEST_FREEZE_S / period_s)
    return purges, [(start, stop) for start, stop in sorted({*held} - {*purges}) if stop - start >= least]


def blanked(table: Table, periods: Sequence[DirtyPeriod]) -> Table:
    if not periods:
        return table
    table = replace(table, values=table.values.copy())
    blank(table, periods)
    return table


def blank(table: Table, periods: Sequence[DirtyPeriod]) -> None:
    for period in periods:
        (table.values if period.tag is None else table[period.tag])[period.rows] = np.nan


def dirt_notes(periods: Sequence[DirtyPeriod]) -> list[Message]:
    """A sentence for each kind and tag."""
    groups: dict[tuple[str, str | None], list[DirtyPeriod]] = {}
    for period in periods:
        groups.setdefault((period.kind, period.tag), []).append(period)
    notes = []
    for first, *others in groups.values():
        where = {"tag": first.tag or _ALL_TAGS(), "start": first.start_time or _ROW(row=first.start + 1)}
        if others:
            rows = sum(period.stop - period.start for period in (first, *others))
            notes.append(_OFTEN(**where, cause=first.cause, count=len(others) + 1, rows=rows))
        else:
            notes.append(_ONCE(**where, cause=first.cause, end=first.end_time or _ROW(row=first.stop)))
    return notes


def _by_column(values: np.ndarray, which: np.ndarray) -> np.ndarray:
    """Tags x rows. In blocks that stay in the cache, which is several times faster than at once."""
    columns = np.empty((len(which), len(values)), np.float32)
    for start in range(0, len(values), 512):
        columns[:, start : start + 512] = values[start : start + 512].T[which]
    return columns


def _period(table: Table, kind: DirtKind, tag: str | None, start: int, stop: int) -> DirtyPeriod:
    if table.time is None:
        return DirtyPeriod(kind, tag, start, stop, None, None)
    first, last = table.time[[start, stop - 1]].astype("M8[ms]").astype(np.int64)
    return DirtyPeriod(kind, tag, start, stop, spell(first), spell(last))


def excluded(table: Table, periods: Sequence[tuple[datetime, datetime]]) -> list[DirtyPeriod]:
    if table.time is None:
        return []
    inside = np.zeros(len(table), bool)
    for start, end in periods:
        inside |= _rows_between(table, start, end)
    return [_period(table, "excluded", None, start, stop) for start, stop in stretches(inside)]


def idle_exclusions(table: Table, periods: Sequence[tuple[datetime, datetime]]) -> list[Message]:
    """A note for each period that has no row. It may be of another export, or a slip in its date."""
    if table.time is None or not len(table):
        return []
    whole = _period(table, "excluded", None, 0, len(table))
    return [
        _(
            "exclude: {start} to {end} holds no row of the data, which run from {first} to {last}.",
            start=str(start),
            end=str(end),
            first=whole.start_time,
            last=whole.end_time,
        )
        for start, end in periods
        if not _rows_between(table, start, end).any()
    ]


def _rows_between(table: Table, start: datetime, end: datetime) -> np.ndarray:
    return (_after(table, start) >= 0) & (_after(table, end) <= 0)


def _after(table: Table, moment: datetime) -> np.ndarray:
    """How long after it each row is."""
    assert table.time is not None
    by_the_clocks = table.time - np.datetime64(moment.replace(tzinfo=None))
    if (offset := moment.utcoffset()) is None:
        return by_the_clocks
    if table.ahead_of_utc is None:
        raise InputError(
            _(
                "exclude: {start} has an offset from UTC, and the export's times have none; name their "
                "zone with time_zone, or write the period on the export's own clock",
                start=str(moment),
            )
        )
    return by_the_clocks - table.ahead_of_utc + np.timedelta64(offset)


def as_the_recipe_knows_it(recipe: Recipe, table: Table) -> Table:
    """The recipe's tags, with NaN while a flag holds one and while it recovers."""
    used = set(recipe.tag_names())
    names = [name for name in table.names if name in used]
    values = table.select(names)
    for name in names:
        tag = recipe.tag(name)
        # A derived tag's flags also explain the holds of its members.
        columns = np.isin(names, [name, *tag.members])
        for flag in tag.flags:
            held = [(a, b + recipe.scans(tag.recovery)) for a, b in stretches(np.abs(table[flag]) > 0)]
            values[np.ix_(covered(held, len(table)), columns)] = np.nan
    return Table(tuple(names), values, table.time, descriptions=table.descriptions)
