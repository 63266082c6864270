"""Reads the times of one source, block by block, and settles the order of day and month."""

import re
import time
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np
import polars as pl

from fluesense.messages import Template
from fluesense_trainer.data.layout import Column
from fluesense_trainer.data.questions import OpenQuestion
from fluesense_trainer.data.reading import DateOrder, Reading
from fluesense_trainer.data.stamps import DAY_MS, DOTTED_CLOCK, ORDERS, number_form, parse_numbers, parse_text
from fluesense_trainer.data.time_source import TimeSource
from fluesense_trainer.data.words import split_unit

UNITS_MS = {"s": 1000, "min": 60_000, "h": 3_600_000, "ms": 1, "d": DAY_MS}

_ORDERS = {
    "day_first": Template("day-first", key="data.day_first"),
    "month_first": Template("month-first", key="data.month_first"),
    "year_first": Template("year-first", key="data.year_first"),
}
_EITHER = Template(
    "{place}: dates such as {date!r} can be read day first or month first, and the two differ; set "
    'date_order = "day_first" or "month_first" in the recipe (--date-order for inspect)',
    key="data.date_order",
)
_MISFIT = Template(
    '{place}: dates such as {date!r} do not all fit date_order = "{stated}"; they fit "{fitting}"',
    key="data.date_order_misfit",
)
_ASSUMED = Template(
    "Dates such as {date!r} were assumed to be {order}; the rows are the same either way. The key "
    "date_order sets it.",
    key="data.date_order_assumed",
)


