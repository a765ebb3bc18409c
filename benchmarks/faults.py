"""Ways to break one node of a model. The broken model keeps every name, so its dump looks like a faulty device's.

In a Q/DQ model, a fault changes the stored integers or adds a whole group, so that an integer device can run it.
"""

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

PRODUCTS = ("Conv", "MatMul", "Gemm")
# Which inputs may be a bias.
BIASES = {"Conv": [2], "Gemm": [2], "LayerNormalization": [2], "BatchNormalization": [2], "Add": [1, 0]}
WRONG_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "Resize": {"coordinate_transformation_mode": "align_corners"},
    "AveragePool": {"count_include_pad": 1},
    "LeakyRelu": {"alpha": 0.2},
    "Softmax": {"axis": 2},
    "LayerNormalization": {"epsilon": 1.0},
}


def constant(model: onnx.ModelProto, values: Array) -> str:
    name = f"{PLANTED}{sum(weight.name.startswith(PLANTED) for weight in model.graph.initializer)}"
    model.graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def insert(model: onnx.ModelProto, before: str, op_type: str, inputs: list[str], **attributes: Any) -> str:
    """Adds a node ahead of the one that makes the tensor `before`, and gives the name of its result."""
    nodes = model.graph.node
    name = f"{PLANTED}{op_type}_{len(nodes)}"
    position = next(number for number, node in enumerate(nodes) if before in node.output)
    nodes.insert(position, helper.make_node(op_type, inputs, [name], name, **attributes))
    return name


def stored(model: onnx.ModelProto, name: str) -> Array | None:
    return next((numpy_helper.to_array(weight) for weight in model.graph.initializer if weight.name == name), None)


def quantizer_of(model: onnx.ModelProto, node: onnx.NodeProto) -> onnx.NodeProto | None:
    quantizers = (other for other in model.graph.node if other.op_type == "QuantizeLinear")
    return next((other for other in quantizers if other.input[0] == node.output[0]), None)


def follow_with(
    model: onnx.ModelProto, node: onnx.NodeProto, op_type: str, inputs: Callable[[str], list[str]], **attributes: Any
) -> bool:
    """Puts a node between this one and its readers. `inputs` gives that node's, from the name of the right result."""
    quantizer, nodes = quantizer_of(model, node), model.graph.node
    output, node.output[0] = node.output[0], f"{PLANTED}right_{len(nodes)}"
    nodes.insert(list(nodes).index(node) + 1, helper.make_node(op_type, [], [output], **attributes))
    follower = next(other for other in nodes if output in other.output)
    follower.name, right = f"{PLANTED}{len(nodes)}", node.output[0]
    if quantizer:
        for kind in ("QuantizeLinear", "DequantizeLinear"):
            right = insert(model, output, kind, [right, *quantizer.input[1:]])
    follower.input.extend(inputs(right))
    return True


def combine_with(model: onnx.ModelProto, node: onnx.NodeProto, op_type: str, operand: Array) -> bool:
    """Follows the node with an elementwise one."""
    if quantizer_of(model, node):
        # Each fault's operand has one value besides 0, which these three levels hold exactly.
        scale, zero = np.array(np.abs(operand).max() or 1, np.float32), np.array(1, np.uint8)
        levels = np.array(np.sign(operand) + zero, np.uint8)
        parts = [constant(model, part) for part in (levels, scale, zero)]
        name = insert(model, node.output[0], "DequantizeLinear", parts)
    else:
        name = constant(model, operand)
    return follow_with(model, node, op_type, lambda x: [x, name])


def overwrite(model: onnx.ModelProto, node: onnx.NodeProto, where: Array, values: Array) -> bool:
    mask, filling = constant(model, where), constant(model, values.astype(np.float32))
    return follow_with(model, node, "Where", lambda x: [mask, filling, x])


