"""ONNX Runtime as a runner that notes every model it is given, and what ONNX's checker says of it.

Options: `log` is the file for that; `gain` scales the result of every operator of the type `op`; `refuse` is an element
type that it takes for no output; `extra_axis` is a tensor that it returns with one.
"""

import json

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def plant_gain(graph, op_type, gain):
    for position, node in reversed(list(enumerate(graph.node))):
        if node.op_type == op_type:
            result = node.output[0]
            node.output[0] = result + "_right"
            graph.initializer.append(numpy_helper.from_array(np.float32(gain), result + "_gain"))
            graph.node.insert(position + 1, helper.make_node("Mul", [node.output[0], result + "_gain"], [result]))


def load(model_path, options):
    model = onnx.load(model_path)
    entry = {"inputs": [one.name for one in model.graph.input], "outputs": [one.name for one in model.graph.output]}
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as complaint:
        entry["invalid"] = str(complaint)
    with open(options["log"], "a") as log:
        print(json.dumps(entry), file=log)
    refused = getattr(onnx.TensorProto, options.get("refuse", "STRING"))
    if any(one.type.tensor_type.elem_type == refused for one in model.graph.output):
        raise ValueError("an output of this type cannot be given")
    plant_gain(model.graph, options.get("op"), float(options.get("gain", 1)))
    session = onnxruntime.InferenceSession(model.SerializeToString())

    def infer(inputs):
        results = zip(entry["outputs"], session.run(None, inputs), strict=True)
        return {name: value[None] if name == options.get("extra_axis") else value for name, value in results}

    return infer
