"""From each tag's own readings to one row a period: the last value, while it is young enough."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from fluesense.durations import format_duration
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data.channel import Channel
from fluesense_trainer.data.clock import MINUTE_MS, Ticks, refuse_strays, spell
from fluesense_trainer.data.limits import MAX_ROWS, check_size
from fluesense_trainer.data.rhythm import JITTER, SAME_SCAN, Rhythm, find_rhythm, timeline
from fluesense_trainer.data.stamps import DAY_MS

# A historian that stores only changes is silent while a tag is steady. Such silence is believed this long:
STEADY_MS = 30 * MINUTE_MS
STEADY_FLAG_MS = 7 * DAY_MS
ALL_STEADY_MS = 5 * MINUTE_MS  # of every tag in a file at once; longer is an outage
STEADY_STEPS = 10  # or this many of the usual steps, if that is longer


@dataclass(frozen=True)
class _Sampled:
    """A clock as seen from the rows."""

    last: np.ndarray  # for each row, the last tick at or before it; 0 if there is none
    age_ms: np.ndarray  # of that tick; infinite if there is none
    current: np.ndarray  # the next tick is not yet due
    interrupted: np.ndarray  # a regular export has no row here


class Resampler:
    def __init__(self, channels: Mapping[str, Channel], period_ms: int) -> None:
        self._period_ms = period_ms
        self._rhythm = cache(lambda clock: find_rhythm(clock.ms, period_ms))
        self._sampled = cache(self._sample)
        clocks = list(dict.fromkeys(c.clock for c in channels.values() if c.clock and len(c.clock.ms)))
        place = ", ".join(dict.fromkeys(channel.place for channel in channels.values()))
        start_ms, end_ms = min(int(c.ms[0]) for c in clocks), max(int(c.ms[-1]) for c in clocks)
        _refuse_span(place, clocks, start_ms, end_ms, period_ms, len(channels))

        self.leader = clocks[0]
        self._is_clean = len(clocks) == 1 and bool((np.diff(self.leader.ms) == period_ms).all())
        if self._is_clean:
            self.rows_ms = self.leader.ms
            return
        # The rows follow the clock that first settles at the period.
        self.leader = min(clocks, key=lambda c: c.ms[self._rhythm(c).beats][:1].min(initial=end_ms + 1))
        beats = self._rhythm(self.leader).beats.copy()
        beats[0] = beats[1:2].all()
        beats_ms = self.leader.ms[beats]
        self.rows_ms, self._is_beat = timeline(beats_ms, start_ms, end_ms, period_ms)
        for clock in clocks:
            if clock is not self.leader:
                last = np.maximum(np.searchsorted(clock.ms, beats_ms + SAME_SCAN * period_ms) - 1, 0)
                rhythm = self._rhythm(clock)
                joins = (rhythm.beats[last] | (last == 0)) & (
                    clock.ms[last] < beats_ms + SAME_SCAN * period_ms
                )
                later = np.where(joins, clock.ms[last], beats_ms)
                self.rows_ms[self._is_beat] = np.maximum(self.rows_ms[self._is_beat], later)

    def _sample(self, clock: Ticks) -> _Sampled:
        rhythm: Rhythm = self._rhythm(clock)
        count = np.searchsorted(clock.ms, self.rows_ms, side="right")
        last = np.maximum(count - 1, 0)
        age_ms = np.where(count > 0, self.rows_ms - clock.ms[last], np.inf)
        step_ms, regular = rhythm.step_ms[last], rhythm.regular[last]
        due_ms = np.where(regular, (1 + JITTER) * step_ms, 0)
        is_new = np.diff(count, prepend=0) > 0
        skipped = rhythm.beats[last] & ~is_new & ~self._is_beat
        current = (age_ms < np.maximum(due_ms, self._period_ms)) & ~skipped
        return _Sampled(last, age_ms, current, regular & ~current)

    def values(self, channel: Channel, max_age_s: float | None) -> np.ndarray:
        clock, values = channel.clock, channel.values
        assert clock
        if not len(values):
            return np.full(len(self.rows_ms), np.nan, np.float32)
        if self._is_clean and (max_age_s is None or channel.empty is None):
            return values
        reading = np.arange(len(values))
        if channel.empty is not None:
            # In a regular export an empty cell is a lost reading; in one of changes, it is no change.
            unchanged = (
                channel.empty if max_age_s is not None else channel.empty & ~self._rhythm(clock).regular
            )
            reading = np.maximum.accumulate(np.where(unchanged, 0, reading))
        if not self._is_clean:
            reading = reading[self._sampled(clock).last]
        if max_age_s is not None:
            age_ms = self.rows_ms - clock.ms[reading]
            valid = (age_ms >= 0) & (age_ms <= max(max_age_s * 1000, self._period_ms - 1))
        elif channel.empty is None and self._sampled(clock).current.all():
            return values[reading]
        else:
            sampled = self._sampled(clock)
            valid = sampled.current & (reading == sampled.last)
            if len(doubtful := np.flatnonzero(~valid & np.isfinite(sampled.age_ms))):
                valid[doubtful] = self._is_steady(channel, reading[doubtful], doubtful)
        return np.where(valid, values[reading], np.float32("nan"))

    def _is_steady(self, channel: Channel, reading: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Whether, in these rows, a tag's silence means that it has not changed."""
        clock, values = channel.clock, channel.values
        assert clock
        interrupted = self._sampled(clock).interrupted[rows]
        if interrupted.all() and channel.file_clock in (clock, None):
            return ~interrupted
        rhythm = self._rhythm(clock)
        analogue = (values != 0) & (values != 1) & ~np.isnan(values)
        is_flag = reading < (analogue.argmax() if analogue.any() else len(values))
        patience_ms = np.maximum(
            np.where(is_flag, STEADY_FLAG_MS, STEADY_MS), STEADY_STEPS * rhythm.step_ms[reading]
        )
        age_ms = self.rows_ms[rows] - clock.ms[reading]
        steady = age_ms <= patience_ms
        if not channel.file_clock:
            return steady & ~interrupted
        others = self._sampled(channel.file_clock)
        last = others.last[rows]
        of_file = self._rhythm(channel.file_clock)
        breaks = rhythm.breaks[reading]
        silence_ms = np.maximum(ALL_STEADY_MS, STEADY_STEPS * of_file.step_ms[last])
        alive = is_flag | (others.age_ms[rows] <= silence_ms)
        # A regular tag's silence is a lost reading if the historian shows that it stores more than changes:
        in_every_row = last - np.searchsorted(channel.file_clock.ms, clock.ms[0]) == reading
        stops_only_with_all = others.interrupted[rows] & (breaks <= of_file.breaks[last])
        repeats_values = np.cumsum(np.diff(values, prepend=np.nan) == 0)[reading] > breaks
        in_full_table = (clock.ms[reading] < channel.full_until_ms) & (age_ms > 3 * rhythm.step_ms[reading])
        is_lost = interrupted & (in_every_row | stops_only_with_all | repeats_values | in_full_table)
        return steady & alive & ~is_lost


def _refuse_span(
    place: str, clocks: list[Ticks], start_ms: int, end_ms: int, period_ms: int, tags: int
) -> None:
    if not any(clock.ms[0] == start_ms and clock.ms[-1] == end_ms for clock in clocks):
        refuse_strays(place, np.concatenate([clock.ms[:: max(len(clock.ms) // 1000, 1)] for clock in clocks]))
    if (rows := (end_ms - start_ms) // period_ms + 1) > MAX_ROWS:
        raise InputError(
            _(
                "{place}: from {start} to {end} at a period of {period} is {rows:,} rows, over the limit "
                "of {most:,}; look for a wrong date, or lengthen the period",
                place=place,
                start=spell(start_ms),
                end=spell(end_ms),
                period=format_duration(period_ms / 1000),
                rows=rows,
                most=MAX_ROWS,
            )
        )
    check_size(place, rows, tags)
