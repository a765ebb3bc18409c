"""Faults that look like a device's habit, and habits that look like faults."""

import ml_dtypes
import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import causes, report, root, save_dump, save_inputs


def judged(tmp_path, model, reference, target, *options):
    cpu, npu = save_dump(tmp_path / "cpu", reference, "CPU"), save_dump(tmp_path / "npu", {**reference, **target})
    return report("compare", cpu, npu, "--model", model, *options)


def with_digits(tensor, dropped):
    """Rounded to nearest, with so many of f32's bits dropped and ties going away from zero."""
    bits = tensor.astype("f4").view("u4")
    return ((bits + (1 << (dropped - 1))) >> dropped << dropped).astype("u4").view("f4")


@pytest.mark.parametrize("options", [[], ["--precision", "f32"]])
def test_a_product_that_is_cut_to_whole_numbers_is_no_integer_grid(tmp_path, rng, options):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", graph.input("x", [64, 64]), graph.weight(20.5), out="y"))
    x = rng.normal(size=(64, 64)).astype("f4")
    result = judged(tmp_path, model, {"x": x, "y": x * 20.5}, {"y": np.trunc(x * 20.5)}, *options)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["y_Mul"])


@pytest.mark.parametrize(("skipped", "cause"), [(0, "consistent"), (15000, "wrong-operator")])
def test_a_long_sum_may_drift_but_not_skip_terms(tmp_path, skipped, cause):
    graph, count = GraphBuilder(), 1 << 19
    model = graph.save(tmp_path / "m.onnx", graph.node("ReduceMean", graph.input("x", [1, count]), out="y"))
    x = np.full((1, count), 0.447, "f4")
    total = x[0, skipped:].sum(dtype="f8") if skipped else np.cumsum(x[0], dtype="f4")[-1]
    result = judged(tmp_path, model, {"x": x, "y": x[:, :1]}, {"y": np.float32([[total / count]])})
    assert causes(result) == [cause]


@pytest.mark.parametrize(("gain", "cause"), [(1, "consistent"), (1.005, "wrong-operator")])
def test_narrow_storage_excuses_no_bias(tmp_path, rng, gain, cause):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("Exp", graph.input("x", [64, 64]), out="y"))
    x = rng.normal(size=(64, 64)).astype("f4") / 2
    result = judged(tmp_path, model, {"x": x, "y": np.exp(x)}, {"y": with_digits(np.exp(x) * gain, 16)})
    assert causes(result) == [cause]
    assert result["smallest_fault"]["typical"] == pytest.approx(2**-8)
    if gain != 1:
        assert root(result)["evidence"]["factor"] == pytest.approx(gain, abs=3e-4)
        assert root(result)["evidence"]["standard_errors"] > 20


@pytest.mark.parametrize(("narrow", "wrong"), [({0, 1, 2}, []), ({1}, [["y1_MatMul"]])])
def test_tf32_is_a_habit_only_if_the_products_share_it(tmp_path, rng, narrow, wrong):
    graph, x = GraphBuilder(), rng.normal(size=(32, 64)).astype("f4")
    name, reference, target = graph.input("x", x.shape), {"x": x}, {"x": x}
    for layer in range(3):
        w = (rng.normal(size=(64, 64)) / 8).astype("f4")
        before, name = name, graph.node("MatMul", name, graph.weight(w), out=f"y{layer}")
        reference[name] = reference[before] @ w
        factors = [with_digits(one, 13) if layer in narrow else one for one in (target[before], w)]
        target[name] = factors[0] @ factors[1]
    result = judged(tmp_path, graph.save(tmp_path / "m.onnx", name), reference, target)
    assert [finding["nodes"] for finding in result["findings"] if finding["cause"] == "wrong-operator"] == wrong
    assert result["target"]["arithmetic"]["operands"] == ("f32" if wrong else "tf32")


def test_a_sum_that_overflows_its_accumulator_is_named(tmp_path, rng):
    graph = GraphBuilder()
    model = graph.save(
        tmp_path / "m.onnx", graph.node("GlobalAveragePool", graph.input("x", [1, 2, 160, 160]), out="y")
    )
    x = (rng.normal(size=(1, 2, 160, 160)) + np.reshape([0.5, 4], (2, 1, 1))).astype("f2").astype("f4")
    mean = x.mean(axis=(2, 3), keepdims=True)
    held = np.where(mean > 3, np.inf, mean).astype("f2")
    result = judged(tmp_path, model, {"x": x, "y": mean}, {"y": held}, "--precision", "f16")
    assert (causes(result), root(result)["evidence"]["accumulator"]) == (["overflow"], True)


