"""AI Edge Quantizer 0.5.1 loses the bias of a channel whose weights are tiny, as it does not fit 32 bits."""

import sys

import numpy as np
import onnx
import onnx2tf
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe

MODEL = """<ir_version: 8, opset_import: ["": 17]>
model (float[1,1,1,1] x) => (float[1,2,1,1] y)
<float[2,1,1,1] w = {1, WEIGHT}, float[2] b = {0, 1}> { y = Conv (x, w, b) }"""
X = np.ones((1, 1, 1, 1), np.float32)


def second_channel(weight):
    onnx.save(onnx.parser.parse_model(MODEL.replace("WEIGHT", weight)), "model.onnx")
    onnx2tf.convert("model.onnx", output_folder_path=".", not_use_onnxsim=True)
    tool = quantizer.Quantizer("model_float32.tflite", recipe.static_wi8_ai8())
    content = tool.quantize(tool.calibrate({"serving_default": [{"x": X}]})).quantized_model
    signature = Interpreter(model_content=bytes(content)).get_signature_runner()
    scale, zero = signature.get_output_details()["y"]["quantization"]
    return (float(signature(x=np.full(X.shape, 127, np.int8))["y"].flat[1]) - zero) * scale


assert abs(second_channel("0.001") - 1) < 0.02
if abs((got := second_channel("0.0000001")) - 1) > 0.02:
    sys.exit(f"wrong: expected 1, got {got:.2f}")
