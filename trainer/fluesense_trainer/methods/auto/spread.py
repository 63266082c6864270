"""How the size of the errors changes with the estimate, and with how far its models are apart."""

import numpy as np

from fluesense_trainer.methods.auto.contest import Stacked
from fluesense_trainer.regression.folds import independent_rows
from fluesense_trainer.signals import FAR, Signal, constant, estimate, weighted

LEAST_BIN_ROWS = 25
MOST_BINS = 6
USUAL_QUANTILE = 0.75


def spread_of(
    value: Signal, estimates: np.ndarray, errors: np.ndarray, in_time: bool
) -> tuple[Signal, np.ndarray]:
    """The usual size of the error as a broken line over the value, if it varies; and that size by row."""
    rows, sizes = independent_rows(errors, in_time), np.abs(errors)
    count = min(int(rows // LEAST_BIN_ROWS), MOST_BINS)
    if count >= 2 and sizes.any():
        bins = np.array_split(np.argsort(estimates, kind="stable"), count)
        knots, first = np.unique([estimates[each].mean() for each in bins], return_index=True)
        shares = np.array([sizes[each].mean() / sizes.mean() for each in bins])[first].clip(0.02)
        # Twice the gain in Laplace's log likelihood, against Schwarz's price of the knots.
        if -2 * rows * np.log(shares).mean() > (count - 1) * np.log(rows):
            return value.through(knots, shares), np.interp(estimates, knots, shares)
    return constant(1), np.ones(len(estimates))


def disagreement(stacked: Stacked) -> Signal:
    """How many times further apart the members are than they used to be, and at least 1.

    Unlike models agree where they have learnt, and part where the plant runs in a new way. They are the
    network's outputs after the first.
    """
    each = np.array([member.estimates(stacked.contest.judge.rows) for member in stacked.members])
    usual = np.quantile(stacked.shares @ np.abs(each - stacked.shares @ each), USUAL_QUANTILE)
    gaps = [abs(estimate(1 + place) - estimate()) for place in range(len(each))]
    return weighted(gaps, stacked.shares / (usual or np.inf)).clipped(1, FAR)
