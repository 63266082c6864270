"""The report's charts, as plotly's JSON. No name goes into one, because plotly reads text as markup."""

from typing import Any

import numpy as np

from fluesense_trainer.pipeline.trial import Trial
from fluesense_trainer.prepare.dirt.stretches import edges
from fluesense_trainer.regression.scaling import every_nth
from fluesense_trainer.report.breakdown import StagedPurges

Figure = dict[str, Any]

MOST_POINTS = 40_000
EXTREMES = 5_000
MOST_CASES = 2_000
CLOSE_UP_ROWS = 360
CURVE_POINTS = 150
SETTLED = 0.02
ESTIMATE, BAND, ANALYSER, NAIVE, HELD = "#1e7fe0", "#1e7fe02b", "#1b2430", "#c77700", "#8894a440"
COLOURS = {"low": "#2a9d8f", "middle": ESTIMATE, "high": "#b5478f"}
DATE_AXIS = {
    "type": "date",
    "tickformat": "%H:%M\n%Y-%m-%d",
    "hoverformat": "%Y-%m-%d %H:%M:%S",
}  # alike in both languages


def rows_per_extreme(rows: int) -> int:
    """0 where every row is drawn."""
    return 0 if rows <= MOST_POINTS else -(-rows // EXTREMES)


def over_time(trial: Trial, horizon_s: float) -> Figure:
    """Each estimate stands at the time that it is for. Every point is a real row, and never a mean."""
    starts, ends = edges(np.isnan(trial.truth))
    longest = np.sort(np.argsort(starts - ends, kind="stable")[:EXTREMES])
    starts, ends = starts[longest], ends[longest].clip(max=len(trial.truth) - 1)
    rows = _telling_rows(trial, np.r_[starts - 1, starts, ends].clip(0))
    results, truth, time = trial.results[rows], trial.truth[rows], trial.table.time
    x = rows + 1 if time is None else time[rows].astype(np.int64) + round(horizon_s * 1000)
    # A fill would cross a gap, so there the band runs on with no width.
    known = np.flatnonzero(np.isfinite(results["value"]))
    bridge = np.interp(np.arange(len(rows)), known, results["value"][known]) if len(known) else np.nan
    lower, upper = (np.where(np.isfinite(results[key]), results[key], bridge) for key in ("lower", "upper"))
    holds = _trace(None, np.tile([1.0, 0.0], len(starts)), HELD, 0) | {
        "places": np.searchsorted(rows, np.c_[starts, ends].ravel()).tolist(),
        "yaxis": "y2",
        "line": {"width": 0, "shape": "hv"},
    }
    analyser = _trace(None, truth, ANALYSER, 0.9)
    if np.isfinite(truth).sum() < 2 * len(starts):  # lone readings make no line
        analyser |= {"mode": "markers", "marker": {"color": ANALYSER, "size": 3}}
    return {
        "steps": np.diff(x, prepend=0).tolist(),
        "data": [
            holds | {"fill": "tozeroy", "fillcolor": HELD, "hoverinfo": "skip"},
            _trace(None, lower, BAND, 0) | {"hoverinfo": "skip"},
            _trace(None, upper, BAND, 0) | {"fill": "tonexty", "fillcolor": BAND, "hoverinfo": "skip"},
            _trace(None, results["value"], ESTIMATE, 1.8),
            analyser,
        ],
        "layout": {
            "xaxis": {} if time is None else DATE_AXIS,
            "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        },
    }


def _telling_rows(trial: Trial, bounds: np.ndarray) -> np.ndarray:
    """All rows, or the bounds, and the highest and lowest of each short run. A gap is its own extreme."""
    count = len(trial.truth)
    if not (step := rows_per_extreme(count)):
        return np.arange(count)
    found = [bounds]
    for values in (trial.truth, trial.results.value):
        runs = np.pad(values, (0, -count % step), "edge").reshape(-1, step)
        for signed in (runs, -runs):
            found.append(np.nan_to_num(signed, nan=-np.inf).argmax(axis=1) + np.arange(0, count, step))
    return np.unique(np.concatenate(found))


def close_ups(trial: Trial, horizon_s: float) -> dict[str, Figure]:
    """A usual purge and the largest error, row by row."""
    errors = np.nan_to_num(np.abs(trial.results.value - trial.truth))
    if len(errors) < 2 * CLOSE_UP_ROWS or not errors.any():
        return {}
    starts, ends = edges(np.isnan(trial.truth[:-CLOSE_UP_ROWS]))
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
    scored = every_nth(scored, MOST_CASES)
    truth, results = trial.truth[scored], trial.results[scored]
    value, lower, upper = results["value"], results["lower"], results["upper"]
    if min(truth.min(), value.min()) >= 0:  # a volume or a concentration
        lower = lower.clip(0)
    ends = np.array([min(truth.min(), lower.min()), max(truth.max(), upper.max())])
    bars = {"array": _short(upper - value), "arrayminus": _short(value - lower), "symmetric": False}
    points = _trace(_short(truth), value, ESTIMATE, 0) | {
        "mode": "markers",
        "marker": {"color": ESTIMATE, "size": 5},
        "error_y": bars | {"width": 0, "thickness": 2, "color": "#1e7fe055"},
        "cliponaxis": False,
    }
    axis = {"range": ends.tolist(), "constrain": "domain", "nticks": 6}
    return {
        "data": [_trace(ends, ends, ANALYSER, 1) | {"hoverinfo": "skip"}, points],
        "layout": {"hovermode": "closest", "xaxis": axis, "yaxis": axis | {"scaleanchor": "x"}},
    }


def through_purges(staged: StagedPurges) -> Figure:
    trial, ages_s = staged.trial, staged.age_s[: len(staged.age_s) // staged.count]

    def rmse_by_age(estimates: np.ndarray) -> np.ndarray:
        squares = np.ma.masked_where(~trial.scored, (estimates - trial.truth) ** 2)
        return squares.reshape(staged.count, -1).mean(axis=0).filled(np.nan) ** 0.5

    x, axis = _elapsed(ages_s)
    lines = [(trial.baseline, NAIVE), (trial.results.value, ESTIMATE)]
    return {
        "data": [_trace(x, rmse_by_age(estimates), colour, 2) for estimates, colour in lines],
        "layout": {"xaxis": axis, "yaxis": {"rangemode": "tozero"}},
    }


def step_response(by_level: dict[str, np.ndarray], period_s: float, horizon_s: float) -> Figure:
    """On the clock of the target's reading, and only until it has settled."""
    curves = np.array(list(by_level.values()))
    moving = np.abs(curves - curves[:, -1:]) > SETTLED * np.abs(curves).max(axis=1, keepdims=True)
    length = min(int(1.3 * np.flatnonzero(moving.any(axis=0)).max(initial=0)) + 6, curves.shape[1])
    scans = np.unique(np.linspace(0, length - 1, CURVE_POINTS).astype(int))
    x, axis = _elapsed(scans * period_s + horizon_s)
    return {
        "data": [_trace(x, curve[scans], COLOURS[level], 2) for level, curve in by_level.items()],
        "layout": {"xaxis": axis, "yaxis": {"rangemode": "tozero", "zeroline": True}},
    }


def first_order_response(gains: dict[str, float], dead_s: float, lag_s: float) -> Figure:
    seconds, step_s = np.linspace(0, 1.5 * dead_s + 6 * lag_s + 1, CURVE_POINTS, retstep=True)
    share = -np.expm1(-(seconds - dead_s).clip(0) / max(lag_s, 1e-3))
    return step_response({level: gain * share for level, gain in gains.items()}, float(step_s), 0)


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
