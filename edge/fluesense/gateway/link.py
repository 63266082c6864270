"""One device as the gateway sees it: what is wanted of it, and how it has been answering."""

import logging
from collections.abc import Iterable
from math import inf, isfinite, isnan, nan

import numpy as np

from fluesense.drivers.channel import DeviceChannel, Patience
from fluesense.gateway.cycle import Cycle
from fluesense.gateway.publisher import Publisher
from fluesense.messages import Message, _
from fluesense.site.schema import Site
from fluesense.storage.devices import KnownDevices
from fluesense.uptime import uptime_s

log = logging.getLogger(__name__)

MAX_REST_S = 1.0
REST_SHARE = 0.25  # of the outage so far


class HeartbeatWatch:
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
    def __init__(self, site: Site, tags: list[str], name: str, channel: DeviceChannel, speed: float) -> None:
        self.name = name
        self.device = site.devices[name]
        self.channel = channel
        self._tags = tags
        beat = self.device.heartbeat
        self.heartbeat = HeartbeatWatch(tags.index(beat.tag), beat.within / speed) if beat else None
        self.cycles: dict[Cycle, frozenset[int]] = {}  # with the places that each reads here
        self.wanted: dict[Cycle, int] = {}  # with the number of the scan that waits
        self.writes: dict[Publisher, int] = {}  # with the bits that make it a last, bad block
        self.problems: dict[str, Message] = {}  # of the link as a whole, by kind: "read" or "write"
        self.refusals: dict[str, Message] = {}  # of single tags, by name; replaced whole, never changed
        self.failing_since = inf
        self.visited = 0.0
        self.visit_s = 0.0  # how long the last that succeeded took
        self.polls = self.failures = 0

    @property
    def failing(self) -> bool:
        return isfinite(self.failing_since)

    @property
    def problem(self) -> Message | None:
        return self.problems.get("read") or self.problems.get("write")

    def read(self, places: frozenset[int], patience_s: Patience) -> Message | None:
        """Fills the channel's readings, and says why if the device answered but cannot be believed."""
        channel, heartbeat = self.channel, self.heartbeat
        try:
            channel.read(places, patience_s)
        finally:
            if heartbeat and not heartbeat.beats(channel.readings):
                channel.readings.fill(np.nan)
        if channel.refusals or self.refusals:
            self._note_refusals(places)
        if heartbeat and (cause := channel.refusals.get(heartbeat.place)):
            return _("its heartbeat cannot be read: {cause}", cause=cause)
        return (
            _("its heartbeat has not changed; is the PLC running?") if heartbeat and heartbeat.still else None
        )

    def _note_refusals(self, places: frozenset[int]) -> None:
        read = {self._tags[place] for place in places}
        now = {name: cause for name, cause in self.refusals.items() if name not in read}
        now |= {self._tags[place]: cause for place, cause in self.channel.refusals.items()}
        if new := [name for name in now if name not in self.refusals]:
            others = _(" and {count} more", count=len(new) - 1) if len(new) > 1 else ""
            log.warning(
                _(
                    "device {name}: no reading of tags.{tag}{others}: {cause}",
                    name=self.name,
                    tag=new[0],
                    others=others,
                    cause=now[new[0]],
                )
            )
        elif not now:
            log.info(_("device {name}: every tag is read again", name=self.name))
        self.refusals = now

    def resting(self, now: float) -> bool:
        """A device that has just failed is tried at every scan; one that stays dead, once a second."""
        return now - self.visited < min((self.visited - self.failing_since) * REST_SHARE, MAX_REST_S)

    def report(self, kind: str, problem: Message | None) -> None:
        """Logs when a problem begins and when it ends, not while it lasts."""
        where = {
            "name": self.name,
            "label": self.device.label,
            "do": _("write") if kind == "write" else _("read"),
        }
        self.polls += 1
        if problem:
            self.failures += 1
            if kind not in self.problems:
                log.warning(_("device {name} ({label}): cannot {do}: {problem}", **where, problem=problem))
            self.problems[kind] = problem
        elif self.problems.pop(kind, None):
            log.info(_("device {name} ({label}): can {do} again", **where))


def open_links(site: Site, speed: float = 1.0) -> list[list[Link]]:
    """In groups that must take turns."""
    tags = list(site.tags)
    return [[Link(site, tags, name, line[name], speed) for name in line] for line in site.open()]


def recall(links: Iterable[Link], known: KnownDevices) -> None:
    for link in links:
        link.channel.recall(known.by_endpoint.get(link.device.endpoint, {}))


def learnt_by(links: Iterable[Link]) -> KnownDevices:
    known = KnownDevices()
    for link in links:
        if learnt := link.channel.learnt():
            known.by_endpoint.setdefault(link.device.endpoint, {}).update(learnt)
    return known
