"""The history as the page draws and lists it."""

import sqlite3
import threading
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from fluesense.figures.hours import Hour, hours_of, within
from fluesense.figures.timeline import Timeline, timelines
from fluesense.messages import Language
from fluesense.status.event_list import event_list
from fluesense.status.feed import Feed
from fluesense.storage.documents import TooNew
from fluesense.storage.history import FILE, History
from fluesense.storage.layout import Details
from fluesense.storage.reader import Reader, Trend, by_reagent, totals
from fluesense.storage.summaries import FIELDS, STEPS_S, StepSummary

LEAST_POINTS = 300  # in a span, and at most four times as many
MAX_MARKS, MAX_COUNTED = 1000, 1_000_000  # events
MARKS = ("start", "deploy", "write")
COLUMNS = (
    *("start", "middle", "step", "horizon", "grade", "held", "following", "setpoint", "lower", "upper"),
    *(f"{name}{part}" for name in ("value", "reading") for part in ("", "_low", "_high")),
    *("doubted_low", "doubted_high"),
)
REAGENT_COLUMNS = tuple(f"{name}{part}" for name in ("advice", "flow") for part in ("", "_low", "_high"))
REAGENT_COLUMNS += ("served",)


class Past:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._turn = threading.Lock()  # however many visitors there are, the scans compete with one

    def trends(self, names: Sequence[str], since_s: float, until_s: float) -> dict[str, Any]:
        """Each sensor's points are float32 in base64: COLUMNS, then REAGENT_COLUMNS for each reagent."""
        step_s = max(each for each in STEPS_S if each <= max((until_s - since_s) / LEAST_POINTS, STEPS_S[0]))
        span = since_s, min(until_s, self._feed.now_s())
        periods_s = {each.name: each.sensor.manifest.period_s or 0.0 for each in self._feed.sensor_states()}

        def read(reader: Reader, running: dict[str, Details]) -> dict[str, Any]:
            # An estimate is drawn one horizon after its scan, and a line enters from beyond the edge.
            early_s = max(running[name].horizon_s for name in names) + (until_s - since_s) / 10
            trends = reader.trends(names, since_s - early_s, until_s, step_s)
            marks = reader.events(since_s, until_s, MAX_MARKS, names, MARKS)
            dosed = {name: (running[name].reagents, periods_s[name]) for name in names}
            lines = timelines(reader, dosed, span, MAX_COUNTED)
            hours = hours_of(reader, [name for name in names if running[name].limit is not None], *span)
            sensors = {
                name: {
                    "points": _points(trends[name], running[name].reagents, since_s),
                    "totals": _errors([_from(trend, since_s) for trend in trends[name]])
                    | _shares(lines[name], hours.get(name, []), running[name].limit),
                    "hours": [(hour.start_s, hour.mean, hour.judged) for hour in hours.get(name, [])],
                    "marks": [
                        (mark.kind, mark.start_s, mark.end_s) for mark in marks if mark.sensor in ("", name)
                    ],
                    "reagents": running[name].reagents,
                }
                for name in names
            }
            return {
                "since_s": since_s,
                "columns": COLUMNS,
                "reagent_columns": REAGENT_COLUMNS,
                "sensors": sensors,
            }

        return self._read(read)

    def events(
        self, names: Sequence[str], since_s: float, until_s: float, language: Language
    ) -> dict[str, Any]:
        return self._read(
            lambda reader, __: event_list(self._feed, reader, names, (since_s, until_s), language)
        )

    def _read(self, read: Callable[[Reader, dict[str, Details]], dict[str, Any]]) -> dict[str, Any]:
        """With no history to read, the scans in memory still make a short trend."""
        folder, unread = self._feed.site.data_folder, None
        with self._turn:
            running = self._feed.details()
            if (folder / FILE).exists():
                try:
                    with closing(History(folder)) as history, history.transaction():
                        return read(Reader(history, running, self._feed.recent_scans()), running)
                except (sqlite3.Error, OSError, TooNew, ValueError, LookupError) as error:
                    unread = f"{folder / FILE}: {error}"
            with closing(History(None)) as history:
                return read(Reader(history, running, self._feed.recent_scans()), running) | {"unread": unread}


def _shares(timeline: Timeline, hours: list[Hour], limit: float | None) -> dict[str, Any]:
    """As the report has them."""
    shares, counted = timeline.shares(), within(hours, timeline.since_s, timeline.until_s)
    return {
        "good": shares.good,
        "advised": shares.advice_share,
        "advised_sides": shares.advised,
        "in_service": shares.service_factor,
        "in_service_sides": shares.in_service,
        "hours_judged": sum(hour.judged for hour in counted),
        "hours_over": sum(hour.is_over(limit) for hour in counted) if limit is not None else 0,
    }


def _errors(trends: list[Trend]) -> dict[str, float]:
    def extreme(pick: np.ufunc, *names: str) -> float:
        parts = (trend.summary.numbers[:, FIELDS.index(name), 0] for trend in trends for name in names)
        return float(pick.reduce(np.concatenate([[np.nan], *parts])))

    sums = totals(trends)

    def mean(total: str, count: str) -> float:
        return sums[total] / sums[count] if sums[count] else np.nan

    return {
        "followed": mean("following_sum", "following_count"),
        "error": mean("miss_sum", "error_count"),
        "bias": mean("error_sum", "error_count"),
        "lowest": extreme(np.fmin, "reading_low"),
        "highest": extreme(np.fmax, "reading_high"),
    }


def _from(trend: Trend, since_s: float) -> Trend:
    kept = trend.summary.start_s + trend.step_s > since_s
    return trend._replace(summary=StepSummary(*(part[kept] for part in trend.summary)))


def _points(trends: list[Trend], reagents: list[str], since_s: float) -> str:
    width = len(COLUMNS) + len(reagents) * len(REAGENT_COLUMNS)
    rows = np.concatenate([np.empty((0, width)), *(_rows(trend, reagents, since_s) for trend in trends)])
    return b64encode(rows[np.argsort(rows[:, 0], kind="stable")].astype("<f4").tobytes()).decode()


def _rows(trend: Trend, reagents: list[str], since_s: float) -> np.ndarray:
    start_s, numbers = trend.summary
    known = dict(zip(FIELDS, numbers.swapaxes(0, 1), strict=True))  # each is steps x blocks
    scans, ones = known["scans"], np.ones_like(known["scans"])
    with np.errstate(invalid="ignore"):
        for name in ("value", "reading", "advice", "flow", "following", "setpoint"):
            known[name] = known[f"{name}_sum"] / known[f"{name}_count"]
    known |= {
        "start": (start_s - since_s)[:, None],
        "middle": (start_s - since_s + (trend.step_s - trend.period_s) / 2)[:, None],  # of its scans
        "step": ones * trend.step_s,
        "horizon": ones * trend.details.horizon_s,
        "grade": ones * (known["value_count"] == scans) + (known["good"] == scans),  # the worst
        "held": known["held"] / scans,
        "served": np.fmin(known["following"], (known["advice_count"] - known["shadow"]) / scans),
    }
    sides = [by_reagent(known[name], trend.details.reagents, reagents) for name in REAGENT_COLUMNS]
    return np.column_stack([*(known[name][:, 0] for name in COLUMNS), *np.stack(sides).transpose(2, 1, 0)])
