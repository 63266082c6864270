"""A connection or a serial port, and the thread that takes its devices in turn."""

import logging
import threading
from collections.abc import Callable, Iterator
from functools import partial
from math import inf

from fluesense.drivers.channel import Parcel, Patience
from fluesense.drivers.failures import OTHER_FAILURE, LinkError
from fluesense.gateway.cycle import Cycle
from fluesense.gateway.link import Link
from fluesense.gateway.publisher import Publisher
from fluesense.messages import Message, _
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

    def _run(self) -> None:
        try:
            while link := self._next():
                self._visit(link)
        finally:
            for link in self.links:
                link.channel.close()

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
            read = partial(link.read, places[0].union(*places[1:]) if places[1:] else places[0])
            answered = self._attempt(link, "read", read)
        with self.work:
            self._deliver(link, wanted)
            link.channel.forget()
            writes, link.writes = link.writes, {}
        if resting:
            writes = {publisher: last for publisher, last in writes.items() if last}
        if writes:
            answered &= self._attempt(link, "write", partial(self._write, link, writes))
            for publisher in writes:  # those that the device has not answered for
                publisher.write_fault = link.problems["write"]
        if not resting:
            link.visited = started
            link.failing_since = inf if answered else min(link.failing_since, started)
            link.visit_s = uptime_s() - started if answered else link.visit_s

    def _attempt(self, link: Link, kind: str, work: Callable[[Patience], Message | None]) -> bool:
        """Whether the device answered, if only to refuse."""
        try:
            link.report(kind, work(partial(self._timeout_s, link)))
            return True
        except LinkError as error:
            link.report(kind, error.cause)
        except Exception as error:
            log.exception(_("device {name}: unforeseen fault; connecting again", name=link.name))
            link.report(kind, OTHER_FAILURE(detail=repr(error)))
            link.channel.close(abandon=True)
        return False

    def _write(self, link: Link, writes: dict[Publisher, int], patience_s: Patience) -> None:
        """Takes from `writes` each publisher that is dealt with."""
        publishers = {publisher.name: publisher for publisher in writes}

        def parcels() -> Iterator[Parcel]:
            for publisher in publishers.values():
                with self.work:  # as late as may be, so that what leaves is the newest
                    parcel = publisher.parcel(writes[publisher])
                if parcel:
                    yield parcel
                else:
                    del writes[publisher]

        for name, refusal in link.channel.write(parcels(), patience_s):
            last = writes.pop(publisher := publishers[name])
            if refusal and refusal != publisher.write_fault:
                log.warning(
                    _(
                        "sensor {name}: device {link} does not take its block: {refusal}",
                        name=name,
                        link=link.name,
                        refusal=refusal,
                    )
                )
            publisher.write_fault = refusal
            if not refusal:
                publisher.may_be_good_in_plc = not last

    def _timeout_s(self, link: Link) -> float:
        if len(self.links) == 1:
            return link.device.timeout
        usual_s = 0.0 if link.failing else USUAL_TIMES * link.channel.request_s
        return min(link.device.timeout, max(self._patience_s(link), usual_s, LEAST_WAIT_S))

    def _patience_s(self, link: Link) -> float:
        """How long this device may hold the line before a live one would miss its period."""
        others = [other for other in self.links if other is not link and not other.failing]
        deadlines = [cycle.deadline for other in others for cycle in other.cycles]
        left_s = min(deadlines, default=inf) - uptime_s()
        if waiting := [other.visit_s for other in others if other.wanted or other.writes]:
            return (left_s - 2 * sum(waiting)) / 2
        return inf if self.closing else left_s
