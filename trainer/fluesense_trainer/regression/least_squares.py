"""Least squares, plain, ridge and robust. Moments are the products of the columns [x, y] with each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # loads a submodule when it is first used

from fluesense_trainer.regression.folds import FOLDS
from fluesense_trainer.regression.scaling import robust_deviation

PENALTIES = np.logspace(-8, 1, 19)  # as shares of a column's mean square
ROUNDING = 5e-6  # added to float32 moments, or some blend of columns could have a negative variance
HUBER_KNEE = 2.0  # deviations; on normal errors this costs 1% of efficiency


def solve(products: np.ndarray, right: np.ndarray, floor: float = 1e-9) -> np.ndarray:
    """Normal equations, in which columns may repeat each other or be empty."""
    return np.linalg.solve(products + np.diag(floor * products.diagonal() + 1e-30), right)


def weights_of(moments: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    return solve(moments[np.ix_(columns, columns)], moments[columns, -1], 1e-7)


def squared_error(moments: np.ndarray, columns: Sequence[int], weights: np.ndarray | None = None) -> float:
    weights = weights_of(moments, columns) if weights is None else weights
    residual, places = np.append(weights, -1), [*columns, -1]
    return max(float(residual @ moments[np.ix_(places, places)] @ residual), 1e-7 * moments[-1, -1])


def least_squares(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and the offset, from the rows that are complete."""
    rows = np.isfinite(x.sum(axis=1) + y)
    if not rows.any():
        return np.zeros(x.shape[1]), 0.0
    centre, level = x[rows].mean(axis=0, dtype=float), float(y[rows].mean(dtype=float))
    centred = x[rows] - centre
    weights = solve(centred.T @ centred, centred.T @ (y[rows] - level))
    return weights, level - float(centre @ weights)


def block_moments(x: np.ndarray, y: np.ndarray, blocks: int = FOLDS) -> np.ndarray:
    """The moments of each run of consecutive rows."""
    parts = zip(np.array_split(x, blocks), np.array_split(y, blocks), strict=True)
    joined = (np.column_stack(part).astype(float) for part in parts)
    return np.stack([part.T @ part for part in joined])


@dataclass(frozen=True)
class Ridge:
    weights: np.ndarray
    by_fold: np.ndarray  # folds x columns: fitted without that fold
    error: float  # the sum of squares, each fold by its own weights
    penalty: float

    def error_with(self, moments: np.ndarray, columns: list[int]) -> float:
        """As `error`, with only these columns."""
        blocks = moments[:, [*columns, -1]][:, :, [*columns, -1]]
        others = blocks.sum(axis=0) - blocks
        weights = np.linalg.solve(
            others[:, :-1, :-1] + self.penalty * np.eye(len(columns)), others[:, :-1, -1:]
        )
        residuals = np.pad(weights, ((0, 0), (0, 1), (0, 0)), constant_values=-1)
        return float(((blocks @ residuals) * residuals).sum())


def ridge(moments: np.ndarray, signs: np.ndarray | None = None) -> Ridge:
    """At the penalty that best predicts each fold from the others. A weight keeps its sign in `signs`."""
    total = moments.sum(axis=0)
    penalties = PENALTIES * max(np.trace(total[:-1, :-1]) / (len(total) - 1), 1e-30)

    def path(moment: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(moment[:-1, :-1])
        return vectors @ ((vectors.T @ moment[:-1, -1])[:, None] / (values.clip(0)[:, None] + penalties))

    paths = np.array([path(total - block) for block in moments] + [path(total)])
    residuals = np.pad(paths[:-1], ((0, 0), (0, 1), (0, 0)), constant_values=-1)
    errors = ((moments @ residuals) * residuals).sum(axis=(0, 1))
    best = paths[:, :, np.argmin(errors)]
    if signs is not None:
        best = np.array([_within_signs(total, weights, signs) for weights in best])
    return Ridge(best[-1], best[:-1], float(errors.min()), penalties[np.argmin(errors)])


def _within_signs(moments: np.ndarray, weights: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The weights with the right signs whose estimates are nearest to those of `weights`."""
    if (weights * signs >= 0).all():
        return weights
    products = moments[:-1, :-1] / np.trace(moments[:-1, :-1])
    root = np.linalg.cholesky(products + 1e-7 * np.eye(len(weights))).T
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return scipy.optimize.lsq_linear(root, root @ weights, bounds, method="bvls").x


def huber_shares(errors: np.ndarray, deviations: float = HUBER_KNEE) -> np.ndarray:
    """Each row's weight in the next round of iteratively reweighted least squares (Huber, 1964)."""
    knee = deviations * robust_deviation(errors)
    return knee / np.maximum(np.abs(errors), knee)
