"""One sheet, from its cells to the readings of each tag."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from fluesense.errors import InputError
from fluesense_trainer.data.cells import decimal_mark, shared_unit, to_numbers
from fluesense_trainer.data.channel import Channel
from fluesense_trainer.data.clock import Clock, common_clock, make_clock, refuse_strays, restore_seconds
from fluesense_trainer.data.consecutive import consecutive_rows
from fluesense_trainer.data.files import refusing_damage
from fluesense_trainer.data.limits import check_size
from fluesense_trainer.data.plan import Plan
from fluesense_trainer.data.quality import bad_flags, tag_readings
from fluesense_trainer.data.reading import DateOrder, Reading
from fluesense_trainer.data.roles import Group
from fluesense_trainer.data.time_column import TimeColumn

MAX_UNREADABLE_SHARE = 0.02


@dataclass(frozen=True)
class _Rows:
    """Some of a sheet's rows, with their times."""

    which: np.ndarray | slice
    clock: Clock | None = None


class Source:
    def __init__(self, plan: Plan, reading: Reading, notes: list[str]) -> None:
        self.plan, self.place = plan, plan.sheet.place
        self._reading, self._notes = reading, notes
        self.times = {
            group.time.column.index: TimeColumn(self.place, group.time, reading)
            for group in plan.groups
            if group.time
        }
        with refusing_damage(self.place):
            self._cells = self._load()

    def _load(self) -> pl.DataFrame:
        """Numbers as "3", ..., with the cells that are no number in "3 unread"; labels as categories."""
        plan, sheet = self.plan, self.plan.sheet
        # Without times, only a label in any column tells a row of totals from a row of readings.
        numbers = plan.chosen if self.times else plan.layout.columns
        labels = {c.index for g in plan.groups for c in (g.tag, *g.quality.values()) if c}
        timing = {column.index for time in self.times.values() for column in time.source.columns}
        samples = [cell for column in plan.layout.columns if column.kind == "number" for cell in column.sample]
        decimal = self._reading.decimal or decimal_mark(self.place, samples, sheet.separator)
        plain = [c.index for c in numbers if c.kind in ("number", "empty") and decimal != ","]
        texts = sorted({*labels, *timing, *(column.index for column in numbers)} - set(plain))
        blocks, rows = [], 0
        for block in sheet.blocks(plan.layout.first_row, len(plan.layout.columns), plain, texts):
            check_size(self.place, rows := rows + len(block), block.width - 1)
            for time in self.times.values():
                time.add(block)
            kept = [block["line"], *(block[str(index)].cast(pl.Categorical) for index in labels)]
            for column in numbers:
                cells, unread = block[str(column.index)], None
                if cells.dtype == pl.String:
                    cells, unread = to_numbers(cells, decimal, shared_unit(column.sample))
                kept += [cells] if unread is None else [cells, unread.rename(f"{column.index} unread")]
            blocks.append(pl.DataFrame(kept))
        for time in self.times.values():
            time.finish()
        return pl.concat(blocks, how="diagonal", rechunk=True)

    def channels(self, orders: Mapping[TimeColumn, DateOrder]) -> list[Channel]:
        """Those of `plan.chosen`, or every tag of a long table."""
        flagged = {c.index: c for group in self.plan.groups for c in group.quality.values()}
        flags = [(column.header, self._cells[str(index)]) for index, column in flagged.items()]
        bad = dict(zip(flagged, bad_flags(flags, self._notes), strict=True))
        rows = [self._rows(group, orders) for group in self.plan.groups]
        clocks = [clock for by_tag in rows for each in by_tag.values() if (clock := each.clock)]
        witness, full_until_ms = None, 0
        if len(clocks) > 1:
            witness, full_until_ms = common_clock(clocks)
        elif clocks and len(self.plan.groups[0].values) > 1:
            witness = clocks[0]
        channels = []
        for group, by_tag in zip(self.plan.groups, rows, strict=True):
            for column in (column for column in group.values if column in self.plan.chosen):
                quality = group.quality.get(column.index)
                cells = self._cells.drop_in_place(str(column.index))
                unread = self._cells.get_column(f"{column.index} unread", default=None)
                is_bad = bad[quality.index] if quality else None
                unit = "" if group.tag else column.unit or shared_unit(column.sample)
                for tag, each in by_tag.items():
                    values, empty, missing = tag_readings(each.which, cells, unread, is_bad)
                    channels.append(
                        Channel(
                            name=tag or column.name,
                            place=self.place,
                            values=values,
                            clock=each.clock,
                            empty=None
                            if group.tag
                            else empty,  # a row of its own says that the reading failed
                            witness=witness,
                            full_until_ms=full_until_ms,
                            unit=unit,
                            missing=missing,
                        )
                    )
        return channels

    def _rows(self, group: Group, orders: Mapping[TimeColumn, DateOrder]) -> dict[str, _Rows]:
        """By the tag's name in a long table; else one entry, without a name."""
        if not group.time:
            return {
                "": _Rows(consecutive_rows(self.place, self._cells, self.plan.layout.columns, self._notes))
            }
        time = self.times[group.time.column.index]
        wall = time.wall_ms(orders.get(time))
        self._account_for_unread(time, wall)
        if not group.tag:
            return {"": self._timed(time, wall, wall.is_not_null().arg_true().to_numpy())}
        tags = self._cells.select(tag=str(group.tag.index)).with_row_index().filter(wall.is_not_null())
        by_tag: dict[str, list[np.ndarray]] = {}
        for tag, which in (
            tags.drop_nulls().group_by("tag", maintain_order=True).agg("index").iter_rows(buffer_size=0)
        ):
            by_tag.setdefault(tag.strip(), []).append(np.array(which))
        check_size(self.place, 0, len(by_tag))
        return {
            tag: self._timed(time, wall, np.sort(np.concatenate(parts)))
            for tag, parts in by_tag.items()
            if tag and not tag.startswith("$RT_")  # WinCC's marks of its own starts and stops
        }

    def _timed(self, time: TimeColumn, wall: pl.Series, which: np.ndarray) -> _Rows:
        wall_ms = (wall if len(which) == len(wall) else wall.gather(which)).to_numpy()
        steps = np.diff(wall_ms)
        if backward := np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
            which, wall_ms = which[::-1].copy(), wall_ms[::-1].copy()
        shows_seconds = any(cell.count(":") != 1 for cell in time.source.columns[-1].sample if cell)
        if not shows_seconds and (restored := restore_seconds(wall_ms)) is not None:
            which, wall_ms = which[restored >= 0], restored[restored >= 0]
            self._notes.append(
                f"{self.place}: the times have lost their seconds, so each minute's rows were spread evenly over "
                "it, and minutes short of rows left out."
            )
        if len(wall_ms) and np.ptp(wall_ms) > 1e11:
            refuse_strays(self.place, wall_ms, self._cells["line"].gather(which).to_numpy())
        offsets = time.stamps.get_column("offset", default=None)
        if time.unit_ms:
            clock = Clock(wall_ms, unit_ms=time.unit_ms)
        else:
            offsets = None if offsets is None else offsets.gather(which)
            clock = make_clock(self.place, wall_ms, offsets, self._reading.time_zone)
        return _Rows(slice(None) if len(which) == len(wall) and not backward else which, clock)

    def _account_for_unread(self, time: TimeColumn, wall: pl.Series) -> None:
        """Footers and repeated headers have no time, and are set aside; but not a good part of the table."""
        if not time.unreadable_count:
            return
        line, cell = time.unreadable[0] if time.unreadable else (None, time.example())
        where = f"{self.place}, line {line}" if line else self.place
        if not wall.count() or (line and time.unreadable_count > 20 + MAX_UNREADABLE_SHARE * len(wall)):
            raise InputError(
                f"{where}: {cell!r} in the column {time.source.name!r} is not a time that can be read; "
                "write times as 2026-03-01 08:00:00"
            )
        example = f", such as {cell!r} in line {line}," if line else ""
        self._notes.append(
            f"{self.place}: {time.unreadable_count:,} rows without a time{example} were set aside."
        )
