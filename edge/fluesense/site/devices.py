"""A site's devices: how each is reached, and its quirks."""

import os
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fluesense.config import Seconds, Section
from fluesense.modbus.fields import MAX_READ_REGISTERS
from fluesense.site.words import Endpoint, Order, Parity, Timeout, is_loopback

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

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        if sum(map(bool, (self.tcp, self.rtu_over_tcp, self.serial))) != 1:
            raise ValueError('give one of tcp = "host:port", rtu_over_tcp = "host:port" or serial = "port"')
        if not self.tcp and self.unit == 0:
            raise ValueError("unit = 0 would broadcast to every device of the line; use its number, from 1")
        return self
