"""The target's mean over each clock hour, on which emission limits are set."""

from collections.abc import Iterable, Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from fluesense.local_time import HOUR_S, QUARTER_S, hour_start_s, hour_starts_s
from fluesense.storage.frames import SAME_TIME_S
from fluesense.storage.reader import Reader, Trend
from fluesense.storage.summaries import FIELDS

LEAST_VALID_S = 45 * 60 - SAME_TIME_S  # HJ 75 judges no hour on less


class Hour(NamedTuple):
    start_s: float
    integral: float = 0.0  # of the analyser's real readings, over their seconds
    valid_s: float = 0.0

    @property
    def end_s(self) -> float:
        return self.start_s + HOUR_S

    @property
    def mean(self) -> float:
        return self.integral / self.valid_s if self.valid_s else nan

    @property
    def judged(self) -> bool:
        return self.valid_s >= LEAST_VALID_S

    def is_over(self, limit: float) -> bool:
        return self.judged and self.mean > limit


def hours_of(reader: Reader, names: Sequence[str], since_s: float, until_s: float) -> dict[str, list[Hour]]:
    """The hours with a scan that touch the span, each with all of its readings."""
    if not (names and (recorded := reader.span())) or since_s > recorded[1] or until_s <= recorded[0]:
        return {name: [] for name in names}
    first_s, last_s = max(since_s, recorded[0]), min(until_s - SAME_TIME_S, recorded[1])
    span = hour_start_s(first_s), hour_start_s(last_s) + HOUR_S - SAME_TIME_S
    return {name: _hours(trends) for name, trends in reader.trends(names, *span, QUARTER_S).items()}


def within(hours: Iterable[Hour], since_s: float, until_s: float) -> list[Hour]:
    """Those that count for a span, which holds enough of them to judge. So no hour counts for two spans."""
    return [each for each in hours if min(each.end_s, until_s) - max(each.start_s, since_s) >= LEAST_VALID_S]


def _hours(trends: list[Trend]) -> list[Hour]:
    if not trends:
        return []
    quarters_s = np.concatenate([trend.summary.start_s for trend in trends])
    starts_s, which = np.unique(hour_starts_s(quarters_s), return_inverse=True)

    def summed(field: str) -> list[float]:
        parts = [
            each.summary.numbers[:, FIELDS.index(field), 0].astype(float) * each.period_s for each in trends
        ]
        return np.bincount(which, np.concatenate(parts)).tolist()

    return list(map(Hour, starts_s.tolist(), summed("reading_sum"), summed("reading_count")))
