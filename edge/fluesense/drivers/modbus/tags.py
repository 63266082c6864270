"""A site's tags and write blocks: where in which device."""

import struct
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from fluesense._scan import BLOCK_REGISTERS
from fluesense.config import Section
from fluesense.drivers.block import BlockMember, Order
from fluesense.drivers.keys import Extent, TagKeys, WriteKeys
from fluesense.drivers.modbus import fields
from fluesense.drivers.modbus.devices import ModbusDevice
from fluesense.drivers.modbus.words import Address, Table, Type
from fluesense.drivers.words import AnyOrder, Whole
from fluesense.messages import Message, Template, _

MAX_SHARED_NOTES = 5
LIKE_REFERENCES = range(30_001, 50_000)
REF_DIGITS: dict[fields.Table, str] = {"coil": "0", "discrete": "1", "input": "3", "holding": "4"}
_REF_TABLES = {digit: table for table, digit in REF_DIGITS.items()}

NO_TABLE = Template("ref = {ref!r} names no table; write it in full (40001), or add `table`")
NO_REFERENCE = Template(
    'ref = {ref!r}: references start at "00001" (coil), 10001 (discrete), 30001 (input) or 40001 '
    "(holding); for a 0-based number, write `address` instead"
)
PAST_THE_END = Template("{width} registers from address {start} end past 65535; move it down")
ADDRESS_OR_REF = Template("give either `address` (0-based) or `ref` (such as 40001)")
NO_TYPE = Template('say what the register holds, such as type = "float32" or "int16", or bit = 0')
NOT_HOLDING = Template("the {table} table cannot take a block; use holding registers")
LIKE_A_REFERENCE = Template(
    "{place}.address = {address} counts from 0, as on the wire; if the device's manual counts from 30001 "
    "or 40001, write ref = {address}"
)
SHARED = Template("tags.{name} and tags.{other} both read {table} address {start} of {device}")
ADDRESSES = Template("addresses {first} to {last}")


def ref_of(table: fields.Table, address: int) -> str:
    return f"{REF_DIGITS[table]}{address + 1:0{4 if address < 9999 else 5}}"


def member_at(start: int, block: int, member: BlockMember) -> tuple[int, str]:
    address = start + block * BLOCK_REGISTERS + member.offset
    return address, ref_of("holding", address)


def locate(ref: object, table: fields.Table | None) -> tuple[fields.Table, int]:
    """The table and the 0-based address of a Modicon reference: 40001, 400001, "4x0001" or "00001"."""
    text = str(ref).strip().lower()
    if text[1:2] == "x" and text[0] in "134":
        text = text[0] + text[2:].zfill(5)
    if text.isdecimal() and len(text) < 5:
        if table is None:
            raise ValueError(NO_TABLE(ref=ref))
        text = REF_DIGITS[table] + text.zfill(4)
    known = text.isdecimal() and len(text) <= 6 and text[0] in _REF_TABLES
    if not known or not 1 <= int(text[1:]) <= fields.ADDRESSES:
        raise ValueError(NO_REFERENCE(ref=ref))
    if table not in (None, named := _REF_TABLES[text[0]]):
        raise ValueError(
            _(
                "ref = {ref!r} is in the {named} table, but table = {table!r}; remove one",
                ref=ref,
                named=named,
                table=table,
            )
        )
    return named, int(text[1:]) - 1


def span(space: object, start: int, width: int) -> Extent:
    if start + width > fields.ADDRESSES:
        raise ValueError(PAST_THE_END(width=width, start=start))
    return Extent(space, start, start + width, ADDRESSES(first=start, last=start + width - 1))


class Location(Section):
    address: Address | None = None
    ref: Any = None
    table: Table | None = None

    @property
    def where(self) -> tuple[fields.Table, int]:
        if self.address is None:
            return locate(self.ref, self.table)
        return self.table or "holding", self.address

    def _check_room(self, width: int) -> None:
        span(None, self.where[1], width)

    def _extent(self, device: ModbusDevice, width: int) -> Extent:
        table, start = self.where
        return span((device.wire, device.unit, table), start, width)

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if (self.address is None) == (self.ref is None):
            raise ValueError(ADDRESS_OR_REF())
        self._check_room(1)
        return self


