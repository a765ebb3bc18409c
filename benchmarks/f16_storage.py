"""Runs a mixed-precision model with true f16 storage, on ONNX Runtime and without whydiff."""

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Arrays = dict[str, NDArray[np.generic]]


def widened(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model in f32, with a Cast to f16 and back after each f16 tensor. ONNX Runtime does not remove those."""
    model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    graph = model.graph
    values = [*graph.value_info, *graph.input, *graph.output]
    narrow = {value.name for value in values if value.type.tensor_type.elem_type == TensorProto.FLOAT16}
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    for tensor in tensors:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("f4"), tensor.name))
    for value in values:
        if value.name in narrow:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
        for position, name in enumerate(node.output):
            if name in narrow:
                node.output[position] = f"{name}.wide"
                nodes.append(helper.make_node("Cast", [f"{name}.wide"], [f"{name}.narrow"], to=TensorProto.FLOAT16))
                nodes.append(helper.make_node("Cast", [f"{name}.narrow"], [name], to=TensorProto.FLOAT))
    result = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    return helper.make_model(result, opset_imports=model.opset_import, ir_version=model.ir_version)


def stored_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(widened(model).SerializeToString(), options)


def run_stored(model: onnx.ModelProto, inputs: Arrays) -> list[NDArray[np.generic]]:
    session = stored_session(model)
    return list(session.run(None, {k: v.astype("f4") if v.dtype == "f2" else v for k, v in inputs.items()}))


def relative_l2(expected: list[NDArray[np.generic]], got: list[NDArray[np.generic]]) -> float:
    """Of the worst output; Inf if one has NaN or Inf."""
    pairs = [(want.astype("f8"), have.astype("f8")) for want, have in zip(expected, got, strict=True)]
    if not all(np.isfinite(have).all() for _, have in pairs):
        return np.inf
    return max(float(np.linalg.norm(have - want) / np.linalg.norm(want)) for want, have in pairs)
