"""onnx2tf 2.6.9 applies BatchNormalization along the last axis if that is as long as the channels' axis."""

import sys

import numpy as np
import onnx
import onnx2tf
from ai_edge_litert.interpreter import Interpreter

MODEL = """<ir_version: 8, opset_import: ["": 17]>
model (float[1,2,1,WIDTH] x) => (float[1,2,1,WIDTH] y)
<float[2] scale = {1, 2}, float[2] bias = {0, 0}, float[2] mean = {0, 0}, float[2] variance = {1, 1}> {
  y = BatchNormalization (x, scale, bias, mean, variance)
}"""


def run(width):
    onnx.save(onnx.parser.parse_model(MODEL.replace("WIDTH", str(width))), "model.onnx")
    onnx2tf.convert("model.onnx", output_folder_path=".", keep_shape_absolutely_input_names=["x"], not_use_onnxsim=True)
    signature = Interpreter("model_float32.tflite").get_signature_runner()
    return signature(x=np.ones((1, 2, 1, width), np.float32))["y"].ravel().round(3).tolist()


assert run(3) == [1, 1, 1, 2, 2, 2]
if (got := run(2)) != [1, 1, 2, 2]:
    sys.exit(f"wrong: expected [1, 1, 2, 2], got {got}")
