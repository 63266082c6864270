"""Browses and searches a server's nodes. It only reads."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from asyncua import ua

from fluesense.console import printable
from fluesense.drivers.failures import LinkError
from fluesense.drivers.opcua.batches import Batches
from fluesense.drivers.opcua.keys import Node
from fluesense.drivers.opcua.session import ServiceFault, Session
from fluesense.drivers.opcua.values import status_name
from fluesense.drivers.opcua.writer import AT_NODE
from fluesense.messages import Message, _

OBJECTS = Node(0, "i", str(ua.ObjectIds.ObjectsFolder))
MAX_SEARCHED, MAX_SHOWN, MAX_VALUE_LETTERS = 200_000, 500, 60
BROWSED_AT_ONCE = 50
_ATTRIBUTES = (ua.AttributeIds.Value, ua.AttributeIds.UserAccessLevel, ua.AttributeIds.Description)
_SERVER = ua.NodeId(ua.Int32(ua.ObjectIds.Server))


class Entry(NamedTuple):
    path: str
    node_id: ua.NodeId


def probe(session: Session, start: Node, words: str | None, timeout_s: float) -> tuple[str, list[list[str]]]:
    """A heading and a table: the node and its children, or all beneath it whose path or id has the words."""
    session.connect()
    if isinstance(node_id := session.node_id(start), Message):
        raise LinkError(AT_NODE(node=str(start), cause=node_id))
    walk = _walk(session, Entry("", node_id), words is not None, timeout_s)
    entries = list(islice(walk, MAX_SEARCHED))
    heading = _("{count:,} nodes beneath {start}", count=len(entries), start=start)
    if next(walk, None):
        heading += _(", and more that were not searched: narrow it with --node")
    if words is None:
        entries.insert(0, Entry(".", node_id))
    else:
        wanted = words.casefold().split()
        texts = ((entry, f"{entry.path} {entry.node_id.to_string()}".casefold()) for entry in entries)
        entries = [entry for entry, text in texts if all(word in text for word in wanted)]
        heading += _("; {count:,} match", count=len(entries))
    if len(entries) > MAX_SHOWN:
        heading += _("; these are the first {max_shown}: narrow it with --search", max_shown=MAX_SHOWN)
    return heading, _described(session, entries[:MAX_SHOWN], timeout_s)


def _walk(session: Session, root: Entry, deep: bool, timeout_s: float) -> Iterator[Entry]:
    """Breadth first. References may form loops, and the server's own diagnostics are of no interest."""
    waiting, seen, at_once = deque([root]), {root.node_id}, BROWSED_AT_ONCE
    while parents := list(islice(waiting, at_once)):
        try:
            families = _children(session, [parent.node_id for parent in parents], timeout_s)
        except ServiceFault as fault:
            if len(parents) > 1:
                at_once = len(parents) // 2
                continue
            if parents[0] is root:
                raise LinkError(AT_NODE(node=root.node_id.to_string(), cause=fault.cause)) from None
            families = [[]]
        for references in families:
            parent = waiting.popleft()
            for reference in references:
                node_id = ua.NodeId(reference.NodeId.Identifier, reference.NodeId.NamespaceIndex)
                if node_id not in seen:
                    seen.add(node_id)
                    name = reference.DisplayName.Text or reference.BrowseName.Name
                    yield (entry := Entry(f"{parent.path}/{name}".lstrip("/"), node_id))
                    if deep and node_id != _SERVER:
                        waiting.append(entry)


def _children(
    session: Session, parents: list[ua.NodeId], timeout_s: float
) -> list[list[ua.ReferenceDescription]]:
    asks = [
        ua.BrowseDescription(
            NodeId=parent,
            ReferenceTypeId=ua.NodeId(ua.Int32(ua.ObjectIds.HierarchicalReferences)),
            IncludeSubtypes=True,
            NodeClassMask=ua.NodeClass.Object | ua.NodeClass.Variable,
            ResultMask=ua.BrowseResultMask.All,
        )
        for parent in parents
    ]
    parameters = ua.BrowseParameters(NodesToBrowse=asks)
    results = session.ask(lambda client: client.uaclient.browse(parameters), timeout_s)
    families = [_whole(session, result, timeout_s) for result in results]
    for result in results:
        if result.StatusCode.is_bad():
            raise ServiceFault(status_name(result.StatusCode))
    return families


def _whole(session: Session, result: ua.BrowseResult, timeout_s: float) -> list[ua.ReferenceDescription]:
    references = list(result.References or ())
    while result.ContinuationPoint and len(references) <= MAX_SEARCHED:
        more = ua.BrowseNextParameters(False, [result.ContinuationPoint])
        result = session.ask(lambda client: client.uaclient.browse_next(more), timeout_s)[0]  # noqa: B023
        if not result.References:
            break
        references += result.References
    return references


def _described(session: Session, entries: list[Entry], timeout_s: float) -> list[list[str]]:
    asks = [ua.ReadValueId(entry.node_id, attribute) for entry in entries for attribute in _ATTRIBUTES]
    replies = iter(Batches(session).read(asks, lambda: timeout_s))
    rows = [["name", "node", "type", "access", "value", "status", "description"]]
    for entry, data, access, description in zip(entries, replies, replies, replies, strict=False):
        cells = ["", "", "", ""]
        if (level := access.to_python()) is not None:  # which only a variable has
            variant = data.Value or ua.Variant()
            size = f"[{len(variant.Value)}]" if isinstance(variant.Value, list) else ""
            shown = (
                f"{variant.Value:.7g}"
                if variant.VariantType == ua.VariantType.Float and not size
                else variant.Value
            )
            cells = [
                variant.VariantType.name + size,
                "read" * (level & 1) + " write" * (level >> 1 & 1),
                str(shown)[:MAX_VALUE_LETTERS],
                status_name(data.StatusCode or ua.StatusCode()),
            ]
        text = getattr(description.to_python(), "Text", None) or ""
        rows.append([printable(cell) for cell in (entry.path, entry.node_id.to_string(), *cells, text)])
    return rows if entries else []
