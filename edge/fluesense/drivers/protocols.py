"""The drivers. A new protocol is a package beside `modbus`, and one more entry here."""

from difflib import get_close_matches
from typing import Any

from fluesense.drivers.driver import Driver
from fluesense.drivers.modbus.driver import ModbusDriver
from fluesense.drivers.modbus.served import ServerKeys
from fluesense.drivers.opcua.driver import OpcUaDriver

__all__ = ["DRIVERS", "ServerKeys", "driver_of"]

DRIVERS: tuple[Driver, ...] = (ModbusDriver(), OpcUaDriver())


def driver_of(device: Any) -> Driver:
    """For a device's keys, or its table as it was typed. A misspelt link goes to the driver that knows it."""
    for driver in DRIVERS:
        if isinstance(device, driver.DEVICE):
            return driver
    typed = list(device) if isinstance(device, dict) else []
    for likeness in (1.0, 0.7):
        for driver in DRIVERS:
            if any(get_close_matches(key, typed, 1, likeness) for key in driver.LINK_KEYS):
                return driver
    return DRIVERS[0]
