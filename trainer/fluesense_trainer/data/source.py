"""One sheet, from its cells to the readings of each tag."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from fluesense.errors import InputError
from fluesense.messages import Template, _
from fluesense_trainer.data.cells import decimal_mark, kind_of, to_numbers
from fluesense_trainer.data.channel import Channel
from fluesense_trainer.data.clock import (
    Ticks,
    common_clock,
    make_clock,
    next_midnights,
    refuse_strays,
    restore_seconds,
)
from fluesense_trainer.data.consecutive import consecutive_rows
from fluesense_trainer.data.files import refusing_damage
from fluesense_trainer.data.flags import bad_flags
from fluesense_trainer.data.layout import Column
from fluesense_trainer.data.limits import check_size
from fluesense_trainer.data.long_table import rows_by_tag
from fluesense_trainer.data.marks import foreign_marks, mark_by_thousands, with_own_mark
from fluesense_trainer.data.plan import SheetPlan
from fluesense_trainer.data.quality import tag_readings
from fluesense_trainer.data.reading import DateOrder, Reading
from fluesense_trainer.data.roles import Group
from fluesense_trainer.data.suffixes import in_one_unit
from fluesense_trainer.data.time_column import TimeColumn
from fluesense_trainer.data.words import COUNTER, DESCRIPTION, UNITS, fold, says

MAX_UNREADABLE_SHARE = 0.02

_LINE = Template("{place}, line {line}", key="data.line")
_EXAMPLE = Template(", such as {cell!r} in line {line}", key="data.example")
_UNTIMED = Template(
    "{place}: rows set aside for lack of a time{example}: {count:,}.", key="data.rows_without_time"
)
_NO_SECONDS = Template(
    "{place}: the times have lost their seconds, so each minute's rows were spread evenly over it, and "
    "minutes short of rows left out.",
    key="data.lost_seconds",
)
_NO_FLAGS = Template(
    "{place}: the column {column!r} was not taken for quality flags, and sets no reading aside.",
    key="data.no_flags",
)


@dataclass(frozen=True)
class _Rows:
    """Some of a sheet's rows, with their times."""

    which: np.ndarray | slice
    clock: Ticks | None = None


