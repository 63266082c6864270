"""Finds the periods in which reported values are not believable, given what the other tags say."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import polars as pl
from scipy.ndimage import find_objects, label, median_filter, uniform_filter1d

from fluesense._scan import Grade
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.data.write import time_format
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.replay import recipe_of, reported_target, share_learnt
from fluesense_trainer.tools.audit_absorber import as_ratios, between_edges, standing_still, uncorrected

HOUR_S = 3600
WINDOWS_S = (900, HOUR_S, 4 * HOUR_S)
JUMP_HOURS = 12
JUMP_TIMES_MEDIAN = 4.0
SURROUNDINGS = 12  # windows
# A departure must pass the usual ones by this much: 5.3 deviations, if they are normal.
TIMES_NINTH_DECILE = 3.2
MOST_TIMES_MEDIAN = 15.0  # stands in where so much is false that the ninth decile is too
LEAST_HALF_WIDTHS = 1.0
LASTING_HALF_WIDTHS = 4.0  # an offset this large counts however it began
# Beyond these, finding no period clears nothing.
LEAST_JUDGED = 0.8  # of the reported rows, and the reported of all
MOST_OFFSET = 1.0  # half-widths
MOST_HALF_WIDTH = 0.25  # of the expected value
MOST_LEARNT = 0.005  # of the rows


@dataclass(frozen=True)
class Period:
    first: int  # rows of the table
    last: int
    reported: float  # means over the judged rows
    expected: float


@dataclass(frozen=True)
class Audit:
    periods: list[Period]
    reported: np.ndarray  # by row; NaN in a flagged purge
    expected: np.ndarray  # by row; NaN where the estimate is not good
    reported_rows: int
    judged_rows: int  # those for which the model also has a good estimate
    offset: float  # the median of reported less expected
    half_width: float  # of the model's 90% interval


def audit(sensor: Sensor, table: Table) -> Audit:
    recipe = recipe_of(sensor)
    results = uncorrected(sensor, table) if sensor.absorber else sensor.replay(table.select(sensor.tags))
    trusted = np.where(results.grade == Grade.GOOD, 1.0, np.nan)
    expected = shifted(results.value * trusted, recipe.horizon_scans)
    half_widths = shifted(results.upper - results.value, recipe.horizon_scans)
    reported = reported_target(recipe, table)
    rows = np.flatnonzero(np.isfinite(reported - expected))
    if not len(rows):
        raise InputError(
            _(
                "no row has both a reported {target!r} and a good estimate; `fluesense predict` gives the "
                "reasons for each row",
                target=recipe.target,
            )
        )
    errors = (reported - expected)[rows]
    widths = np.maximum(half_widths[rows], 1e-5 * np.abs(expected[rows]).max())
    periods = []
    if sensor.absorber:
        ratios = as_ratios(sensor, reported[rows], expected[rows], widths)
        pumps = results.flows[rows, : len(recipe.pumps)]
        plain = standing_still(sensor, reported[rows]) | between_edges(*ratios, pumps, recipe.period or 1)
        spans = suspect_spans(*ratios, recipe.period, plain)
    else:
        spans = suspect_spans(errors, widths, recipe.period)
    for first, last in spans:
        # A period is not carried across a longer stretch that could not be judged.
        span = rows[first : last + 1]
        for part in np.split(span, np.flatnonzero(np.diff(span) > max(len(span), recipe.scans(HOUR_S))) + 1):
            means = float(reported[part].mean()), float(expected[part].mean())
            periods.append(Period(int(part[0]), int(part[-1]), *means))
    counts = int(np.isfinite(reported).sum()), len(rows)
    return Audit(periods, reported, expected, *counts, float(np.median(errors)), float(np.median(widths)))


def verdict(sensor: Sensor, table: Table, found: Audit) -> tuple[str, list[str]]:
    """A heading, and each reason why falsified values could have gone unlisted."""
    target, reservations = sensor.manifest.target, list(_reservations(sensor, table, found))
    if len(found.periods) > 1:
        heading = _(
            "{target}: {count} periods in which the reported value is not believable",
            target=target,
            count=len(found.periods),
        )
    elif found.periods:
        heading = _("{target}: 1 period in which the reported value is not believable", target=target)
    elif reservations:
        heading = _(
            "{target}: no periods stand out, but this audit does NOT clear the reported values", target=target
        )
    else:
        heading = _("{target}: no periods in which the reported value is not believable", target=target)
    return heading, reservations


def _reservations(sensor: Sensor, table: Table, found: Audit) -> Iterator[str]:
    recipe = recipe_of(sensor)
    level = float(np.nanmedian(np.abs(found.expected)))
    if abs(found.offset) > MOST_OFFSET * found.half_width:
        yield _(
            "The reported values as a whole are off by {offset:+.3g} from the {level:.3g} that is "
            "expected. Check the analyser's calibration and the export's unit.",
            offset=found.offset,
            level=level,
        )
    for name in recipe.with_needs([recipe.target]):
        if count := table.overwritten.get(name):
            yield _(
                "{count:,} readings of {tag} were overwritten by different ones of the same time, and so "
                "were not judged. Audit each file alone.",
                count=count,
                tag=name,
            )
    if (share := found.judged_rows / found.reported_rows) < LEAST_JUDGED:
        yield _(
            "Only {share:.0%} of the reported rows could be judged. Check the inputs, or train on history "
            "that covers these conditions.",
            share=share,
        )
    if (share := found.reported_rows / len(table)) < LEAST_JUDGED:
        yield _(
            "Only {share:.0%} of the rows have a reported value. Find out why the others have none.",
            share=share,
        )
    if found.half_width > MOST_HALF_WIDTH * level:
        yield _(
            "The model is good only to ±{half_width:.2g} in {level:.3g}, so a large falsification could "
            "pass. Train a closer one.",
            half_width=found.half_width,
            level=level,
        )
    if (share := share_learnt(sensor, table) or 0) >= MOST_LEARNT:
        yield _(
            "{share:.0%} of these rows date from the model's training period, and it may have learnt a "
            "false value as true.",
            share=share,
        )
    if not sensor.manifest.accepted:
        yield _("This model was not accepted in training, so what it expects is weak evidence.")


def extent(found: Audit, unit: str) -> str:
    return _(
        "Judged {judged:,} of {reported:,} reported rows: those with a good estimate. The median "
        "difference is {offset}; the model is good to ±{half_width:.2g}.",
        judged=found.judged_rows,
        reported=found.reported_rows,
        offset=f"{found.offset:+.2g} {unit}".rstrip(),
        half_width=found.half_width,
    )


def listed(periods: list[Period], table: Table) -> list[dict[str, str | float]]:
    """Each period from its start to its end: times as the file wrote them, or else rows counted from 1."""

    def places(rows: list[int]) -> list[str] | list[int]:
        if table.time is None:
            return [row + 1 for row in rows]
        times = pl.Series(table.written_times()[rows])
        return (times.dt.strftime(time_format(times)) if times.dtype == pl.Datetime else times).to_list()

    starts, ends = places([each.first for each in periods]), places([each.last for each in periods])
    return [
        {
            "start": starts[place],
            "end": ends[place],
            "rows": each.last - each.first + 1,
            "reported": each.reported,
            "expected": each.expected,
            "difference": each.reported - each.expected,
        }
        for place, each in enumerate(periods)
    ]


def check_independent(sensor: Sensor, name: str) -> None:
    if (recipe := recipe_of(sensor)).feedback and not sensor.absorber:
        raise InputError(
            _(
                "{name}: was trained with feedback, so it follows the reported {target!r} and cannot judge "
                "it; train a model with feedback = false",
                name=name,
                target=recipe.target,
            )
        )


def suspect_spans(
    errors: np.ndarray, half_widths: np.ndarray, period_s: float | None, known: np.ndarray | bool = False
) -> list[tuple[int, int]]:
    """The first and last place of each run of errors that the model's own do not explain, or that are
    `known` to be false."""
    if not period_s:
        return [
            (row, row) for row in np.flatnonzero(np.abs(errors) > LASTING_HALF_WIDTHS * half_widths).tolist()
        ]

    def rows_in(spans_s: tuple[int, ...]) -> list[int]:
        return sorted({max(round(seconds / period_s), 1) for seconds in spans_s})

    (hour,) = rows_in((HOUR_S,))
    # One stray row, such as that of a probe's rinse, is no period.
    errors = median_filter(errors, 3, mode="mirror") if hour >= 3 else errors
    suspect = np.zeros(len(errors), bool) | known
    for span in _runs_beyond(errors, LASTING_HALF_WIDTHS * half_widths, hour):
        suspect[span] = True
    for span in _between_jumps(errors, LEAST_HALF_WIDTHS * half_widths, max(JUMP_HOURS * hour, 9) | 1):
        suspect[span] = True
    # What lasts is no part of the surroundings, or the true readings beside it would stand out.
    rest, brief = np.flatnonzero(~suspect), np.zeros((~suspect).sum(), bool)
    for window in rows_in(WINDOWS_S) if len(rest) else ():
        around = min(SURROUNDINGS * max(window, hour), len(rest)) | 1
        local = errors[rest] - median_filter(errors[rest], around, mode="reflect")
        local[brief] = 0  # a longer window would only blur what a shorter one has found
        # Briefer departures come from delays that a model lacks, so they must be larger.
        least = (LEAST_HALF_WIDTHS if window >= max(hour, 3) else LASTING_HALF_WIDTHS) * half_widths[rest]
        for span in _runs_beyond(local, np.maximum(_far(uniform_filter1d(local, window)), least), window):
            brief[span] = True
    suspect[rest[brief]] = True
    places = np.flatnonzero(suspect)
    runs = np.split(places, np.flatnonzero(np.diff(places) > hour) + 1) if len(places) else []
    return [(int(run[0]), int(run[-1])) for run in runs]


def _far(departures: np.ndarray) -> float:
    """A size that is far beyond the usual ones."""
    median, decile = np.quantile(np.abs(departures), [0.5, 0.9])
    return min(TIMES_NINTH_DECILE * decile, MOST_TIMES_MEDIAN * median)


def _runs_beyond(errors: np.ndarray, limits: np.ndarray, window: int) -> Iterator[slice]:
    """Where the mean over a window passes the limit."""
    means = uniform_filter1d(errors, window)
    for sign in (1, -1):
        for (run,) in find_objects(label(sign * means > limits)[0]):
            peak = run.start + int(np.argmax(sign * means[run]))
            yield _stretch_around(peak, sign * errors, np.median(sign * means[run]) / 2, window)


def _between_jumps(errors: np.ndarray, limits: np.ndarray, window: int) -> Iterator[slice]:
    """Where the error jumps out of the interval and stays out. A model drifts, but it does not jump."""
    if len(errors) <= 2 * window:
        return
    medians = median_filter(errors, window, mode="reflect")
    half = window // 2 + 1
    steps = np.pad(medians[2 * half :] - medians[: -2 * half], half)
    sizes = np.where(
        np.abs(steps) > np.maximum(JUMP_TIMES_MEDIAN * np.median(np.abs(steps)), limits), steps, 0
    )
    jumps = {}
    for place in peaks(np.abs(sizes), window):
        first, midway = max(place - window, 0), (medians[place - half] + medians[place + half]) / 2
        sums = np.cumsum(np.sign(sizes[place]) * (errors[first : place + window] - midway))
        jumps[first + int(np.argmin(sums)) + 1] = sizes[place]

    def side(piece: tuple[int, int]) -> float:
        return np.sign(np.trunc(np.median(errors[slice(*piece)] / limits[slice(*piece)])))

    for sign, group in groupby(pairwise(sorted({0, *jumps, len(errors)})), side):
        pieces = list(group)
        start, end = pieces[0][0], pieces[-1][1]
        if sign * jumps.get(start, 0) > 0 or sign * jumps.get(end, 0) < 0:
            yield slice(start, end)


def peaks(heights: np.ndarray, distance: int) -> list[int]:
    """As `scipy.signal.find_peaks`, whose import takes longer than the audit."""
    starts = np.flatnonzero(np.diff(heights, prepend=np.nan))
    rises = np.diff(heights[starts]) > 0
    tops = np.flatnonzero(rises[:-1] & ~rises[1:]) + 1
    middles, kept = (starts[tops] + starts[tops + 1] - 1) // 2, list[int]()
    for place in middles[np.argsort(heights[middles])[::-1]].tolist():
        if all(abs(place - other) >= distance for other in kept):
            kept.append(place)
    return sorted(kept)


def _stretch_around(place: int, errors: np.ndarray, midway: float, window: int) -> slice:
    """The edges that best fit a step to twice `midway`: those of the largest sum above it (Page's CUSUM).

    The search stops once the sum has lost what one window of true readings would cost.
    """

    def reach(outwards: np.ndarray) -> int:
        sums = np.append(0, np.cumsum(outwards - midway))
        lost = np.maximum.accumulate(sums) - sums > window * abs(midway)
        return int(np.argmax(sums[: np.argmax(lost) if lost.any() else None]))

    return slice(place - reach(errors[:place][::-1]), place + max(reach(errors[place:]), 1))
