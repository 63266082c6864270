"""Information between x[t - lag] and y[t], by two estimators.

A scan gives a curve over the lags for each stretch of rows, the floor of their mean, and how far above
that floor chance may reach.
"""

from itertools import combinations_with_replacement

import numpy as np
import scipy  # which loads `signal` on first use: that is slow, and most methods scan no lags

from fluesense_trainer.methods.published.algorithms.information import information_by_lag, normal_scores

CHANCE_PEAK = 4.0  # in standard errors
NEIGHBOUR_NOISE = 0.8  # the neighbour estimate's standard error for unrelated tags, times √rows
LEAST_STRETCH_ROWS = 300
OUTLIER_SHARE = 0.001


def gaussian_scan(
    x: np.ndarray, y: np.ndarray, stretches: list[np.ndarray], longest: int, sign: int
) -> tuple[np.ndarray, float, float]:
    """-½·ln(1 - r²)."""
    x, y = _centred(x), _centred(y)
    padded = np.concatenate([np.zeros(longest), x])
    curves = []
    for rows in stretches:
        first, end = rows[0], rows[-1] + 1
        before, after = padded[first : end + longest], y[first:end]
        products = scipy.signal.correlate(before, after, "valid", "fft")[::-1]
        products[products * sign < 0] = 0  # a controller's answer to the target has the other sign
        squared = products**2 / ((before @ before) * (after @ after) or np.inf)
        curves.append(-0.5 * np.log1p(-squared.clip(0, 1 - 1e-9)))
    # Bartlett's formula: tags that move smoothly have fewer independent rows.
    own = [_products(each, each, longest) for each in (x, y)]
    inflation = max(2 * (own[0] @ own[1]) / (own[0][0] * own[1][0] or np.inf) - 1, 1)
    return (
        np.array(curves),
        0.0,
        inflation * (CHANCE_PEAK**2 + len(stretches)) / (2 * sum(map(len, stretches))),
    )


def _centred(values: np.ndarray) -> np.ndarray:
    """Zero where missing, and with spikes cut back to the size of the large moves."""
    present = np.isfinite(values)
    moved = np.abs(values[present & (values != 0)])
    if not len(moved):
        return np.zeros(len(values))
    limit = np.quantile(moved, 1 - OUTLIER_SHARE)
    values = values.clip(-limit, limit)
    return np.where(present, values - values[present].mean(), 0)


def neighbour_scan(
    x: np.ndarray, y: np.ndarray, stretches: list[np.ndarray], longest: int, pairs: int
) -> tuple[np.ndarray, float, float]:
    most = max(pairs // (len(stretches) * (longest + 1)), LEAST_STRETCH_ROWS)
    curves = []
    for rows in (rows[-most:] for rows in stretches):
        part = slice(max(rows[0] - longest, 0), rows[-1] + 1)
        after = np.full(part.stop - part.start, np.nan)
        after[rows - part.start] = normal_scores(y[rows], 1)
        curves.append(information_by_lag(normal_scores(x[part]), after, range(longest + 1)))
    curve = np.mean(curves, axis=0)
    floor = np.median(curve)
    noise = NEIGHBOUR_NOISE / np.sqrt(len(stretches) * min(most, len(stretches[-1])))
    return np.array(curves), floor, CHANCE_PEAK * max(noise, 1.48 * np.median(np.abs(curve - floor)))


def _products(x: np.ndarray, y: np.ndarray, longest: int) -> np.ndarray:
    """The sum of x[t - lag] * y[t], by lag."""
    return scipy.signal.correlate(np.append(y, np.zeros(longest)), x, "valid", "fft")


def likeliest_response(x: np.ndarray, y: np.ndarray, peak: int, longest: int) -> np.ndarray:
    """The impulse response, of a dead time and up to two first-order lags, through which x tells most of y.

    Behind a lag, the information of a smooth input peaks later than the response does.
    """
    x, y = _centred(x), _centred(y)
    slowest = max(longest / 6, 1)
    length = int(10 * slowest)
    cross, own = _products(x, y, peak + length), _products(x, x, length - 1)
    cross *= np.sign(cross[peak])
    lags = [
        np.eye(1, length)[0],
        *(np.exp(-np.arange(length) / each) for each in np.geomspace(0.7, slowest, 8)),
    ]
    best, most = np.eye(1, peak + 1, peak)[0], cross[peak] / np.sqrt(own[0])
    for first, second in combinations_with_replacement(lags, 2):
        shape = scipy.signal.convolve(first, second)[:length]
        overlap = _products(shape, shape, length - 1)
        energy = max(2 * overlap @ own - overlap[0] * own[0], 1e-300)
        fits = scipy.signal.correlate(cross, shape, "valid")[: peak + 1] / np.sqrt(energy)
        dead = int(np.argmax(fits))
        if fits[dead] > most * (1 + 1e-9) and dead + np.argmax(shape) <= longest:
            best, most = np.append(np.zeros(dead), shape / shape.sum()), fits[dead]
    return best


def responding(x: np.ndarray, response: np.ndarray) -> np.ndarray:
    """x through an impulse response, with its gaps bridged, and as if its first reading had always stood."""
    present = np.flatnonzero(np.isfinite(x))
    bridged = np.interp(np.arange(len(x)), present, x[present])
    return scipy.signal.convolve(bridged - bridged[0], response)[: len(x)]
