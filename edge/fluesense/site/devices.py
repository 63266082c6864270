"""A site's devices: how each is reached, and its quirks."""

import os
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fluesense.config import Seconds, Section
from fluesense.modbus.client import Client, Pacing
from fluesense.modbus.fields import MAX_READ_REGISTERS
from fluesense.modbus.streams import SerialStream, SocketStream, Stream
from fluesense.site.words import Endpoint, Order, Parity, Timeout, is_loopback

# Modbus over Serial Line V1.02, section 2.5.1.1.
BITS_PER_BYTE = 11
SILENCE_BYTES = 3.5
LEAST_SILENCE_S = 0.00175
# A serial server's own line runs at a speed that we do not know; this is the silence at 9600 baud.
TUNNEL_SILENCE_S = 0.004

Pause = Annotated[Seconds, Field(le=10)]


class Quirks(Section):
    max_registers: Annotated[int, Field(ge=1, le=MAX_READ_REGISTERS)] = MAX_READ_REGISTERS
    max_gap: Annotated[int, Field(ge=0, le=MAX_READ_REGISTERS)] = 32
    pause_after_connect: Pause = 0.0
    pause_between_requests: Pause = 0.0
    reconnect_each_request: bool = False
    one_connection: bool = False


class Heartbeat(Section):
    tag: str
    within: Annotated[Seconds, Field(gt=0)] = 5.0


class Device(Section):
    tcp: Endpoint | None = None
    rtu_over_tcp: Endpoint | None = None
    serial: Annotated[str, Field(min_length=1)] | None = None
    baud: Annotated[int, Field(ge=50, le=4_000_000)] = 9600
    parity: Parity = "N"
    stop_bits: Literal[1, 2] = 1
    unit: Annotated[int, Field(ge=0, le=255)] = 1
    timeout: Timeout = 1.0
    order: Order = "ABCD"
    heartbeat: Heartbeat | None = None
    quirks: Quirks = Quirks()

    @property
    def endpoint(self) -> str:
        if not (socket := self.tcp or self.rtu_over_tcp):
            return str(self.serial)
        return f"[{socket[0]}]:{socket[1]}" if ":" in socket[0] else f"{socket[0]}:{socket[1]}"

    @property
    def wire(self) -> str:
        """The same for two names of one serial port."""
        if not self.serial:
            return self.endpoint
        return os.path.realpath(self.serial) if self.serial.startswith("/") else self.serial.upper()

    @property
    def on_this_machine(self) -> bool:
        socket = self.tcp or self.rtu_over_tcp
        return is_loopback(socket[0]) if socket else self.wire.startswith("/dev/pts/")

    def open(self, timeout_s: float) -> Stream:
        if socket := self.tcp or self.rtu_over_tcp:
            return SocketStream(*socket, timeout_s)
        return SerialStream(self.endpoint, self.baud, self.parity, self.stop_bits, timeout_s)

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        if sum(map(bool, (self.tcp, self.rtu_over_tcp, self.serial))) != 1:
            raise ValueError('give one of tcp = "host:port", rtu_over_tcp = "host:port" or serial = "port"')
        if not self.tcp and self.unit == 0:
            raise ValueError("unit = 0 would broadcast to every device of the line; use its number, from 1")
        return self


def client_for(devices: list[Device]) -> Client:
    """One client for the devices of one line, as patient as the most demanding of them needs."""
    first, quirks = devices[0], [device.quirks for device in devices]
    byte_s = BITS_PER_BYTE / first.baud if first.serial else 0.0
    silence_s = max(SILENCE_BYTES * byte_s, LEAST_SILENCE_S) if first.serial else TUNNEL_SILENCE_S
    pacing = Pacing(
        after_connect_s=max(quirk.pause_after_connect for quirk in quirks),
        between_requests_s=max(0.0 if first.tcp else silence_s, *(q.pause_between_requests for q in quirks)),
        byte_s=byte_s,
        reconnect_each_request=any(quirk.reconnect_each_request for quirk in quirks),
        shared=bool(first.serial) or len(devices) > 1,
    )
    return Client(first.open, not first.tcp, pacing, first.timeout)


def lines_of(devices: dict[str, Device]) -> list[dict[str, Device]]:
    """Devices that must take turns. A Modbus TCP unit has its own connection, unless its gateway has one."""
    single = {device.wire for device in devices.values() if device.quirks.one_connection or not device.tcp}
    lines: dict[tuple[str, int | None], dict[str, Device]] = {}
    for name, device in devices.items():
        lines.setdefault((device.wire, None if device.wire in single else device.unit), {})[name] = device
    return list(lines.values())
