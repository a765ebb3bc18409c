"""Two small models whose operators compilers fuse, and their tensors with or without a fault."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support import report, root


class Net:
    """Nodes and tensors are named as PyTorch's exporter names them."""

    def __init__(self, name, shape):
        self.rng = np.random.default_rng(0)
        self.input, self.x = name, self.rng.normal(size=shape).astype("f4")
        self.nodes, self.weights = [], {}

    def weight(self, values, dtype="f4"):
        self.weights[name := f"w{len(self.weights)}"] = np.asarray(values, dtype)
        return name

    def random(self, *shape, terms=4):
        return self.weight(self.rng.normal(size=shape) / np.sqrt(terms))

    def node(self, scope, op, *inputs, out=None, **attributes):
        out = out or f"{scope}/{op}_output_0"
        self.nodes.append(helper.make_node(op, inputs, [out], f"{scope}/{op}", **attributes))
        return out

    def run(self, faults=None):
        """Each tensor by name. `faults` has a function for each node whose result is to be spoiled."""
        values = {**self.weights, self.input: self.x}
        for node in self.nodes:
            result = ReferenceEvaluator(node).run(None, {name: values[name] for name in node.input})[0]
            values[node.output[0]] = (faults or {}).get(node.name, lambda x: x)(result).astype("f4")
        return {name: x for name, x in values.items() if name not in self.weights}

    def save(self, path):
        ends = [
            [helper.make_tensor_value_info(name, 1, self.run()[name].shape)]
            for name in (self.input, self.nodes[-1].output[0])
        ]
        weights = [numpy_helper.from_array(x, name) for name, x in self.weights.items()]
        graph = helper.make_graph(self.nodes, "net", *ends, weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
        return path


def conv_net():
    net = Net("images", (1, 3, 6, 5))

    def conv(scope, x, channels):
        weights = net.random(20, channels, 3, 3, terms=9 * channels)
        return net.node(scope, "Conv", x, weights, net.random(20), pads=[1] * 4)

    stem = net.node("/stem", "Relu", conv("/stem", "images", 3))
    x = net.node("/b.0", "Tanh", conv("/b.0", stem, 20))
    x = net.node("/b.1", "Relu", net.node("/b.1", "Add", conv("/b.1", x, 20), stem))
    x = net.node("", "Flatten", net.node("/pool", "GlobalAveragePool", x))
    net.node("/fc", "Gemm", x, net.random(20, 10, terms=20), net.random(10), out="logits")
    return net


def attention():
    net = Net("x", (1, 16, 16))

    def linear(scope, x, out=None):
        product = net.node(scope, "MatMul", x, net.random(16, 16, terms=16))
        return net.node(scope, "Add", product, net.random(16), out=out)

    def heads(scope, order):
        split = net.node(scope, "Reshape", linear(scope, "x"), net.weight([1, 16, 2, 8], "i8"))
        return net.node(scope, "Transpose", split, perm=order)

    q, k, v = heads("/q", [0, 2, 1, 3]), heads("/k", [0, 2, 3, 1]), heads("/v", [0, 2, 1, 3])
    scores = net.node("/att", "Div", net.node("/att", "MatMul", q, k), net.weight(8**0.5))
    x = net.node("/ctx", "MatMul", net.node("/att", "Softmax", scores), v)
    x = net.node("/ctx", "Transpose", x, perm=[0, 2, 1, 3])
    linear("/o", net.node("/ctx", "Reshape", x, net.weight([1, 16, 16], "i8")), out="y")
    return net


def gain(x):
    return 1.5 * x


def garbage(x):
    return np.random.default_rng(1).normal(size=x.shape)


def blamed(result):
    """The nodes of each finding."""
    return (
        [finding.get("nodes") for finding in result["findings"]] if result["verdict"] == "fail" else result["verdict"]
    )


def first_wrong(*arguments):
    """The tensor at which a comparison without a model fails, or else its verdict."""
    result = report("compare", *arguments)
    return root(result)["tensor"] if result["verdict"] == "fail" else result["verdict"]
