"""Test gas in an analyser: the reading jumps, rests at a level far from the plant's, and jumps back."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fluesense_trainer.prepare.dirt.stretches import Stretch, quantiles, stretches

JUMP_S = 30.0  # an analyser shows much of a step within this
LONGEST_PERIOD_S = 300.0  # in longer rows test gas leaves no level to be seen
SHORTEST_LEVEL_S = 60.0
SHORTEST_SPAN_S = 120.0  # at rest, if there is no zero gas: the top of a real swing also rests a little
RECOVERY_S = 180.0
ZERO_SHARE = 0.1  # of the usual reading
MOST_RESTING_SHARE = 0.05
LEAST_RECURRENCES = 3
FULLY_OPEN, VALVE_PLAY = 100.0, 2.0  # percent
REST_SHARE = 0.04  # of the jumps at either end: how far a level may stray


@dataclass(frozen=True)
class Level:
    start: int  # with the jumps to it and from it
    stop: int
    rows: int  # at rest
    value: float


def calibrations(readings: np.ndarray, period_s: float, is_analyser: bool) -> list[Stretch]:
    """A flow also stops and starts, so a tag not known for an analyser must show both zero and span."""
    rows = np.flatnonzero(readings == readings)
    lag = max(round(JUMP_S / period_s), 1)
    if period_s > LONGEST_PERIOD_S or len(rows) < 100 * lag:
        return []
    readings = readings[rows]
    low, usual, high = quantiles(readings, 0.1, 0.5, 0.9)
    zero = ZERO_SHARE * usual if low > 2 * ZERO_SHARE * usual > 0 else -np.inf
    if not is_analyser and readings.min() > zero:
        return []
    if not is_analyser and abs(readings.max() - FULLY_OPEN) < VALVE_PLAY:
        return []  # a valve that shuts and opens wide
    moves = np.abs(readings[lag:] - readings[:-lag])
    (ordinary,) = quantiles(moves, 0.9)
    if not ordinary:
        return []  # a setting, which moves by jumps alone
    jump = np.clip(abs(usual) / 4, 2 * ordinary, 5 * ordinary)
    jumps = [(a + lag - 1, b) for a, b in stretches(moves > jump, lag // 2)]
    jumps.append((len(rows) - 1, len(rows) - 1))  # the history may end in one

    chains = _chains(
        readings, jumps, lag, max(SHORTEST_LEVEL_S / period_s, 2), ordinary, (zero, 2 * high - low)
    )
    least_rest = max(SHORTEST_SPAN_S / period_s, 3)
    resting = {level for levels in chains for level in levels if level.rows >= least_rest}
    bottled = _recurring(resting, len(rows), ordinary)
    found = []
    for levels in chains:
        start, stop = levels[0].start, levels[-1].stop
        around = readings[max(start - lag, 0)], readings[min(stop + lag, len(readings) - 1)]
        odd = [level for level in levels if level in resting and _is_far(level, around, high - low)]
        has_zero = any(level.value < zero for level in levels)
        highest = max(level.value for level in levels)
        if not (has_zero or odd or bottled & {*levels} if is_analyser else has_zero and highest > high):
            continue
        # Span gas close to the plant's own reading ends without a jump.
        unseen = levels[0].rows + 4 * lag if has_zero and highest < usual else 0
        start = max(start - lag - _at_rest(readings[:start][::-1], unseen, ordinary), 0)
        stop = min(stop + _at_rest(readings[stop:], unseen, ordinary), len(rows) - 1)
        found.append((int(rows[start]), int(rows[stop]) + round(RECOVERY_S / period_s)))
    return found


def _chains(
    readings: np.ndarray,
    jumps: list[Stretch],
    lag: int,
    least_rows: float,
    ordinary: float,
    usual_range: tuple[float, float],
) -> list[list[Level]]:
    """The levels between jumps, those that follow one another together."""
    chains: list[list[Level]] = []
    for (entered, start), (stop, left) in pairwise(jumps):
        if stop - start < least_rows / 2 or 5 * (stop - start) > len(readings):
            continue
        # The first half is still settling.
        rest = np.sort(readings[(start + stop) // 2 : stop + 1])
        value, stray = float(rest[len(rest) // 2]), rest[-1 - len(rest) // 5] - rest[len(rest) // 5]
        jumped = abs(value - readings[entered]), abs(value - readings[min(left + lag, len(readings) - 1)])
        if stray > max(REST_SHARE * max(jumped), ordinary / 3) or stop - entered < least_rows:
            continue
        if stray > ordinary and usual_range[0] < value < usual_range[1]:
            continue  # the plant itself, between two calibrations
        level = Level(entered, left + lag, stop - start, value)
        if chains and level.start <= chains[-1][-1].stop + 2 * least_rows:
            chains[-1].append(level)
        else:
            chains.append([level])
    return chains


def _is_far(level: Level, around: tuple[float, float], spread: float) -> bool:
    return min(abs(level.value - each) for each in around) > 2 * spread


def _recurring(levels: set[Level], rows: int, ordinary: float) -> set[Level]:
    """The same bottle gives the same level each time. So may a plant, but then it mostly rests."""
    if sum(level.rows for level in levels) > MOST_RESTING_SHARE * rows:
        return set()
    values = np.array([level.value for level in levels])
    again = [
        level for level in levels if np.sum(np.abs(values - level.value) < ordinary / 4) >= LEAST_RECURRENCES
    ]
    return set(again) if 2 * len(again) > len(levels) else set()


def _at_rest(readings: np.ndarray, rows: int, ordinary: float) -> int:
    """`rows`, if the readings from here on rest for much of that long."""
    middle = readings[rows // 3 : 2 * rows // 3]
    return rows if len(middle) and np.ptp(middle) < ordinary else 0
