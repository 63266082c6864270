"""A strict Modbus master: one request at a time, no retries, and no reply taken on trust."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from time import sleep
from typing import Self

from fluesense.drivers.failures import NO_REPLY, TOO_LATE, LinkError, cause_of
from fluesense.drivers.modbus.fields import Table
from fluesense.drivers.modbus.framing import RtuFraming, TcpFraming
from fluesense.drivers.modbus.messages import (
    EXCEPTION_FLAG,
    GATEWAY_CODES,
    Refused,
    Request,
    fits,
    read_request,
    write_request,
)
from fluesense.drivers.modbus.streams import SocketStream, Stream
from fluesense.drivers.modbus.unanswered import Unanswered
from fluesense.messages import Template
from fluesense.uptime import uptime_s

# A silent stream is reopened, but not one this new: some devices ignore a connection's first moments.
GRACE_S = 1.5
# After a timeout, a request whose reply has no number rests too, in case a modem breaks the order.
REST_TIMEOUTS = 3.5
MAX_REST_S = 3.0
# Some converters answer exception 10 or 11 until the connection is opened again.
PATHLESS_BEFORE_REOPENING = 3

EARLIER_REPLY = Template("a reply came that may belong to an earlier request")
STILL_AWAITED = Template("no reply to the last request, which may still come")
NEVER_QUIET = Template("the line is never quiet: noise, or another master")
ONLY_NOISE = Template("only noise or a wrong reply within {ms:.0f} ms")
MISFIT = Template("the reply does not fit the request")


@dataclass(frozen=True)
class Pacing:
    after_connect_s: float = 0.0
    between_requests_s: float = 0.0
    byte_s: float = 0.0  # on a serial line, the time that frames take is added to the timeout
    reconnect_each_request: bool = False
    shared: bool = False  # a timeout says little about the stream, which is a bus or carries other units


class Client:
    """Opens its stream when needed, and again after any failure. For one thread."""

    def __init__(
        self,
        opener: Callable[[float], Stream],
        framing: RtuFraming | TcpFraming,
        pacing: Pacing,
        timeout_s: float = 1.0,
    ) -> None:
        self._opener, self._pacing, self._timeout_s = opener, pacing, timeout_s
        self._framing = framing
        self._stream: Stream | None = None
        self._unanswered: defaultdict[int, Unanswered] = defaultdict(Unanswered)
        self._rest_until: dict[tuple[int, bytes], float] = {}
        self._trusted_until = self._quiet_until = 0.0
        self._pathless = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, abandon: bool = False) -> None:
        if self._stream:
            self._stream.close(abandon)
        self._stream = None

    def read(self, unit: int, table: Table, address: int, count: int) -> bytes:
        """Registers with the high byte first, or bits packed from bit 0."""
        return self.ask(unit, read_request(table, address, count), self._timeout_s)

    def write(self, unit: int, address: int, data: bytes) -> None:
        self.ask(unit, write_request(address, data), self._timeout_s)

    def ask(self, unit: int, request: Request, timeout_s: float, send_by: float | None = None) -> bytes:
        """The data of the reply. A request that cannot leave before `send_by` does not leave at all."""
        unanswered = self._unanswered[unit]
        try:
            if request.data_bytes and not self._framing.numbered:
                self._resynchronise(unit, request, timeout_s)
            stream = self._ready_stream(timeout_s)
            if send_by is not None and uptime_s() > send_by:
                raise LinkError(TOO_LATE())
            self._rest_until[unit, request.shape] = uptime_s() + min(REST_TIMEOUTS * timeout_s, MAX_REST_S)
            reply = self._exchange(stream, unit, request, timeout_s)
            del self._rest_until[unit, request.shape]
        except OSError as error:
            self.close(abandon=True)
            raise LinkError(cause_of(error, timeout_s)) from error
        if request.data_bytes and request.shape in unanswered.runs:
            raise LinkError(EARLIER_REPLY())
        pathless = reply[0] & EXCEPTION_FLAG and reply[1] in GATEWAY_CODES
        self._pathless = self._pathless + 1 if pathless else 0
        if pathless and self._pathless % PATHLESS_BEFORE_REOPENING == 0:
            self.close()
        if reply[0] & EXCEPTION_FLAG:
            raise Refused(reply[1])
        return reply[len(request.shape) :]

    def _resynchronise(self, unit: int, request: Request, timeout_s: float) -> None:
        unanswered = self._unanswered[unit]
        if uptime_s() < self._rest_until.get((unit, request.shape), 0.0):
            raise LinkError(STILL_AWAITED())
        while request.shape in unanswered.runs:
            fence = unanswered.fence(request)
            self._exchange(self._ready_stream(timeout_s), unit, fence, timeout_s)

    def _ready_stream(self, timeout_s: float) -> Stream:
        if self._stream and not self._pacing.reconnect_each_request:
            try:
                self._await_quiet(self._stream, timeout_s)
                return self._stream
            except ConnectionError:
                pass  # devices close idle connections, which is no fault
        self.close()
        self._stream = self._opener(timeout_s)
        sleep(self._pacing.after_connect_s)
        self._trusted_until = uptime_s() + GRACE_S
        self._await_quiet(self._stream, timeout_s)
        return self._stream

    def _await_quiet(self, stream: Stream, timeout_s: float) -> None:
        """Discards whatever came unasked, and leaves the pause between frames."""
        give_up = max(uptime_s(), self._quiet_until) + timeout_s
        while True:
            if (wait_s := self._quiet_until - uptime_s()) > 0:
                sleep(wait_s)
            if not stream.receive(0):
                return
            self._quiet_until = uptime_s() + self._pacing.between_requests_s
            if uptime_s() > give_up:
                raise LinkError(NEVER_QUIET())

    def _exchange(self, stream: Stream, unit: int, request: Request, timeout_s: float) -> bytes:
        unanswered, framing, pacing = self._unanswered[unit], self._framing, self._pacing
        frame = framing.frame(unit, request.pdu)
        unanswered.note(request)
        stream.send(frame)
        sent = uptime_s()
        deadline = sent + timeout_s + pacing.byte_s * (2 * len(frame) + request.data_bytes)
        heard = at_rest = False
        while not at_rest:
            at_rest = (wait_s := deadline - uptime_s()) <= 0
            data = b"" if at_rest else stream.receive(wait_s)
            heard = heard or bool(data)
            for reply in framing.replies(data, unit, unanswered, at_rest):
                if self._answers(reply, request, unanswered):
                    now = uptime_s()
                    self._quiet_until = now + pacing.between_requests_s
                    self._trusted_until = now + GRACE_S if pacing.shared else 0.0
                    return reply
        self._quiet_until = uptime_s() + pacing.between_requests_s
        if sent > self._trusted_until or not (request.data_bytes or pacing.shared):
            self.close(abandon=True)
        raise LinkError(framing.mismatch or (ONLY_NOISE if heard else NO_REPLY)(ms=timeout_s * 1000))

    def _answers(self, reply: bytes, request: Request, unanswered: Unanswered) -> bool:
        if self._framing.numbered:
            if not fits(reply, request.shape, request.data_bytes):
                raise ConnectionError(MISFIT())
            unanswered.runs.clear()
            return True
        if shape := unanswered.shape_of(reply):
            unanswered.settle(shape)
        return shape == request.shape


def connect(endpoint: str, timeout_s: float = 1.0) -> Client:
    """A Modbus TCP client for "host:port"."""
    host, _, port = endpoint.rpartition(":")
    return Client(lambda wait_s: SocketStream(host, int(port), wait_s), TcpFraming(), Pacing(), timeout_s)
