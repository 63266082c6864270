"""The report's charts, as plotly's JSON. No name goes into one, because plotly reads text as markup."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fluesense_trainer.pipeline.responses import Response
from fluesense_trainer.pipeline.trial import Trial
from fluesense_trainer.report.breakdown import StagedPurges, stretches

Figure = dict[str, Any]

MOST_POINTS = 10_000
AVERAGED_POINTS = 2_000
CLOSE_UP_ROWS = 360
CURVE_POINTS = 150
SETTLED = 0.02
ESTIMATE, BAND, ANALYSER, NAIVE, HELD = "#1e7fe0", "#1e7fe02b", "#1b2430", "#c77700", "#8894a440"
LEVELS = {"low": "#2a9d8f", "middle": ESTIMATE, "high": "#b5478f"}
DATE_AXIS = {"tickformat": "%H:%M\n%Y-%m-%d", "hoverformat": "%Y-%m-%d %H:%M:%S"}  # alike in both languages


def rows_per_point(rows: int) -> int:
    return 1 if rows <= MOST_POINTS else -(-rows // AVERAGED_POINTS)


def over_time(trial: Trial, horizon_s: float) -> Figure:
    """Each estimate stands at the time that it is for."""
    step = rows_per_point(len(trial.truth))
    value, lower, upper, truth = (
        _means(values, step)
        for values in (trial.results.value, trial.results.lower, trial.results.upper, trial.truth)
    )
    if trial.table.time is None:
        x = np.arange(0, len(trial.truth), step)
    else:
        x = np.datetime_as_string(trial.table.time[::step] + np.timedelta64(round(horizon_s * 1000), "ms"))
    # One outline for each stretch with a value, since a fill between two lines would cross the gaps.
    outline = [
        np.r_[start:end, end - 1 + len(x) : start - 1 + len(x) : -1, -1]
        for start, end in zip(*stretches(np.isfinite(value)), strict=True)
    ]
    places = np.concatenate([np.empty(0, int), *outline])
    band = _trace(np.r_[x, x, x[:1]][places], np.r_[upper, lower, np.nan][places], BAND, 0)
    unreal = _means(np.isnan(trial.truth), step)
    edges = np.r_[np.flatnonzero(np.diff(unreal, prepend=-1)), len(x) - 1]
    held = _trace(x[edges], unreal[edges], HELD, 0) | {"yaxis": "y2", "line": {"width": 0, "shape": "hv"}}
    return {
        "data": [
            held | {"fill": "tozeroy", "fillcolor": HELD, "hoverinfo": "skip"},
            band | {"fill": "toself", "fillcolor": BAND, "hoverinfo": "skip"},
            _trace(x, value, ESTIMATE, 1.8),
            _trace(x, truth, ANALYSER, 0.9),
        ],
        "layout": {
            "xaxis": {} if trial.table.time is None else DATE_AXIS,
            "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        },
    }


def close_ups(trial: Trial, horizon_s: float) -> dict[str, Figure]:
    """A usual purge and the largest error, row by row."""
    errors = np.nan_to_num(np.abs(trial.results.value - trial.truth))
    if len(errors) < 2 * CLOSE_UP_ROWS or not errors.any():
        return {}
    starts, ends = stretches(np.isnan(trial.truth[:-CLOSE_UP_ROWS]))
    centres = {"purge": starts[np.argsort(ends - starts)[len(starts) // 2]]} if len(starts) else {}
    centres["worst"] = errors.argmax()
    firsts = {
        name: np.clip(row - CLOSE_UP_ROWS // 2, 0, len(errors) - CLOSE_UP_ROWS)
        for name, row in centres.items()
    }
    return {
        name: over_time(trial.rows(slice(row, row + CLOSE_UP_ROWS)), horizon_s)
        for name, row in firsts.items()
    }


def parity(trial: Trial) -> Figure:
    scored = np.flatnonzero(np.isfinite(trial.truth + trial.results.value))
    scored = scored[:: len(scored) // AVERAGED_POINTS + 1]
    truth, results = trial.truth[scored], trial.results[scored]
    ends = np.array([truth.min(), truth.max()])
    value = results["value"]
    bars = {"array": _short(results["upper"] - value), "width": 0, "thickness": 2, "color": "#1e7fe055"}
    points = _trace(_short(truth), value, ESTIMATE, 0) | {
        "mode": "markers",
        "marker": {"color": ESTIMATE, "size": 5},
    }
    return {
        "data": [_trace(ends, ends, ANALYSER, 1) | {"hoverinfo": "skip"}, points | {"error_y": bars}],
        "layout": {"hovermode": "closest"},
    }


def through_purges(staged: StagedPurges) -> Figure:
    trial, ages_s = staged.trial, staged.age_s[: len(staged.age_s) // staged.count]

    def rmse_by_age(estimates: np.ndarray) -> np.ndarray:
        squares = np.where(np.isfinite(trial.results.value), estimates - trial.truth, np.nan) ** 2
        return _means(squares.reshape(staged.count, -1).T.ravel(), staged.count) ** 0.5

    x, axis = _elapsed(ages_s)
    lines = [(trial.baseline, NAIVE), (trial.results.value, ESTIMATE)]
    return {
        "data": [_trace(x, rmse_by_age(estimates), colour, 2) for estimates, colour in lines],
        "layout": {"xaxis": axis, "yaxis": {"rangemode": "tozero"}},
    }


def step_response(responses: Sequence[Response], period_s: float, horizon_s: float) -> Figure:
    """On the clock of the target's reading, and only until it has settled."""
    curves = np.array([each.curve for each in responses])
    moving = np.abs(curves - curves[:, -1:]) > SETTLED * np.abs(curves).max(axis=1, keepdims=True)
    length = min(int(1.3 * np.flatnonzero(moving.any(axis=0)).max(initial=0)) + 6, curves.shape[1])
    scans = np.unique(np.linspace(0, length - 1, CURVE_POINTS).astype(int))
    x, axis = _elapsed(scans * period_s + horizon_s)
    return {
        "data": [_trace(x, each.curve[scans], LEVELS[each.level], 2) for each in responses],
        "layout": {"xaxis": axis, "yaxis": {"rangemode": "tozero", "zeroline": True}},
    }


def _elapsed(seconds: np.ndarray) -> tuple[list[float], dict[str, str]]:
    """The times in a unit that suits them, and their axis."""
    unit, unit_s = ("h", 3600) if seconds[-1] > 18_000 else ("min", 60) if seconds[-1] > 600 else ("s", 1)
    return _short(seconds / unit_s), {"ticksuffix": f" {unit}", "rangemode": "tozero"}


def _trace(x: Any, y: np.ndarray, colour: str, width: float) -> dict[str, Any]:
    line = {"color": colour, "width": width}
    return {"x": np.asarray(x).tolist(), "y": _short(y), "mode": "lines", "name": "", "line": line}


def _short(numbers: np.ndarray) -> list[float]:
    """To five digits of the largest, which no chart resolves, in a third of the bytes."""
    largest = np.abs(numbers[np.isfinite(numbers)]).max(initial=1e-30)
    return np.round(numbers.astype(float), 5 - int(np.ceil(np.log10(largest)))).tolist()


def _means(values: np.ndarray, step: int) -> np.ndarray:
    """Of each `step` rows, without their NaN."""
    firsts, known = np.arange(0, len(values), step), np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(known, values, 0.0), firsts) / np.add.reduceat(
            known, firsts, dtype=int
        )
