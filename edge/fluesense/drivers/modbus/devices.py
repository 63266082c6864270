"""A site's Modbus devices: how each is reached, and its quirks."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from fluesense.config import Seconds, Section
from fluesense.drivers.channel import DeviceChannel
from fluesense.drivers.keys import DeviceKeys, Wiring
from fluesense.drivers.modbus.fields import MAX_READ_REGISTERS
from fluesense.drivers.modbus.tags import Location, ModbusTag, ModbusWrite, reference_doubts, shared_registers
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
    LINK_KEYS = ("tcp", "rtu_over_tcp", "serial")
    TAG, WRITE = ModbusTag, ModbusWrite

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

    def probe(self, place: dict[str, Any], in_site: tuple[str, Path] | None) -> tuple[str, list[list[str]]]:
        from fluesense.drivers.modbus.probe import probe

        return probe(self, *Location.model_validate(place).where)

    @classmethod
    def open(cls, wirings: Mapping[str, Wiring]) -> list[dict[str, DeviceChannel]]:
        from fluesense.drivers.modbus.lines import client_for, lines_of
        from fluesense.drivers.modbus.poller import Poller

        lines: list[dict[str, DeviceChannel]] = []
        for devices in lines_of({name: wiring.device for name, wiring in wirings.items()}):
            client = client_for(list(devices.values()))
            lines.append({name: Poller(wirings[name], client) for name in devices})
        return lines

    @classmethod
    def check_together(cls, devices: Mapping[str, Self]) -> None:
        first_on_wire: dict[str, str] = {}
        for name, device in devices.items():
            first = first_on_wire.setdefault(device.wire, name)
            for key in ("baud", "parity", "stop_bits", "direction") if device.serial else ("tcp",):
                if getattr(device, key) != getattr(devices[first], key):
                    raise ValueError(
                        _(
                            "devices.{name} and devices.{first} share {endpoint} but differ in `{key}`; "
                            "make them the same",
                            name=name,
                            first=first,
                            endpoint=device.endpoint,
                            key=key,
                        )
                    )

    @classmethod
    def doubts(cls, wirings: Mapping[str, Wiring]) -> list[str]:
        tags = {name: tag for wiring in wirings.values() for name, tag in wiring.tags.items()}
        writes = {
            f"sensors.{name}.write": to for each in wirings.values() for name, to in each.writes.items()
        }
        read = {f"tags.{name}": tag for name, tag in tags.items()}
        return [*reference_doubts(read), *reference_doubts(writes), *shared_registers(tags)]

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
