"""Reads and writes of many nodes, in as few requests as the server allows."""

from collections.abc import Awaitable, Sequence
from math import inf
from typing import Any

from asyncua import Client, ua
from asyncua.ua.ua_binary import struct_to_binary

from fluesense.drivers.channel import Patience
from fluesense.drivers.failures import LinkError
from fluesense.drivers.opcua.session import GARBLED, TOO_MANY, ServiceFault, Session, TooLong
from fluesense.drivers.opcua.values import status_name

_REPLY_BYTES = 32  # of a number with its status and timestamps
_OF_ONE_NODE = ("BadNodeId", "BadUserAccessDenied", "BadNotReadable", "BadNotWritable", "BadTypeMismatch")


def _read(client: Client, nodes: list[ua.ReadValueId]) -> Awaitable[list[ua.DataValue]]:
    """A MaxAge of 0 asks for the source's value, not a cache's."""
    return client.uaclient.read(ua.ReadParameters(0, ua.TimestampsToReturn.Both, nodes))


def _write(client: Client, values: list[ua.WriteValue]) -> Awaitable[list[ua.StatusCode]]:
    return client.uaclient.write(ua.WriteParameters(values))


class Batches:
    """For one connection. A request that is turned down is halved, until one node takes the blame."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._most = dict.fromkeys((_read, _write), session.most_nodes)
        self._measured = dict.fromkeys(self._most, 0)

    def read(self, nodes: Sequence[ua.ReadValueId], patience_s: Patience) -> list[ua.DataValue]:
        results = self._ask(_read, list(nodes), patience_s)
        return [
            ua.DataValue(StatusCode=each) if isinstance(each, ua.StatusCode) else each for each in results
        ]

    def write(self, values: Sequence[ua.WriteValue], patience_s: Patience) -> list[ua.StatusCode]:
        return self._ask(_write, list(values), patience_s)

    def _ask(self, service: Any, items: list[Any], patience_s: Patience) -> list[Any]:
        self._fit_stated_room(service, items)
        results: list[Any] = []
        while batch := items[len(results) : len(results) + self._most[service]]:
            results += self._ask_once(service, batch, patience_s)
        return results

    def _fit_stated_room(self, service: Any, items: list[Any]) -> None:
        """Measuring costs as much as sending, so only a longer list than any before is measured."""
        if len(items) > self._measured[service] and (room := self._session.request_bytes) < inf:
            self._measured[service] = len(items)
            longest = max(_REPLY_BYTES, *(len(struct_to_binary(item)) for item in items))
            self._most[service] = min(self._most[service], max(int(room // longest), 1))

    def _ask_once(self, service: Any, items: list[Any], patience_s: Patience) -> list[Any]:
        try:
            results = self._session.ask(lambda client: service(client, items), patience_s()) or []
        except TooLong:
            if len(items) > 1:
                self._session.most_nodes = len(items) // 2
            raise
        except ServiceFault as fault:
            if not fault.status.startswith(TOO_MANY + _OF_ONE_NODE):
                self._session.drop()
                raise
            if len(items) == 1:
                return [ua.StatusCode(getattr(ua.StatusCodes, fault.status))]
            return self._ask_halves(service, items, fault.status, patience_s)
        if not 0 < len(results) <= len(items):
            self._session.drop()
            raise LinkError(GARBLED())
        # Some servers answer as many nodes as they will, and leave out or refuse the rest.
        if len(items) > 1 and (len(results) < len(items) or _status(results[-1]) == TOO_MANY[0]):
            return self._ask_halves(service, items, TOO_MANY[0], patience_s)
        return results

    def _ask_halves(self, service: Any, items: list[Any], fault: str, patience_s: Patience) -> list[Any]:
        half = (len(items) + 1) // 2
        results = self._ask(service, items[:half], patience_s) + self._ask(service, items[half:], patience_s)
        if fault in TOO_MANY and fault not in map(_status, results):  # or one long node was the cause
            self._most[service] = min(self._most[service], half)
        return results


def _status(result: ua.DataValue | ua.StatusCode) -> str:
    return status_name(result if isinstance(result, ua.StatusCode) else result.StatusCode or ua.StatusCode())
