"""With AI Edge Quantizer 0.5.1, a mask that is multiplied by f32's lowest value gives zeros, and so masks nothing."""

import sys

import numpy as np
import onnx
import onnx2tf
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe

MODEL = """<ir_version: 8, opset_import: ["": 17]>
model (float[1,2] x) => (float[1,2] y) <float lowest = {LOWEST}> { y = Mul (x, lowest) }"""
X = np.float32([[0, 1]])


def masked(lowest):
    onnx.save(onnx.parser.parse_model(MODEL.replace("LOWEST", lowest)), "model.onnx")
    onnx2tf.convert("model.onnx", output_folder_path=".", not_use_onnxsim=True)
    tool = quantizer.Quantizer("model_float32.tflite", recipe.static_wi8_ai8())
    content = tool.quantize(tool.calibrate({"serving_default": [{"x": X}]})).quantized_model
    signature = Interpreter(model_content=bytes(content)).get_signature_runner()
    scale, zero = signature.get_output_details()["y"]["quantization"]
    return (float(signature(x=np.int8([[-128, 127]]))["y"].flat[1]) - zero) * scale


assert masked("-10000.0") < -9000
if not (got := masked("-3.4028234e38")) < -9000:
    sys.exit(f"wrong: expected -3.4e38, got {got}")
