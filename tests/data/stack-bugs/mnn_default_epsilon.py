"""MNN 3.6.1 takes 1e-10 for a normalization's epsilon if the node leaves it at ONNX's default of 1e-5."""

import sys

import _tools
import MNN
import numpy as np
import onnx

MODEL = """<ir_version: 8, opset_import: ["": 17]>
model (float[1,1,1,2] x) => (float[1,1,1,2] y)
<float[1] scale = {1}, float[1] bias = {0}, float[1] mean = {0}, float[1] variance = {0.000001}> { y = NODE }"""
NODES = ["BatchNormalization GIVEN (x, scale, bias, mean, variance)", "InstanceNormalization GIVEN (x, scale, bias)"]
# Its mean is 0 and its variance 1e-6.
X = np.float32([[[[1e-3, -1e-3]]]])
EXPECTED = 1e-3 / (1e-6 + 1e-5) ** 0.5


def run(node):
    onnx.save(onnx.parser.parse_model(MODEL.replace("NODE", node)), "model.onnx")
    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", "model.onnx", "--MNNModel", "model.mnn"])
    module = MNN.nn.load_module_from_file("model.mnn", ["x"], ["y"])
    (y,) = module.forward([MNN.expr.const(X, X.shape, MNN.expr.NCHW)])
    return MNN.expr.convert(y, MNN.expr.NCHW).read_as_tuple()[0]


assert np.allclose([run(node.replace("GIVEN", "<epsilon = 0.00001>")) for node in NODES], EXPECTED)
got = [run(node.replace("GIVEN", "")) for node in NODES]
if not np.allclose(got, EXPECTED):
    sys.exit(f"wrong: expected {EXPECTED:.4f}, got {np.round(got, 4)}")
