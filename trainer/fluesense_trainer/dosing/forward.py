"""Learns the feed-forward: the filter of the other inputs that would have kept the target stillest."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.signal import oaconvolve

from fluesense._scan import Program
from fluesense_trainer.dosing.feedback import MOVE_COST, Loop
from fluesense_trainer.dosing.regression import solve
from fluesense_trainer.signals import Signal, compile_program, constant, real, weighted

LEAST_IMPROVEMENT = 0.015  # of the squared error, for which one more tag is worth depending on
MOST_ROWS = 20_000
RIDGE = 1e-6
TAP_SPACING = np.array([0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 23])

Filter = Callable[[np.ndarray], np.ndarray]


def taps(signal: Signal, spacing: int) -> list[Signal]:
    """A signal's past: finely at first, then ever more coarsely."""
    quick, slow = signal.lagged(0.7 * spacing), signal.lagged(3 * spacing)
    return [
        signal.lagged(0.35 * spacing),
        *((quick if tap <= 6 else slow).delayed(tap * spacing) for tap in TAP_SPACING),
        *(signal.lagged(lag * spacing) for lag in (15, 50)),
    ]


def tapped(values: np.ndarray, spacing: int) -> np.ndarray:
    """The same taps of an array, by the gateway's own kernel."""
    restarts = np.zeros(len(values), np.uint8)
    restarts[0] = 1
    program = Program(compile_program(taps(real("x"), spacing), ["x"]))
    return program.run(values.astype(np.float32)[:, None], restarts)


def filled(values: np.ndarray) -> np.ndarray:
    """Gaps crossed by straight lines, about a mean of 0."""
    rows = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), rows, values[rows] - values[rows].mean())


def regress(
    columns: Mapping[str, np.ndarray], target: np.ndarray, penalties: Mapping[str, np.ndarray], free: set[str]
) -> dict[str, np.ndarray]:
    """Weights for the groups of columns that are worth having, chosen forward. `free` ones cost no tag."""
    if not columns:
        return {}
    names = list(columns)
    matrix = np.hstack([columns[name] for name in names], dtype=float)
    products, right, total = matrix.T @ matrix, matrix.T @ target, target @ target
    if penalties:
        matrix = np.hstack([penalties[name] for name in names], dtype=float)
        products += matrix.T @ matrix
    products += np.diag(RIDGE * products.diagonal())
    places = dict(zip(names, np.arange(len(right)).reshape(len(names), -1), strict=True))

    def fit(chosen: list[str]) -> tuple[float, np.ndarray]:
        used = np.concatenate([places[name] for name in chosen] or [np.empty(0, int)])
        weights = solve(products[np.ix_(used, used)], right[used])
        return total - weights @ right[used], weights

    def worth(name: str, fewer: list[str], more: list[str]) -> float:
        # Neighbouring rows are far from independent, so that chance explains several rows for each column.
        chance = 10 * len(places[name]) / len(target)
        return 1 - fit(more)[0] / fit(fewer)[0] - chance - LEAST_IMPROVEMENT * (name not in free)

    chosen: list[str] = []
    while len(chosen) < len(names):
        best = min((name for name in names if name not in chosen), key=lambda name: fit([*chosen, name])[0])
        if not worth(best, chosen, [*chosen, best]) > 0:
            break
        chosen.append(best)
    for name in list(chosen):
        if not worth(name, fewer := [each for each in chosen if each != name], chosen) > 0:
            chosen = fewer
    return dict(zip(chosen, fit(chosen)[1].reshape(len(chosen), len(places[names[0]])), strict=True))


def combined(signals: Mapping[str, Signal], weights: Mapping[str, np.ndarray], spacing: int) -> Signal:
    terms = [tap for name in weights for tap in taps(signals[name], spacing)]
    return weighted(terms, [weight for group in weights.values() for weight in group])


def thinned(usable: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(usable)
    return rows[:: len(rows) // MOST_ROWS + 1]


def bridged(
    name: str,
    readings: np.ndarray,
    inputs: Mapping[str, Signal],
    values: Mapping[str, np.ndarray],
    spacing: int,
) -> Signal:
    """An analyser's reading, carried through its holds by what the other inputs do meanwhile."""
    span = 8 * spacing
    change = readings[span:] - readings[:-span]
    rows = thinned(np.isfinite(change))
    columns = {}
    for each in inputs:
        past = tapped(filled(values[each]), spacing)
        columns[each] = past[rows + span] - past[rows]
    model = combined(inputs, regress(columns, change[rows], {}, set()), spacing)
    offset = (real(name) - model).lagged(0.7 * spacing)
    return real(name).otherwise(model + offset.otherwise(constant(np.nanmedian(readings))))


def feed_forward(
    disturbance: np.ndarray,
    usable: np.ndarray,
    inputs: Mapping[str, Signal],
    values: Mapping[str, np.ndarray],
    free: set[str],
    loop: Loop,
    spacing: int,
) -> Signal:
    """Least squares on the closed loop's own error, so that it leaves to feedback what feedback does well."""
    length = min(round(12 * (loop.process.ahead + 1) + 4 / loop.process.rate), len(disturbance))
    frequency = np.pi * (np.arange(2 * length + 1) + 1e-6) / (2 * length)
    disturbed, forwarded = (np.fft.irfft(path)[:length] for path in loop.paths(frequency))

    def through(response: np.ndarray, signal: np.ndarray) -> np.ndarray:
        return oaconvolve(signal, response)[: len(signal)]

    rows = thinned(usable & (np.arange(len(usable)) >= min(length, len(usable) // 4)))
    columns, moves = {}, {}
    for name in inputs:
        signal = filled(values[name])
        columns[name] = tapped(through(forwarded, signal), spacing)[rows]
        moves[name] = tapped(np.diff(signal, prepend=signal[0]), spacing)[rows] * np.sqrt(MOVE_COST)
    weights = regress(columns, -through(disturbed, filled(disturbance))[rows], moves, free)
    return combined(inputs, weights, spacing)
