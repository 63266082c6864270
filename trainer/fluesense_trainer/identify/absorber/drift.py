"""Generalised least squares where the errors are white noise and two Ornstein-Uhlenbeck drifts.

The drifts' precision is banded, so one Cholesky factor does the work of a Kalman smoother, as for any
Gaussian Markov random field.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from fluesense._scan import FAST_DRIFT_S, SLOW_DRIFT_S


class Wander(NamedTuple):
    """Deviations. The first three are of ln NTU."""

    slow: float
    fast: float
    misfit: float  # the slow drift's step at one switch
    noise: float  # of a whole block's mean


class Drifts:
    """Row k errs by `loadings[k]` x (slow + fast), and by noise whose variance is divided by `weights[k]`."""

    def __init__(
        self, wander: Wander, step_s: float, switches: np.ndarray, loadings: np.ndarray, weights: np.ndarray
    ) -> None:
        self._loadings, self._precisions = loadings, weights / wander.noise**2
        bands = np.zeros((3, 2 * len(weights)))  # the two drifts take turns
        self.log_determinant = -float(np.log(self._precisions[weights > 0]).sum())
        for first, deviation, time_s, steps in (
            (0, wander.slow, SLOW_DRIFT_S, wander.misfit**2 * switches),
            (1, wander.fast, FAST_DRIFT_S, np.zeros(len(weights))),
        ):
            kept = np.exp(-step_s / time_s)
            variances = deviation**2 * (1 - kept**2) + steps
            variances[0] = deviation**2
            bands[0, first::2] = 1 / variances + np.append(kept**2 / variances[1:], 0)
            bands[2, first:-2:2] = -kept / variances[1:]
            self.log_determinant += float(np.log(variances).sum())
        bands[1, ::2] = loadings**2 * self._precisions
        bands[0] += np.repeat(bands[1, ::2], 2)
        self._factor = cholesky_banded(bands, lower=True, check_finite=False)
        self.log_determinant += 2 * float(np.log(self._factor[0]).sum())  # of the errors' covariance

    def smoothed(self, columns: np.ndarray) -> np.ndarray:
        """The sum of the drifts that each column shows."""
        pulls = np.repeat(columns * (self._loadings * self._precisions)[:, None], 2, axis=0)
        both = cho_solve_banded((self._factor, True), pulls, check_finite=False)
        return both[::2] + both[1::2]

    def moments(self, columns: np.ndarray) -> np.ndarray:
        """X' C^-1 X, for the errors' covariance C."""
        left = columns - self._loadings[:, None] * self.smoothed(columns)
        return (columns * self._precisions[:, None]).T @ left
