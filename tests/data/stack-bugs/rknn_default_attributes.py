"""RKNN Toolkit 2.5.0 cannot convert a LayerNormalization that leaves its attributes at their defaults."""

import sys

import onnx
from rknn.api import RKNN

MODEL = """<ir_version: 8, opset_import: ["": 17]>
model (float[1,3,4] x) => (float[1,3,4] y) <float[4] scale = {1, 2, 3, 4}, float[4] bias = {4, 3, 2, 1}> {
  y = LayerNormalization GIVEN (x, scale, bias)
}"""


def convert(attributes):
    onnx.save(onnx.parser.parse_model(MODEL.replace("GIVEN", attributes)), "model.onnx")
    rknn = RKNN()
    rknn.config(target_platform="rk3588")
    rknn.load_onnx("model.onnx")
    assert rknn.build(do_quantization=False) == 0


convert("<axis = -1, epsilon = 0.00001>")
try:
    convert("")
except ValueError as error:
    sys.exit(f"wrong: {str(error).strip().splitlines()[-1]}")
