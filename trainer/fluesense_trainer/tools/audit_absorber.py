"""What an absorber's model expects of its outlet when it is not shown the analyser."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import find_objects, label, maximum_filter1d, median_filter

from fluesense._scan import SENTINEL, tower_units
from fluesense.model.manifest import Tag
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.limits import runs
from fluesense_trainer.regression.scaling import NINETY_PERCENT, robust_deviation

CUSHION = 0.05  # of the limit: near zero, the ratio of two readings is noise
STILL_HOLDS = 2  # times the longest hold
EDGE_S, EDGE_DEVIATIONS = (
    600,
    7,
)  # the time on each side of an edge, and its least size beside the usual steps


def uncorrected(sensor: Sensor, table: Table) -> np.recarray:
    """A replay whose interval comes from the tower's drift, and the doubt in the running pumps' effects."""
    manifest, absorber = sensor.manifest, sensor.manifest.absorber
    assert absorber
    unread = Tag(name=manifest.target, optional=True, range=(SENTINEL, SENTINEL))  # no reading is valid
    tags = {
        key: tuple(unread if tag.name == manifest.target else tag for tag in getattr(manifest, key))
        for key in ("tags", "derived")
    }
    blind = sensor.twin(manifest.model_copy(update={"feedback": False, "validation": None, **tags}))
    results = blind.replay(table.select(blind.tags))
    count, tower = len(absorber.pumps), absorber.tower
    running = np.nan_to_num(results.flows[:, :count]).astype(np.int64) @ (1 << np.arange(count))
    slopes = tower_units(np.array(tower.terms), running, np.zeros(len(running)))[1]
    variance = (slopes @ tower.covariance * slopes).sum(axis=1) + tower.slow_drift**2 + tower.fast_drift**2
    inlet = next(tag.median for tag in manifest.checked_tags if tag.name == absorber.inlet)
    passed = np.maximum(results.value - tower.offset, 1e-6 * inlet)
    of_drift = passed * np.log(inlet / passed) * np.sqrt(variance)
    half_width = NINETY_PERCENT * np.hypot(of_drift, tower.noise * tower.cushion)
    results.lower, results.upper = results.value - half_width, results.value + half_width
    return results


def as_ratios(
    sensor: Sensor, reported: np.ndarray, expected: np.ndarray, half_widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The errors and the half widths in logarithms, since a tower errs in proportion to its outlet."""
    assert sensor.manifest.absorber
    cushion = CUSHION * sensor.manifest.absorber.limit
    reported, expected = (np.maximum(each, 0) + cushion for each in (reported, expected))
    return np.log(reported / expected), half_widths / expected


def between_edges(
    errors: np.ndarray, half_widths: np.ndarray, flows: np.ndarray, period_s: float
) -> np.ndarray:
    """Whether each error lies between a sudden step and the one that undoes it.

    A tower that blinds may drift by more than such a step, but not in minutes. Where a pump has switched, the
    step must also leave the interval.
    """
    side, found = max(round(EDGE_S / period_s), 3) | 1, np.zeros(len(errors), bool)
    if len(errors) < 4 * side:
        return found
    levels = median_filter(errors, side, mode="nearest")
    steps = np.pad(levels[side:] - levels[:-side], (side // 2 + 1, side // 2))
    switched = maximum_filter1d(np.append(False, np.diff(flows, axis=0).any(axis=1)), 4 * side)
    least = np.maximum(
        EDGE_DEVIATIONS * robust_deviation(steps), switched * maximum_filter1d(half_widths, 4 * side)
    )
    edges = [
        ((run.start + run.stop) // 2, max(steps[run], key=abs))
        for (run,) in find_objects(label(np.abs(steps) > least)[0])
    ]
    for (start, away), (stop, back) in pairwise(edges):
        # The true readings between two false stretches have such edges too, but lie nearer to the model.
        if (
            abs(away + back) < abs(away) / 2
            and np.median(errors[start:stop] - np.median(errors)) / away > 0.5
        ):
            found[start:stop] = True
    return found


def standing_still(sensor: Sensor, reported: np.ndarray) -> np.ndarray:
    """Whether each reading is one of a flat line far longer than a hold, as under a cap or a fixed value."""
    tag = next((tag for tag in sensor.manifest.checked_tags if tag.name == sensor.manifest.target), None)
    if not tag or not tag.flat_scans:
        return np.zeros(len(reported), bool)
    lengths, (low, high) = runs(reported)[1], tag.rails or (-np.inf, np.inf)
    longest = STILL_HOLDS * max(tag.max_hold_scans, tag.flat_scans)
    return np.repeat(lengths > longest, lengths) & (reported > low) & (reported < high)