class ModbusWrite(Location, WriteKeys):
    @property
    def start(self) -> str:
        return str(self.where[1])

    def float_order(self, device: ModbusDevice, of_sensor: Order | None) -> Order:
        return self.order or of_sensor or device.order

    def extents(self, device: ModbusDevice, blocks: int) -> Iterable[Extent]:
        return [self._extent(device, blocks * BLOCK_REGISTERS)]

    def locate(self, block: int, member: BlockMember) -> tuple[int, str]:
        return member_at(self.where[1], block, member)

    @model_validator(mode="after")
    def _check_block(self) -> Self:
        if self.where[0] != "holding":
            raise ValueError(NOT_HOLDING(table=self.where[0]))
        self._check_room(BLOCK_REGISTERS)
        return self


class ModbusTag(Location, TagKeys):
    order: AnyOrder | None = None
    type: Type | None = None
    bit: Annotated[Whole, Field(ge=0)] | None = None

    @property
    def wire_type(self) -> str:
        if self.where[0] in fields.BIT_TABLES:
            return "bool"
        return "uint16" if self.type in (None, "bool") else str(self.type)

    def field(self, place: int, device_order: Order) -> fields.Field:
        table, address = self.where
        order = self.order or device_order
        return fields.Field(
            place, address, self.wire_type, order, table, self.bit, self.scale, self.offset, self._patterns()
        )

    @property
    def place(self) -> dict[str, Any]:
        return dict(zip(("table", "address"), self.where, strict=True))

    def source(self, device: ModbusDevice) -> tuple[object, ...]:
        return device.unit, self.field(0, device.order)[1:]

    def extent(self, device: ModbusDevice) -> Extent:
        return self._extent(device, fields.WIDTHS[self.wire_type])

    def _patterns(self) -> tuple[int, ...]:
        kind = self.wire_type
        bits = 16 * fields.WIDTHS[kind]
        if self.sentinels is None:
            return (1 << bits - 1,) if kind.startswith("int") else ()
        patterns = []
        for sentinel in self.sentinels:
            try:
                packed = struct.pack(">" + fields.STRUCT_CODES[kind], sentinel) if "float" in kind else None
            except OverflowError:
                packed = None
            if packed:
                patterns.append(int.from_bytes(packed))
            elif (
                "float" not in kind and sentinel == int(sentinel) and -(1 << bits - 1) <= sentinel < 1 << bits
            ):
                patterns.append(int(sentinel) % (1 << bits))  # 0x8000 and -32768 are the same register
            else:
                raise ValueError(
                    _(
                        "sentinel {sentinel} is no {kind}; give the raw number, before `scale`",
                        sentinel=sentinel,
                        kind=kind,
                    )
                )
        return tuple(patterns)

    @model_validator(mode="after")
    def _check_type(self) -> Self:
        table = self.where[0]
        if table in fields.BIT_TABLES:
            if self.type not in (None, "bool") or self.bit is not None:
                raise ValueError(
                    _("the {table} table holds single bits; remove `type` and `bit`", table=table)
                )
        elif self.bit is None and self.type in (None, "bool"):
            raise ValueError(NO_TYPE())
        elif self.bit is not None and ("float" in self.wire_type or self.bit >= int(self.wire_type[-2:])):
            raise ValueError(
                _(
                    "a {wire_type} has no bit {bit}; bits of an integer count from 0",
                    wire_type=self.wire_type,
                    bit=self.bit,
                )
            )
        if (self.wire_type == "bool" or self.bit is not None) and self.sentinels:
            raise ValueError(_("a single bit has no sentinels; remove them"))
        self._check_room(fields.WIDTHS[self.wire_type])
        self._patterns()
        return self


def reference_doubts(locations: Mapping[str, Location]) -> list[Message]:
    return [
        LIKE_A_REFERENCE(place=place, address=each.address)
        for place, each in locations.items()
        if (each.address or 0) in LIKE_REFERENCES
    ][:1]


def shared_registers(tags: dict[str, ModbusTag]) -> list[Message]:
    """A line that was copied and not changed, or floats numbered 1, 2, 3."""
    numbers = sorted((tag.device, *tag.where, name) for name, tag in tags.items() if tag.bit is None)
    return [
        SHARED(name=name, other=other, table=table, start=start, device=device)
        for (*space, address, name), (device, table, start, other) in pairwise(numbers)
        if space == [device, table] and start < address + fields.WIDTHS[tags[name].wire_type]
    ][:MAX_SHARED_NOTES]
