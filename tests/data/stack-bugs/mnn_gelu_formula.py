"""MNN 3.6.1 computes Gelu by the formula with tanh, though the node asks for the one with erf."""

import math
import sys

import _tools
import MNN
import numpy as np
import onnx

MODEL = """<ir_version: 9, opset_import: ["": 20]>
model (float[1,8] x) => (float[1,8] y) { y = Gelu <approximate = "none"> (x) }"""
X = -2.7
BY_ERF = X * (1 + math.erf(X / 2**0.5)) / 2

onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
_tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", "model.onnx", "--MNNModel", "model.mnn"])
module = MNN.nn.load_module_from_file("model.mnn", ["x"], ["y"])
(y,) = module.forward([MNN.expr.const(np.full((1, 8), X, np.float32), [1, 8], MNN.expr.NCHW)])
if not math.isclose(got := y.read_as_tuple()[0], BY_ERF, rel_tol=0.01):
    sys.exit(f"wrong: expected {BY_ERF:.5f}, got {got:.5f}")
