"""Reads one device's tags in as few requests as it allows."""

from collections.abc import Callable, Collection
from math import inf

import numpy as np

from fluesense._scan import Decoder
from fluesense.modbus.fields import Field, halves, merge
from fluesense.modbus.messages import ILLEGAL_ADDRESS, ILLEGAL_VALUE, Refused, Request, read_request
from fluesense.site.schema import Site
from fluesense.uptime import uptime_s

DEVICE_FAILURE = 4  # what some devices say to a hole in their map, and others when they are only busy
FAILURES_BEFORE_SPLIT = 3
GATEWAY_CODES = (10, 11)
MERGE_AGAIN_S = 600.0


class Read:
    def __init__(self, span: list[Field], readings: np.ndarray) -> None:
        first = span[0]
        self.span = span
        self.request = read_request(first.table, first.address, max(f.end for f in span) - first.address)
        self.decoder = Decoder(span, first.address, readings)
        self.refusals = 0


class Poller:
    def __init__(self, site: Site, name: str) -> None:
        self.readings = np.full(len(site.tags), np.nan)
        self.refusals: dict[int, str] = {}  # by place, from the last poll
        self._fields = {field.place: field for field in site.fields_of(name).values()}
        self._quirks = site.devices[name].quirks
        self._plans: dict[frozenset[int], list[Read]] = {}
        self._merge_at = inf

    def forget(self) -> None:
        """Between polls, so that a reading is never used twice."""
        self.readings.fill(np.nan)
        self.refusals.clear()

    def poll(self, places: frozenset[int], ask: Callable[[Request], bytes]) -> None:
        """Fills `readings`. A refused tag stays NaN; a LinkError leaves the rest NaN too, and passes on."""
        if uptime_s() > self._merge_at:
            self._plans, self._merge_at = {}, inf
        plan = self._plans.get(places) or self._plans.setdefault(places, self._plan(places))
        step = 0
        while step < len(plan):
            read = plan[step]
            try:
                read.decoder.decode(ask(read.request))
            except Refused as refusal:
                if parts := self._after(refusal, read):
                    plan[step : step + 1] = parts
                    continue
            else:
                if read.refusals:
                    self._merge_at = 0.0  # the device's map has changed, so the cuts may be needless
                read.refusals = 0
            step += 1

    def _plan(self, places: Collection[int]) -> list[Read]:
        spans = merge((self._fields[p] for p in places), self._quirks.max_gap, self._quirks.max_registers)
        return [Read(span, self.readings) for span in spans]

    def _after(self, refusal: Refused, read: Read) -> list[Read]:
        """The smaller reads to try in the place of a refused one, if any."""
        if refusal.code in GATEWAY_CODES:
            raise refusal
        read.refusals += 1
        lasting = refusal.code == DEVICE_FAILURE and read.refusals >= FAILURES_BEFORE_SPLIT
        if (lasting or refusal.code in (ILLEGAL_ADDRESS, ILLEGAL_VALUE)) and (spans := halves(read.span)):
            self._merge_at = min(self._merge_at, uptime_s() + MERGE_AGAIN_S)
            return [Read(span, self.readings) for span in spans]
        for field in read.span:
            self.refusals[field.place] = f"{field.table} address {field.address} is {refusal}"
        return []
