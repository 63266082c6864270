"""The sensors that share a period, and their scan in progress."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np

from fluesense.gateway.clock import Clock
from fluesense.gateway.publisher import Publisher
from fluesense.site.sides import packed
from fluesense.storage.layout import Layout, Scan

RECENT_SCANS, RECENT_BYTES = 1000, 16_000_000
CLOCK_STEP_S = 1.0


class Cycle:
    def __init__(self, period_s: float, clock: Clock, tag_count: int) -> None:
        self.period_s = period_s
        self.wall_period_s = period_s / clock.speed
        self.readings = np.full(tag_count, np.nan)
        self.publishers: list[Publisher] = []
        self.places: dict[str, np.ndarray] = {}  # of the tags that each device is asked for
        self.layout = Layout(period_s, {}, [])
        self.recorded = np.empty(0, np.intp)  # the places of the layout's tags
        self.recent: deque[Scan] = deque(maxlen=RECENT_SCANS)
        self.when_closed: list[Callable[[], None]] = []
        self.awaited: set[str] = set()
        self.number = -1
        self.started = self.deadline = 0.0
        self.time_s = 0.0
        self._clock = clock
        self._waiting: list[Publisher] = []
        self._first = 0.0
        self._slot = self._missed = 0

    def open(self, now: float) -> None:
        """Begins the scan whose period holds `now`. A reading that does not come in it stays missing."""
        if first := self.number < 0:
            self._first = now
        number = max(int((now - self._first) / self.wall_period_s), self.number + 1)
        self._missed = number - self.number - 1
        self.number = number
        self.started = self._first + number * self.wall_period_s
        self.deadline = self.started + self.wall_period_s
        self._label(first)
        self.readings.fill(np.nan)
        self.awaited = set(self.places)
        self._waiting = self.publishers

    def _label(self, first: bool) -> None:
        """Labels lie one period apart, and follow the date only when that has been set."""
        self._slot += 1 + self._missed
        time_s = self._clock.plant_time_s(self.started)
        if first or abs(self._slot * self.period_s - time_s) > self.period_s + CLOCK_STEP_S:
            self._slot = round(time_s / self.period_s)
            self.recent = deque(maxlen=RECENT_SCANS)  # their labels no longer tell their age
        self.time_s = round(self._slot * self.period_s, 6)

    def scan_ready(self) -> list[Publisher]:
        """Scans the publishers that await no device, and returns them."""
        ready, self._waiting = self._waiting, []
        if self.awaited:
            self._waiting = [
                publisher for publisher in ready if not self.awaited.isdisjoint(publisher.devices)
            ]
            ready = [publisher for publisher in ready if self.awaited.isdisjoint(publisher.devices)]
        for publisher in ready:
            publisher.scan(self.time_s, self._missed, self.started, self.deadline)
        return ready

    def record(self) -> Scan:
        with np.errstate(over="ignore"):
            readings = self.readings[self.recorded].astype(np.float32).tobytes()
        sides = [side for publisher in self.publishers for side in publisher.sides.states.values()]
        records = [block.record() for publisher in self.publishers for block in publisher.blocks]
        outputs = b"".join([packed(sides), *records])
        self.recent.append(scan := Scan(self.layout, self.time_s, time.time(), readings, outputs))
        while len(self.recent) * (len(readings) + len(outputs)) > RECENT_BYTES:
            self.recent.popleft()
        return scan
