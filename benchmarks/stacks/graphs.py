"""Questions about a model's graph, answered without whydiff."""

from collections.abc import Collection, Iterable

import onnx

# They belong to the operator that they surround.
QUANTIZERS = {"QuantizeLinear", "DequantizeLinear"}


def label(node: onnx.NodeProto) -> str:
    """As a report names it."""
    return str(node.name or f"{node.op_type}:{node.output[0]}")


def varying_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Those whose results depend on the inputs' values. A compiler folds the rest."""
    varying = {value.name for value in graph.input} - {weight.name for weight in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and varying.intersection(node.input):
            varying.update(node.output)
            nodes.append(node)
    return nodes


def operators(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for node in varying_nodes(graph) if node.op_type not in QUANTIZERS]


def settled_result(graph: onnx.GraphProto, node: onnx.NodeProto) -> str:
    """The node's result as its readers get it: after its Q/DQ pair, if it has one."""
    name = str(node.output[0])
    for kind in ("QuantizeLinear", "DequantizeLinear"):
        name = next((other.output[0] for other in graph.node if other.op_type == kind and other.input[0] == name), name)
    return name


def part_of(graph: onnx.GraphProto, outputs: Iterable[str], given: Collection[str] = ()) -> onnx.GraphProto:
    """The nodes and weights that make these tensors from the given ones. It declares no inputs or outputs."""
    needed = set(outputs)
    nodes = []
    for node in reversed(graph.node):
        if any(name in needed and name not in given for name in node.output):
            needed.update(node.input)
            nodes.append(node)
    weights = [weight for weight in graph.initializer if weight.name in needed]
    return onnx.GraphProto(name=graph.name, node=nodes[::-1], initializer=weights)
