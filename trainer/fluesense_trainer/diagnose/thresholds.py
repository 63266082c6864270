"""Levels that a healthy plant seldom reaches, from a rate of false alarms."""

import warnings

import numpy as np

from fluesense._scan import ALARM_DEVIATIONS, MEAN_TICKS, MOST_MODEL_ERROR, NOISE_BEND

FALSE_ALARMS_A_WEEK = 0.25  # over all of a sensor's instruments
BLOCK_TICKS, BLOCKS_A_WEEK, LEAST_BLOCKS = 360, 168, 30
TAIL = 0.2  # the share of the blocks that shows it
LEAST_SHRINKAGE = 0.03  # of the correlations, which a finite history overstates
LARGEST_MOVES, LEAST_MODEL_ERROR = 0.02, 0.05  # the share of the rows that shows it, and what it never beats
QUIET_TICKS, QUIETEST = 90, 0.02  # a stretch, and the share of them that count as the quietest
DULL = 0.4  # of their swings: what is left by good control, or by a minute of damping in the analyser


def rare_level(values: np.ndarray, ticks: float, tests: int) -> np.ndarray:
    """For each column, by the exponential tail of its hourly peaks (peaks over a threshold: Coles, An
    Introduction to Statistical Modeling of Extreme Values). A row lasts `ticks`."""
    length = max(min(round(BLOCK_TICKS / ticks), len(values) // LEAST_BLOCKS), 1)
    blocks = values[: len(values) // length * length].reshape(-1, length, *values.shape[1:])
    peaks = np.fmax.reduce(blocks, axis=1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a column may have no number
        knee = np.nanquantile(peaks, 1 - TAIL, axis=0)
        excess = np.nanmean(np.where(peaks >= knee, peaks - knee, np.nan), axis=0)
    chance = FALSE_ALARMS_A_WEEK / BLOCKS_A_WEEK / tests * length * ticks / BLOCK_TICKS
    return np.nan_to_num(knee + excess * np.log(TAIL / chance))


def covariances(departures: np.ndarray, allowed: np.ndarray, ticks: float, floors: np.ndarray) -> np.ndarray:
    """Scales x residuals x residuals, widened until the departures beyond what is `allowed` them (a
    variance) are as rare at ALARM_DEVIATIONS as a false alarm may be."""
    beyond = np.sqrt((departures**2 - ALARM_DEVIATIONS**2 * allowed).clip(0))
    spreads = np.sqrt(np.nan_to_num(departures**2).sum(axis=0) / np.isfinite(departures).sum(axis=0).clip(1))
    deviations = np.maximum(rare_level(beyond, ticks, departures.shape[2]) / ALARM_DEVIATIONS, spreads)
    deviations, found = np.maximum(deviations, floors), []
    for scale, deviation in enumerate(deviations):
        scores = np.nan_to_num(departures[:, scale] / (spreads[scale] + 1e-30)).clip(-3, 3).astype(float)
        products = scores.T @ scores + 1e-9 * np.eye(len(deviation))
        correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        shrinkage = min(LEAST_SHRINKAGE + MEAN_TICKS[scale + 2] / (len(departures) * ticks), 1)
        correlations = (1 - shrinkage) * correlations + shrinkage * np.eye(len(deviation))
        found.append(correlations * np.outer(deviation, deviation))
    return np.array(found)


def model_errors(departures: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Scales x residuals: twice the share by which each witness erred in its largest moves."""
    known = np.isfinite(departures + moves)
    departures, moves = np.where(known, departures, 0), np.where(known, moves, 0)
    largest = moves >= np.quantile(moves, 1 - LARGEST_MOVES, axis=0)
    squares = [np.sum(largest * each.astype(float) ** 2, axis=0) + 1e-30 for each in (departures, moves)]
    return (2 * np.sqrt(squares[0] / squares[1])).clip(LEAST_MODEL_ERROR, MOST_MODEL_ERROR)


def quiet_swings(swings: np.ndarray, noise: np.ndarray, ticks: float) -> float:
    """Below what one reading's own swings seldom stay. 0 if they are lost in its noise."""
    known, length = np.isfinite(swings), round(QUIET_TICKS / ticks)
    if not (count := known.sum() // length):
        return 0.0
    swings, noise = (
        each[known][: count * length].reshape(count, -1).mean(axis=1) for each in (swings, noise)
    )
    own = np.sqrt(max(np.quantile(swings**2 - noise**2, QUIETEST), 0))
    return float(DULL * own) if own > np.median(noise) else 0.0


def residual_noise(residuals: np.ndarray) -> float:
    """As the gateway measures it, in the noisiest tenth of the history."""
    bends = np.abs(np.diff(residuals.astype(float), 2))
    if len(bends := bends[np.isfinite(bends)]) < 100:
        return 0.0
    means = [each.mean() for each in np.array_split(bends, len(bends) // 100)]
    return float(np.quantile(means, 0.9) / NOISE_BEND)
