"""OpenVINO 2026.4 for Arm makes a quantized bias f16 before it scales it, so levels over 65,504 are clamped."""

import sys

import numpy as np
import openvino
from openvino import opset13 as ops


def biased(level):
    x = ops.parameter([1, 4], np.float32)
    bias = ops.multiply(ops.convert(ops.constant(np.full(4, level, np.int32)), np.float32), np.float32(1e-5))
    grid = [np.float32(end) for end in (0, 2.55, 0, 2.55)]
    weights = ops.multiply(ops.convert(ops.constant(np.eye(4, dtype=np.int8)), np.float32), np.float32(1e-3))
    y = ops.fake_quantize(
        ops.add(ops.matmul(ops.fake_quantize(x, *grid, 256), weights, False, False), bias), *grid, 256
    )
    model = openvino.Core().compile_model(openvino.Model([y], [x]), "CPU", {"INFERENCE_PRECISION_HINT": "f16"})
    return float(model(np.zeros((1, 4), np.float32))[0].flat[0])


assert abs(biased(50000) - 0.5) < 0.02
if abs((got := biased(200000)) - 2) > 0.02:
    sys.exit(f"wrong: expected 2, got {got:.2f}")
