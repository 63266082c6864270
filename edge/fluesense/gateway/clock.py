"""The schedule runs on a monotonic clock. Dates serve only to label scans."""

import time

from fluesense.uptime import uptime_s

MAX_SPED_UP_PAUSE_S = 86400.0


class Clock:
    def __init__(self, speed: float = 1.0, latest_scan: tuple[float, float] | None = None) -> None:
        """`latest_scan` is the plant time and the wall time at which an earlier run ended."""
        self.speed = speed
        self._started = uptime_s()
        self._origin_s = time.time()
        if latest_scan:
            pause_s = min((self._origin_s - latest_scan[1]) * speed, MAX_SPED_UP_PAUSE_S)
            self._origin_s = max(self._origin_s, latest_scan[0] + max(pause_s, 0))

    def plant_time_s(self, instant: float | None = None) -> float:
        """Unix time at an `uptime_s` instant. Sped up, it runs ahead, so that history keeps its period."""
        now = uptime_s()
        instant = now if instant is None else instant
        if self.speed == 1:
            return time.time() - (now - instant)
        return self._origin_s + (instant - self._started) * self.speed
