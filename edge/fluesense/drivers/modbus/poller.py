"""A Modbus device as a channel. It reads the tags in as few requests as the device allows."""

from collections.abc import Collection, Iterable, Iterator
from math import inf

import numpy as np

from fluesense._scan import BLOCK_REGISTERS, Decoder
from fluesense.drivers.channel import DeviceChannel, Parcel, Patience, Slip
from fluesense.drivers.driver import Wiring
from fluesense.drivers.failures import LinkError
from fluesense.drivers.modbus.client import Client
from fluesense.drivers.modbus.devices import ModbusDevice
from fluesense.drivers.modbus.fields import MAX_WRITE_REGISTERS, WIDTHS, Field, halves, interpretations, merge
from fluesense.drivers.modbus.messages import (
    DEVICE_FAILURE,
    GATEWAY_CODES,
    ILLEGAL_ADDRESS,
    ILLEGAL_VALUE,
    Refused,
    Request,
    read_request,
    write_request,
)
from fluesense.drivers.modbus.tags import ModbusTag, ModbusWrite
from fluesense.messages import Message, Template
from fluesense.uptime import uptime_s

# Some devices say "device failure" to a hole in their map, and others when they are only busy.
FAILURES_BEFORE_SPLIT = 3
MERGE_AGAIN_S = 600.0
WRITE_REGISTERS = MAX_WRITE_REGISTERS // BLOCK_REGISTERS * BLOCK_REGISTERS  # no block is cut in two

AT_ADDRESS = Template("{table} address {address} is {cause}")


class Read:
    def __init__(self, span: list[Field], readings: np.ndarray) -> None:
        first = span[0]
        self.span = span
        self.request = read_request(first.table, first.address, max(f.end for f in span) - first.address)
        self.decoder = Decoder(span, first.address, readings)
        self.refusals = 0


class Poller(DeviceChannel):
    def __init__(self, wiring: Wiring[ModbusDevice, ModbusTag, ModbusWrite], client: Client) -> None:
        super().__init__(wiring.tag_count)
        self._client, self._unit, self._quirks = client, wiring.device.unit, wiring.device.quirks
        fields = (tag.field(wiring.places[name], wiring.device.order) for name, tag in wiring.tags.items())
        self._fields = {field.place: field for field in fields}
        self._starts = {sensor: write.where[1] for sensor, write in wiring.writes.items()}
        self._plans: dict[frozenset[int], list[Read]] = {}
        self._merge_at = inf

    def close(self, abandon: bool = False) -> None:
        self._client.close(abandon)

    def read(self, places: frozenset[int], patience_s: Patience) -> None:
        if uptime_s() > self._merge_at:
            self._plans, self._merge_at = {}, inf
        plan = self._plans.get(places) or self._plans.setdefault(places, self._plan(places))
        step = 0
        while step < len(plan):
            read = plan[step]
            try:
                read.decoder.decode(self._ask(read.request, patience_s))
            except Refused as refusal:
                if parts := self._after(refusal, read):
                    plan[step : step + 1] = parts
                    continue
            else:
                if read.refusals:
                    self._merge_at = 0.0  # the device's map has changed, so the cuts may be needless
                read.refusals = 0
            step += 1

    def write(self, parcels: Iterable[Parcel], patience_s: Patience) -> Iterator[tuple[str, Message | None]]:
        for sensor, registers, send_by in parcels:
            cause = None
            for offset in range(0, len(registers) // 2, WRITE_REGISTERS):
                address = self._starts[sensor] + offset
                request = write_request(address, registers[2 * offset : 2 * (offset + WRITE_REGISTERS)])
                try:
                    self._ask(request, patience_s, send_by)
                except Refused as refusal:
                    if refusal.code in GATEWAY_CODES:
                        raise
                    cause = AT_ADDRESS(table="holding", address=address, cause=refusal.cause)
            yield sensor, cause

    def slips(self, place: int) -> Iterator[Slip]:
        """Another order, or an address that is off by one."""
        field = self._fields[place]
        for shift in (0, -1, 1) if field.type != "bool" and field.bit is None else ():
            try:
                data = self._client.read(self._unit, field.table, field.address + shift, WIDTHS[field.type])
            except (LinkError, ValueError):
                continue
            for order, raw in interpretations(data, field.type).items():
                if (order == field.order) == bool(shift):
                    remedy = f"address = {field.address + shift}" if shift else f'order = "{order}"'
                    yield Slip(remedy, raw * field.scale + field.offset, not shift)

    def _ask(self, request: Request, patience_s: Patience, send_by: float | None = None) -> bytes:
        started = uptime_s()
        data = self._client.ask(self._unit, request, patience_s(), send_by)
        self.request_s = uptime_s() - started
        return data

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
            self.refusals[field.place] = AT_ADDRESS(
                table=field.table, address=field.address, cause=refusal.cause
            )
        return []
