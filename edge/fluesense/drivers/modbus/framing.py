"""Puts a request in a frame, and finds the frames that may answer it in what comes back."""

from collections.abc import Iterator

from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU

from fluesense.drivers.modbus.messages import EXCEPTION_FLAG
from fluesense.drivers.modbus.unanswered import Unanswered
from fluesense.messages import Message, Template

TCP_FRAMER = FramerSocket(DecodePDU(is_server=False))
_RTU_FRAMER = FramerRTU(DecodePDU(is_server=False))
# Modbus Application Protocol V1.1b3, section 4.1.
MAX_TCP_FRAME_BYTES = 260
MAX_RTU_FRAME_BYTES = 256
_CRC_BYTES, _HEADER_BYTES = 2, 7
TCP_QUIRKS = ("pad_byte", "long_length", "any_unit")

NOT_TCP = Template("what came is not Modbus TCP; is this an rtu_over_tcp device?")
PAD_BYTE = Template("the reply has one byte too many; add quirks = {{ pad_byte = true }}")
LONG_LENGTH = Template("the reply's length field is one too large; add quirks = {{ long_length = true }}")
OTHER_UNIT = Template(
    "unit {sender} answered for unit {unit}; check `unit`, or add quirks = {{ any_unit = true }}"
)


def take_tcp_frame(buffer: bytes) -> tuple[bytes, int, int, bytes]:
    """What is left of the buffer, then the first frame's unit, transaction and PDU: empty if incomplete."""
    if any(buffer[2:5]) or (len(buffer) >= 6 and not 2 <= buffer[5] <= MAX_TCP_FRAME_BYTES - 6):
        raise ConnectionError(NOT_TCP())
    used, unit, transaction, pdu = TCP_FRAMER.decode(buffer)
    return buffer[used:], unit, transaction, pdu


class TcpFraming:
    """`quirks` are those of TCP_QUIRKS that are put up with. Any other is named in `mismatch`."""

    def __init__(self, quirks: frozenset[str] = frozenset()) -> None:
        self.numbered = True  # False while the device answers with transaction 0
        self.mismatch: Message | None = None  # of what has come since the last request
        self._quirks = quirks
        self._transaction = 0
        self._buffer = b""

    def frame(self, unit: int, pdu: bytes) -> bytes:
        self._buffer, self.mismatch = b"", None
        self._transaction = TCP_FRAMER.next_transaction_id(self._transaction)
        return TCP_FRAMER.encode(pdu, unit, self._transaction)

    def replies(self, data: bytes, unit: int, unanswered: Unanswered, at_rest: bool) -> Iterator[bytes]:
        self._buffer += data
        while self._buffer:
            self._buffer, sender, transaction, pdu = take_tcp_frame(self._buffer)
            if not pdu:
                lacks_one = len(self._buffer) > _HEADER_BYTES and self._buffer[5] == len(self._buffer) - 5
                if not (lacks_one and unanswered.shape_of(self._buffer[_HEADER_BYTES:])):
                    return
                if "long_length" not in self._quirks:
                    self.mismatch = LONG_LENGTH()
                    return
                self._buffer, sender, transaction, pdu = take_tcp_frame(self._buffer + b"\0")
                pdu = pdu[:-1]
            elif not unanswered.shape_of(pdu) and unanswered.shape_of(pdu[:-1]):
                if "pad_byte" not in self._quirks:
                    raise ConnectionError(PAD_BYTE())
                pdu = pdu[:-1]
            # Asked as unit 0 or 255, which mean "whoever you are", a device may answer with its own number.
            from_it = sender == unit or unit in (0, 255)
            if transaction == self._transaction and not from_it:  # only its number shows whose it is
                from_it, self.mismatch = "any_unit" in self._quirks, OTHER_UNIT(sender=sender, unit=unit)
            if transaction in (0, self._transaction) and from_it:
                self.numbered = transaction != 0
                yield pdu


class RtuFraming:
    numbered = False
    mismatch = None

    def __init__(self) -> None:
        self._sent = b""
        self._buffer = b""
        self._echoes = True  # until a reply has come without an echo before it
        self._echoed = False

    def frame(self, unit: int, pdu: bytes) -> bytes:
        self._buffer, self._echoed = b"", False
        self._sent = _RTU_FRAMER.encode(pdu, unit, 0)
        return self._sent

    def replies(self, data: bytes, unit: int, unanswered: Unanswered, at_rest: bool) -> Iterator[bytes]:
        """Passes over noise, the echo of a two-wire adapter, and other units' frames.

        A reply can be the very beginning of its request. It is taken once no echo is to be expected.
        """
        self._buffer = self._buffer[-MAX_RTU_FRAME_BYTES:] + data
        if self._sent in self._buffer:
            self._buffer, self._echoed = self._buffer.replace(self._sent, b""), True
        echo_to_come = self._echoes and not self._echoed and not at_rest
        start = self._buffer.find(unit)
        while start >= 0:
            rest = self._buffer[start:]
            size = self._pdu_bytes(rest[1:], unanswered)
            body, crc = rest[: 1 + size], rest[1 + size : 1 + size + _CRC_BYTES]
            whole = size and len(crc) == _CRC_BYTES and FramerRTU.check_CRC(body, int.from_bytes(crc))
            if self._sent.startswith(rest) and (echo_to_come or not whole or rest != body + crc):
                return
            if whole:
                self._buffer, start, self._echoes = rest[len(body) + _CRC_BYTES :], -1, self._echoed
                yield body[1:]
            start = self._buffer.find(unit, start + 1)

    @staticmethod
    def _pdu_bytes(head: bytes, unanswered: Unanswered) -> int:
        for shape, run in unanswered.runs.items():
            if head.startswith(shape):
                return len(shape) + run.data_bytes
        return 2 if head and head[0] & EXCEPTION_FLAG else 0