def change_weight(
    model: onnx.ModelProto, node: onnx.NodeProto, position: int, change: Callable[[Array, Array], None]
) -> bool:
    """`change` gets a copy of the input's stored values, and the value that stands for 0. False if it is no weight."""
    if position >= len(node.input):
        return False
    dequantizers = (other for other in model.graph.node if other.op_type == "DequantizeLinear")
    source = next((other for other in dequantizers if other.output[0] == node.input[position]), None)
    values = stored(model, source.input[0] if source else node.input[position])
    zero = stored(model, source.input[2]) if source and len(source.input) > 2 else np.zeros(())
    if values is None or values.ndim == 0 or zero is None or zero.size > 1:
        return False
    change(values := values.copy(), zero.reshape(()))
    name = constant(model, values)
    node.input[position] = insert(model, node.output[0], source.op_type, [name, *source.input[1:]]) if source else name
    return True


def is_transposed(node: onnx.NodeProto) -> bool:
    """Whether a product's weight has its output channels first."""
    return node.op_type == "Conv" or any(attribute.name == "transB" and attribute.i for attribute in node.attribute)


def wrong_attribute(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    changes = dict(WRONG_ATTRIBUTES.get(node.op_type, {}))
    if any(attribute.name == "pads" and list(attribute.ints) == [1] * 4 for attribute in node.attribute):
        changes = changes or {"pads": [0, 0, 2, 2]}
    kept = [attribute for attribute in node.attribute if attribute.name not in changes]
    del node.attribute[:]
    node.attribute.extend([*kept, *(helper.make_attribute(name, value) for name, value in changes.items())])
    return bool(changes)


def dropped_bias(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    return any(change_weight(model, node, position, np.ndarray.fill) for position in BIASES.get(node.op_type, []))


def wrong_scale(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    return combine_with(model, node, "Mul", np.array(rng.choice([0.5, 0.9, 1.1, 2]), right.dtype))


def lost_tail(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    """A vector loop that skips its last few values."""
    where = np.arange(right.size).reshape(right.shape) >= right.size - min(8, right.size // 2)
    return overwrite(model, node, where, np.zeros(()))


def lost_row_ends(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    """A lost tail in every row. It needs no Where, which many NPUs lack."""
    length = right.shape[-1]
    kept = np.arange(length) < length - min(8, length // 4)
    return not kept.all() and combine_with(model, node, "Mul", kept.astype(right.dtype))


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
    return follow_with(model, node, "Gather", lambda x: [x, indices], axis=1)


def swapped_filters(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    """Two output channels have each other's weights."""

    def swap(kernel: Array, zero: Array) -> None:
        filters = kernel if is_transposed(node) else kernel.T
        pair = rng.integers(len(filters), size=2)
        filters[pair] = filters[pair[::-1]]

    return node.op_type in PRODUCTS and change_weight(model, node, 1, swap)


def saturation(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    return combine_with(model, node, "Min", np.array(right.max() - (right.max() - right.min()) / 4, right.dtype))


def skipped_terms(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    """A sum that leaves out its last input channel."""

    def skip(kernel: Array, zero: Array) -> None:
        kernel[np.s_[:, -1] if is_transposed(node) else -1] = zero

    return node.op_type in PRODUCTS and change_weight(model, node, 1, skip)


def skipped_block(model: onnx.ModelProto, node: onnx.NodeProto, right: Array, rng: np.random.Generator) -> bool:
    """A sum that leaves out the last 16th of its input channels, which shows even in 8 bits."""

    def skip(kernel: Array, zero: Array) -> None:
        channels = kernel.swapaxes(0, 1) if is_transposed(node) else kernel
        channels[-max(1, len(channels) // 16) :] = zero

    return node.op_type in PRODUCTS and change_weight(model, node, 1, skip)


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
# These change weights and attributes, or add a Mul or a Min, so any stack can run them in any precision.
PORTABLE_FAULTS: list[Fault] = [
    wrong_attribute,
    dropped_bias,
    wrong_scale,
    lost_row_ends,
    swapped_filters,
    saturation,
    skipped_terms,
    skipped_block,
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
