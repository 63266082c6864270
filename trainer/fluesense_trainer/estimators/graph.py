"""Builds the ONNX graph: float32 features in, float32 estimates out, for any number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fluesense.model.network import INPUT, OUTPUT
from fluesense.model.protobuf import field

# The newest that every supported onnxruntime loads.
IR_VERSION = 8
OPSETS = {"": 17, "ai.onnx.ml": 3}
ELEMENT_TYPES: dict[type, int] = {np.float32: 1, np.int64: 7, np.float64: 11}

Attribute = int | list[int] | list[float] | list[str]


@dataclass(frozen=True)
class GraphNode:
    op: str
    inputs: Sequence[str]
    output: str
    domain: str
    attributes: dict[str, Attribute]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[GraphNode] = []
        self.constants: dict[str, np.ndarray] = {}

    def constant(self, array: Any, dtype: type = np.float32) -> str:
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(array, dtype)
        return name

    def node(self, op: str, inputs: Sequence[str], domain: str = "", **attributes: Attribute) -> str:
        output = f"n{len(self.nodes)}"
        self.nodes.append(GraphNode(op, inputs, output, domain, attributes))
        return output

    def dense(self, x: str, weights: np.ndarray, offsets: Any, dtype: type = np.float32) -> str:
        """x @ weights + offsets. A vector of weights gives one column."""
        matrix = np.reshape(weights, (len(weights), -1))
        return self.node("Gemm", [x, self.constant(matrix, dtype), self.constant(np.ravel(offsets), dtype)])


class Exportable(Protocol):
    def write(self, graph: Graph, x: str) -> str:
        """Adds nodes that compute rows x outputs from rows x features; the last one is the result."""
        ...


def to_onnx(model: Exportable, feature_count: int, output_count: int = 1) -> bytes:
    """A ModelProto. The numbers of all fields are those of onnx.proto."""
    graph = Graph()
    result = model.write(graph, INPUT)
    assert graph.nodes[-1].output == result
    nodes = [*graph.nodes[:-1], replace(graph.nodes[-1], output=OUTPUT)]
    proto = field(1, *map(_node, nodes)) + field(2, "fluesense")
    proto += field(5, *(_tensor(name, array) for name, array in graph.constants.items()))
    proto += field(11, _matrix(INPUT, feature_count)) + field(12, _matrix(OUTPUT, output_count))
    domains = sorted({"", *(node.domain for node in nodes)})
    opsets = [field(1, domain) + field(2, OPSETS[domain]) for domain in domains]
    return field(1, IR_VERSION) + field(2, "fluesense") + field(7, proto) + field(8, *opsets)


def _node(node: GraphNode) -> bytes:
    attributes = [_attribute(name, value) for name, value in sorted(node.attributes.items())]
    links = field(1, *node.inputs) + field(2, node.output)
    return links + field(4, node.op) + field(5, *attributes) + field(7, node.domain)


def _attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, int):
        return field(1, name) + field(3, value) + field(20, 2)
    number, kind = {float: (7, 6), int: (8, 7), str: (9, 8)}[type(value[0])]
    return field(1, name) + field(number, *value) + field(20, kind)


def _tensor(name: str, array: np.ndarray) -> bytes:
    kind = ELEMENT_TYPES[array.dtype.type]
    return field(1, *array.shape) + field(2, kind) + field(8, name) + field(9, array.tobytes())


def _matrix(name: str, columns: int) -> bytes:
    """A ValueInfoProto, of any number of rows."""
    shape = field(1, field(2, "rows"), field(1, columns))
    return field(1, name) + field(2, field(1, field(1, ELEMENT_TYPES[np.float32]) + field(2, shape)))
