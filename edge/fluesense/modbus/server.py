"""A Modbus TCP server that answers every unit.

pymodbus's own server has no allow-list, and answers several functions behind its data store's back.
"""

import socket
import struct
from collections.abc import Callable
from typing import Any

from fluesense.listening import Listener
from fluesense.modbus.fields import ADDRESSES, BIT_TABLES, MAX_READ_BITS, MAX_READ_REGISTERS, Table
from fluesense.modbus.framing import TCP_FRAMER, take_tcp_frame
from fluesense.modbus.messages import (
    EXCEPTION_FLAG,
    ILLEGAL_ADDRESS,
    ILLEGAL_FUNCTION,
    ILLEGAL_VALUE,
    READS,
    Refused,
)
from fluesense.modbus.streams import CHUNK_BYTES

Answer = Callable[[bytes], bytes]  # a request's PDU to its reply's; may raise Refused
_TABLES = {message.function_code: table for table, message in READS.items()}


def answer_read(pdu: bytes, read: Callable[[Table, int, int], bytes]) -> bytes:
    """The reply to a read of any table. Every other function is refused."""
    if pdu[0] not in _TABLES:
        raise Refused(ILLEGAL_FUNCTION)
    table = _TABLES[pdu[0]]
    address, count = struct.unpack(">HH", pdu[1:]) if len(pdu) == 5 else (0, 0)
    if not 1 <= count <= (MAX_READ_BITS if table in BIT_TABLES else MAX_READ_REGISTERS):
        raise Refused(ILLEGAL_VALUE)
    if address + count > ADDRESSES:
        raise Refused(ILLEGAL_ADDRESS)
    data = read(table, address, count)
    return bytes([pdu[0], len(data)]) + data


class Server(Listener):
    def __init__(self, host: str, port: int, answer: Answer, **limits: Any) -> None:
        super().__init__(host, port, **limits)
        self._answer = answer

    def _converse(self, connection: socket.socket) -> None:
        buffer = b""
        while data := connection.recv(CHUNK_BYTES):
            buffer, unit, transaction, pdu = take_tcp_frame(buffer + data)
            while pdu:
                try:
                    reply = self._answer(pdu)
                except Refused as refusal:
                    reply = bytes([pdu[0] | EXCEPTION_FLAG, refusal.code])
                self._note_activity(connection)
                connection.sendall(TCP_FRAMER.encode(reply, unit, transaction))
                buffer, unit, transaction, pdu = take_tcp_frame(buffer) if buffer else (b"", 0, 0, b"")
