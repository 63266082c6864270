"""An OPC UA server as a channel."""

from collections.abc import Iterable, Iterator, Mapping
from math import nan
from typing import Any

import numpy as np
from asyncua import ua

from fluesense.drivers.channel import DeviceChannel, Parcel, Patience
from fluesense.drivers.driver import Wiring
from fluesense.drivers.failures import LinkError
from fluesense.drivers.opcua.ages import Ages
from fluesense.drivers.opcua.batches import Batches
from fluesense.drivers.opcua.keys import Node, OpcUaDevice, OpcUaTag, OpcUaWrite
from fluesense.drivers.opcua.session import Session
from fluesense.drivers.opcua.values import reading_of
from fluesense.drivers.opcua.writer import AT_NODE, Writer
from fluesense.messages import Message, Template, _

# Each poll begins with these, which say whether the rest can be believed.
_OF_SERVER = [
    ua.ReadValueId(ua.NodeId(ua.Int32(each)), ua.AttributeIds.Value)
    for each in (
        ua.ObjectIds.Server_ServerStatus_State,
        ua.ObjectIds.Server_ServerStatus_CurrentTime,
        ua.ObjectIds.Server_NamespaceArray,
    )
]
_MOST_TRIES = 12  # of one poll, each with half as many nodes in a request, or with new namespaces
_NOT_RUNNING = {state.value: state.name for state in ua.ServerState if state != ua.ServerState.Running}

NOT_RUNNING = Template("the server's state is {state}, not Running")


class PollPlan:
    """The nodes of one poll, each of them once."""

    def __init__(self, tags: dict[int, OpcUaTag], session: Session) -> None:
        self.asks = _OF_SERVER.copy()
        self.nodes: list[Node] = []
        self._refusals: dict[int, Message] = {}  # of the tags that have no node on this connection
        self._tags: list[OpcUaTag] = []
        places, positions = [], dict[Node, int]()
        for place, tag in tags.items():
            if isinstance(node_id := session.node_id(tag.node), Message):
                self._refusals[place] = AT_NODE(node=str(tag.node), cause=node_id)
                continue
            if positions.setdefault(tag.node, len(self.nodes)) == len(self.nodes):
                self.nodes.append(tag.node)
                self.asks.append(ua.ReadValueId(node_id, ua.AttributeIds.Value))
            places.append(place)
            self._tags.append(tag)
        self._places = np.array(places, np.intp)
        self._positions = np.array([positions[tag.node] for tag in self._tags], np.intp)
        plain = [tag.index is None and tag.bit is None and not tag.sentinels for tag in self._tags]
        self._scales = np.where(plain, [tag.scale for tag in self._tags], nan)
        self._offsets = np.array([tag.offset for tag in self._tags])

    def decode(self, results: list[Any], readings: np.ndarray) -> dict[int, Message]:
        """Fills the readings, and returns the refusals. Good floats, the usual case, are taken at once."""
        floats = [
            raw if type(raw := data.Value.Value) is float and not data.StatusCode.value else nan
            for data in results
        ]
        with np.errstate(all="ignore"):
            scaled = np.array(floats)[self._positions] * self._scales + self._offsets
        refusals = self._refusals.copy()
        for number in np.flatnonzero(~np.isfinite(scaled)).tolist():
            tag = self._tags[number]
            if isinstance(reading := reading_of(results[self._positions[number]], tag), Message):
                refusals[int(self._places[number])], reading = AT_NODE(node=str(tag.node), cause=reading), nan
            scaled[number] = reading
        readings[self._places] = scaled
        return refusals

    def withhold(self, doubts: dict[Node, Message], readings: np.ndarray) -> dict[int, Message]:
        """Takes back the readings of these nodes, and returns the refusals."""
        refusals = {}
        for place, tag in zip(self._places.tolist(), self._tags, strict=True) if doubts else ():
            if tag.node in doubts:
                refusals[place], readings[place] = AT_NODE(node=str(tag.node), cause=doubts[tag.node]), nan
        return refusals


class NodeChannel(DeviceChannel):
    def __init__(self, name: str, wiring: Wiring[OpcUaDevice, OpcUaTag, OpcUaWrite]) -> None:
        super().__init__(wiring.tag_count)
        self._session = Session(name, wiring.device, wiring.folder)
        self._tags = {wiring.places[tag]: keys for tag, keys in wiring.tags.items()}
        self._writes = wiring.writes
        self._epoch = 0
        self._has_polled = False  # since the last write
        self._ages = Ages(wiring.device.max_age)
        nodes = [tag.node for tag in wiring.tags.values()]
        nodes += [node for write in wiring.writes.values() for node in write.all_nodes]
        self._indices = {node.namespace for node in nodes if isinstance(node.namespace, int)}

    def learnt(self) -> dict[str, str]:
        """Only of the indices in use, since one that is taken up later means what it then means."""
        first = self._session.namespaces.first
        return {str(index): first[index] for index in self._indices & first.keys()}

    def recall(self, learnt: Mapping[str, str]) -> None:
        self._session.namespaces.first = {at: learnt[str(at)] for at in self._indices if str(at) in learnt}

    def close(self, abandon: bool = False) -> None:
        self._session.close(abandon)

    def read(self, places: frozenset[int], patience_s: Patience) -> None:
        for __ in range(_MOST_TRIES):
            most_nodes = self._session.most_nodes
            try:
                if self._poll(places, patience_s):
                    return
            except LinkError:
                if self._session.most_nodes == most_nodes:
                    self._ages.interrupt()
                    raise
        raise LinkError(_("the server's namespaces keep changing"))

    def write(self, parcels: Iterable[Parcel], patience_s: Patience) -> Iterator[tuple[str, Message | None]]:
        if not self._has_polled:  # a device with no tags must see its namespaces too
            self.read(frozenset(), patience_s)
        self._has_polled = False
        self._connect()
        refusals = self._writer.write(taken := list(parcels), patience_s)
        return ((parcel.sensor, refusals.get(parcel.sensor)) for parcel in taken)

    def _poll(self, places: frozenset[int], patience_s: Patience) -> bool:
        """False if the indices that it asked by have proved out of date."""
        self._connect()
        if not (plan := self._plans.get(places)):
            plan = self._plans[places] = PollPlan(
                {at: self._tags[at] for at in sorted(places)}, self._session
            )
        state, clock, namespaces, *results = self._batches.read(plan.asks, patience_s)
        if isinstance(uris := namespaces.to_python(), list) and self._session.note_namespaces(uris):
            return False
        self._has_polled = True
        if isinstance(number := state.to_python(), int) and number in _NOT_RUNNING:
            raise LinkError(NOT_RUNNING(state=_NOT_RUNNING[number]))
        self.refusals |= plan.decode(results, self.readings)
        self.refusals |= plan.withhold(self._ages.doubted(plan.nodes, results, clock), self.readings)
        return True

    def _connect(self) -> None:
        self._session.connect()
        if self._epoch != self._session.epoch:
            self._epoch = self._session.epoch
            self._plans: dict[frozenset[int], PollPlan] = {}
            self._batches = Batches(self._session)
            self._writer = Writer(self._session, self._batches, self._writes)
