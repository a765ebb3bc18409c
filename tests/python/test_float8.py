"""The four 8-bit float types against ml_dtypes, and models that use them."""

import ml_dtypes
import numpy as np
import pytest
from graph_builder import GraphBuilder
from onnx import TensorProto, helper
from support import causes, dump, report, root, save_dump, save_inputs

TYPES = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz]
PATTERNS = np.arange(256, dtype="u1")
each_type = pytest.mark.parametrize("dtype", TYPES, ids=lambda dtype: dtype.__name__)


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def on_exact(folder, graph, output, x):
    model = graph.save(folder / "model.onnx", output)
    return dump(model, folder / "dump", "exact", "--input", save_inputs(folder / "x.npz", x=x))[output]


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected)
    assert (np.signbit(got) == np.signbit(expected))[~np.isnan(expected)].all()


@each_type
def test_every_pattern_has_its_value(tmp_path, dtype):
    graph = GraphBuilder(26)
    wide = graph.node("Cast", graph.weight(PATTERNS.view(dtype), dtype), to=TensorProto.FLOAT)
    y = graph.node("Mul", graph.input("x", []), wide)
    assert_same(on_exact(tmp_path, graph, y, np.float32(1)), PATTERNS.view(dtype).astype("f4"))


@each_type
@pytest.mark.parametrize("saturate", [0, 1])
def test_values_ties_and_their_neighbours_round_to_the_right_pattern(tmp_path, dtype, saturate):
    values = PATTERNS.view(dtype).astype("f4")
    sizes = np.unique(np.abs(values[np.isfinite(values)]))
    sizes = np.append(sizes, 2 * sizes[-1] - sizes[-2])
    ties = (sizes[1:] + sizes[:-1]) / 2
    x = np.concatenate([sizes, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e30, np.inf, np.nan]])
    x = np.concatenate([x, -x]).astype("f4")
    graph = GraphBuilder(26)
    narrow = graph.node("Cast", graph.input("x", x.shape), to=number_of(dtype), saturate=saturate)
    got = on_exact(tmp_path, graph, graph.node("BitCast", narrow, to=TensorProto.UINT8), x)
    limit = sizes[-2] if saturate else np.inf
    assert_same(got.view(dtype).astype("f4"), np.clip(x, -limit, limit).astype(dtype).astype("f4"))


def quantized_model(folder, dtype, use_cast=False):
    """Two layers with f8 weights, and f8 activations of which some saturate."""
    rng = np.random.default_rng(0)
    graph = GraphBuilder(21)
    x = graph.input("x", [8, 32])
    largest = float(ml_dtypes.finfo(dtype).max)
    for layer in range(2):
        scale, zero = graph.weight(2 / largest), graph.weight(0, dtype)
        if use_cast:
            x = graph.node("Cast", graph.node("Cast", x, to=number_of(dtype)), to=TensorProto.FLOAT)
        else:
            x = graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, scale, zero), scale, zero)
        weights = graph.node("DequantizeLinear", graph.weight(rng.normal(0, 8, (32, 32)), dtype), graph.weight(0.02))
        x = graph.node("Tanh", graph.node("MatMul", x, weights, out=f"product{layer}"), out=f"y{layer}")
    return graph.save(folder / "model.onnx", x)


@each_type
@pytest.mark.parametrize("use_cast", [False, True])
def test_a_healthy_runtime_passes(tmp_path, dtype, use_cast):
    result = report("run", quantized_model(tmp_path, dtype, use_cast), "--target", "ort,opt=none")
    assert (causes(result), result["unchecked"], result["weakly_checked"]) == (["consistent"], [], [])


def test_a_fault_between_f8_steps_is_found(tmp_path):
    model = quantized_model(tmp_path, ml_dtypes.float8_e4m3fn)
    tensors = dump(model, tmp_path / "reference", "exact")
    tensors["y1"] = tensors["y1"] * 1.001
    finding = root(report("compare", tmp_path / "reference", save_dump(tmp_path / "target", tensors), "--model", model))
    assert (finding["cause"], finding["tensor"]) == ("wrong-operator", "y1")


def test_a_dump_in_f8_overflows_where_f8_ends(tmp_path):
    reference = np.geomspace(1, 62_000, 64, dtype="f4")
    np.save(tmp_path / "a.npy", reference)
    np.save(tmp_path / "b.npy", reference.astype(ml_dtypes.float8_e5m2))
    finding = root(report("compare", tmp_path / "a.npy", tmp_path / "b.npy"))
    assert (finding["cause"], finding["evidence"]["type"], finding["evidence"]["count"]) == ("overflow", "f8e5m2", 1)


@each_type
def test_an_f8_input_is_dumped_exactly(tmp_path, dtype):
    graph = GraphBuilder(21)
    y = graph.node("Cast", graph.input("x", [8], dtype), to=TensorProto.FLOAT)
    tensors = dump(graph.save(tmp_path / "model.onnx", y), tmp_path / "dump", "exact")
    assert_same(tensors["x"], tensors[y].astype(dtype).astype("f4"))
