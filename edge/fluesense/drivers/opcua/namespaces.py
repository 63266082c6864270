"""What a server's namespace indices mean now, and what they meant. A restart may give them to other units."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from asyncua import ua

from fluesense.drivers.opcua.keys import Node
from fluesense.messages import Message, _

_IDENTIFIERS: dict[str, Callable[[str], Any]] = {"i": int, "s": str, "g": UUID, "b": b64decode}


class Namespaces:
    def __init__(self) -> None:
        self.uris: list[str] = []
        self.first: dict[int, str] = {}  # what each index meant when it was first seen

    def take(self, uris: Sequence[str]) -> None:
        self.uris = list(uris)
        self.first = {index: uri for index, uri in enumerate(uris) if uri} | self.first

    def node_id(self, node: Node) -> ua.NodeId | Message:
        """Or why there is none."""
        if isinstance(index := node.namespace, str):
            if index not in self.uris:
                return _("the server has no such namespace")
            index = self.uris.index(index)
        elif (first := self.first.get(index)) and self.uris[index : index + 1] != [first]:
            return self._moved(index, first)
        return ua.NodeId(_IDENTIFIERS[node.kind](node.name), ua.Int16(index))

    def _moved(self, index: int, uri: str) -> Message:
        if uri in self.uris:
            return _(
                "the server has given its namespace another index; write nsu={uri} in place of ns={index}",
                uri=uri,
                index=index,
            )
        if index >= len(self.uris):
            return _("ns={index} was {uri}, which the server does not have now", index=index, uri=uri)
        return _(
            "ns={index} was {uri}, which the server does not have now; only if {other} is the same unit, "
            "write nsu={other} in place of ns={index}",
            index=index,
            uri=uri,
            other=self.uris[index],
        )
