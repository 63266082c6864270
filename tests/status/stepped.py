"""A gateway whose clock a test turns, so that hours pass in a moment. Only its links are left out."""

import numpy as np

from fluesense.gateway.service import Gateway
from fluesense.site.schema import Status, load_site
from fluesense.status.facts import health_of, state_of
from fluesense.status.past import Past
from fluesense.status.server import StatusServer
from fluesense.uptime import uptime_s

FLUSH_SCANS = 1000


class Stepped:
    def __init__(self, path, time_s):
        self.path, self.time_s, self.gateway = path, time_s, None
        self.start()

    def start(self):
        """As after a kill, unless `stop` came first."""
        if self.gateway:
            self.close()
        self.gateway = gateway = Gateway(load_site(self.path))
        gateway.engine.clock.plant_time_s = lambda instant=None: self.time_s
        gateway._persistence.resume()
        gateway._watches.resume()
        (self._cycle,) = gateway.engine.cycles.values()
        self.feed, self._recorder = gateway.feed, gateway._persistence._recorder

    def scan(self, readings):
        """Gives each sensor's published output. A tag that is not given has no reading."""
        engine, cycle = self.gateway.engine, self._cycle
        cycle.open(0.0 if cycle.number >= 0 else engine.alive_at + 3600)  # so that no scan is ever late
        cycle.started = uptime_s()
        cycle.readings[:] = [readings.get(tag, np.nan) for tag in engine.site.tags]
        cycle.awaited.clear()
        engine._advance(cycle)
        self.time_s += cycle.period_s
        if len(self._recorder.waiting) >= FLUSH_SCANS:
            self._recorder.flush()
        return {name: publisher.block.output for name, publisher in engine.publishers.items()}

    def hold(self, minutes, **readings):
        for _ in range(round(60 * minutes / self._cycle.period_s)):
            self.scan(readings)
        self._recorder.flush()

    def stop(self):
        self.gateway._tell_stop()
        self.close()

    def close(self):
        self._recorder.flush()
        self._recorder.close()

    def card(self, language="en"):
        return state_of(self.feed, language)["sensors"][0]

    def health(self):
        return health_of(self.feed)

    def events(self, since_s=0):
        return Past(self.feed).events([], since_s, self.time_s + 1, "en")["events"][::-1]

    def totals(self, name, since_s):
        return Past(self.feed).trends([name], since_s, self.time_s)["sensors"][name]["totals"]

    def served(self):
        return StatusServer(Status(port=0), self.feed, self.path.stem)
