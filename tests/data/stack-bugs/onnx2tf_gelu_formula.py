"""onnx2tf 2.6.9 converts Gelu to the formula with erf, though the node asks for the one with tanh."""

import math
import sys

import numpy as np
import onnx
import onnx2tf
from ai_edge_litert.interpreter import Interpreter

MODEL = """<ir_version: 9, opset_import: ["": 20]>
model (float[1,8] x) => (float[1,8] y) { y = Gelu <approximate = "tanh"> (x) }"""
X = -2.7
BY_TANH = X * (1 + math.tanh((2 / math.pi) ** 0.5 * (X + 0.044715 * X**3))) / 2

onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
onnx2tf.convert("model.onnx", output_folder_path=".", not_use_onnxsim=True)
got = Interpreter("model_float32.tflite").get_signature_runner()(x=np.full((1, 8), X, np.float32))["y"].flat[0]
if not math.isclose(got, BY_TANH, rel_tol=0.01):
    sys.exit(f"wrong: expected {BY_TANH:.5f}, got {got:.5f}")
