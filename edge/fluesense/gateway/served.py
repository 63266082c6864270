"""The gateway's own registers: each sensor's block, read-only."""

from bisect import bisect_right
from collections.abc import Iterable

from fluesense._scan import BLOCK_REGISTERS
from fluesense.gateway.station import Station
from fluesense.modbus.fields import BIT_TABLES, Table
from fluesense.modbus.messages import ILLEGAL_ADDRESS, ILLEGAL_FUNCTION, Refused
from fluesense.modbus.server import answer_read


class ServedBlocks:
    """Takes no lock, so that it answers, with bad quality, while a scan is stuck."""

    def __init__(self, stations: Iterable[Station]) -> None:
        self._stations = {start: s for s in stations if (start := s.entry.serve) is not None}
        self._starts = sorted(self._stations)

    def answer(self, pdu: bytes) -> bytes:
        return answer_read(pdu, self._read)

    def _read(self, table: Table, address: int, count: int) -> bytes:
        """A read may cross the space between two blocks, which is zero, but must begin and end in one."""
        if table in BIT_TABLES:
            raise Refused(ILLEGAL_FUNCTION)
        last = address + count - 1
        starts = self._starts[
            bisect_right(self._starts, address - BLOCK_REGISTERS) : bisect_right(self._starts, last)
        ]
        if not starts or address < starts[0] or last >= starts[-1] + BLOCK_REGISTERS:
            raise Refused(ILLEGAL_ADDRESS)
        data = b""
        for start in starts:
            data = data.ljust(2 * (start - starts[0]), b"\0") + self._stations[start].served()
        return data[2 * (address - starts[0]) :][: 2 * count]
