"""Protobuf's wire format, as far as the metadata of a model file need it. The gateway has no `onnx`."""


def field(number: int, value: str | bytes) -> bytes:
    """A field of text, or of a nested message."""
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    septets = []
    while number > 0x7F:
        septets.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*septets, number])
