"""Ways to break one node of a model. The broken model keeps every name, so its dump looks like a faulty device's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
# Changes the model's node, given the node's right output. False if the fault does not apply to it.
Fault = Callable[[onnx.ModelProto, onnx.NodeProto, Array, np.random.Generator], bool]
# What a fault adds to a model has names that begin with this.
PLANTED = "planted_"

WRONG_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "Resize": {"coordinate_transformation_mode": "align_corners"},
    "AveragePool": {"count_include_pad": 1},
    "LeakyRelu": {"alpha": 0.2},
    "Softmax": {"axis": 2},
    "LayerNormalization": {"epsilon": 1.0},
}


def constant(model: onnx.ModelProto, values: Array) -> str:
    name = f"{PLANTED}{len(model.graph.initializer)}"
    model.graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def follow_with(model: onnx.ModelProto, node: onnx.NodeProto, make: Callable[[str, str], onnx.NodeProto]) -> bool:
    """Puts a node, made from the names of its input and output, between this one and its readers."""
    output, node.output[0] = node.output[0], f"{PLANTED}right"
    model.graph.node.insert(list(model.graph.node).index(node) + 1, make(node.output[0], output))
    return True


def overwrite(model: onnx.ModelProto, node: onnx.NodeProto, where: Array, values: Array) -> bool:
    mask, filling = constant(model, where), constant(model, values.astype(np.float32))
    return follow_with(model, node, lambda x, y: helper.make_node("Where", [mask, filling, x], [y]))


def wrong_attribute(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    changes = dict(WRONG_ATTRIBUTES.get(node.op_type, {}))
    if any(attribute.name == "pads" and list(attribute.ints) == [1] * 4 for attribute in node.attribute):
        changes = changes or {"pads": [0, 0, 2, 2]}
    kept = [attribute for attribute in node.attribute if attribute.name not in changes]
    del node.attribute[:]
    node.attribute.extend([*kept, *(helper.make_attribute(name, value) for name, value in changes.items())])
    return bool(changes)


def dropped_bias(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    position = {"Conv": 2, "Gemm": 2, "LayerNormalization": 2, "BatchNormalization": 2, "Add": 1}.get(node.op_type, 9)
    weights = {weight.name: weight for weight in model.graph.initializer}
    if position >= len(node.input) or node.input[position] not in weights or not weights[node.input[position]].dims:
        return False
    node.input[position] = constant(model, np.zeros(weights[node.input[position]].dims, np.float32))
    return True


def wrong_scale(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    factor = constant(model, np.array(rng.choice([0.5, 0.9, 1.1, 2]), np.float32))
    return follow_with(model, node, lambda x, y: helper.make_node("Mul", [x, factor], [y]))


def lost_tail(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    """A vector loop that skips its last few values."""
    where = np.arange(right.size).reshape(right.shape) >= right.size - min(8, right.size // 2)
    return overwrite(model, node, where, np.zeros(()))


def garbage_border(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    where = np.zeros(right.shape, bool)
    where[..., 0] = True
    return right.shape[-1] > 1 and overwrite(model, node, where, rng.normal(size=right.shape) * right.std())


def stray_nan(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    where = np.arange(right.size).reshape(right.shape) == rng.integers(right.size)
    return overwrite(model, node, where, np.array(np.nan))


def swapped_channels(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    if right.ndim < 2 or right.shape[1] < 2:
        return False
    order = np.arange(right.shape[1])
    pair = rng.choice(order, 2, replace=False)
    order[pair] = order[pair[::-1]]
    indices = constant(model, order)
    return follow_with(model, node, lambda x, y: helper.make_node("Gather", [x, indices], [y], axis=1))


def saturation(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    limit = constant(model, np.array(right.max() - (right.max() - right.min()) / 4, np.float32))
    return follow_with(model, node, lambda x, y: helper.make_node("Min", [x, limit], [y]))


def skipped_terms(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    """A sum that leaves out its last input channel."""
    weights = {weight.name: weight for weight in model.graph.initializer}
    if node.op_type not in ("Conv", "MatMul") or node.input[1] not in weights:
        return False
    kernel = numpy_helper.to_array(weights[node.input[1]]).copy()
    kernel[np.s_[:, -1] if node.op_type == "Conv" else -1] = 0
    node.input[1] = constant(model, kernel)
    return True


FAULTS: list[Fault] = [
    wrong_attribute,
    dropped_bias,
    wrong_scale,
    lost_tail,
    garbage_border,
    stray_nan,
    swapped_channels,
    saturation,
    skipped_terms,
]


def plant(
    model: onnx.ModelProto, fault: Fault, right: dict[str, Array], rng: np.random.Generator
) -> tuple[onnx.ModelProto, onnx.NodeProto] | None:
    """A copy with the fault in a random node that can have it, and that node as it was."""
    for position in rng.permutation(len(model.graph.node)):
        node = model.graph.node[position]
        output = right.get(node.output[0])
        if output is None or output.dtype.kind != "f" or output.size < 2:
            continue
        broken = onnx.ModelProto()
        broken.CopyFrom(model)
        if fault(broken, broken.graph.node[position], output, rng):
            return broken, node
    return None
