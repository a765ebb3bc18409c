"""AI Edge Quantizer 0.5.1 scales BATCH_MATMUL's weights per channel. LiteRT 2.1.2 then gives zeros, and no error."""

import sys

import numpy as np
import onnx
import onnx2tf
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import qtyping, quantizer, recipe

MODEL = """<ir_version: 8, opset_import: ["": 17]>
model (float[2,2,2] x) => (float[2,2,3] y) <float[2,3] w = {1, 2, 3, 4, 5, 6}> { y = MatMul (x, w) }"""
X = np.ones((2, 2, 2), np.float32)


def run(is_per_tensor):
    tool = quantizer.Quantizer("model_float32.tflite", recipe.static_wi8_ai8())
    if is_per_tensor:
        operator, whole = qtyping.TFLOperationName.BATCH_MATMUL, qtyping.QuantGranularity.TENSORWISE
        tool.add_static_config(".*", operator, 8, 8, whole)
    content = tool.quantize(tool.calibrate({"serving_default": [{"x": X}]})).quantized_model
    signature = Interpreter(model_content=bytes(content)).get_signature_runner()
    scale, zero = signature.get_input_details()["x"]["quantization"]
    y = signature(x=np.rint(X / scale + zero).astype(np.int8))["y"]
    scale, zero = signature.get_output_details()["y"]["quantization"]
    return ((y[0, 0].astype(float) - zero) * scale).round().tolist()


onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
onnx2tf.convert("model.onnx", output_folder_path=".", keep_shape_absolutely_input_names=["x"], not_use_onnxsim=True)
assert run(is_per_tensor=True) == [5, 7, 9]
if (got := run(is_per_tensor=False)) != [5, 7, 9]:
    sys.exit(f"wrong: expected [5, 7, 9], got {got}")
