"""The stack as a weighted sum of the sides' own analysers, and what that says of each probe's bias."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fluesense.model.advice import Stack
from fluesense_trainer.identify.reactor.history import joined_up, lagged, near, rate_of
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.regression.least_squares import solve
from fluesense_trainer.regression.scaling import every_nth

CHANGE_S = 1800  # it is fitted to changes over this time, which the probes' drift hardly touches
LONGEST_DEAD_S, DEAD_TIMES = 480, 49
LAGS_S = (0, 15, 40)
MOST_ROWS = 6000
MOST_BIAS = 1.5
ERROR_MEMORY_S = 300  # the errors within it count as one, and slower ones are the offset's


@dataclass(frozen=True)
class StackFit:
    stack: Stack
    weights: np.ndarray
    biases: np.ndarray


def fit_stack(
    reading: np.ndarray, probes: np.ndarray, shares: np.ndarray, period_s: float
) -> StackFit | None:
    """`probes` is rows x sides, and `shares` each side's of the gas. None if the rows are too few."""
    span, longest = max(round(CHANGE_S / period_s), 1), round(LONGEST_DEAD_S / period_s)
    usable = np.isfinite(reading) & ~near(np.isnan(probes).any(axis=1), longest, 0)
    rows = every_nth(
        np.flatnonzero(usable[span + longest :] & usable[longest:-span]) + span + longest, MOST_ROWS
    )
    if len(rows) < 50:
        return None
    whole, changes = (
        np.column_stack([joined_up(each) for each in probes.T]),
        reading[rows] - reading[rows - span],
    )
    lags = {rate: lagged(whole, rate) for rate in (rate_of(each / period_s) for each in LAGS_S)}

    def fitted(rate: float, dead: int) -> tuple[float, float, int, np.ndarray]:
        moves = lags[rate][rows - dead] - lags[rate][rows - dead - span]
        weights = solve(moves.T @ moves, moves.T @ changes)
        return float(np.mean((changes - moves @ weights) ** 2)), rate, dead, weights

    dead_times = np.unique(np.linspace(0, longest, DEAD_TIMES).round().astype(int)).tolist()
    __, rate, dead, weights = min(
        (fitted(*each) for each in product(lags, dead_times)), key=lambda each: each[0]
    )
    weights = shares * (weights / shares).clip(1 / MOST_BIAS, MOST_BIAS)
    gaps = np.where(usable, reading - shifted(lags[rate] @ weights, dead), np.nan)
    memory = max(ERROR_MEMORY_S / period_s, 1)
    slow = lagged(joined_up(gaps), rate_of(memory))
    stack = Stack(
        dead_scans=dead,
        rate=rate,
        offset=float(np.nanmean(gaps)),
        noise=float(np.nanstd(gaps - slow) * memory**0.5) or 1.0,
        offset_noise=float(np.std(slow[rows] - slow[rows - span]) / span**0.5),
    )
    return StackFit(stack, weights, shares / weights)
