"""Why a device gave no usable reply: the causes that every protocol has."""

import errno
import socket
import struct
import sys
from contextlib import suppress

from fluesense.messages import Message, Template

CONNECTION_REFUSED = Template("Connection refused")
CONNECTION_CLOSED = Template("the device closed the connection")
UNREACHABLE = Template("its address cannot be reached")
UNKNOWN_HOST = Template("its host name is unknown")
NO_PORT = Template("there is no such port")
NO_ACCESS = Template("it is in use, or not permitted ({detail})")
NO_CONNECTION = Template("connecting timed out")
NO_REPLY = Template("no reply within {ms:.0f} ms")
TOO_LATE = Template("its turn came too late")
OTHER_FAILURE = Template("{detail}")

_BY_ERRNO = {
    errno.EHOSTUNREACH: UNREACHABLE,
    errno.ENETUNREACH: UNREACHABLE,
    errno.ENOENT: NO_PORT,
    errno.EACCES: NO_ACCESS,
    errno.EAGAIN: NO_ACCESS,
    errno.EBUSY: NO_ACCESS,
}


class LinkError(Exception):
    """A request got no usable reply."""

    def __init__(self, cause: Message) -> None:
        super().__init__(cause)
        self.cause = cause


def cause_of(error: OSError, timeout_s: float) -> Message:
    """In our own words, since the system's differ between platforms and have one language."""
    match error:
        case OSError(args=(Message() as cause,)):
            return cause
        case ConnectionRefusedError():
            return CONNECTION_REFUSED()
        case ConnectionError():
            return CONNECTION_CLOSED()
        case TimeoutError():
            return NO_REPLY(ms=timeout_s * 1000)
        case socket.gaierror():
            return UNKNOWN_HOST()
    return _BY_ERRNO.get(error.errno or 0, OTHER_FAILURE)(detail=error.strerror or str(error))


def discard_unsent(connection: socket.socket) -> None:
    """Has its closing reset it, so that what has not left yet never does."""
    linger = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
