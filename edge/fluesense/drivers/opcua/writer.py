"""Blocks to their nodes: an array in one write, or scalars in an order that is safe to interrupt."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from asyncua import ua

from fluesense._scan import BLOCK_REGISTERS, Grade
from fluesense.drivers.block import BLOCK
from fluesense.drivers.channel import Parcel, Patience
from fluesense.drivers.failures import TOO_LATE
from fluesense.drivers.opcua import values
from fluesense.drivers.opcua.batches import Batches
from fluesense.drivers.opcua.keys import Node, OpcUaWrite
from fluesense.drivers.opcua.session import FAULT, Session
from fluesense.messages import Message, Template
from fluesense.uptime import uptime_s

BLOCK_BYTES = 2 * BLOCK_REGISTERS
# A server may carry out the writes of one request in any order, and only some of them. So the numbers go
# first, then the flags that vouch for them, and the heartbeat only when all else has arrived.
NUMBERS, FLAGS, HEARTBEAT = STAGES = range(3)
_VOUCHING = {"quality": int(Grade.GOOD), "advice_usable": 1}
_FIRST = ("heartbeat_again", *_VOUCHING)
_MEMBERS = sorted(BLOCK, key=lambda member: member.name not in _FIRST)
_ATTRIBUTES = (ua.AttributeIds.Value, ua.AttributeIds.DataType, ua.AttributeIds.ArrayDimensions)
_MOST_CLEARED = 65536  # elements; a server may declare the largest number there is

AT_NODE = Template("node {node}: {cause}")


class WriteNode(NamedTuple):
    node_id: ua.NodeId | Message
    kind: ua.VariantType | None  # None if the node does not tell
    length: int


class Writer:
    """For one connection. A value must have its node's very type, so that is read first."""

    def __init__(self, session: Session, batches: Batches, writes: Mapping[str, OpcUaWrite]) -> None:
        self._session, self._batches, self._writes = session, batches, writes
        self._arrays = {write.node for write in writes.values()}
        self._targets: dict[Node, WriteNode] = {}

    def write(self, parcels: Sequence[Parcel], patience_s: Patience) -> dict[str, Message]:
        """The sensors whose blocks were refused, and why."""
        self._learn([node for p in parcels for node in self._writes[p.sensor].all_nodes], patience_s)
        refusals: dict[str, Message] = {}
        for stage in STAGES:
            sent: list[tuple[str, Node, ua.WriteValue]] = []
            for sensor, registers, send_by in parcels:
                if send_by is not None and uptime_s() > send_by and (not stage or self._writes[sensor].nodes):
                    refusals.setdefault(sensor, TOO_LATE())
                for node, value in self._values(sensor, registers, stage, refusals.get(sensor)):
                    if isinstance(value, Message):
                        self._refuse(refusals, sensor, node, value)
                    else:
                        sent.append((sensor, node, value))
            statuses = self._batches.write([value for *_, value in sent], patience_s)
            for (sensor, node, _), status in zip(sent, statuses, strict=True):
                if not values.is_taken(status):
                    self._refuse(refusals, sensor, node, FAULT(status=values.status_name(status)))
        return refusals

    def _refuse(self, refusals: dict[str, Message], sensor: str, node: Node, cause: Message) -> None:
        refusals.setdefault(sensor, AT_NODE(node=str(node), cause=cause))
        self._targets[node] = self._targets[node]._replace(length=-1)  # to be read again

    def _learn(self, nodes: list[Node], patience_s: Patience) -> None:
        ids = {
            n: self._session.node_id(n)
            for n in nodes
            if n not in self._targets or self._targets[n].length < 0
        }
        self._targets |= {node: WriteNode(node_id, None, -1) for node, node_id in ids.items()}
        found = {node: node_id for node, node_id in ids.items() if isinstance(node_id, ua.NodeId)}
        asks = [ua.ReadValueId(node_id, attribute) for node_id in found.values() for attribute in _ATTRIBUTES]
        replies = iter(self._batches.read(asks, patience_s))
        for node, data, declared, dimensions in zip(found, replies, replies, replies, strict=False):
            value = data.Value or ua.Variant()
            # A PLC declares types of its own, such as WORD, whose values have a built-in one.
            built_in = (
                kind for kind in values.NUMBERS if declared.to_python() == ua.NodeId(ua.Int32(kind.value))
            )
            kind = next(built_in, None if value.Value is None else value.VariantType)
            length = len(value.Value) if isinstance(value.Value, list) else 0
            self._targets[node] = target = WriteNode(found[node], kind, length)
            if not length and isinstance(sizes := dimensions.to_python(), list) and len(sizes) == 1:
                self._targets[node] = target = target._replace(length=min(sizes[0], _MOST_CLEARED))
                if target.length and node in self._arrays and values.has_no_value_yet(data):
                    self._clear(target, patience_s)

    def _clear(self, array: WriteNode, patience_s: Patience) -> None:
        """An array that has never had a value has no part to write to. A refusal will show with the block."""
        zeros = values.words_for(bytes(2 * array.length), array.kind or ua.VariantType.UInt16)
        if not isinstance(value := _write_value(array, zeros, None), Message):
            self._batches.write([value], patience_s)

    def _values(
        self, sensor: str, registers: bytes, stage: int, refusal: Message | None
    ) -> Iterator[tuple[Node, ua.WriteValue | Message]]:
        write = self._writes[sensor]
        if refusal and stage != FLAGS:
            return
        if write.node and stage == NUMBERS:
            target, words = self._targets[write.node], len(registers) // 2
            variant = values.words_for(registers, target.kind or ua.VariantType.UInt16)
            whole = not write.index and target.length <= words  # since not every server takes a range
            part = None if whole else f"{write.index}:{write.index + words - 1}"
            yield write.node, _write_value(target, variant, part)
        for start, nodes in zip(range(0, len(registers), BLOCK_BYTES), write.nodes, strict=False):
            block = bytes(BLOCK_BYTES) if refusal else registers[start : start + BLOCK_BYTES]
            for member in _MEMBERS:
                if member.name in _VOUCHING:
                    vouches = values.number_of(block, member) == _VOUCHING[member.name]
                    its_stage = FLAGS if vouches or refusal else NUMBERS
                else:
                    its_stage = HEARTBEAT if member.name == "heartbeat" else NUMBERS
                if its_stage == stage and (node := nodes.get(member.name)):
                    target = self._targets[node]
                    variant = values.scalar_for(block, member, target.kind or values.USUAL_KINDS[member.type])
                    yield node, _write_value(target, variant, None)


def _write_value(
    target: WriteNode, variant: ua.Variant | Message, part: str | None
) -> ua.WriteValue | Message:
    if isinstance(target.node_id, Message):
        return target.node_id
    if isinstance(variant, Message):
        return variant
    # Some servers refuse a write that has a status or a timestamp.
    return ua.WriteValue(target.node_id, ua.AttributeIds.Value, part, ua.DataValue(variant, StatusCode=None))
