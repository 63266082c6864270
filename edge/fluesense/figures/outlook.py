"""Where the present clock hour's mean is heading."""

from math import exp, inf, isfinite, isnan, nan
from typing import NamedTuple

from fluesense.figures.hours import LEAST_VALID_S, Hour
from fluesense.local_time import hour_start_s

RECENT_S = 300.0  # the lag of the level that is taken to last; a shorter one would warn of every upset
STEADY_S = 120.0  # a warning stays this long after its cause, so that it does not come and go
TELLING_S = 600.0  # of readings, for their mean alone to give a warning that did not stand already
LONGEST_PURGE_S = 900.0


class Recent:
    """A first-order lag of the numbers that there are, which is NaN once they have ceased."""

    def __init__(self) -> None:
        self.level, self._known_s = nan, -inf

    def note(self, time_s: float, number: float) -> None:
        age_s = abs(time_s - self._known_s)
        if isfinite(number):
            kept = exp(-age_s / RECENT_S)
            self.level = number if isnan(self.level) else kept * self.level + (1 - kept) * number
            self._known_s = time_s
        elif age_s > RECENT_S:
            self.level = nan


class Outlook(NamedTuple):
    hour: Hour  # so far
    limit: float
    left_s: float
    level: float  # of late
    heading: float  # the hour's mean, if that level lasts
    verdict: str  # safe, at_risk, over (so far, and at its end if nothing changes) or unknown

    @property
    def allowed(self) -> float:
        """The highest mean over the rest of the hour that keeps it."""
        spare = self.limit * (self.hour.valid_s + self.left_s) - self.hour.integral
        return spare / self.left_s if self.left_s else nan


class HourWatch:
    def __init__(self, so_far: Hour | None = None) -> None:
        self._hour = so_far or Hour(-inf)
        self._recent = Recent()
        self._warned_s = self._read_s = -inf
        self._verdict = "unknown"

    def note(self, time_s: float, period_s: float, limit: float, reading: float, estimate: float) -> Outlook:
        """The estimate stands in for a reading that is not real, but only in where the hour is heading."""
        hour = self._hour
        if not hour.start_s <= time_s < hour.end_s:
            hour, self._warned_s = Hour(hour_start_s(time_s)), -inf
        if isfinite(reading):
            hour = Hour(hour.start_s, hour.integral + reading * period_s, hour.valid_s + period_s)
            self._read_s = time_s
        self._hour = hour
        self._recent.note(time_s, reading if isfinite(reading) else estimate)
        left_s, level = max(hour.end_s - time_s - period_s, 0), self._recent.level
        heading = (hour.integral + level * left_s) / (hour.valid_s + left_s) if left_s else hour.mean
        over_so_far = (hour.valid_s >= TELLING_S or self._verdict == "over") and hour.mean > limit
        if over_so_far or heading > limit:
            self._warned_s = time_s
        if over_so_far and not heading <= limit:
            verdict = "over"
        elif abs(time_s - self._warned_s) <= STEADY_S:
            verdict = "at_risk"
        else:
            bridged = isfinite(estimate) and time_s - self._read_s <= LONGEST_PURGE_S
            seen = (isfinite(reading) or bridged) and hour.valid_s + left_s >= LEAST_VALID_S
            verdict = "safe" if seen else "unknown"
        self._verdict = verdict
        return Outlook(hour, limit, left_s, level, heading, verdict)
