"""Levels that a healthy plant seldom reaches, from a rate of false alarms."""

import warnings

import numpy as np

from fluesense._scan import ALARM_DEVIATIONS, MEAN_TICKS

FALSE_ALARMS_A_WEEK = 0.25  # over all of a sensor's instruments
BLOCK_TICKS, BLOCKS_A_WEEK, LEAST_BLOCKS = 360, 168, 30
TAIL = 0.2  # the share of the blocks that shows it
LEAST_SHRINKAGE = 0.03  # of the correlations, which a finite history overstates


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
