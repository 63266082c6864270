"""A Modbus TCP server that answers every unit, with an allow-list, a connection cap and idle eviction.

pymodbus's own server has none of these, and answers several functions behind its data store's back.
"""

import logging
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address
from time import perf_counter
from typing import Self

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

log = logging.getLogger(__name__)

Answer = Callable[[bytes], bytes]  # a request's PDU to its reply's; may raise Refused
_TABLES = {message.function_code: table for table, message in READS.items()}
ACCEPT_WAIT_S = 0.2
REFUSAL_LOG_INTERVAL_S = 600.0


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


class Server:
    """Binds at once, and answers inside its `with` block. With no `allow`, it admits loopback only."""

    def __init__(
        self,
        host: str,
        port: int,
        answer: Answer,
        allow: Sequence[IPv4Network | IPv6Network] = (),
        max_connections: int = 32,
        idle_s: float = 300.0,
    ) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family)
        self._listener.settimeout(ACCEPT_WAIT_S)
        self.port: int = self._listener.getsockname()[1]
        self._answer, self._allow = answer, allow
        self._max_connections, self._idle_s = max_connections, idle_s
        self._activity: dict[socket.socket, tuple[bool, float]] = {}  # has it ever asked, and when last
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._next_refusal_log = 0.0
        self.thread = threading.Thread(target=self._accept, name="modbus server", daemon=True)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes `accept` where the system allows it
        self.thread.join()
        self._listener.close()
        with self._lock:
            for connection in list(self._activity):
                self._evict(connection)

    def _accept(self) -> None:
        while not self._closing.is_set():
            try:
                connection, peer = self._listener.accept()
            except TimeoutError:
                continue
            except OSError:
                self._closing.wait(0.01)  # out of descriptors, or the peer left first
                continue
            if not self._admits(peer[0]):
                connection.close()
                continue
            with self._lock:
                # Refusing the newcomer would lock out a PLC that restarted without closing.
                if len(self._activity) >= self._max_connections:
                    self._evict(min(self._activity, key=self._activity.__getitem__))
                self._activity[connection] = (False, perf_counter())
            threading.Thread(target=self._serve, args=[connection], name="modbus peer", daemon=True).start()

    def _admits(self, host: str) -> bool:
        address = ip_address(host)
        if any(address in network for network in self._allow) if self._allow else address.is_loopback:
            return True
        if perf_counter() >= self._next_refusal_log:
            self._next_refusal_log = perf_counter() + REFUSAL_LOG_INTERVAL_S
            log.warning("refused a Modbus connection from %s, which is not in server.allow", host)
        return False

    def _evict(self, connection: socket.socket) -> None:
        del self._activity[connection]
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _serve(self, connection: socket.socket) -> None:
        with connection:
            with suppress(OSError):
                self._converse(connection)
            with self._lock:
                self._activity.pop(connection, None)

    def _converse(self, connection: socket.socket) -> None:
        connection.settimeout(self._idle_s)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        buffer = b""
        while data := connection.recv(CHUNK_BYTES):
            buffer, unit, transaction, pdu = take_tcp_frame(buffer + data)
            while pdu:
                try:
                    reply = self._answer(pdu)
                except Refused as refusal:
                    reply = bytes([pdu[0] | EXCEPTION_FLAG, refusal.code])
                with self._lock:
                    if connection in self._activity:
                        self._activity[connection] = (True, perf_counter())
                connection.sendall(TCP_FRAMER.encode(reply, unit, transaction))
                buffer, unit, transaction, pdu = take_tcp_frame(buffer) if buffer else (b"", 0, 0, b"")
