"""Whether a Good value is of the present. A server may pass on what a slow link brought it long after."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from asyncua import ua

from fluesense.drivers.opcua.keys import Node
from fluesense.durations import format_duration
from fluesense.messages import Message, _
from fluesense.uptime import uptime_s

STANDING_S = 900.0  # a value that came late and has then stood so long has simply not changed
_NO_STAMP_BEFORE = 1602  # the year; a null time is the start of 1601


@dataclass(slots=True)
class _Seen:
    value: Any
    at: datetime | None  # by the server's clock; None after a break in watching it
    late: Message | None = None
    late_until: float = 0.0


class Ages:
    """A timestamp tells when a value last changed (OPC 10000-4, section 7.11.3), so an old one is no fault.

    A value is late if it was already old when it appeared. It takes two polls to tell the two apart.
    """

    def __init__(self, max_age_s: float) -> None:
        self._max_age_s = max_age_s
        self._seen: dict[Node, _Seen] = {}

    def interrupt(self) -> None:
        for seen in self._seen.values():
            seen.at = None

    def doubted(self, nodes: list[Node], results: list[Any], clock: ua.DataValue) -> dict[Node, Message]:
        """Those of a poll's nodes that are not known to be current."""
        now = clock.to_python() or clock.ServerTimestamp
        if not isinstance(now, datetime):
            return {}
        doubts = {}
        for node, data in zip(nodes, results, strict=True):
            if not (seen := self._seen.get(node)):
                seen = self._seen[node] = _Seen(None, None)
            if not data.StatusCode.is_good():
                seen.at = None
                continue
            stamp, value = data.SourceTimestamp or data.ServerTimestamp, data.Value.Value
            if not stamp or (now - stamp).total_seconds() <= self._max_age_s or stamp.year < _NO_STAMP_BEFORE:
                seen.late = None
            elif doubt := self._judge(seen, value, stamp, now):
                doubts[node] = doubt
            seen.value, seen.at = value, now
        return doubts

    def _judge(self, seen: _Seen, value: Any, stamp: datetime, now: datetime) -> Message | None:
        """Of a value with an old stamp."""
        if value == seen.value:
            seen.late = seen.late if uptime_s() < seen.late_until else None
        elif not seen.at:
            return seen.late or _(
                "its timestamp is old; the next poll will show whether it is late, or unchanged"
            )
        elif (seen.at - stamp).total_seconds() <= self._max_age_s:
            seen.late = None  # it changed between two polls that lie far apart
        else:
            seen.late_until = uptime_s() + STANDING_S
            seen.late = _(
                "its values arrive {age} after their timestamps, by the server's clock; mend the link behind "
                "the server or the source's clock, or raise the device's `max_age`",
                age=format_duration(round((now - stamp).total_seconds())),
            )
        return seen.late
