"""A site's Modbus devices: how each is reached, and its quirks."""

import os
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fluesense.config import Seconds, Section
from fluesense.drivers.keys import DeviceKeys
from fluesense.drivers.modbus.fields import MAX_READ_REGISTERS
from fluesense.drivers.modbus.words import Direction, Endpoint, Parity
from fluesense.drivers.words import AnyOrder, is_loopback
from fluesense.messages import _

Pause = Annotated[Seconds, Field(le=10)]


class Quirks(Section):
    max_registers: Annotated[int, Field(ge=1, le=MAX_READ_REGISTERS)] = MAX_READ_REGISTERS
    max_gap: Annotated[int, Field(ge=0, le=MAX_READ_REGISTERS)] = 32
    pause_after_connect: Pause = 0.0
    pause_between_requests: Pause = 0.0
    reconnect_each_request: bool = False
    one_connection: bool = False
    pad_byte: bool = False
    long_length: bool = False
    any_unit: bool = False


class ModbusDevice(DeviceKeys):
    tcp: Endpoint | None = None
    rtu_over_tcp: Endpoint | None = None
    serial: Annotated[str, Field(min_length=1)] | None = None
    baud: Annotated[int, Field(ge=50, le=4_000_000)] = 9600
    parity: Parity = "N"
    stop_bits: Literal[1, 2] = 1
    direction: Direction = "auto"
    unit: Annotated[int, Field(ge=0, le=255)] = 1
    order: AnyOrder = "ABCD"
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

    @property
    def label(self) -> str:
        return _("{endpoint}, unit {unit}", endpoint=self.endpoint, unit=self.unit)

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        if sum(map(bool, (self.tcp, self.rtu_over_tcp, self.serial))) != 1:
            raise ValueError(
                _(
                    'give one of tcp = "host:port", rtu_over_tcp = "host:port", serial = "port" or opcua = '
                    '"URL"'
                )
            )
        if self.direction != "auto" and not self.serial:
            raise ValueError(_("`direction` is for a serial port of this machine; remove it"))
        if not self.tcp and self.unit == 0:
            raise ValueError(
                _("unit = 0 would broadcast to every device of the line; use its number, from 1")
            )
        return self
