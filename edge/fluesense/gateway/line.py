"""A connection or a serial port, and the thread that takes its devices in turn."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np

from fluesense.gateway.cycle import Cycle
from fluesense.gateway.link import Link
from fluesense.gateway.station import Station
from fluesense.modbus.messages import LinkError, Refused, Request, write_request
from fluesense.site.lines import client_for
from fluesense.uptime import uptime_s

log = logging.getLogger(__name__)

LEAST_WAIT_S = 0.02
USUAL_TIMES = 3  # a device that was answering gets at least this many times what it last took

Deliver = Callable[[Link, dict[Cycle, int]], None]


class Line:
    """`lock` guards each link's `wanted` and `writes`, and is never held while waiting for a device."""

    def __init__(self, links: list[Link], lock: threading.Lock, deliver: Deliver) -> None:
        self.links = links
        self.work = threading.Condition(lock)
        self.closing = False
        self.thread = threading.Thread(target=self._run, name=f"line {links[0].name}", daemon=True)
        self._deliver = deliver
        self._client = client_for([link.device for link in links])

    def _run(self) -> None:
        with self._client:
            while link := self._next():
                self._visit(link)

    def _next(self) -> Link | None:
        with self.work:
            while not (busy := [link for link in self.links if link.wanted or link.writes]):
                if self.closing:
                    return None
                self.work.wait()
            return min(busy, key=lambda link: (link.failing, link.visited))

    def _visit(self, link: Link) -> None:
        started = uptime_s()
        resting = link.failing and (link.resting(started) or self._patience_s(link) < LEAST_WAIT_S)
        with self.work:
            wanted, link.wanted = link.wanted, {}
            places = [link.cycles[cycle] for cycle in wanted if cycle in link.cycles]
        answered = True
        if places and not resting:
            answered = self._attempt(link, "read", partial(self._read, link, places))
        with self.work:
            self._deliver(link, wanted)
            link.poller.forget()
            writes, link.writes = link.writes, {}
        if resting:
            writes = {station: last for station, last in writes.items() if last}
        if writes:
            answered &= self._attempt(link, "write", partial(self._write, link, writes))
        if not resting:
            link.visited = started
            link.failing_since = inf if answered else min(link.failing_since, started)
            link.visit_s = uptime_s() - started if answered else link.visit_s

    def _attempt(self, link: Link, kind: str, work: Callable[[], str | None]) -> bool:
        """Whether the device answered, if only to refuse."""
        try:
            link.report(kind, work())
            return True
        except LinkError as error:
            link.report(kind, str(error))
        except Exception as error:
            log.exception("device %s: unforeseen fault; connecting again", link.name)
            link.report(kind, repr(error))
            self._client.close(abandon=True)
        return False

    def _read(self, link: Link, places: list[frozenset[int]]) -> str | None:
        poller = link.poller
        try:
            poller.poll(places[0].union(*places[1:]) if places[1:] else places[0], partial(self._ask, link))
        finally:
            if link.pulse and not link.pulse.beats(poller.readings):
                poller.readings.fill(np.nan)
        still = link.pulse and link.pulse.still
        stopped = "its heartbeat has not changed; is the PLC running?" if still else None
        return next(iter(poller.refusals.values()), stopped)

    def _write(self, link: Link, writes: dict[Station, int]) -> str | None:
        problem = None
        for station, last in writes.items():
            assert station.entry.write
            with self.work:
                if station.shadow and not last:
                    continue
                withdrawal = last or station.withdrawal()
                data = station.block.registers(station.written_order, withdrawal)
                send_by = None if withdrawal else station.expires
            try:
                self._ask(link, write_request(station.entry.write.where[1], data), send_by)
                station.may_be_good_in_plc = not last
            except Refused as refusal:
                problem = f"the block of {station.name}: {refusal}"
        return problem

    def _ask(self, link: Link, request: Request, send_by: float | None = None) -> bytes:
        started = uptime_s()
        timeout_s = link.device.timeout
        if len(self.links) > 1:
            least_s = LEAST_WAIT_S if link.failing else max(LEAST_WAIT_S, USUAL_TIMES * link.request_s)
            timeout_s = min(timeout_s, max(self._patience_s(link), least_s))
        data = self._client.ask(link.device.unit, request, timeout_s, send_by)
        link.request_s = uptime_s() - started
        return data

    def _patience_s(self, link: Link) -> float:
        """How long this device may hold the line before a live one would miss its period."""
        others = [other for other in self.links if other is not link and not other.failing]
        deadlines = [cycle.deadline for other in others for cycle in other.cycles]
        left_s = min(deadlines, default=inf) - uptime_s()
        if waiting := [other.visit_s for other in others if other.wanted or other.writes]:
            return (left_s - 2 * sum(waiting)) / 2
        return inf if self.closing else left_s
