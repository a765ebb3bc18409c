"""ONNX Runtime as a Python runner, with the fault that the option `fault` names put into whatever model it is given."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def steep_slope(node, graph):
    if node.op_type == "LeakyRelu":
        del node.attribute[:]
        node.attribute.append(helper.make_attribute("alpha", 0.5))


def other_branch(node, graph):
    if node.op_type == "If":
        first, second = node.attribute
        first.name, second.name = second.name, first.name


def two_trips(node, graph):
    if node.op_type == "Loop":
        node.input[0] = node.output[0] + "_two"
        graph.initializer.append(numpy_helper.from_array(np.array(2), node.input[0]))


def first_row(node, graph):
    if node.op_type == "Gather":
        node.input[1] = node.output[0] + "_zero"
        graph.initializer.append(numpy_helper.from_array(np.array(0), node.input[1]))


def no_remainder(node, graph):
    if node.op_type == "Mod":
        node.op_type = "Div"


def plant(fault, graph):
    for node in graph.node:
        fault(node, graph)
        for attribute in node.attribute:
            plant(fault, attribute.g)


def session_with(fault, model_path):
    model = onnx.load(model_path)
    for graph in (model.graph, *model.functions) if fault else ():
        plant(globals()[fault], graph)
    return onnxruntime.InferenceSession(model.SerializeToString())


def load(model_path, options):
    session = session_with(options["fault"], model_path)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))
