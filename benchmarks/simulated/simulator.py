"""Runs an ONNX model on a simulated device, and gives the tensors that its dumper would write.

A tensor that only elementwise nodes read can be fused into them. They then get its value before it is stored.
With `fusion=wide` the dump still shows it, rounded. With `hidden` it is left out, and `folded` also merges each
BatchNormalization into the weights of the Conv before it, before those are rounded.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .device import Device
from .formats import Array, on_channel_grids, on_grid
from .kernels import DEFAULTS, ELEMENTWISE, KERNELS, MOVES

Tensors = dict[str, Array]
# Gives a wrong result, from the right one and the node's inputs.
Fault = Callable[[Array, list[Array]], Array]


def is_float(x: Array) -> bool:
    return x.dtype.kind == "f"


def widened(x: Any) -> Array:
    array = np.asarray(x)
    return array.astype(float) if is_float(array) else array


@dataclass
class Subject:
    model: onnx.ModelProto
    inputs: Tensors

    @property
    def nodes(self) -> list[onnx.NodeProto]:
        return [node for node in self.model.graph.node if node.op_type != "Constant"]

    @cached_property
    def weights(self) -> Tensors:
        graph = self.model.graph
        tensors = {weight.name: weight for weight in graph.initializer}
        tensors |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
        return {name: numpy_helper.to_array(tensor) for name, tensor in tensors.items()}

    def with_weight(self, name: str, values: Array) -> "Subject":
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        weight = next(weight for weight in model.graph.initializer if weight.name == name)
        weight.CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))
        return Subject(model, self.inputs)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    if node.op_type == "Conv":
        given.pop("kernel_shape", None)
    return {name: value for name, value in given.items() if DEFAULTS.get(name) != value}


def compute(node: onnx.NodeProto, inputs: list[Array], device: Device, opset: int) -> Array:
    if node.op_type in KERNELS and is_float(inputs[0]):
        return widened(KERNELS[node.op_type](device, *inputs, **attributes(node)))
    # What is left works on shapes, masks and integers. The import is slow, and few models need it.
    from onnx.reference import ReferenceEvaluator

    feeds = dict(zip(node.input, inputs, strict=True))
    graph = helper.make_graph([node], "node", [], [onnx.ValueInfoProto(name=node.output[0])])
    return widened(next(iter(ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds))))


def fold_batch_norms(nodes: list[onnx.NodeProto], weights: Tensors) -> list[onnx.NodeProto]:
    """Updates the weights."""
    folded: list[onnx.NodeProto] = []
    for node in nodes:
        if node.op_type != "BatchNormalization" or not folded or folded[-1].op_type != "Conv":
            folded.append(node)
            continue
        conv = folded.pop()
        kernel, bias, gain, shift, mean, variance = (weights[name] for name in [*conv.input[1:], *node.input[1:]])
        factor = gain / np.sqrt(variance + 1e-5)
        weights[conv.input[1]] = kernel * factor[:, None, None, None]
        weights[conv.input[2]] = (bias - mean) * factor + shift
        folded.append(helper.make_node("Conv", conv.input, node.output, node.name, **attributes(conv)))
    return folded


def fusable(nodes: list[onnx.NodeProto], model: onnx.ModelProto) -> set[str]:
    readers = defaultdict(set)
    for node in nodes:
        for name in node.input:
            readers[name].add(node.op_type)
    made = {node.output[0] for node in nodes} - {output.name for output in model.graph.output}
    return {name for name in made if readers[name] <= ELEMENTWISE.keys()}


def quantize_weights(nodes: list[onnx.NodeProto], weights: Tensors) -> None:
    """Each output channel of a product gets a grid. Biases are int32 on such devices, which is as good as wide."""
    for node in nodes:
        axes = {"Conv": 0, "MatMul": -1, "Einsum": -1, "LSTM": 1, "Gemm": attributes(node).get("transB", 0) - 1}
        for name in node.input[1 : 3 if node.op_type == "LSTM" else 2]:
            if node.op_type in axes and name in weights:
                weights[name] = on_channel_grids(weights[name], axes[node.op_type])


@np.errstate(all="ignore")
def run(subject: Subject, device: Device, faults: Mapping[str, Fault] | None = None) -> Tensors:
    """The faults go by the nodes' names. Float tensors come back as float64, in execution order."""
    nodes = subject.nodes
    weights = {name: widened(weight) for name, weight in subject.weights.items()}
    if device.fusion == "folded":
        nodes = fold_batch_norms(nodes, weights)
    fused = set() if device.fusion == "none" else fusable(nodes, subject.model)
    calibration = run(subject, Device()) if device.storage == "i8" else {}
    if calibration:
        quantize_weights(nodes, weights)

    def store(name: str, x: Array) -> Array:
        if not is_float(x):
            return x
        return on_grid(x, calibration[name], device.grid == "symmetric") if calibration else device.store(x)

    values = {name: device.constant(weight) if is_float(weight) else weight for name, weight in weights.items()}
    values |= {name: store(name, widened(x)) for name, x in subject.inputs.items()}
    dump = {name: widened(x) if device.dumped_inputs == "given" else values[name] for name, x in subject.inputs.items()}
    for node in nodes:
        name, inputs = node.output[0], [values[name] for name in node.input]
        result = compute(node, inputs, device, subject.model.opset_import[0].version)
        if faults and node.name in faults:
            result = faults[node.name](result, inputs)
        stored = result if calibration and node.op_type in MOVES else store(name, result)
        values[name] = device.round(result, "f32") if name in fused and is_float(result) else stored
        if name not in fused or device.fusion == "wide":
            dump[name] = stored
    return dump
