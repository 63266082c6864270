"""Builds the ONNX graph: float32 features in, float32 estimates out, for any number of rows."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from fluesense.model.network import INPUT, OUTPUT

# The newest that every supported onnxruntime loads.
IR_VERSION = 8
OPSETS = {"": 17, "ai.onnx.ml": 3}


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: Any, dtype: type = np.float32) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array, dtype), name))
        return name

    def node(self, op: str, inputs: Sequence[str], domain: str = "", **attributes: Any) -> str:
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], domain=domain, **attributes))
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
    graph = Graph()
    result = model.write(graph, INPUT)
    assert graph.nodes[-1].output[0] == result
    graph.nodes[-1].output[0] = OUTPUT
    proto = helper.make_graph(
        graph.nodes,
        "fluesense",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", feature_count])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["rows", output_count])],
        graph.constants,
    )
    domains = sorted({"", *(node.domain for node in graph.nodes)})
    opsets = [helper.make_opsetid(domain, OPSETS[domain]) for domain in domains]
    whole = helper.make_model(proto, ir_version=IR_VERSION, opset_imports=opsets, producer_name="fluesense")
    return whole.SerializeToString()
