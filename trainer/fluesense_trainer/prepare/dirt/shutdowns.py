"""Shutdowns. Low load and a tripped mill also stop some flows; in a shutdown the plant itself is gone."""

import numpy as np

from fluesense_trainer.prepare.dirt.stretches import Stretch, covered, quantiles, stretches

OFF_SHARE = 0.15  # of a tag's running level
DEAD_SHARE = 0.05  # at least one flow falls this far
STEP_S = 60.0  # rows are looked at this far apart
SHORTEST_S = 600.0
LONGEST_PAUSE_S = 1800.0  # a strand or a feeder stops this long while its fans and its fire go on
RUN_DOWN_S = 900.0  # before the first reading that leaves its running range
RESTART_S = 3600.0  # after the last: the catalyst's store of ammonia and the ducts' heat have no tag
LONGEST_RESTART_S = 12 * 3600.0
LEAST_WITNESSES = 3


def shutdowns(values: np.ndarray, period_s: float, target: int | None, dosed: np.ndarray) -> list[Stretch]:
    """Each with its run-down and restart. `values` is rows x tags, without flags.

    A running plant may bring its target to zero, or go without the `dosed` tags, so these show no stop.
    """
    stride = max(int(STEP_S / period_s), 1)
    values, step_s = values[::stride], stride * period_s
    lowest, level = quantiles(values, 0.02, 0.95)
    zero = np.where(lowest > -OFF_SHARE * level, OFF_SHARE * level, -np.inf)  # a signed tag is never off
    shows_stop = ~dosed & (np.arange(len(dosed)) != target)
    off = (values < zero)[:, shows_stop].sum(axis=1)
    usual, most = np.quantile(off, 0.05), off.max()
    least = max(SHORTEST_S / step_s, 2)
    stopped = [(a, b) for a, b in stretches(off > (usual + most) / 2, round(least)) if b - a >= least]
    if not stopped:
        return []

    low, high = quantiles(values[_farthest_from(stopped, len(values), step_s)], 0.01, 0.99)
    span = high - low
    floor = np.maximum(low - span, np.where(low > zero, np.minimum(zero, low / 1.5), -np.inf))
    found = []
    for start, stop in stopped:
        inside = values[start:stop]
        read = np.isfinite(inside).sum(axis=0)
        fell, rose = 2 * (inside < floor).sum(axis=0) > read, 2 * (inside > high + span).sum(axis=0) > read
        gone = (fell | rose) & (span > 0)
        outside = 2 * ((inside < low) | (inside > high)).sum(axis=0) > read
        still = 2 * (np.diff(inside, axis=0) == 0).sum(axis=0) > read
        voters = (read > 0) & (span > 0)
        target_runs = None if target is None else bool((voters & ~outside & ~still)[target])
        # Where the high readings are the rare ones, ordinary running lies below them, but it does not rest.
        lower, upper = quantiles(inside, 0.25, 0.75)
        rests = fell & shows_stop & (upper - lower < span) & (lower < DEAD_SHARE * level)
        if (stop - start) * step_s < LONGEST_PAUSE_S and 3 * rests.sum() < (voters & shows_stop).sum():
            continue
        if not rests.any() or gone.sum() < _votes_needed(int(voters.sum()), target_runs):
            continue
        away = (values[:, fell] < (low - span / 10)[fell]).sum(axis=1)
        away += (values[:, rose] > (high + span / 10)[rose]).sum(axis=1)
        changing = away > gone.sum() / 10
        changing[start:stop] = True
        first, last = next(
            (a, b) for a, b in stretches(changing, round(RUN_DOWN_S / step_s)) if a <= start < b
        )
        reach = round(LONGEST_RESTART_S / step_s)
        first = max(first, start - reach) - round(RUN_DOWN_S / step_s)
        last = min(last, stop + reach) + round(RESTART_S / step_s)
        found.append((first, last))
    # Stops that leave less time to run than their restarts take are the plant's way of running.
    if len(found) > 1 and (~covered(found, len(values))).sum() * step_s < len(found) * RESTART_S:
        return []
    return [(first * stride, last * stride) for first, last in found]


def pauses(loads: np.ndarray) -> np.ndarray:
    """The rows in which one of these loads (tags x rows) is off, though it hardly ever is."""
    low, level = quantiles(loads.T, 0.1, 0.95)[:, :, None]
    return ((loads < OFF_SHARE * level) & (low > 2 * OFF_SHARE * level)).any(axis=0)


def _farthest_from(stopped: list[Stretch], rows: int, step_s: float) -> np.ndarray:
    """The rows that show the plant running: clear of every stop, by as much as half of them can be."""
    least = (~covered(stopped, rows)).sum() / 2
    margin = round(LONGEST_RESTART_S / step_s)
    while (clear := ~covered([(a - margin, b + margin) for a, b in stopped], rows)).sum() < least:
        margin //= 2
    return clear if clear.any() else ~clear


def _votes_needed(voters: int, target_runs: bool | None) -> float:
    """Of tags that are gone. With the target gone or silent a quarter decide; against it, most must."""
    if target_runs is None:
        return max(LEAST_WITNESSES, voters / 3)
    if target_runs:
        return max(LEAST_WITNESSES, 2 * voters / 3)
    return max(min(LEAST_WITNESSES - 1, voters), voters / 4, 1)
