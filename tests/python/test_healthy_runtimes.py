"""What real runtimes do that is no fault."""

import numpy as np
import onnx
import pytest
from graph_builder import GraphBuilder
from support import report, save_inputs


def f16_between_casts(graph, rng):
    narrow = graph.node("Cast", graph.input("x", [256]), to=onnx.TensorProto.FLOAT16)
    return graph.node("Cast", graph.node("Tanh", narrow), to=onnx.TensorProto.FLOAT), rng.normal(size=256)


def long_sum_of_equal_terms(graph, rng):
    image = graph.node("Conv", graph.input("x", [1, 3, 128, 128]), graph.weight(rng.uniform(size=(16, 3, 1, 1))))
    return graph.node("GlobalAveragePool", image), np.full((1, 3, 128, 128), 0.447)


def through_grid(graph, x, scale, zero, dtype, domain=""):
    grid = graph.weight(scale), graph.weight(zero, dtype)
    return graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, *grid, domain=domain), *grid, domain=domain)


def quantized_mask(graph, rng):
    scores = through_grid(graph, graph.input("x", [1, 4, 12, 12]), 0.0371, 131, np.uint8)
    mask = graph.node("Mul", graph.node("Relu", graph.node("Sign", "x")), graph.weight(-1e4))
    return graph.node("Add", scores, through_grid(graph, mask, 1e4 / 255, 255, np.uint8)), rng.normal(
        size=(1, 4, 12, 12)
    )


def sixteen_bit_grid(graph, rng):
    rounded = through_grid(
        graph, graph.node("Neg", graph.input("x", [16384])), 1.37e-4, 31000, np.uint16, "com.microsoft"
    )
    return graph.node("Tanh", rounded), rng.normal(size=16384)


def cast_of_log_zero(graph, rng):
    """As in T5's position buckets."""
    buckets = graph.node("Cast", graph.node("Log", graph.input("x", [4])), to=onnx.TensorProto.INT64)
    return graph.node("Where", graph.node("Less", "x", graph.weight(1)), graph.weight(0, np.int64), buckets), np.array(
        [0, 2, 30, 0]
    )


@pytest.mark.parametrize("target", ["ort", "openvino,precision=f32"])
@pytest.mark.parametrize(
    "build", [f16_between_casts, long_sum_of_equal_terms, quantized_mask, sixteen_bit_grid, cast_of_log_zero]
)
def test_no_false_alarm(tmp_path, rng, build, target):
    graph = GraphBuilder()
    output, x = build(graph, rng)
    inputs = save_inputs(tmp_path / "inputs.npz", x=x.astype("f4"))
    result = report("run", graph.save(tmp_path / "m.onnx", output), "--target", target, "--input", inputs)
    assert (result["verdict"], result["unchecked"]) == ("pass", [])
