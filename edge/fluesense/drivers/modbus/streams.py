"""Bytes over a socket or a serial port. Every failure is an OSError."""

import select
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import serial
from serial.rs485 import RS485Settings

from fluesense.drivers.failures import NO_CONNECTION, discard_unsent
from fluesense.messages import Template

if sys.platform == "win32":
    _PORT_ERRORS = (ValueError,)
else:
    import termios

    _PORT_ERRORS = (ValueError, termios.error)

CHUNK_BYTES = 4096
SERIAL_WAIT_S = 0.005

PORT_LOST = Template("the port has failed or is unplugged ({detail})")
BAD_SETTINGS = Template("the port refuses these settings ({detail})")


class Stream(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self, wait_s: float) -> bytes:
        """What has arrived, or nothing if `wait_s` or less passed in silence."""

    def close(self, abandon: bool) -> None:
        """With `abandon`, what has not left yet never will: it could be a block that is stale by then."""


class SocketStream:
    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        try:
            self._socket = socket.create_connection((host, port), timeout_s)
        except TimeoutError as error:
            raise OSError(NO_CONNECTION()) from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self, wait_s: float) -> bytes:
        if not select.select([self._socket], [], [], wait_s)[0]:
            return b""
        if data := self._socket.recv(CHUNK_BYTES):
            return data
        raise ConnectionResetError

    def close(self, abandon: bool) -> None:
        if abandon:
            discard_unsent(self._socket)
        self._socket.close()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except _PORT_ERRORS as error:
        raise OSError(BAD_SETTINGS(detail=str(error))) from error


@contextmanager
def _while_open() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(PORT_LOST(detail=str(error))) from error


class SerialStream:
    def __init__(
        self, port: str, baud: int, parity: str, stop_bits: int, direction: str, timeout_s: float
    ) -> None:
        # The wait is fixed because pyserial sets up the whole port again on each change of it.
        with _as_os_error():
            self._port = serial.Serial(
                None,
                baud,
                parity=parity,
                stopbits=stop_bits,
                timeout=SERIAL_WAIT_S,
                write_timeout=timeout_s,
                exclusive=True,
            )
            if direction != "auto":  # the system's driver switches RTS: a program would be too late
                high = direction == "rts"
                self._port.rs485_mode = RS485Settings(rts_level_for_tx=high, rts_level_for_rx=not high)
            self._port.port = port
            self._port.open()

    def send(self, data: bytes) -> None:
        with _while_open():
            self._port.write(data)

    def receive(self, wait_s: float) -> bytes:
        with _while_open():
            return bytes(self._port.read(self._port.in_waiting or int(wait_s > 0)))

    def close(self, abandon: bool) -> None:
        if abandon:
            with suppress(OSError), _as_os_error():
                self._port.reset_output_buffer()
        with suppress(OSError):
            self._port.close()