def test_an_integer_devices_text_dump_is_replayed(tmp_path, rng):
    def on_grid(tensor, axis=None):
        step = np.abs(tensor).max(axis=axis, keepdims=True) / 127
        return np.round(tensor / step) * step

    graph, x = GraphBuilder(), rng.normal(size=(16, 32)).astype("f4")
    weights = [(rng.normal(size=(32, 32)) / 6).astype("f4") for _ in range(2)]
    first = graph.node("MatMul", graph.input("x", x.shape), graph.weight(weights[0]), out="first")
    model = graph.save(tmp_path / "m.onnx", graph.node("MatMul", first, graph.weight(weights[1]), out="y"))

    def printed(folder, **tensors):
        (tmp_path / folder).mkdir()
        for name, tensor in tensors.items():
            np.savetxt(tmp_path / folder / f"{name}.txt", tensor.ravel(), fmt="%.6f")
        return tmp_path / folder

    golden = printed("golden", x=x, first=x @ weights[0], y=x @ weights[0] @ weights[1])
    hidden = on_grid(on_grid(x) @ on_grid(weights[0], 0))
    for gain, expected in ((1, "consistent"), (1.3, "wrong-operator")):
        device = printed(f"npu{gain}", x=x, first=hidden, y=on_grid(hidden @ on_grid(weights[1], 0) * gain))
        result = report("compare", golden, device, "--model", model)
        assert (causes(result), result["target"]["arithmetic"]["storage"]) == ([expected], "i8")


def test_ties_among_subnormals_are_no_offset(tmp_path, rng):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("HardSwish", graph.input("x", [8, 400]), out="y"))
    # Half of an odd number of f16's least steps is a tie, which the small square term tips upward.
    x = (rng.integers(-60, 60, (8, 400)) * 2.0**-24).astype("f4")
    y = x.astype("f8") * (x.astype("f8") + 3) / 6
    result = judged(tmp_path, model, {"x": x, "y": y.astype("f4")}, {"y": y.astype("f2")}, "--precision", "f16")
    assert "wrong-operator" not in causes(result)


@pytest.mark.parametrize(("largest", "cause"), [(448, "consistent"), (240, "wrong-operator")])
def test_a_quantizer_to_f8_has_no_rounding_to_spare(tmp_path, rng, largest, cause):
    graph, f8, scale = GraphBuilder(21), ml_dtypes.float8_e4m3fn, np.float32(0.01)
    levels = graph.node("QuantizeLinear", graph.input("x", [4, 32]), graph.weight(scale), graph.weight(0, f8))
    model = graph.save(tmp_path / "m.onnx", graph.node("DequantizeLinear", levels, graph.weight(scale)))
    x = rng.uniform(-2, 2, (4, 32)).astype("f4")
    x[0, :2] = 2.6
    right, got = (np.clip(x / scale, -end, end).astype(f8).astype("f4") * scale for end in (448, largest))
    assert causes(judged(tmp_path, model, {"x": x, "t1": right}, {"t1": got})) == [cause]


def test_a_dequantizer_of_weights_that_was_not_recorded_is_a_suspect(tmp_path, rng):
    graph, levels = GraphBuilder(), rng.integers(-100, 100, (16, 8)).astype("i1")
    weights = graph.node("DequantizeLinear", graph.weight(levels, "i1"), graph.weight(0.01), out="w")
    model = graph.save(tmp_path / "m.onnx", graph.node("MatMul", graph.input("x", [4, 16]), weights, out="y"))
    x = rng.normal(size=(4, 16)).astype("f4")
    right, unsigned = (x @ (w * np.float32(0.01)) for w in (levels, levels.view("u1")))
    result = judged(tmp_path, model, {"x": x, "y": right}, {"y": unsigned})
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["w_DequantizeLinear", "y_MatMul"])


def test_a_few_wrong_values_on_a_ramp_are_no_integer_grid(tmp_path):
    graph = GraphBuilder(19)
    scales = graph.weight([1, 1, 0.8, 0.8])
    cubic = {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1}
    model = graph.save(tmp_path / "m.onnx", graph.node("Resize", graph.input("x", [1, 1, 4, 4]), "", scales, **cubic))
    inputs = save_inputs(tmp_path / "x.npz", x=np.arange(1, 17, dtype="f4").reshape(1, 1, 4, 4))
    # OpenVINO ignores exclude_outside.
    result = report("run", model, "--input", inputs, "--target", "openvino,precision=f32")
    assert causes(result) == ["wrong-operator"]
