"""The schedule: opens each period's scan, and closes it when its readings are in or its time is up."""

import threading
from collections.abc import Callable

from fluesense.gateway.clock import Clock
from fluesense.gateway.cycle import Cycle
from fluesense.gateway.line import Line
from fluesense.gateway.link import Link, open_links
from fluesense.gateway.polls import assign_tags
from fluesense.gateway.publisher import SHADOW, STOPPED, Publisher
from fluesense.messages import Message
from fluesense.model.sensor import Sensor
from fluesense.site.details import source_digests
from fluesense.site.schema import Site
from fluesense.storage.layout import Scan
from fluesense.uptime import uptime_s

LONGEST_SLEEP_S = 1.0  # so that `alive_at` moves even at hourly periods


class Engine:
    """Scans run under `lock`, in the thread of the line that brought their last reading."""

    def __init__(self, site: Site, sensors: dict[str, Sensor], clock: Clock) -> None:
        self.site, self.clock = site, clock
        self.lock = threading.Lock()
        self.sources = source_digests(site, clock.speed)
        self.publishers = {name: Publisher(site, name, sensor) for name, sensor in sensors.items()}
        lines = open_links(site, clock.speed)
        self.lines = [Line(links, self.lock, self._deliver) for links in lines]
        links = {link.name: link for line in lines for link in line}
        self.links = {name: links[name] for name in site.devices}
        self.cycles: dict[float, Cycle] = {}
        self.listeners: list[Callable[[Cycle, Scan], None]] = []  # called under the lock, so be quick
        self.alive_at = uptime_s()
        self._line_of = {link.name: line for line in self.lines for link in line.links}
        self._sleep = threading.Condition(self.lock)
        self._stopping = False
        self._scheduler = threading.Thread(target=self._run, name="scheduler", daemon=True)
        self.threads = [*(line.thread for line in self.lines), self._scheduler]
        self._arrange()

    def start(self) -> None:
        self.alive_at = uptime_s()
        for thread in self.threads:
            thread.start()

    def stop(self, wait_s: float) -> None:
        """Every block turns bad, and is written so once. Ends in `wait_s` even if a scan is stuck."""
        give_up = uptime_s() + wait_s
        for publisher in self.publishers.values():
            publisher.stopped = True
        if not self.lock.acquire(timeout=wait_s):
            return
        try:
            self._stopping = True
            self._sleep.notify()
            for publisher in self.publishers.values():
                if publisher.may_be_good_in_plc:
                    self._queue_write(publisher, STOPPED)
            for line in self.lines:
                line.closing = True
                for link in line.links:
                    link.wanted = {}
                line.work.notify()
        finally:
            self.lock.release()
        for thread in self.threads:
            thread.join(max(give_up - uptime_s(), 0))

    def why_unread(self, tag: str) -> Message | None:
        """Why one of the site's tags had no reading in its last poll, if so. It takes no lock."""
        link = self.links[self.site.tags[tag].device]
        return link.problems.get("read") or link.refusals.get(tag)

    def put_in_shadow(self, publisher: Publisher) -> None:
        with self.lock:
            publisher.shadow = True
            self._queue_write(publisher, SHADOW)

    def between_scans(self, action: Callable[[], None], publisher: Publisher) -> None:
        """Runs `action` under the lock, now or as soon as the publisher's scan in progress has closed."""
        with self.lock:
            cycle = self.cycles[publisher.period_s]
            if cycle.awaited:
                cycle.when_closed.append(action)
            else:
                action()

    def swap(self, publisher: Publisher, sensor: Sensor, time_s: float | None) -> None:
        """Only `between_scans`."""
        publisher.install(sensor, time_s)
        self._arrange()
        self._sleep.notify()

    def _arrange(self) -> None:
        periods = {publisher.period_s for publisher in self.publishers.values()}
        self.cycles = {
            period_s: self.cycles.get(period_s) or Cycle(period_s, self.clock, len(self.site.tags))
            for period_s in sorted(periods)
        }
        assign_tags(self.site, self.sources, list(self.publishers.values()), self.cycles, self.links)

    def _run(self) -> None:
        with self._sleep:
            while not self._stopping:
                now = self.alive_at = uptime_s()
                for cycle in self.cycles.values():
                    if cycle.awaited and cycle.deadline <= now:
                        cycle.awaited.clear()
                        self._advance(cycle)
                for cycle in self.cycles.values():
                    if cycle.deadline <= now:
                        self._open(cycle, now)
                soonest = min(cycle.deadline for cycle in self.cycles.values())
                self._sleep.wait(min(soonest - uptime_s(), LONGEST_SLEEP_S))

    def _open(self, cycle: Cycle, now: float) -> None:
        cycle.open(now)
        for name in cycle.awaited:
            self.links[name].wanted[cycle] = cycle.number
            self._line_of[name].work.notify()

    def _deliver(self, link: Link, wanted: dict[Cycle, int]) -> None:
        for cycle, number in wanted.items():
            if number == cycle.number and link.name in cycle.awaited and not self._stopping:
                if (places := cycle.places.get(link.name)) is not None:
                    cycle.readings[places] = link.channel.readings[places]
                cycle.awaited.remove(link.name)
                self._advance(cycle)

    def _advance(self, cycle: Cycle) -> None:
        for publisher in cycle.scan_ready():
            if publisher.may_be_good_in_plc:  # a shadow owes one bad block until the PLC has taken it
                self._queue_write(publisher, SHADOW * publisher.shadow)
        if not cycle.awaited:
            scan = cycle.record()
            for listener in self.listeners:
                listener(cycle, scan)
            while cycle.when_closed:
                cycle.when_closed.pop(0)()

    def _queue_write(self, publisher: Publisher, last: int) -> None:
        if write := publisher.entry.write:
            self.links[write.device].writes[publisher] = last
            self._line_of[write.device].work.notify()
