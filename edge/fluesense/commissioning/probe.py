"""What a register would mean in every type and byte order. It only reads."""

from contextlib import suppress

import numpy as np

from fluesense._scan import Decoder
from fluesense.commissioning.tables import as_table
from fluesense.errors import InputError
from fluesense.modbus.fields import ADDRESSES, BIT_TABLES, STRUCT_CODES, WIDTHS, Field, Order, Table
from fluesense.modbus.messages import LinkError, Refused
from fluesense.site.devices import Device
from fluesense.site.lines import client_for
from fluesense.site.tags import ref_of

ALL_ORDERS: tuple[Order, ...] = ("ABCD", "CDAB", "BADC", "DCBA")


def interpretations(data: bytes, kind: str) -> dict[Order, float]:
    """By the gateway's own decoder, so that this is what `run` would see."""
    readings = np.empty(len(ALL_ORDERS))
    Decoder([Field(place, 0, kind, order) for place, order in enumerate(ALL_ORDERS)], 0, readings).decode(
        data
    )
    return dict(zip(ALL_ORDERS, readings.tolist(), strict=True))


def probe(device: Device, table: Table, address: int) -> str:
    where = f"{device.endpoint}, unit {device.unit}, {table} address {address} (ref {ref_of(table, address)})"
    try:
        data = _read_most(device, table, address)
    except Refused as refusal:
        raise InputError(
            f"{where}: {refusal}; check the table, and whether its manual counts from 1"
        ) from None
    except LinkError as error:
        raise InputError(f"{where}: {error}; check the cable, the link's settings and the unit") from None
    if table in BIT_TABLES:
        return f"{where}: {data[0] & 1}"
    rows: list[list[str]] = [["type", *ALL_ORDERS]]
    for kind in STRUCT_CODES:
        if 2 * WIDTHS[kind] <= len(data):
            rows.append([kind, *(_shown(value, kind) for value in interpretations(data, kind).values())])
    bits = ", ".join(str(bit) for bit in range(16) if int.from_bytes(data[:2]) >> bit & 1) or "none"
    return (
        f"{where}\nregisters: {data.hex(' ', 2).upper()}\nbits set in the first: {bits}\n\n{as_table(rows)}"
    )


def _shown(value: float, kind: str) -> str:
    if not np.isfinite(value):
        return "not a number"
    return f"{value:.7g}" if kind == "float32" else f"{value:.15g}"


def _read_most(device: Device, table: Table, address: int) -> bytes:
    """Four registers, or fewer where the device's map ends."""
    wider = [] if table in BIT_TABLES else [count for count in (4, 2) if address + count <= ADDRESSES]
    with client_for([device]) as client:
        for count in wider:
            with suppress(Refused):
                return client.read(device.unit, table, address, count)
        return client.read(device.unit, table, address, 1)
