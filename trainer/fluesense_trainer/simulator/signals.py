"""Seeded disturbances that carry on from one block of steps to the next."""

import math

import numpy as np

from fluesense_trainer._kernels import Lag

BLOCK_STEPS = 4096
DAY_S = 86400.0

Columns = dict[str, np.ndarray]


class Signals:
    """Each call gives one block of a signal, and `name` is the key to that signal's state."""

    def __init__(self, seed: list[int], step_s: float, start_s: float) -> None:
        self.seed, self.random = seed, np.random.default_rng(seed)
        self.step_s = step_s
        self.time_s = start_s + step_s * np.arange(-BLOCK_STEPS, 0)
        self._lags: dict[str, Lag] = {}
        self._held: dict[str, float] = {}

    def advance(self) -> None:
        self.time_s = self.time_s + BLOCK_STEPS * self.step_s

    def spawn(self, count: int) -> list["Signals"]:
        """Independent ones on the same clock."""
        start_s = self.time_s[-1] + self.step_s
        return [Signals([*self.seed, child], self.step_s, start_s) for child in range(1, count + 1)]

    def noise(self, deviation: float) -> np.ndarray:
        return self.random.normal(0, deviation, BLOCK_STEPS)

    def lag(
        self, name: str, values: np.ndarray, lag_s: float = 0, dead_s: float = 0, per_s: float = math.inf
    ) -> np.ndarray:
        if name not in self._lags:
            self._lags[name] = Lag(self.step_s, dead_s, lag_s, per_s)
        return self._lags[name](values)

    def wander(self, name: str, deviation: float, time_s: float) -> np.ndarray:
        """Noise about zero that forgets itself in `time_s` (Ornstein-Uhlenbeck)."""
        if name not in self._lags:
            self._lags[name] = Lag(self.step_s, 0, time_s)
            self._lags[name].settle(self.random.normal(0, deviation))
        return self._lags[name](self.noise(deviation / math.sqrt(math.tanh(self.step_s / time_s / 2))))

    def factor(self, name: str, deviation: float, time_s: float) -> np.ndarray | float:
        """A wander about 1. With no deviation it draws nothing, so that other signals stay the same."""
        return 1 + self.wander(name, deviation, time_s) if deviation else 1.0

    def hold(self, name: str, values: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """The latest of `values` at which `fresh` was set."""
        latest = np.maximum.accumulate(np.where(fresh, np.arange(BLOCK_STEPS), -1))
        held = np.where(latest < 0, self._held.get(name, values[0]), values[latest])
        self._held[name] = held[-1]
        return held

    def jumps(self, name: str, low: float, high: float, every_s: float) -> np.ndarray:
        """A setting that someone changes at random moments."""
        moments = self.random.random(BLOCK_STEPS) < self.step_s / every_s
        return self.hold(name, self.random.uniform(low, high, BLOCK_STEPS), moments)

    def cycle(self, name: str, every_s: float) -> np.ndarray:
        """Seconds since the start of something that recurs on a timer."""
        return (self.time_s + self._held.setdefault(name, self.random.uniform(0, every_s))) % every_s
