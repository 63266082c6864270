"""Readings that stand still although their tag never does: a purge, a frozen tag, a frozen historian."""

import numpy as np

from fluesense_trainer.prepare.dirt.stretches import Stretch, edges, quantiles, sampled, stretches
from fluesense_trainer.regression.scaling import every_nth

FALSE_HOLD_CHANCE = 1e-7  # in each row
MOST_HELD_SHARE = 0.3  # a tag that stands still more often is a setting, or stored on change
COARSE_CHANCE = 0.1  # of a repeat
LEAST_RUNS = 20
OUTLASTS = 4
BESIDE_ROWS = 12
STRAIGHT_ROWS = 12
MOST_WITNESSES = 40


def holds(readings: np.ndarray, is_analyser: bool) -> list[Stretch]:
    """The repeats of a reading, where there are more in a row than chance or resolution explain."""
    repeats = readings[1:] == readings[:-1]
    starts, stops = edges(repeats)
    lengths = stops - starts
    valid = np.count_nonzero(readings == readings)
    runs = valid - lengths.sum()
    if runs < LEAST_RUNS or lengths.max(initial=0) < 3:
        return []
    # Counted by run, so that the holds themselves hardly weigh.
    repeat_chance = np.clip(len(lengths) / runs, 1 / runs, 0.5)
    usual = 1 + (np.sort(lengths)[-(runs // 20)] if len(lengths) > runs // 20 else 0)
    long = lengths >= max(4 * usual, np.log(FALSE_HOLD_CHANCE) / np.log(repeat_chance))
    if not long.any() or lengths[long].sum() - lengths.max() > MOST_HELD_SHARE * valid:
        return []
    # At an end of its range a tag is stopped, shut or saturated, which is true of the plant.
    long &= (readings[starts] > np.nanmin(readings)) & (readings[starts] < np.nanmax(readings))
    long &= readings[starts] != 0
    others_longest = np.sort(lengths)[-min(len(lengths), 4)]
    starts, lengths = starts[long], lengths[long]
    # A coarse reading comes to rest by ever longer runs, and a setting ramps to its value without noise.
    beside = np.arange(BESIDE_ROWS * usual)
    before = readings[(starts[:, None] - beside).clip(0)]
    after = readings[((starts + lengths)[:, None] + beside).clip(max=len(readings) - 1)]
    steps = np.hstack([np.diff(before), np.diff(after)])
    lively = np.count_nonzero(steps, axis=1) >= BESIDE_ROWS
    if not is_analyser:
        lively &= _turns(np.diff(before)) + _turns(np.diff(after)) >= BESIDE_ROWS / 4
    if repeat_chance > COARSE_CHANCE:  # it may rest on one digit, but then leaves it for the next
        digit = np.where(np.abs(steps) > 0, np.abs(steps), np.inf).min(axis=1)
        jumps = np.abs(after[:, 1] - after[:, 0]) > 3.5 * digit
        outlasts = lengths >= max(20 * BESIDE_ROWS * usual, 4 * others_longest)
        lively &= (jumps & is_analyser) | outlasts
    kept = zip(starts[lively].tolist(), lengths[lively].tolist(), strict=True)
    return [(start + 1, start + length + 1) for start, length in kept]


def _turns(steps: np.ndarray) -> np.ndarray:
    """How often each row's steps change direction."""
    return np.array([np.count_nonzero(np.diff(row[np.abs(row) > 0] > 0)) for row in steps], int)


def outlasting(lines: list[Stretch], readings: np.ndarray) -> list[Stretch]:
    """Of a compressed tag's level lines: those of one value that are far longer than nearly all others."""
    lengths = [stop - start for start, stop in lines]
    least = OUTLASTS * np.quantile(lengths, 0.9) if len(lines) >= LEAST_RUNS else np.inf
    inner = np.nanmin(readings), np.nanmax(readings)
    return [
        (start, stop)
        for start, stop in lines
        if stop - start > least
        and inner[0] < readings[start] < inner[1]
        and np.mean(np.diff(readings[start:stop]) == 0) > 0.99
    ]


def frozen_together(values: np.ndarray) -> list[Stretch]:
    """Where the noisy tags all stand still, or run straight, as a historian fills a gap."""
    if len(values) < LEAST_RUNS:
        return []
    (noise,) = quantiles(np.abs(sampled(values[2:]) - 2 * sampled(values[1:-1]) + sampled(values[:-2])), 0.7)
    (step,) = quantiles(np.abs(sampled(values[1:]) - sampled(values[:-1])), 0.7)
    noisy = np.flatnonzero(noise > step)  # a smooth tag runs straight of itself
    if len(noisy) < 3:
        return []
    noisy = every_nth(noisy, MOST_WITNESSES)
    bends = np.abs(np.diff(values[:, noisy], 2, axis=0))
    read, bent = np.isfinite(bends).sum(axis=1), (bends > noise[noisy] / 10).sum(axis=1)
    straight = (read >= 3) & (4 * bent < read)
    long = np.zeros(len(values), bool)
    for start, stop in stretches(straight):
        long[start + 1 : stop + 2] |= stop - start >= STRAIGHT_ROWS
    return stretches(long, STRAIGHT_ROWS)


def zeroed_together(values: np.ndarray) -> list[Stretch]:
    """Where most tags that are otherwise never 0 are exactly 0, as some links write while they are down."""
    low, high = quantiles(values, 0.05, 0.95)
    clear = np.flatnonzero(low * high > 0)
    clear = every_nth(clear, MOST_WITNESSES)
    return stretches(2 * (values[:, clear] == 0).sum(axis=1) > max(len(clear), 4))