class LoadedSheet:
    def __init__(self, plan: SheetPlan, reading: Reading, notes: list[str]) -> None:
        self.plan, self.place = plan, plan.sheet.place
        self._reading, self._notes = reading, notes
        self.times = {
            group.time.column.index: TimeColumn(self.place, group.time, reading)
            for group in plan.groups
            if group.time
        }
        with refusing_damage(self.place):
            self._cells = self._load()
        self._refuse_moved_columns()
        self._clock: Ticks | None = None
        self.is_long = False  # known once the channels are read
        self.used: set[Column] = set()  # the same: the columns that gave them their readings or names

    @property
    def needs_times(self) -> bool:
        """A long table, or one with times for each tag, has no rows to take one after another."""
        return self.is_long or len(self.plan.groups) > 1

    def _load(self) -> pl.DataFrame:
        """Numbers as "3", ..., with the cells that are no number in "3 unread".

        The units that follow numbers are in "3 suffix", `foreign_marks` in "3 mark", and text in "3 label".
        """
        plan, sheet = self.plan, self.plan.sheet
        # Without times, only a label in any column tells a row of totals from a row of readings.
        numbers = plan.chosen if self.times else plan.layout.columns
        labels = {c.index for g in plan.groups for c in (g.tag, *g.labels, *g.quality.values()) if c}
        timing = {column.index for time in self.times.values() for column in time.source.columns}
        samples = [column.sample for column in plan.layout.columns if column.kind == "number"]
        decimal = self._reading.decimal or decimal_mark(self.place, [*chain(*samples)], sheet.separator)
        decimal = mark_by_thousands(samples) if decimal == "either" else decimal
        plain = sorted({c.index for c in numbers if c.kind in ("number", "empty")} - labels)
        texts = sorted({*labels, *timing, *(column.index for column in numbers)} - set(plain))
        blocks, rows = [], 0
        for block in sheet.blocks(plan.layout.first_row, len(plan.layout.columns), plain, texts, decimal):
            check_size(self.place, rows := rows + len(block), block.width - 1)
            for time in self.times.values():
                time.add(block)
            kept = [
                block["line"],
                *(block[str(index)].cast(pl.Categorical).rename(f"{index} label") for index in labels),
            ]
            for column in numbers:
                cells = block[str(column.index)]
                text = (
                    cells
                    if cells.dtype == pl.String
                    else block.get_column(f"{cells.name} text", default=None)
                )
                if text is None:
                    kept.append(cells)
                    continue
                read = to_numbers(text, decimal)
                kept.append(read.values if text is cells else cells.fill_null(read.values))
                beside = {
                    "unread": read.unread,
                    "suffix": read.suffixes,
                    "mark": foreign_marks(text, decimal),
                }
                kept += [
                    each.rename(f"{cells.name} {key}") for key, each in beside.items() if each is not None
                ]
            blocks.append(pl.DataFrame(kept))
        for time in self.times.values():
            time.finish()
        return pl.concat(blocks, how="diagonal").rechunk()

    def _refuse_moved_columns(self) -> None:
        """Exports pasted one below another may have their columns in another order."""
        headers = {fold(column.header[:40]) for column in self.plan.layout.columns}
        for column in self.plan.chosen:
            unread = self._cells.get_column(f"{column.index} unread", default=None)
            if unread is None or column.kind != "number":
                continue
            for word in unread.drop_nulls().unique(maintain_order=True).head(1000):
                if fold(word) in headers - {fold(column.header[:40])} and kind_of(word) == "text":
                    raise InputError(
                        _(
                            "{place}, line {line}: a new header has {word!r} in the column of {column!r}; "
                            "give each table its own file",
                            place=self.place,
                            line=self._cells["line"].filter(unread == word)[0],
                            word=word,
                            column=column.name,
                        )
                    )

    def channels(self, orders: Mapping[TimeColumn, DateOrder]) -> list[Channel]:
        """Those of `plan.chosen`; in a long table, one for each tag."""
        groups, is_bad = self.plan.groups, self._bad_rows()
        rows = [self._rows(group, orders) for group in groups]
        self.is_long = "" not in rows[0]
        clocks = [clock for by_tag in rows for each in by_tag.values() if (clock := each.clock)]
        file_clock, full_until_ms = None, 0
        if len(clocks) > 1:
            file_clock, full_until_ms = common_clock(clocks)
        elif clocks and len(groups[0].values) > 1:
            file_clock = clocks[0]
        channels = []
        for group, by_tag in zip(groups, rows, strict=True):
            columns = group.values
            if self.is_long and not group.tag:
                columns = [
                    c
                    for c in columns
                    if c.kind != "text" and c not in group.labels and not says(COUNTER, c.header)
                ]
            if self.is_long:
                varied = (each for each in group.labels if self._cells[f"{each.index} label"].n_unique() > 1)
                self.used |= {*filter(None, [group.tag]), *varied}
            check_size(self.place, 0, len(columns) * len(by_tag))
            for column in (column for column in columns if column in self.plan.chosen):
                cells = self._cells.drop_in_place(str(column.index))
                unread, suffixes, marks = (
                    self._cells.get_column(f"{column.index} {key}", default=None)
                    for key in ("unread", "suffix", "mark")
                )
                self.used.add(column)
                for tag, each in by_tag.items():
                    values, empty, missing = tag_readings(each.which, cells, unread, is_bad.get(column.index))
                    units = None if suffixes is None else suffixes[each.which]
                    if marks is not None:
                        values = with_own_mark(values, marks[each.which], units)
                    channel = Channel(
                        column.name,
                        self.place,
                        values,
                        each.clock,
                        empty,
                        file_clock,
                        full_until_ms,
                        sheet=self.plan.sheet.name,
                        missing=missing,
                    )
                    if tag and len(columns) == 1:
                        unit, told = (self._label(group, each.which, name) for name in (UNITS, DESCRIPTION))
                        channel = replace(channel, unit=unit, description=told)
                    channel = _named(channel, column, tag, len(columns) == 1)
                    channels.append(channel if units is None else _converted(channel, units))
        return channels

    def _label(self, group: Group, rows: np.ndarray | slice, header: re.Pattern[str]) -> str:
        """The unit or description of one tag of a long table, where a column gives each row's."""
        column = next((column for column in group.labels if says(header, column.header)), None)
        label = self._cells[f"{column.index} label"][rows].first(ignore_nulls=True) if column else None
        return str(label or "").strip(" -")

    def _bad_rows(self) -> dict[int, np.ndarray]:
        """By the index of each chosen column that has quality flags."""
        flags = {
            c: flag for g in self.plan.groups for c in self.plan.chosen if (flag := g.quality.get(c.index))
        }
        unused = (column.name for group in self.plan.groups for column in group.unused)
        self._notes += [_NO_FLAGS(place=self.place, column=name) for name in unused]
        owners = {flag: column for column, flag in flags.items()}
        cells = [
            (f.header, self._cells[f"{f.index} label"], self._cells[str(c.index)]) for f, c in owners.items()
        ]
        bad = dict(
            zip(owners, bad_flags(self.place, cells, self._reading.good_flags, self._notes), strict=True)
        )
        return {column.index: bad[flag] for column, flag in flags.items()}

    def _rows(self, group: Group, orders: Mapping[TimeColumn, DateOrder]) -> dict[str, _Rows]:
        """By the tag's name in a long table; else one entry, without a name."""
        if not group.time:
            return {
                "": _Rows(consecutive_rows(self.place, self._cells, self.plan.layout.columns, self._notes))
            }
        time = self.times[group.time.column.index]
        wall = time.wall_ms(orders.get(time))
        self._account_for_unread(time, wall)
        labels = sorted(filter(None, [group.tag, *group.labels]), key=lambda column: column.index)
        if labels:
            cells = self._cells.select(f"{column.index} label" for column in labels)
            by_tag = rows_by_tag(self.place, wall, cells, f"{group.tag.index} label" if group.tag else None)
            if by_tag is not None:
                return {tag: self._timed(time, wall, which) for tag, which in by_tag.items()}
        return {"": self._timed(time, wall, wall.is_not_null().arg_true().to_numpy())}

    def _timed(self, time: TimeColumn, wall: pl.Series, which: np.ndarray) -> _Rows:
        wall_ms = (wall if len(which) == len(wall) else wall.gather(which)).to_numpy()
        steps = np.diff(wall_ms)
        if backward := np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
            which, wall_ms = which[::-1].copy(), wall_ms[::-1].copy()
        if (mended := next_midnights(wall_ms)) is not None:
            wall_ms = mended
            self._notes.append(
                _(
                    "{place}: 00:00 at the end of a day's rows was taken for the next day's start.",
                    place=self.place,
                )
            )
        shows_seconds = any(cell.count(":") != 1 for cell in time.source.columns[-1].sample if cell)
        if not shows_seconds and (restored := restore_seconds(wall_ms)) is not None:
            which, wall_ms = which[restored >= 0], restored[restored >= 0]
            self._notes.append(_NO_SECONDS(place=self.place))
        if len(wall_ms) and np.ptp(wall_ms) > 1e11:
            refuse_strays(self.place, wall_ms, self._cells["line"].gather(which).to_numpy())
        offsets = time.stamps.get_column("offset", default=None)
        if time.unit_ms:
            clock = Ticks(wall_ms, unit_ms=time.unit_ms)
        else:
            offsets = None if offsets is None else offsets.gather(which)
            clock = make_clock(self.place, wall_ms, offsets, self._reading.time_zone)
        # Tags of one scan share their clock, so that it is studied once.
        if self._clock and self._clock.equals(clock):
            clock = self._clock
        self._clock = clock
        return _Rows(slice(None) if len(which) == len(wall) and not backward else which, clock)

    def _account_for_unread(self, time: TimeColumn, wall: pl.Series) -> None:
        """Footers and repeated headers have no time, and are set aside; but not a good part of the table."""
        if not time.unreadable_count:
            return
        line, cell = time.unreadable[0] if time.unreadable else (None, time.example())
        where = _LINE(place=self.place, line=line) if line else self.place
        if not wall.count() or (line and time.unreadable_count > 20 + MAX_UNREADABLE_SHARE * len(wall)):
            raise InputError(
                _(
                    "{place}: {cell!r} in the column {column!r} is not a time that can be read; write "
                    "times as 2026-03-01 08:00:00",
                    place=where,
                    cell=cell,
                    column=time.source.name,
                )
            )
        example = _EXAMPLE(cell=cell, line=line) if line else ""
        self._notes.append(_UNTIMED(place=self.place, example=example, count=time.unreadable_count))


def _converted(channel: Channel, suffixes: pl.Series) -> Channel:
    values = channel.values.copy()
    units = in_one_unit(values, suffixes, channel.unit, channel.missing)
    return replace(channel, values=values, unit=channel.unit or units.unit, cell_units=units.found)


def _named(channel: Channel, column: Column, tag: str, is_only_column: bool) -> Channel:
    if not tag:
        is_text = column.kind == "text" and bool(np.isnan(channel.values).all())
        return replace(
            channel, aliases=column.aliases, description=column.description, unit=column.unit, is_text=is_text
        )
    # In a long table, a row with no value says that the reading failed.
    if is_only_column:
        return replace(channel, name=tag, empty=None)
    return replace(channel, name=f"{tag} {column.name}", aliases=[tag, column.name], empty=None)
