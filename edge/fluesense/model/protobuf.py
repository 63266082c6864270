"""Protobuf's wire format, as far as an ONNX file needs it. Importing `onnx` takes longer than many a fit."""

import struct

Value = int | float | str | bytes  # bytes are also a nested message


def field(number: int, *values: Value) -> bytes:
    """With several values, a repeated field."""
    return b"".join(_one(number, value) for value in values)


def _one(number: int, value: Value) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    septets = []
    while number > 0x7F:
        septets.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*septets, number])
