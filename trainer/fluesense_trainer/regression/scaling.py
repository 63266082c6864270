"""Centres and scales, of readings and of errors."""

import numpy as np

MOST_ROWS = 20_000
COVERAGE = 0.9
NINETY_PERCENT = 1.645  # deviations of a normal error, within which that share lies


def every_nth(items: np.ndarray, most: int) -> np.ndarray:
    """A view of at most so many of the items."""
    return items[:: len(items) // most + 1]


def standardising(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and the factor that gives it a deviation of 1; 0 for a constant."""
    sample = every_nth(values, MOST_ROWS)
    present = np.isfinite(sample)
    count = np.maximum(present.sum(axis=0), 1)
    centre = np.where(present, sample, 0).sum(axis=0, dtype=float) / count
    spread = np.sqrt((np.where(present, sample - centre, 0) ** 2).sum(axis=0) / count)
    return centre, 1 / np.where(spread > 1e-7 * np.abs(centre), spread, np.inf)


def standard_scores(values: np.ndarray) -> np.ndarray:
    centre, factor = standardising(values)
    return (values - centre) * factor


def robust_deviation(errors: np.ndarray) -> float:
    """The deviation of the bulk of the errors; not zero just because most of them are."""
    sizes = np.abs(errors)
    return max(1.4826 * float(np.median(sizes)), 0.25 * float(sizes.mean()), 1e-12)


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else 0.0


def covering(errors: np.ndarray) -> float:
    """The size that a further error stays within, by the split-conformal rank."""
    sizes = np.abs(errors[np.isfinite(errors)])
    if not len(sizes):
        return 0.0
    return float(np.quantile(sizes, min(COVERAGE * (1 + 1 / len(sizes)), 1), method="higher"))
