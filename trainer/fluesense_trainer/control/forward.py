"""Learns the feed-forward: the filter of the other inputs that would have kept the target stillest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import minimum_filter1d

from fluesense_trainer.control.feedback import Loop
from fluesense_trainer.prepare.evaluation import Evaluation
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.least_squares import ROUNDING, solve
from fluesense_trainer.regression.scaling import every_nth
from fluesense_trainer.signals import Signal, real, weighted

LEAST_IMPROVEMENT = 0.015  # of the squared error, for which one more tag is worth depending on
MOVE_COST = 0.015  # of a squared move within the valve's lag beside a squared error, in the target's units
MOST_ROWS = 20_000
TAP_SPACING = np.array([0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 23])


def taps(signal: Signal, spacing: int) -> list[Signal]:
    """A signal's past: finely at first, then ever more coarsely."""
    quick, slow = signal.low_pass(0.7 * spacing), signal.low_pass(3 * spacing)
    return [
        signal.low_pass(0.35 * spacing),
        *((quick if tap <= 6 else slow).delayed(tap * spacing) for tap in TAP_SPACING),
        *(signal.low_pass(lag * spacing) for lag in (15, 50)),
    ]


def applied(filters: Callable[[Signal], list[Signal]], values: np.ndarray) -> np.ndarray:
    """Rows x filters of an array, by the gateway's own kernel."""
    restarts = np.zeros(len(values), np.uint8)
    restarts[0] = 1
    return Evaluation(("x",), values.astype(np.float32)[:, None], restarts).of(filters(real("x")))


def filled(values: np.ndarray) -> np.ndarray:
    """Gaps crossed by straight lines, about a mean of 0."""
    rows = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), rows, values[rows] - values[rows].mean())


def regress(
    groups: Mapping[Signal, np.ndarray], target: np.ndarray, least_improvement: float
) -> dict[Signal, np.ndarray]:
    """Weights for the groups (columns x samples) that are worth having, chosen forward."""
    if not groups:
        return {}
    matrix = np.vstack([*groups.values(), target], dtype=np.float32)
    moments = (matrix @ matrix.T).astype(float)
    products, right, total = moments[:-1, :-1], moments[-1, :-1], moments[-1, -1]
    products += np.diag(ROUNDING * products.diagonal())
    places = np.arange(len(right)).reshape(len(groups), -1)
    # Neighbouring rows are far from independent, so that chance explains several rows for each column.
    chance = 10 * places.shape[1] / max(int(np.count_nonzero(target)), 1)

    def fit(chosen: list[int]) -> tuple[float, np.ndarray]:
        used = places[chosen].ravel()
        weights = solve(products[np.ix_(used, used)], right[used])
        return total - weights @ right[used], weights

    def is_better(more: list[int], fewer: list[int]) -> bool:
        return fit(more)[0] < (1 - chance - least_improvement) * fit(fewer)[0]

    chosen: list[int] = []
    while left := [group for group in range(len(groups)) if group not in chosen]:
        best = min(left, key=lambda group: fit([*chosen, group])[0])
        if not is_better([*chosen, best], chosen):
            break
        chosen.append(best)
    for group in list(chosen):
        if not is_better(chosen, fewer := [each for each in chosen if each != group]):
            chosen = fewer
    signals, weights = list(groups), fit(chosen)[1].reshape(len(chosen), places.shape[1])
    return {signals[group]: each for group, each in zip(chosen, weights, strict=True)}


def combined(weights: Mapping[Signal, np.ndarray], spacing: int) -> Signal:
    terms = [tap for signal in weights for tap in taps(signal, spacing)]
    return weighted(terms, [weight for group in weights.values() for weight in group])


def thinned(usable: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(usable)
    return every_nth(rows, MOST_ROWS)


def through(response: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """`response` is by frequency, as `FeedForward.frequency` has them."""
    impulse = irfft(response)[: len(response) // 2]
    size = next_fast_len(len(signal) + len(impulse), real=True)
    return irfft(rfft(signal, size) * rfft(impulse, size), size)[: len(signal)]


@dataclass(frozen=True)
class FeedForward:
    signal: Signal
    inputs: list[Signal]  # those that it uses
    frequency: np.ndarray
    errors: np.ndarray  # of the target in closed loop, in every row
    rows: np.ndarray  # those in which that can be believed


def feed_forward(
    problem: Problem,
    target: np.ndarray,
    disturbance: np.ndarray,
    inputs: list[Signal],
    share: Signal,
    loop: Loop,
    spacing: int,
) -> FeedForward:
    """By least squares on the closed loop's own error, so that it leaves to feedback what that does well."""
    length = min(round(12 * (loop.process.ahead + 1) + 4 / loop.process.rate), len(disturbance))
    frequency = np.pi * (np.arange(2 * length + 1) + 1e-6) / (2 * length)
    disturbed, forwarded = loop.paths(frequency)
    # A purge is crossed by a straight line; the rows after a longer gap are left out.
    usable = minimum_filter1d(problem.running, 16 * spacing + 1, origin=8 * spacing) & np.isfinite(target)
    usable[: min(length, len(usable) // 4)] = False
    rows, unaided = thinned(usable), through(disturbed, filled(disturbance))

    def values_of(signal: Signal) -> np.ndarray:
        return filled(problem.evaluate([signal])[:, 0].astype(float))

    @cache
    def columns(signal: Signal) -> np.ndarray:
        """What each tap would do to the target, and below that, the moves that it would cost."""
        values = values_of(signal)
        moves = np.diff(values, prepend=values[0]) * MOVE_COST**0.5 * loop.process.valve_lag
        tapped = partial(applied, partial(taps, spacing=spacing))
        return np.vstack(
            [tapped(each).take(rows, 0) for each in (through(forwarded, values), moves)]
        ).T.copy()

    def fitted(signals: list[Signal], least_improvement: float) -> dict[Signal, np.ndarray]:
        groups = {signal: columns(signal) for signal in signals}
        return regress(groups, np.append(-unaided[rows], np.zeros(len(rows))), least_improvement)

    # An input's quick moves count for more at one load than at another. Learning that costs no further tag.
    chosen = list(fitted(inputs, LEAST_IMPROVEMENT))
    tilted = [
        (signal - signal.low_pass(30 * spacing)) * (share.low_pass(9 * spacing) - 1) for signal in chosen
    ]
    signal = combined(fitted(chosen + tilted, 0), spacing)
    return FeedForward(signal, chosen, frequency, unaided + through(forwarded, values_of(signal)), rows)
