"""Recent samples of every sensor, in rings of a fixed size."""

import threading
from collections.abc import Sequence

import numpy as np

from fluesense._scan import Grade
from fluesense.status.feed import SensorState

SPANS_S = (600, 7200, 86400)
POINTS = 600
FIELDS = ("age_s", "value", "lower", "upper", "analyser", "advice", "flow", "grade", "bits")


class Ring:
    """A point is the last sample of its step, with the worst grade and all the reasons of that step."""

    def __init__(self, span_s: float, sensors: int) -> None:
        self.span_s = span_s
        self.times_s = np.full(POINTS, -np.inf)
        self.points = np.zeros((POINTS, sensors, len(FIELDS) - 1), np.float32)
        self._step = self._place = -1

    def add(self, now_s: float, sample: np.ndarray) -> None:
        step = int(now_s * POINTS / self.span_s)
        if step == self._step:
            earlier, sample = self.points[self._place], sample.copy()
            sample[:, -2] = np.minimum(sample[:, -2], earlier[:, -2])
            sample[:, -1] = sample[:, -1].astype(int) | earlier[:, -1].astype(int)
        else:
            self._step, self._place = step, (self._place + 1) % POINTS
        self.times_s[self._place], self.points[self._place] = now_s, sample

    def read(self, now_s: float, places: Sequence[int]) -> np.ndarray:
        order = np.roll(np.arange(POINTS), -self._place - 1)
        order = order[now_s - self.times_s[order] <= self.span_s]
        rows = np.empty((len(places), len(order), len(FIELDS)), "<f4")
        rows[..., 0] = now_s - self.times_s[order]
        rows[..., 1:] = self.points[np.ix_(order, np.array(places, int))].swapaxes(0, 1)
        return rows


class Trends:
    def __init__(self, sensors: int) -> None:
        self.sensors = sensors
        self._rings = {span_s: Ring(span_s, sensors) for span_s in SPANS_S}
        self._counts = np.zeros((sensors, len(Grade)), int)
        self._lock = threading.Lock()

    def add(self, now_s: float, states: Sequence[SensorState]) -> None:
        sample = np.array([_numbers(state) for state in states], np.float32).reshape(-1, len(FIELDS) - 1)
        counts = np.array([state.counts for state in states], int).reshape(self._counts.shape)
        # A bad scan between two samples must leave its mark too.
        seen = np.where(counts > self._counts, np.arange(len(Grade)), Grade.GOOD)
        sample[:, -2] = np.minimum(sample[:, -2], seen.min(axis=1))
        self._counts = counts
        with self._lock:
            for ring in self._rings.values():
                ring.add(now_s, sample)

    def read(self, now_s: float, span_s: int, places: Sequence[int]) -> np.ndarray:
        """Sensors x points x FIELDS, the oldest first, as little-endian float32."""
        with self._lock:
            return self._rings[span_s].read(now_s, places)


def _numbers(state: SensorState) -> tuple[float | None, ...]:
    out = state.output
    return *state.estimate, state.reading, out.advice, out.flow, out.grade, out.bits
