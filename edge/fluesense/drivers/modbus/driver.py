"""The Modbus driver. pymodbus is imported only when a device is opened."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fluesense.drivers.channel import DeviceChannel
from fluesense.drivers.driver import Driver, Wiring
from fluesense.drivers.modbus.devices import ModbusDevice
from fluesense.drivers.modbus.tags import Location, ModbusTag, ModbusWrite, reference_doubts, shared_registers
from fluesense.messages import _


class ModbusDriver(Driver):
    LINK_KEYS = ("tcp", "rtu_over_tcp", "serial")
    DEVICE, TAG, WRITE = ModbusDevice, ModbusTag, ModbusWrite

    def probe(
        self, device: ModbusDevice, place: dict[str, Any], in_site: tuple[str, Path] | None
    ) -> tuple[str, list[list[str]]]:
        from fluesense.drivers.modbus.probe import probe

        return probe(device, *Location.model_validate(place).where)

    def open(self, wirings: Mapping[str, Wiring]) -> list[dict[str, DeviceChannel]]:
        from fluesense.drivers.modbus.lines import client_for, lines_of
        from fluesense.drivers.modbus.poller import Poller

        lines: list[dict[str, DeviceChannel]] = []
        for devices in lines_of({name: wiring.device for name, wiring in wirings.items()}):
            client = client_for(list(devices.values()))
            lines.append({name: Poller(wirings[name], client) for name in devices})
        return lines

    def check_together(self, devices: Mapping[str, ModbusDevice]) -> None:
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

    def doubts(self, wirings: Mapping[str, Wiring]) -> list[str]:
        tags = {name: tag for wiring in wirings.values() for name, tag in wiring.tags.items()}
        writes = {
            f"sensors.{name}.write": to for each in wirings.values() for name, to in each.writes.items()
        }
        read = {f"tags.{name}": tag for name, tag in tags.items()}
        return [*reference_doubts(read), *reference_doubts(writes), *shared_registers(tags)]