class TimeColumn:
    def __init__(self, place: str, source: TimeSource, reading: Reading) -> None:
        self.place, self.source, self._order = place, source, reading.date_order
        self._blocks: list[pl.DataFrame] = []
        self.stamps = pl.DataFrame()
        self.unreadable: list[tuple[int, str]] = []  # the first few, as line and text
        self.unreadable_count = 0
        self.unit_ms: float | None = None  # of times that count from the start: 0, 10, 20, ...
        self._form = ""
        if (
            source.column.kind == "number"
            and not source.month_and_day
            and (numbers := source.column.numbers())
        ):
            self._form = number_form(median(numbers))
            step = median([abs(b - a) for a, b in pairwise(numbers) if a != b] or [0])
            period_ms = 1000 * (reading.period or 0)
            # 30000, 30010, ... at a period of seconds are no days.
            if self._form == "serial" and step >= 1 and 0 < period_ms < DAY_MS and len(source.columns) == 1:
                self._form = "elapsed"
            if self._form == "elapsed":
                self.unit_ms = _unit_ms(source.column.header, step, period_ms)

    def add(self, block: pl.DataFrame) -> None:
        cells = block[str(self.source.column.index)]
        for column in self.source.month_and_day:
            cells = cells.str.strip_chars() + "-" + block[str(column.index)].str.strip_chars()
        if self.unit_ms:
            stamps = (parse_numbers(cells, self._form) * self.unit_ms).round().cast(pl.Int64).to_frame("at")
        elif self._form:
            stamps = parse_numbers(cells, self._form).to_frame("at")
        else:
            stamps = parse_text(cells, self._order)
        is_unread = pl.all_horizontal(pl.exclude("offset").is_null())
        if of_day := self.source.of_day:
            clock = block[str(of_day.index)]
            cells = cells.fill_null("") + " " + clock.fill_null("")
            stamps = stamps.with_columns(of_day=_times_of_day(clock, of_day))
            dated = pl.any_horizontal(pl.exclude("offset", "of_day").is_not_null())
            # A report may show the date only where it changes; but a date that is there must be read.
            stamps = stamps.with_columns(of_day=pl.when(dated | cells.str.starts_with(" ")).then("of_day"))
            is_unread = pl.col("of_day").is_null()
        for column, size_ms in self.source.counts.items():
            count_ms = (parse_numbers(block[str(column.index)], "elapsed") * size_ms).round().cast(pl.Int64)
            count_ms = count_ms.fill_null(0) if size_ms == 1 else count_ms
            stamps = stamps.with_columns(pl.exclude("offset") + count_ms)
        if (unread := stamps.select(is_unread).to_series()).any():
            lost = pl.DataFrame({"line": block["line"], "cell": cells}).filter(unread)
            self.unreadable += lost.filter(pl.col("cell").str.contains(r"^\W*\d")).head(1).rows()
            self.unreadable_count += int(lost["cell"].str.contains(r"\S").sum())
        self._blocks.append(stamps)

    def finish(self) -> None:
        self.stamps = pl.concat(self._blocks, how="diagonal", rechunk=True)
        self._blocks = []

    def fitting_orders(self) -> list[DateOrder]:
        """The orders in which the most dates are real; none if no date is in doubt."""
        counts = {order: self.stamps[order].count() for order in ORDERS if order in self.stamps.columns}
        return [order for order, count in counts.items() if count == max(counts.values())]

    def wall_ms(self, order: DateOrder | None) -> pl.Series:
        """Each row's time on the file's own clock; null where it has none."""
        stamps = self.stamps
        at = stamps["at"].fill_null(stamps[order]) if order and order in stamps.columns else stamps["at"]
        if "of_day" not in stamps.columns:
            return at
        of_day = stamps["of_day"]
        if self.source.of_day:
            return at.forward_fill() // DAY_MS * DAY_MS + of_day
        # A time without a date follows the row above, past midnight if need be.
        times = at.fill_null(of_day)
        step = (times % DAY_MS).forward_fill().diff().fill_null(0)
        days = ((step < -DAY_MS // 2).cast(pl.Int64) - (step > DAY_MS * 0.9).cast(pl.Int64)).cum_sum()
        midnight = (at // DAY_MS - days).forward_fill().fill_null(0) + days
        return at.fill_null(midnight * DAY_MS + of_day)

    def example(self) -> str:
        return next(filter(None, self.source.column.sample), "")


def _times_of_day(cells: pl.Series, column: Column) -> pl.Series:
    if column.kind == "number":
        if any(0 < number < 1 for number in column.numbers()):
            return parse_numbers(cells, "day_fraction")
        cells = cells.str.replace(r"^\s*(\d\d)(\d\d)(\d\d)\s*$", "${1}:${2}:${3}")
    if any(re.fullmatch(DOTTED_CLOCK, cell) for cell in column.sample):
        cells = cells.str.replace(rf"^\s*{DOTTED_CLOCK}\s*$", "${1}:${2}:${3}${4}")
    # A workbook gives a time of day the date 1899-12-31.
    times = parse_text(cells, None).select(pl.coalesce(pl.col("at") % DAY_MS, pl.exclude("at", "offset")))
    return times.to_series()


def _unit_ms(header: str, step: float, period_ms: float) -> float:
    """By the header, or else the unit in which the rows are a period apart."""
    stated = split_unit(header)[1] or re.split(r"[_ /]", header)[-1]
    if stated in UNITS_MS:
        return UNITS_MS[stated]
    fitting = (unit for unit in UNITS_MS.values() if abs(step * unit - period_ms) < 0.01 * period_ms)
    return next(fitting, period_ms if step == 1 and period_ms else 1000)


def settle_date_order(
    columns: Sequence[TimeColumn], stated: DateOrder | None, notes: list[str]
) -> dict[TimeColumn, DateOrder]:
    """For all files together: a file of the 13th tells how to read that of the 12th."""
    fitting = {column: orders for column in columns if (orders := column.fitting_orders())}
    if not fitting:
        return {}
    common = [order for order in ORDERS if all(order in orders for orders in fitting.values())]
    first = next(iter(fitting))
    if stated:
        for column, orders in fitting.items():
            if stated not in orders:
                misfit = _MISFIT(place=column.place, date=column.example(), stated=stated, fitting=orders[0])
                raise OpenQuestion(misfit, "date_order", [(order, _ORDERS[order]()) for order in orders])
        return dict.fromkeys(fitting, stated)
    if not common:
        return {column: settle_date_order([column], None, notes)[column] for column in fitting}
    readings = {
        order: np.concatenate([column.wall_ms(order).drop_nulls().to_numpy() for column in columns])
        for order in common
    }
    # 26/03/01, 26/03/02 are days apart, not years; but only such a span speaks for the year first.
    year_first = readings.pop("year_first", None) if len(common) > 1 else None
    if year_first is not None and 20 * np.ptp(year_first) < min(map(np.ptp, readings.values())):
        return dict.fromkeys(fitting, "year_first")
    order = next(iter(readings))
    if year_first is not None and not np.ptp(year_first - readings[order]):
        # Of a single day. With dashes, 26-03-14 is rather of 2026 than of 2014, if 2026 has come.
        if (
            "-" in first.example()[:4]
            and readings[order].max() < year_first.max() < 1000 * time.time() + DAY_MS
        ):
            order, readings = "year_first", {}
        if len(readings) < 2:
            notes.append(_ASSUMED(date=first.example(), order=_ORDERS[order]()))
    if len(readings) > 1:
        if np.ptp(readings["day_first"] - readings["month_first"]):
            asked = _EITHER(place=first.place, date=first.example())
            raise OpenQuestion(asked, "date_order", [(order, _ORDERS[order]()) for order in readings])
        clocks = (column.sample for column in first.source.columns)
        order = (
            "month_first" if any(cell.upper().endswith("M") for cells in clocks for cell in cells) else order
        )
        notes.append(_ASSUMED(date=first.example(), order=_ORDERS[order]()))
    return dict.fromkeys(fitting, order)
