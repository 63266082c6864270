"""The weighted mean of models that errs least on unseen rows (Breiman, Stacked Regressions, 1996)."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.optimize import nnls

from fluesense_trainer.regression.folds import beats

WORTH = 0.01  # of the squared error, for each further model and each further input
LEAST_SHARE = 0.05
HEDGE = 0.7  # the best model's own squared error in a new time, over that in the unseen rows
OLDEST_WEIGHT = 0.15  # of a squared error in time, beside the newest


def stack(
    errors: np.ndarray, needs: Sequence[frozenset[Hashable]], in_time: bool, hedged: bool = False
) -> np.ndarray:
    """The share of each column of `errors`, which come in order of simplicity. Column i reads `needs[i]`.

    A model joins if the mean with it beats the mean without it. A `hedged` mean expects that, in a time
    unlike those seen, each model will also err in a way of its own, and a worse model more so. That spreads
    the shares, as shrinking a covariance toward its diagonal does.
    """
    errors = errors / (np.abs(errors).max() or 1)
    if in_time:
        errors = errors * np.geomspace(OLDEST_WEIGHT**0.5, 1, len(errors))[:, None]
    products = errors.T @ errors
    squares = products.diagonal()
    hedges = hedged * HEDGE * squares / (squares.min() or 1)
    products = products + np.diag(hedges * squares)

    def shares_of(team: list[int]) -> np.ndarray:
        shares = np.zeros(errors.shape[1])
        shares[team] = _best_shares(products[np.ix_(team, team)])
        return _without_crumbs(shares)

    def expected(shares: np.ndarray) -> np.ndarray:
        return np.sqrt((errors @ shares) ** 2 + errors**2 @ (hedges * shares**2))

    shares = np.eye(errors.shape[1])[0]
    for rival in range(1, len(shares)):
        team = np.flatnonzero(shares).tolist()
        trial = shares_of([*team, rival])
        further = needs[rival].difference(*(needs[each] for each in team))
        # A further input must pay in the errors as they were: it is one more instrument that can fail.
        sizes = (lambda each: errors @ each) if further else expected
        if beats(sizes(trial), sizes(shares), in_time, WORTH * (1 + len(further))):
            shares = trial
    return shares


def _without_crumbs(shares: np.ndarray) -> np.ndarray:
    shares = np.where(shares < LEAST_SHARE, 0, shares)
    return shares / shares.sum()


def _best_shares(products: np.ndarray) -> np.ndarray:
    """Positive and summing to one, so that the mean keeps every effect that its members keep."""
    scaled = products / (products.diagonal().min() or 1)
    root = np.linalg.cholesky(scaled + 1 + np.diag(1e-9 * (1 + scaled.diagonal()))).T
    shares, _ = nnls(root, np.linalg.solve(root.T, np.ones(len(root))))
    return shares / shares.sum()
