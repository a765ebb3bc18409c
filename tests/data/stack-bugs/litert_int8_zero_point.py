"""LiteRT 2.1.2 with its default delegate ignores the zero point of an int8 BATCH_MATMUL's second activation."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx2tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_quantizer import quantizer, recipe

MODEL = """<ir_version: 8, opset_import: ["": 17]>
model (float[1,4,4] a, float[1,4,4] b) => (float[1,4,4] y) { y = MatMul (a, b) }"""
FEED = {"a": np.eye(4, dtype=np.float32)[None], "b": np.linspace(-1, 3, 16, dtype=np.float32).reshape(1, 4, 4)}

onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
onnx2tf.convert(
    "model.onnx", output_folder_path=".", keep_shape_absolutely_input_names=list(FEED), not_use_onnxsim=True
)
tool = quantizer.Quantizer(bytearray(Path("model_float32.tflite").read_bytes()), recipe.static_wi8_ai8())
content = bytes(tool.quantize(tool.calibrate({"serving_default": [FEED]})).quantized_model)


def error(kernels):
    run = Interpreter(model_content=content, experimental_op_resolver_type=kernels).get_signature_runner()
    grids = {name: port["quantization"] for name, port in (run.get_input_details() | run.get_output_details()).items()}
    levels = run(**{name: np.rint(x / grids[name][0] + grids[name][1]).astype(np.int8) for name, x in FEED.items()})
    return np.abs((levels["y"].astype(float) - grids["y"][1]) * grids["y"][0] - FEED["b"]).max()


assert error(OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES) < 0.05
if (got := error(OpResolverType.AUTO)) > 0.05:
    sys.exit(f"wrong: the identity times a matrix is off by {got:.2f}")
