"""A short way to write ONNX models, for the demo, the tests and the benchmarks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper


class GraphBuilder:
    """Collects nodes. Each is named after its output: `square` is made by `square_Pow`."""

    def __init__(self, opset: int = 17) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.weights: list[onnx.TensorProto] = []

    def input(self, name: str, shape: Sequence[int | str], dtype: DTypeLike = np.float32) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def weight(self, values: ArrayLike, dtype: DTypeLike = np.float32, name: str = "") -> str:
        name = name or f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values).astype(dtype), name))
        return name

    def node(self, op_type: str, *inputs: str, out: str = "", domain: str = "", **attributes: Any) -> str:
        out = out or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [out], f"{out}_{op_type}", domain=domain, **attributes))
        return out

    def layer_norm(self, x: str, epsilon: float = 1e-5, prefix: str = "") -> str:
        """Spelled out, as exporters write it before opset 17."""
        mean = self.node("ReduceMean", x, out=f"{prefix}mean", axes=[-1])
        centred = self.node("Sub", x, mean, out=f"{prefix}centred")
        square = self.node("Pow", centred, self.weight(2), out=f"{prefix}square")
        variance = self.node("ReduceMean", square, out=f"{prefix}variance", axes=[-1])
        guarded = self.node("Add", variance, self.weight(epsilon), out=f"{prefix}guarded")
        return self.node("Div", centred, self.node("Sqrt", guarded, out=f"{prefix}deviation"), out=f"{prefix}normed")

    def model(self, *outputs: str) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "model", self.inputs, [], self.weights)
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(domain, 1) for domain in {node.domain for node in self.nodes} - {""}]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, path: Path, *outputs: str) -> Path:
        onnx.save(self.model(*outputs), path)
        return path
