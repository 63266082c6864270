"""Tunes the advice's feedback: the quickest that stays stable on a plant quite unlike the identified one.

These are the transfer functions of the controller in csrc/scan/advice.pxi. Times are in scans.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

VALVE_LAG_S = 10.0  # history holds no advice, so it cannot show how quickly the flow follows one
GAIN_ROOM, DEAD_ROOM = 2.0, 0.5  # the least by which the plant may differ: as a factor, and as a share
LEAST_MARGIN = 0.3  # how near the Nyquist curve may come to -1 in each of those
FREQUENCIES = 300
# Time constants, as multiples of the loop's whole delay.
SETTLING = 0.2
SMOOTHING = (0.15, 0.4, 1, 2.5)
DRIFTING = np.geomspace(3, 60, 14)


def rate_of(lag: float) -> float:
    return -math.expm1(-1 / lag) if lag else 1.0


@dataclass(frozen=True)
class Process:
    """From the advice to the target's reading, at one operating point and with a gain of 1."""

    rate: float
    dead: int
    quick_lag: float
    valve_lag: float

    @property
    def ahead(self) -> float:
        return self.dead + self.quick_lag


@dataclass(frozen=True)
class Loop:
    process: Process
    proportional: float
    level_gain: float
    drift_gain: float

    def paths(self, frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """To the target: from a disturbance ahead of the slow lag, and from the feed-forward."""
        back = np.exp(-1j * frequency)
        slow, late, valve, correction = self._parts(back)
        inner = 1 + self.proportional * slow * valve
        disturbed = slow * (1 - late * slow * valve * correction / inner)
        return disturbed, late * (disturbed + slow * (valve - 1) / inner)

    def sensitivity(self, frequency: np.ndarray) -> np.ndarray:
        """From a disturbance of the target itself, to what is left of it."""
        return self.paths(frequency)[0] / _lag(np.exp(-1j * frequency), self.process.rate)

    def is_robust(self, frequency: np.ndarray, gain_room: float, dead_room: float) -> bool:
        """With the gain that factor off, and the dead time that many scans, with the valve's lag alike."""
        back, process = np.exp(-1j * frequency), self.process
        slow, late, _, correction = self._parts(back)
        for gain, way in product((1 / gain_room, gain_room), (-1, 0, 1)):
            valve = back * _lag(back, rate_of((1 + way) * process.valve_lag))
            actual = gain * late * np.exp(-1j * frequency * max(way * dead_room, -process.dead))
            closed = 1 + slow * valve * (self.proportional + correction * (actual - late))
            margin = np.abs(closed / (1 + self.proportional * slow * valve)).min()
            if margin < LEAST_MARGIN or abs(np.unwrap(np.angle(closed))[-1]) > np.pi:
                return False
        return True

    def _parts(self, back: np.ndarray) -> tuple[np.ndarray, ...]:
        process, keep = self.process, 1 - self.process.rate
        # The observer's drift and residual, for each unit of its error.
        drift = self.drift_gain / (1 - back)
        residual = (self.level_gain + process.rate * back * drift) / (1 - keep * back)
        foreseen = back * (keep * residual + process.rate * drift)
        left = keep**process.ahead
        correction = (drift + self.proportional * (drift + left * (residual - drift))) / (1 + foreseen)
        late = back**process.dead * _lag(back, rate_of(process.quick_lag))
        return _lag(back, process.rate), late, back * _lag(back, rate_of(process.valve_lag)), correction


def _lag(back: np.ndarray, rate: float) -> np.ndarray:
    return rate / (1 - (1 - rate) * back)


def tune(processes: Sequence[Process], gain_doubt: float, dead_doubt: float) -> list[Loop]:
    """The least error from a disturbance that walks at random, among the loops that are robust.

    All operating points share one smoothing, since the gateway interpolates between their loops.
    """
    delay = processes[0].ahead + processes[0].valve_lag + 1
    rooms = max(GAIN_ROOM, (1 + gain_doubt) ** 2), max(DEAD_ROOM * processes[0].dead, 2 * dead_doubt)
    slowest = 1 / min(process.rate for process in processes)
    frequency = np.geomspace(0.003 / (delay + slowest), np.pi, FREQUENCIES)

    def quickest(process: Process, smoothing: float) -> tuple[float, Loop]:
        proportional = max(rate_of(max(SETTLING * delay, 2 * (process.valve_lag + 1))) / process.rate - 1, 0)
        level_gain = rate_of(smoothing * delay)
        drift_gains = [(level_gain / process.rate + 1) * rate_of(each * delay) for each in DRIFTING]
        loops = [Loop(process, proportional, level_gain, drift_gain) for drift_gain in drift_gains]
        costs = [float(np.sum(np.abs(loop.paths(frequency)[0]) ** 2 / frequency)) for loop in loops]
        robust = (
            (costs[place], loops[place])
            for place in np.argsort(costs)
            if loops[place].is_robust(frequency, *rooms)
        )
        return next(robust, (math.inf, loops[-1]))

    manners = [[quickest(process, smoothing) for process in processes] for smoothing in SMOOTHING]
    # From the gentlest, which then wins if none is robust.
    return [loop for _, loop in min(reversed(manners), key=lambda manner: sum(cost for cost, _ in manner))]
