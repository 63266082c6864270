"""The times of a run of readings, freed from time zones and clock changes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data.limits import MAX_GAP_DAYS
from fluesense_trainer.data.stamps import DAY_MS

HOUR_MS = 3_600_000
MINUTE_MS = 60_000


@dataclass(frozen=True, eq=False)
class Ticks:
    ms: np.ndarray  # since 1970; in UTC if there are offsets
    offset_ms: np.ndarray | None = None  # what the file's own clock is ahead of UTC
    offsets_written: bool = False
    unit_ms: float | None = None  # of times written as a count from the start

    def equals(self, other: "Ticks") -> bool:
        return all(np.array_equal(mine, vars(other)[name]) for name, mine in vars(self).items())


def spell(ms: int) -> str:
    return str(np.datetime64(int(ms), "ms")).replace("T", " ").removesuffix(".000")


def refuse_strays(place: str, ms: np.ndarray, lines: np.ndarray | None = None) -> None:
    """A year 1900 among this week's rows must not become a century of empty ones."""
    if not len(ms) or np.ptp(ms) <= MAX_GAP_DAYS * DAY_MS:
        return
    order = np.argsort(ms, kind="stable")
    steps = np.diff(ms[order])
    if steps[widest := int(steps.argmax())] > MAX_GAP_DAYS * DAY_MS:
        stray = order[widest if 2 * widest < len(steps) else widest + 1]
        line = "" if lines is None else _(", line {line}", line=lines[stray])
        raise InputError(
            _(
                "{place}{line}: the time {time} is {years} years from the rest, over the limit of {most} "
                "for a gap; correct or remove it",
                place=place,
                line=line,
                time=spell(ms[stray]),
                years=steps[widest] // (365 * DAY_MS),
                most=MAX_GAP_DAYS // 366,
            )
        )


def make_clock(place: str, wall_ms: np.ndarray, offset_ms: pl.Series | None, zone: str | None) -> Ticks:
    if offset_ms is not None and offset_ms.count():
        offsets = offset_ms.forward_fill().backward_fill().to_numpy()
        return Ticks(wall_ms - offsets, offsets, offsets_written=True)
    if zone is None:
        return Ticks(wall_ms)
    wall = pl.Series(wall_ms).cast(pl.Datetime("ms"))
    early, late = (
        wall.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").to_physical()
        for which in ("earliest", "latest")
    )
    if early.has_nulls():
        raise InputError(
            _(
                "{place}: the time {time} does not exist in {zone}, as the clocks went forward; if the "
                "historian keeps no summer time, remove time_zone",
                place=place,
                time=spell(wall_ms[early.is_null().arg_true()[0]]),
                zone=zone,
            )
        )
    ms = early.to_numpy(writable=True)
    twice = (early != late).arg_true().to_numpy()
    for night in np.unique(wall_ms[twice] // DAY_MS):
        rows = twice[wall_ms[twice] // DAY_MS == night]
        steps = np.diff(wall_ms[rows], prepend=0)
        # The second time round starts where the clock steps back; in a sorted file, times come in pairs.
        second = rows[np.cumsum(steps < 0) > 0 if (steps < 0).any() else steps == 0]
        ms[second] = late.to_numpy()[second]
    return Ticks(ms, wall_ms - ms)


def common_clock(clocks: list[Ticks]) -> tuple[Ticks, int]:
    """The times of all tags together, and until when nine in ten of their readings are there."""
    ticks = pl.Series("ms", np.concatenate([clock.ms for clock in clocks])).value_counts().sort("ms")
    ms, readings = ticks["ms"].to_numpy(), ticks["count"].cast(pl.Int64).cum_sum().to_numpy()
    tags = np.searchsorted(np.sort([clock.ms.min() for clock in clocks if len(clock.ms)]), ms, side="right")
    sparse = np.flatnonzero(readings < 0.9 * np.cumsum(tags) - tags)
    return Ticks(ms), int(ms[sparse[0]] if len(sparse) else ms.max(initial=0) + 1)


def next_midnights(wall_ms: np.ndarray) -> np.ndarray | None:
    """A daily report ends with hour 24, which some write as 00:00 of the same date. None if none does."""
    rows = np.flatnonzero(np.diff(wall_ms) < 0) + 1
    if not len(rows := rows[wall_ms[rows] % DAY_MS == 0]):
        return None
    midnight, following = wall_ms[rows] + DAY_MS, np.append(wall_ms, np.iinfo(np.int64).max)[rows + 1]
    step = midnight - wall_ms[rows - 1]
    rows = rows[(step > 0) & (step <= 1.5 * np.median(np.diff(wall_ms))) & (following > midnight)]
    return wall_ms + DAY_MS * np.isin(np.arange(len(wall_ms)), rows) if len(rows) else None


def restore_seconds(wall_ms: np.ndarray) -> np.ndarray | None:
    """A spreadsheet saves times as it shows them, often without seconds, so each minute comes several times.

    Spreads a full minute's rows over it. Rows of a minute that is short of some cannot be placed, and get -1.
    None if the times have not lost their seconds.
    """
    if (wall_ms[:100] % MINUTE_MS).any() or (wall_ms % MINUTE_MS).any():
        return None
    starts = np.flatnonzero(np.diff(wall_ms, prepend=wall_ms[:1] - 1))
    counts = np.diff(starts, append=len(wall_ms))
    if len(starts) < 3 or np.median(np.diff(wall_ms[starts])) != MINUTE_MS:
        return None
    usual = int(np.bincount(counts[1:-1]).argmax())
    if usual == 1:
        return None
    place = np.arange(len(wall_ms)) - np.repeat(starts, counts)
    place[: counts[0]] += usual - counts[0]
    whole = counts == usual
    whole[[0, -1]] = counts[[0, -1]] <= usual
    return np.where(np.repeat(whole, counts), wall_ms + place * MINUTE_MS // usual, -1)
