"""One device as the gateway sees it: what is wanted of it, and how it has been answering."""

import logging
from math import inf, isfinite, isnan, nan

import numpy as np

from fluesense.gateway.cycle import Cycle
from fluesense.gateway.poller import Poller
from fluesense.gateway.station import Station
from fluesense.site.schema import Site
from fluesense.uptime import uptime_s

log = logging.getLogger(__name__)

MAX_REST_S = 1.0
REST_SHARE = 0.25  # of the outage so far


class Pulse:
    """A register that the PLC's program keeps changing. A stopped PLC still answers, with old numbers."""

    def __init__(self, place: int, within_s: float) -> None:
        self.place = place
        self._within_s = within_s
        self._last = nan
        self._changed = -inf
        self.still = False  # a first reading shows no beat, but no fault either

    def beats(self, readings: np.ndarray) -> bool:
        """Not until it has been seen to change, also after an outage, in which the PLC may have stopped."""
        reading, now = float(readings[self.place]), uptime_s()
        if isnan(reading):
            self._changed = -inf
        elif reading != self._last and not isnan(self._last):
            self._changed = now
        beating = now - self._changed <= self._within_s
        self.still = not beating and not isnan(self._last)
        self._last = reading
        return beating


class Link:
    def __init__(self, site: Site, name: str, speed: float) -> None:
        self.name = name
        self.device = site.devices[name]
        self.poller = Poller(site, name)
        beat = self.device.heartbeat
        self.pulse = Pulse(list(site.tags).index(beat.tag), beat.within / speed) if beat else None
        self.cycles: dict[Cycle, frozenset[int]] = {}  # with the places that each reads here
        self.wanted: dict[Cycle, int] = {}  # with the number of the scan that waits
        self.writes: dict[Station, int] = {}  # with the bits that make it a last, bad block
        self.problems: dict[str, str] = {}  # by kind: "read" or "write"
        self.failing_since = inf
        self.visited = 0.0
        self.request_s = self.visit_s = 0.0  # how long the last that succeeded took
        self.polls = self.failures = 0

    @property
    def failing(self) -> bool:
        return isfinite(self.failing_since)

    @property
    def problem(self) -> str | None:
        return "; ".join(dict.fromkeys(self.problems.copy().values())) or None

    def resting(self, now: float) -> bool:
        """A device that has just failed is tried at every scan; one that stays dead, once a second."""
        return now - self.visited < min((self.visited - self.failing_since) * REST_SHARE, MAX_REST_S)

    def report(self, kind: str, problem: str | None) -> None:
        """Logs when a problem begins and when it ends, not while it lasts."""
        where = (self.name, self.device.endpoint, self.device.unit, kind)
        self.polls += 1
        if problem:
            self.failures += 1
            if kind not in self.problems:
                log.warning("device %s (%s, unit %d): cannot %s: %s", *where, problem)
            self.problems[kind] = problem
        elif self.problems.pop(kind, None):
            log.info("device %s (%s, unit %d): can %s again", *where)
