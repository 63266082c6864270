"""A node's value as a reading, and a block's numbers as the values that their nodes take."""

import struct
from math import inf, isfinite
from typing import Any

import numpy as np
from asyncua import ua

from fluesense.drivers.block import BlockMember
from fluesense.drivers.opcua.keys import OpcUaTag
from fluesense.messages import Message, Template

Kind = ua.VariantType
# OPC 10000-4, section 7.38.1: the lower half of a status only adds details, such as a limit that is reached.
STATUS_MASK = 0xFFFF0000
_SIGNED_BITS = {Kind.SByte: 8, Kind.Int16: 16, Kind.Int32: 32, Kind.Int64: 64}
_BITS = _SIGNED_BITS | {Kind.Byte: 8, Kind.UInt16: 16, Kind.UInt32: 32, Kind.UInt64: 64}
_FLOATS = (Kind.Float, Kind.Double)
NUMBERS = frozenset([Kind.Boolean, *_BITS, *_FLOATS])
USUAL_KINDS = {"float32": Kind.Float, "uint16": Kind.UInt16, "int16": Kind.Int16}
_CODES = {"float32": ">f", "uint16": ">H", "int16": ">h"}
_SMALL = {"advice_usable": (Kind.Boolean, Kind.Byte, Kind.SByte), "quality": (Kind.Byte, Kind.SByte)}
_ALTERED = ("GoodClamped", "GoodLocalOverride", "GoodDataIgnored")
_UNSET = (
    "Good",
    "GoodNoData",
    "UncertainInitialValue",
    "BadWaitingForInitialData",
    "BadNoData",
    "BadDataUnavailable",
)

STATUS = Template("its status is {status}")
NO_NUMBER = Template("it holds {kind}, not a number")
IS_ARRAY = Template("it is an array; add `index`")
NO_ELEMENT = Template("it has no element {index}")
NO_BIT = Template("a {kind} has no bit {bit}")
CANNOT_HOLD = Template("a {kind} cannot hold {name}")


def reading_of(data: ua.DataValue, tag: OpcUaTag) -> float | Message:
    """Infinite for a sentinel or a NaN. Even a kind of Good, such as a forced value, is no measurement."""
    if data.StatusCode and data.StatusCode.value & STATUS_MASK:
        return STATUS(status=status_name(data.StatusCode))
    assert data.Value is not None
    raw, kind = data.Value.Value, data.Value.VariantType
    if kind not in NUMBERS or raw is None:
        return NO_NUMBER(kind=kind.name if raw is not None else "Null")
    if tag.index is not None:
        if not isinstance(raw, list) or tag.index >= len(raw):
            return NO_ELEMENT(index=tag.index)
        raw = raw[tag.index]
    if isinstance(raw, list):
        return IS_ARRAY()
    if tag.bit is not None:
        if tag.bit >= _BITS.get(kind, 0):
            return NO_BIT(kind=kind.name, bit=tag.bit)
        raw = raw >> tag.bit & 1
    elif _is_sentinel(raw, kind, tag.sentinels):
        return inf
    reading = raw * tag.scale + tag.offset
    return reading if isfinite(reading) else inf


def _is_sentinel(raw: Any, kind: ua.VariantType, sentinels: list[int | float] | None) -> bool:
    if sentinels is None:
        return kind in _SIGNED_BITS and raw == -(1 << _SIGNED_BITS[kind] - 1)
    if kind in _BITS:  # 0x8000 and -32768 are the same word
        return any(raw - sentinel in (0, 1 << _BITS[kind], -1 << _BITS[kind]) for sentinel in sentinels)
    with np.errstate(over="ignore"):
        return raw in np.array(sentinels, np.float32 if kind == Kind.Float else float).tolist()


def status_name(status: ua.StatusCode) -> str:
    code = status.value & STATUS_MASK
    return ua.status_codes.code_to_name_doc.get(code, [f"0x{code:08X}"])[0]


def is_taken(status: ua.StatusCode) -> bool:
    """Of a write. Most kinds of Good only add a remark, such as that it is still on its way to the PLC."""
    return status.is_good() and status_name(status) not in _ALTERED


def has_no_value_yet(data: ua.DataValue) -> bool:
    """Of an empty reply. Under any other status the node has a value, which we cannot see."""
    return status_name(data.StatusCode or ua.StatusCode()) in _UNSET


def words_for(registers: bytes, kind: ua.VariantType) -> ua.Variant | Message:
    """For an array node. A PLC's INT holds a register as its WORD does."""
    if _BITS.get(kind, 0) < 16:
        return CANNOT_HOLD(kind=kind.name, name="UInt16")
    return ua.Variant(np.frombuffer(registers, ">i2" if kind == Kind.Int16 else ">u2").tolist(), kind)


def number_of(block: bytes, member: BlockMember) -> Any:
    return struct.unpack_from(_CODES[member.type], block, 2 * member.offset)[0]


def scalar_for(block: bytes, member: BlockMember, kind: ua.VariantType) -> ua.Variant | Message:
    """Never rounded or clipped to fit."""
    number = number_of(block, member)
    if kind in _FLOATS:
        return ua.Variant(float(number), kind)
    if kind in _SMALL.get(member.name, ()):
        return ua.Variant(bool(number) if kind == Kind.Boolean else number, kind)
    if member.type != "float32" and _BITS.get(kind) == 16:
        return ua.Variant(number_of(block, member._replace(type=kind.name.lower())), kind)
    if (
        member.type != "float32"
        and _BITS.get(kind, 0) > 16
        and (kind in _SIGNED_BITS or member.type == "uint16")
    ):
        return ua.Variant(number, kind)
    return CANNOT_HOLD(kind=kind.name, name=member.name)
