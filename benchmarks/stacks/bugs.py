"""The stacks' true bugs, and the nodes that each affects."""

from collections.abc import Callable

import numpy as np
import onnx
from faults import stored

from .installs import HERE
from .stack import Bug

REPRODUCERS = HERE.parents[1] / "tests/data/stack-bugs"
# In units of a channel's largest weight. A bias of this size takes 32 bits if the activations reach about 15.
LARGEST_BIAS = 1e6


def has_default_epsilon(node: onnx.NodeProto, model: onnx.ModelProto) -> bool:
    is_norm = node.op_type in ("BatchNormalization", "InstanceNormalization")
    return is_norm and all(attribute.name != "epsilon" for attribute in node.attribute)


def is_gelu_by(formula: bytes) -> Callable[[onnx.NodeProto, onnx.ModelProto], bool]:
    return lambda node, model: node.op_type == "Gelu" and next((one.s for one in node.attribute), b"none") == formula


def takes_axes_as_input(node: onnx.NodeProto, model: onnx.ModelProto) -> bool:
    return bool(node.op_type.startswith("Reduce")) and len(node.input) > 1


def multiplies_activations(node: onnx.NodeProto, model: onnx.ModelProto) -> bool:
    return node.op_type == "MatMul" and stored(model, node.input[1]) is None


def has_dead_channel(node: onnx.NodeProto, model: onnx.ModelProto) -> bool:
    if node.op_type != "Conv" or len(node.input) < 3:
        return False
    weights, bias = stored(model, node.input[1]), stored(model, node.input[2])
    if weights is None or bias is None:
        return False
    return bool(np.any(np.abs(bias) > LARGEST_BIAS * np.abs(weights).reshape(len(bias), -1).max(axis=1)))


def makes_mask(node: onnx.NodeProto, model: onnx.ModelProto) -> bool:
    if node.op_type != "Mul":
        return False
    makers = [one for one in model.graph.node if one.op_type == "Constant" and one.output[0] in node.input]
    factors = [stored(model, name) for name in node.input]
    factors += [onnx.numpy_helper.to_array(maker.attribute[0].t) for maker in makers]
    return any(factor is not None and factor.min() == np.finfo(np.float32).min for factor in factors)


def has_bias_beyond_f16(node: onnx.NodeProto, model: onnx.ModelProto) -> bool:
    if node.op_type not in ("Conv", "Gemm") or len(node.input) < 3:
        return False
    levels = (stored(model, one.input[0]) for one in model.graph.node if one.output[0] == node.input[2])
    return any(bias is not None and np.abs(bias).max() > np.finfo(np.float16).max for bias in levels)


def starts_norm_of_embeddings(node: onnx.NodeProto, model: onnx.ModelProto) -> bool:
    """Their positions are broadcast over the batch."""
    makers = {one.output[0]: one for one in model.graph.node}
    total = makers.get(node.input[0]) if node.op_type == "ReduceMean" else None
    return total is not None and any(name in makers and makers[name].op_type == "Gather" for name in total.input)


HTP = [Bug(REPRODUCERS / "qnn_layer_norm_batch.py", starts_norm_of_embeddings)]
OPENVINO_ON_ARM = [Bug(REPRODUCERS / "openvino_arm_bias.py", has_bias_beyond_f16)]
MNN = [
    Bug(REPRODUCERS / "mnn_default_epsilon.py", has_default_epsilon),
    Bug(REPRODUCERS / "mnn_gelu_formula.py", is_gelu_by(b"none")),
]
NCNN = [Bug(REPRODUCERS / "pnnx_reduction_axes.py", takes_axes_as_input)]
LITERT = [Bug(REPRODUCERS / "onnx2tf_gelu_formula.py", is_gelu_by(b"tanh"))]
LITERT_INT8 = [
    *LITERT,
    Bug(REPRODUCERS / "litert_int8_zero_point.py", multiplies_activations),
    Bug(REPRODUCERS / "litert_int8_bias.py", has_dead_channel),
    Bug(REPRODUCERS / "litert_int8_mask.py", makes_mask),
]
