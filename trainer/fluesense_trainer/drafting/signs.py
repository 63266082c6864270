"""Signs in the readings themselves: flat stretches, flags, counters and duplicates."""

import re

import numpy as np

from fluesense_trainer.prepare.dirt.stretches import edges

FLAT_ROWS = 10
DUPLICATE_CORRELATION = 0.9985  # what is left is a twentieth of the tag's spread
SAMPLE_ROWS = 20_000
_PURGE_NAME = re.compile(
    r"purg|blow.?back|back.?(?:flush|blow)|calib|maint|hold|spül|吹扫|反吹|标定|校准|维护", re.IGNORECASE
)


def flat_stretches(values: np.ndarray) -> np.ndarray:
    """The length of each, in rows."""
    starts, stops = edges(values[1:] == values[:-1])
    lengths = stops - starts + 1
    return lengths[lengths >= FLAT_ROWS]


def is_flag(valid: np.ndarray) -> bool:
    """An export that averages or interpolates leaves a fraction at each of its edges."""
    is_set, between = np.count_nonzero(valid == 1), np.count_nonzero((valid != 0) & (valid != 1))
    if not 0 < is_set < len(valid) - between or valid.min() < 0 or valid.max() > 1:
        return False
    return bool(between <= min(2 * len(edges(valid == 1)[0]), len(valid) / 10))


def is_counter(valid: np.ndarray) -> bool:
    """A row number, which would teach a model the calendar."""
    return (
        len(valid) > FLAT_ROWS
        and bool((np.abs(np.diff(valid)) == 1).all())
        and np.ptp(valid) == len(valid) - 1
    )


def looks_like_a_series(values: np.ndarray) -> bool:
    """Whether most columns differ far less from one row to the next than overall, and yet keep moving."""
    sample = np.ma.masked_invalid(values[:SAMPLE_ROWS].astype(float))
    if len(sample) < 100:
        return False
    steps = np.ma.diff(sample, axis=0)
    creeps = (steps.std(0) < 0.5 * sample.std(0)) & ((steps != 0).mean(0) > 0.5)
    return bool(2 * creeps.filled(False).sum() > values.shape[1])


def is_named_as_purge(name: str) -> bool:
    return bool(_PURGE_NAME.search(name))


def duplicates(values: np.ndarray, names: list[str]) -> dict[str, str]:
    """Each tag that repeats an earlier one, perhaps in another unit, with the one that it repeats."""
    sample = values.astype(float)
    known = ~np.isnan(sample)
    weights = known.astype(float)
    sample = np.where(known, sample - np.nansum(sample, 0) / np.maximum(known.sum(0), 1), 0)
    # Over the rows that each pair shares.
    counts, sums, squares = weights.T @ weights, sample.T @ weights, (sample**2).T @ weights
    with np.errstate(all="ignore"):
        spread = squares - sums**2 / counts
        correlation = (sample.T @ sample - sums * sums.T / counts) / np.sqrt(spread * spread.T)
    alike = (np.abs(correlation) >= DUPLICATE_CORRELATION) & (spread * spread.T > 1e-12 * squares * squares.T)
    # One that is missing much of the time cannot stand in for the other.
    alike &= (counts >= 2 * FLAT_ROWS) & (counts >= 0.9 * known.sum(0)[:, None])
    found: dict[str, str] = {}
    for index, name in enumerate(names):
        originals = (names[other] for other in np.flatnonzero(alike[index, :index]))
        if original := next((other for other in originals if other not in found), None):
            found[name] = original
    return found
