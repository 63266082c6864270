"""What a register would mean in every type and byte order. It only reads."""

from contextlib import suppress

import numpy as np

from fluesense.drivers.block import ALL_ORDERS
from fluesense.drivers.failures import LinkError
from fluesense.drivers.modbus.devices import ModbusDevice
from fluesense.drivers.modbus.fields import (
    ADDRESSES,
    BIT_TABLES,
    STRUCT_CODES,
    WIDTHS,
    Table,
    interpretations,
)
from fluesense.drivers.modbus.lines import client_for
from fluesense.drivers.modbus.messages import Refused
from fluesense.drivers.modbus.tags import ref_of
from fluesense.errors import InputError
from fluesense.messages import _


def probe(device: ModbusDevice, table: Table, address: int) -> tuple[str, list[list[str]]]:
    """What the device answered, and a table of its meanings."""
    where = _(
        "{label}, {table} address {address} (ref {ref})",
        label=device.label,
        table=table,
        address=address,
        ref=ref_of(table, address),
    )
    try:
        data = _read_most(device, table, address)
    except Refused as refusal:
        raise InputError(
            _(
                "{where}: {refusal}; check the table, and whether its manual counts from 1",
                where=where,
                refusal=refusal,
            )
        ) from None
    except LinkError as error:
        raise InputError(
            _("{where}: {error}; check the cable, the link's settings and the unit", where=where, error=error)
        ) from None
    if table in BIT_TABLES:
        return _("{place}: {fault}", place=where, fault=data[0] & 1), []
    rows: list[list[str]] = [[_("type"), *ALL_ORDERS]]
    for kind in STRUCT_CODES:
        if 2 * WIDTHS[kind] <= len(data):
            rows.append([kind, *(_shown(value, kind) for value in interpretations(data, kind).values())])
    bits = ", ".join(str(bit) for bit in range(16) if int.from_bytes(data[:2]) >> bit & 1) or _("none")
    return _(
        "{where}\nregisters: {words}\nbits set in the first: {bits}",
        where=where,
        words=data.hex(" ", 2).upper(),
        bits=bits,
    ), rows


def _shown(value: float, kind: str) -> str:
    if not np.isfinite(value):
        return "not a number"
    return f"{value:.7g}" if kind == "float32" else f"{value:.15g}"


def _read_most(device: ModbusDevice, table: Table, address: int) -> bytes:
    """Four registers, or fewer where the device's map ends."""
    wider = [] if table in BIT_TABLES else [count for count in (4, 2) if address + count <= ADDRESSES]
    with client_for([device]) as client:
        for count in wider:
            with suppress(Refused):
                return client.read(device.unit, table, address, count)
        return client.read(device.unit, table, address, 1)
