"""A site's OPC UA devices, tags and blocks."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from uuid import UUID

from pydantic import BeforeValidator, Field, PlainValidator, WrapValidator, model_validator

from fluesense._scan import BLOCK_REGISTERS
from fluesense.config import Seconds
from fluesense.drivers.block import BLOCK, BlockMember, Order
from fluesense.drivers.keys import DeviceKeys, Extent, TagKeys, WriteKeys
from fluesense.drivers.words import FilePath, OneOrMore, Timeout, Whole, host_and_port, is_loopback, one_of
from fluesense.errors import nearest
from fluesense.messages import Template, _

DEFAULT_PORT = 4840
MAX_ELEMENTS = 2**31 - 1
_NODE = re.compile(r"(?:ns\s*=\s*(\d{1,5})\s*[;；]|nsu\s*=\s*([^;]+);)?\s*([isgb])\s*=(.+)", re.IGNORECASE)

NO_NODE_ID = Template('write a node id such as "ns=2;s=Unit1.Load" or "ns=3;i=1001"; `probe` lists them')
NO_URL = Template('write "opc.tcp://host:port", such as "opc.tcp://192.0.2.10:4840"')


class Node(NamedTuple):
    """A NodeId in one spelling. OPC 10000-6, section 5.1.12."""

    namespace: int | str  # an index, or a URI
    kind: str
    name: str

    def __str__(self) -> str:
        prefix = "nsu" if isinstance(self.namespace, str) else "ns"
        return f"{prefix}={self.namespace};" * bool(self.namespace) + f"{self.kind}={self.name}"


def parse_node(text: Any) -> Node:
    remedy = ValueError(NO_NODE_ID())
    if not isinstance(text, str) or not (match := _NODE.fullmatch(text.strip())):
        raise remedy
    index, kind, name = int(match[1] or 0), match[3].lower(), match[4]
    try:
        if kind == "i":
            name = str(int.from_bytes(int(name).to_bytes(4)))
        elif kind == "g":
            name = str(UUID(name.strip()))
        elif kind == "b":
            name = b64encode(b64decode(name.strip(), validate=True)).decode()
        index.to_bytes(2)
    except (ValueError, OverflowError):
        raise remedy from None
    return Node(match[2].strip() if match[2] else index, kind, name)


class Url(NamedTuple):
    host: str
    port: int
    path: str

    def __str__(self) -> str:
        return f"opc.tcp://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}{self.path}"


def _url(text: Any) -> Url:
    match = re.fullmatch(r"(?:opc\.tcp[:：]//)?([^/]+)(/(?!/)\S*)?", str(text).strip(), re.IGNORECASE)
    with suppress(ValueError):
        if match and isinstance(text, str):
            return Url(*host_and_port(match[1], DEFAULT_PORT), match[2] or "")
    raise ValueError(NO_URL())


def _or_off(text: Any, as_duration: Callable[[Any], float]) -> float:
    return inf if str(text).strip().casefold() in ("off", "false") else as_duration(text)


AnyNode = Annotated[Node, PlainValidator(parse_node)]
Index = Annotated[Whole, Field(ge=0, lt=MAX_ELEMENTS)]
Security = Annotated[
    Literal["encrypt", "sign", "none"], one_of(("encrypt", "sign", "none"), signandencrypt="encrypt")
]


def _extent(device: "OpcUaDevice", node: Node, start: int | None = None, width: int = 1) -> Extent:
    space = (device.opcua[:2], node)
    if start is None:
        return Extent(space, 0, MAX_ELEMENTS, _("node {node}", node=node))
    return Extent(
        space,
        start,
        start + width,
        _("elements {first} to {last} of {node}", first=start, last=start + width - 1, node=node),
    )


class OpcUaTag(TagKeys):
    node: AnyNode
    index: Index | None = None
    bit: Annotated[Whole, Field(ge=0, lt=64)] | None = None

    @property
    def place(self) -> dict[str, Any]:
        return {"node": str(self.node)}

    def source(self, device: "OpcUaDevice") -> tuple[object, ...]:
        return str(self.node), self.index, self.bit, self.scale, self.offset, self.sentinels

    def extent(self, device: "OpcUaDevice") -> Extent:
        return _extent(device, self.node, self.index)

    @model_validator(mode="after")
    def _check_bit(self) -> Self:
        if self.bit is not None and self.sentinels:
            raise ValueError(_("a single bit has no sentinels; remove them"))
        return self


def _check_members(nodes: Any) -> Any:
    names = [member.name for member in BLOCK]
    if not isinstance(nodes, dict):
        return nodes
    for name in nodes:
        if name not in names:
            raise ValueError(_("a block has no {name!r}; {remedy}", name=name, remedy=nearest(name, names)))
    needed = ["quality", "heartbeat"] + ["advice_usable"] * bool(nodes.keys() & {"advice", "advice_int"})
    if lacking := [name for name in needed if name not in nodes]:
        raise ValueError(
            _(
                "add a node for `{lacking}`, or the PLC cannot tell when to stop believing the rest",
                lacking=lacking[0],
            )
        )
    return nodes


Scalars = Annotated[dict[str, AnyNode], BeforeValidator(_check_members)]


class OpcUaWrite(WriteKeys):
    node: AnyNode | None = None
    index: Index = 0
    nodes: Annotated[list[Scalars], OneOrMore] = []  # one table for each block

    @property
    def start(self) -> str:
        return str(self.all_nodes[0]) + f"[{self.index}]" * bool(self.node)

    def float_order(self, device: "OpcUaDevice", of_sensor: Order | None) -> Order:
        return (self.node and (self.order or of_sensor)) or "ABCD"

    def extents(self, device: "OpcUaDevice", blocks: int) -> Iterable[Extent]:
        if self.node:
            return [_extent(device, self.node, self.index, blocks * BLOCK_REGISTERS)]
        if len(self.nodes) < blocks:
            raise ValueError(
                _("`nodes` needs a list of {blocks} tables, one for each reagent", blocks=blocks)
            )
        return [_extent(device, node) for node in self.all_nodes]

    def locate(self, block: int, member: BlockMember) -> tuple[int | str, str] | None:
        if self.node:
            index = self.index + block * BLOCK_REGISTERS + member.offset
            return f"{self.node}[{index}]", ""
        node = self.nodes[block].get(next(each.name for each in BLOCK if each.offset == member.offset))
        return (str(node), "") if node else None

    @property
    def all_nodes(self) -> list[Node]:
        return [self.node] if self.node else [node for block in self.nodes for node in block.values()]

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if bool(self.node) == bool(self.nodes):
            raise ValueError(_("give either `node`, an array of UInt16, or `nodes = {{ value = ..., ... }}`"))
        if self.nodes and (self.order or self.index):
            raise ValueError(_("`order` and `index` are for an array; remove them"))
        if twice := [node for node in self.all_nodes if self.all_nodes.count(node) > 1]:
            raise ValueError(_("node {twice} is named twice; give each number its own", twice=twice[0]))
        return self


class OpcUaDevice(DeviceKeys):
    opcua: Annotated[Url, PlainValidator(_url)]
    security: Security = "encrypt"
    certificates: FilePath = Path("certificates")
    user: Annotated[str, Field(min_length=1)] | None = None
    password_file: FilePath | None = None
    max_age: Annotated[Seconds, Field(ge=2), WrapValidator(_or_off)] = 60.0
    timeout: Timeout = 2.0  # a PLC's processor takes its time over the keys of a new connection

    @property
    def endpoint(self) -> str:
        return str(self.opcua)

    @property
    def on_this_machine(self) -> bool:
        return is_loopback(self.opcua.host)

    def pin_path(self, name: str, folder: Path) -> Path:
        plain = re.sub(r"[^\w-]", "_", name)
        return folder / self.certificates / f"server-{plain}.der"

    @model_validator(mode="before")
    @classmethod
    def _refuse_passwords(cls, table: Any) -> Any:
        """Of the table as a whole, since the message about one key would repeat its value."""
        if isinstance(table, dict) and ("password" in table or "@" in str(table.get("opcua"))):
            raise ValueError(
                _('no password may stand in the site file; write user = "NAME" and password_file = "FILE"')
            )
        return table

    @model_validator(mode="after")
    def _check_user(self) -> Self:
        if bool(self.user) != bool(self.password_file):
            raise ValueError(_("give both `user` and `password_file`, or neither"))
        return self
