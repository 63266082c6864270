"""The one reader: files in, one row for each period out."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from fluesense.durations import format_duration
from fluesense.errors import InputError
from fluesense.messages import Template, _
from fluesense_trainer.data.clock import MINUTE_MS, Ticks
from fluesense_trainer.data.export import NO_ROWS, Export, read_export
from fluesense_trainer.data.limits import refusing_shortage
from fluesense_trainer.data.quality import counted
from fluesense_trainer.data.reading import MAX_DESCRIPTION, Reading
from fluesense_trainer.data.resample import Resampler
from fluesense_trainer.data.rhythm import JITTER
from fluesense_trainer.data.table import Table
from fluesense_trainer.data.write import time_format

_MISSING = Template("{tag}: readings missing: {causes}.", key="data.missing")
_STALE = Template(
    "{tag}: {share:.0%} of the rows have no recent reading at a period of {period}. If it is stored only "
    "when it changes, set max_age.",
    key="data.stale",
)
_TIMES_UNUSED = Template(
    "{place}: its rows are {step} apart, but are taken as {period} apart, since the recipe has no time. If "
    'its times are right, add time = "time", or every delay will be wrong.',
    key="data.times_unused",
)


@refusing_shortage()
def read_table(
    paths: Sequence[Path],
    reading: Reading,
    columns: Mapping[str, str] | None,
    optional: Collection[str] = (),
) -> Table:
    """`columns` maps each tag to its column's name; None takes every column that has numbers.

    An `optional` tag that no file has is all NaN.
    """
    if reading.period and not reading.time:
        export = _with_times_if_they_fit(paths, reading, columns, optional)
    else:
        export = read_export(paths, reading, columns, optional, use_times=bool(reading.time))
    if export.time_name and not reading.period:
        raise InputError(
            _(
                "{place}: its tags are matched by time, which needs a period; add one to the recipe, such "
                'as period = "10s"',
                place=paths[0],
            )
        )
    names = tuple(columns or (tag for tag, c in export.channels.items() if _has_number(c.values)))
    table = to_table(export, reading, names)
    return (
        table
        if reading.time or export.needs_times
        else replace(table, time=None, written=None, ahead_of_utc=None)
    )


def _has_number(values: np.ndarray) -> bool:
    return not (np.isnan(values[:1]).all() and np.isnan(values).all())


def _with_times_if_they_fit(
    paths: Sequence[Path], reading: Reading, columns: Mapping[str, str] | None, optional: Collection[str]
) -> Export:
    """The recipe says that rows are consecutive. If the file has times a period apart, they know better."""
    period_s, notes = reading.period or 1, []
    with suppress(InputError):
        export = read_export(paths, reading, columns, optional)
        first = next(iter(export.channels.values()))
        if first.clock is None or export.needs_times:
            return export
        step_s = float(np.median(np.diff(first.clock.ms))) / 1000 if len(first.clock.ms) > 1 else 0.0
        if abs(step_s / period_s - 1) < JITTER:
            return export
        if step_s and first.clock.unit_ms is None:  # a bare count may be of anything
            step, period = format_duration(step_s), format_duration(period_s)
            notes.append(_TIMES_UNUSED(place=first.place, step=step, period=period))
    export = read_export(paths, reading, columns, optional, use_times=False)
    export.notes.extend(notes)
    return export


def to_table(export: Export, reading: Reading, names: tuple[str, ...]) -> Table:
    channels = export.channels
    notes = list(export.notes)
    described = {
        tag: " ".join(channel.description.split())[:MAX_DESCRIPTION]
        for tag, channel in channels.items()
        if channel.description
    }
    missing = {tag: dict(channel.missing) for tag, channel in channels.items() if channel.missing}
    notes += [_MISSING(tag=tag, causes=counted(causes)) for tag, causes in missing.items()]
    if not any(len(channel.values) for channel in channels.values()):
        place = next(iter(channels.values())).place
        raise InputError(NO_ROWS(place=place))
    if not export.time_name or not reading.period:
        values = {tag: channel.values for tag, channel in channels.items()}
        return Table(names, _side_by_side(values, names), None, notes, missing, descriptions=described)

    overwritten = {tag: channel.overwritten for tag, channel in channels.items() if channel.overwritten}
    resampler = Resampler(channels, round(reading.period * 1000))
    values = {}
    for tag in list(channels):
        # Letting go of each tag's readings as soon as they are resampled saves a copy of the whole table.
        channel = channels.pop(tag)
        values[tag] = resampler.values(channel, reading.max_age_of(tag))
        if values[tag] is not channel.values and (lost := _rows_lost(values[tag], channel.values)) > 0.05:
            notes.append(_STALE(tag=tag, share=lost, period=format_duration(reading.period)))
    time, written = _times(resampler.rows_ms, resampler.leader)
    table = Table(names, _side_by_side(values, names), time, notes, missing, written, described, overwritten)
    if resampler.leader.offset_ms is None:
        return table
    return replace(table, ahead_of_utc=time - resampler.rows_ms.astype("datetime64[ms]"))


def _rows_lost(resampled: np.ndarray, readings: np.ndarray) -> float:
    return float(np.isnan(resampled).mean() - np.isnan(readings).sum() / max(len(readings), 1))


def _side_by_side(columns: Mapping[str, np.ndarray], names: tuple[str, ...]) -> np.ndarray:
    rows = len(next(iter(columns.values())))
    if not names:
        return np.empty((rows, 0), np.float32)
    absent = np.full(rows, np.nan, np.float32)
    # By polars, which reuses the memory that parsing has freed. Fresh pages can take longer than the copy.
    frame = pl.DataFrame({str(place): columns.get(name, absent) for place, name in enumerate(names)})
    return frame.to_numpy(order="c", writable=True).astype(np.float32, copy=False)


def _times(rows_ms: np.ndarray, clock: Ticks) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows' times on the file's own clock, and as the file writes them if that is otherwise."""
    if clock.offset_ms is None:
        counts = None if clock.unit_ms is None else rows_ms / clock.unit_ms
        if counts is not None and not (counts % 1).any():
            counts = counts.astype(np.int64)
        return rows_ms.astype("datetime64[ms]"), counts
    offset_ms = clock.offset_ms[np.maximum(np.searchsorted(clock.ms, rows_ms, side="right") - 1, 0)]
    time = (rows_ms + offset_ms).astype("datetime64[ms]")
    if not clock.offsets_written:
        return time, None
    minutes, wall = pl.Series(offset_ms // MINUTE_MS), pl.Series(time)
    spelt = {m: f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes.unique()}
    return time, (wall.dt.strftime(time_format(wall)) + minutes.replace_strict(spelt)).to_numpy()
