"""Failures in which no operator is wrong."""

import numpy as np
import onnx
import pytest
from graph_builder import GraphBuilder
from support import call, causes, dump, report, root, save_dump, save_inputs


@pytest.fixture
def graph():
    return GraphBuilder()


@pytest.fixture
def emulate(tmp_path, graph):
    def run(outputs, *options, on="f16", **inputs):
        given = ["--input", save_inputs(tmp_path / "inputs.npz", **inputs)] if inputs else []
        model = graph.save(tmp_path / "m.onnx", *outputs.split())
        return report("run", model, "--target", f"emulate:{on}", *given, *options)

    return run


def blamed(result):
    return [(finding["cause"], finding.get("nodes")) for finding in result["findings"]]


def test_overflow_that_leaves_the_outputs_finite(graph, emulate, rng):
    x = rng.normal(size=(4, 32)).astype("f4")
    x[2, 5] = 600
    output = graph.layer_norm(graph.input("x", x.shape))
    result = emulate(output, x=x)
    assert (blamed(result), root(result)["confirmed"]) == ([("overflow", ["square_Pow"])], True)
    assert root(result)["evidence"]["where"] == "row 2, column 5"
    assert result["tensors"][-1]["metrics"]["non_finite_mismatches"] == 0
    assert emulate(output, x=x, on="bf16")["verdict"] == "pass"


def test_an_inf_that_the_outputs_do_not_depend_on_is_not_blamed(graph, emulate):
    x = graph.input("x", [64])
    gate = graph.node(
        "Tanh", graph.node("Mul", graph.node("Mul", x, graph.weight(1e3)), graph.weight(1e3), out="harmless")
    )
    assert blamed(emulate(gate)) == [("recovered-dip", ["harmless_Mul"])]
    large = graph.node("Mul", graph.node("Mul", gate, graph.weight(1e3)), graph.weight(1e3), out="harmful")
    assert blamed(emulate(graph.node("Div", x, large))) == [("overflow", ["harmful_Mul"])]


def test_two_overflows_give_two_findings(graph, emulate):
    x = graph.node("Mul", graph.input("x", [64]), graph.weight(1e3))
    outputs = graph.node("Mul", x, x, out="a") + " " + graph.node("Pow", x, graph.weight(3), out="b")
    assert blamed(emulate(outputs)) == [("overflow", ["a_Mul"]), ("overflow", ["b_Pow"])]


def test_a_mask_constant_that_does_not_fit(graph, emulate):
    hidden = graph.node("Sub", graph.weight(1), graph.input("mask", [8]))
    bias = graph.node("Mul", hidden, graph.weight(-3.4e38, name="lowest"), out="bias")
    result = emulate(graph.node("Softmax", graph.node("Add", graph.input("x", [8]), bias)), on="f16,constants=overflow")
    assert (blamed(result), root(result)["evidence"]["constant"]) == ([("overflow", ["bias_Mul"])], "lowest")


def test_underflow_is_blamed_and_not_the_nan_that_follows(graph, emulate, rng):
    x = rng.normal(size=(4, 32)).astype("f4")
    x[1] *= 2e-5
    assert blamed(emulate(graph.layer_norm(graph.input("x", x.shape), 0), x=x)) == [("underflow", ["square_Pow"])]


def test_an_epsilon_that_vanishes(graph, emulate, rng):
    x = rng.normal(size=(4, 32)).astype("f4")
    x[1] = 1
    assert blamed(emulate(graph.layer_norm(graph.input("x", x.shape), 1e-12), x=x)) == [("underflow", ["guarded_Add"])]


def test_cancellation(graph, emulate, rng):
    x = graph.input("x", [16, 64])
    mean = graph.node("ReduceMean", x, axes=[1])
    squares = graph.node("ReduceMean", graph.node("Mul", x, x), axes=[1])
    variance = graph.node("Sub", squares, graph.node("Mul", mean, mean), out="variance")
    result = emulate(graph.node("Neg", variance), x=rng.normal(40, 1, (16, 64)).astype("f4"))
    assert blamed(result) == [("ill-conditioned", ["variance_Sub"])]
    assert (root(result)["evidence"]["kind"], root(result)["confirmed"]) == ("cancellation", True)


@pytest.mark.parametrize("op_type", ["ArgMax", "TopK"])
def test_rounding_that_flips_a_choice(graph, emulate, op_type):
    scores = graph.node("Mul", graph.input("x", [1, 3]), graph.weight(2))
    graph.node(op_type, scores, *([graph.weight([1], np.int64)] if op_type == "TopK" else []), out="y", axis=1)
    if op_type == "TopK":
        graph.nodes[-1].output.insert(0, "values")
    result = emulate("y", x=np.float32([[0.5, 1, 1.0001]]))
    assert (blamed(result), root(result)["evidence"]["kind"]) == ([("ill-conditioned", [f"y_{op_type}"])], "near-tie")


def test_accumulated_rounding_lists_the_largest_shares(graph, emulate, rng):
    x = graph.input("x", [8, 32])
    for _ in range(40):
        x = graph.node("MatMul", x, graph.weight(np.linalg.qr(rng.normal(size=(32, 32)))[0]))
    result = emulate(x, "--max-relative-l2", 0.01, on="bf16")
    shares = [entry["share"] for entry in root(result)["evidence"]["shares"]]
    assert causes(result) == ["accumulated-rounding"]
    assert shares == sorted(shares, reverse=True)
    assert 0.015 < shares[0] < 0.06


def test_scales_and_shape_arithmetic_are_not_rounded(graph, emulate):
    x = graph.input("x", [1, 1, 1, 999])
    width = graph.node("Cast", graph.node("Shape", x), to=onnx.TensorProto.FLOAT)
    sizes = graph.node("Cast", graph.node("Mul", width, graph.weight([1, 1, 1, 3])), to=onnx.TensorProto.INT64)
    larger = graph.node("Resize", x, "", "", sizes)
    result = emulate(graph.node("Resize", larger, "", graph.weight([1, 1, 1, 1.1]), mode="linear"), on="bf16")
    assert (causes(result), result["tensors"][-1]["shape"]) == (["consistent"], [1, 1, 1, 3296])


def test_draws_that_cannot_be_seeded_are_not_blamed_on_the_target(tmp_path):
    graph = GraphBuilder(opset=8)
    x = graph.input("x", [16])
    model = graph.save(tmp_path / "m.onnx", graph.node("Add", x, graph.node("RandomNormalLike", x, out="noise")))
    for reference in ("exact", "ort,opt=none"):
        assert blamed(report("run", model, "--reference", reference)) == [("unmeasured", ["noise_RandomNormalLike"])]


def test_the_worst_of_several_samples_is_diagnosed(graph, tmp_path):
    x = graph.input("x", [4])
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", x, x, out="y"))
    for layout in ("npy", "npz", "folder"):
        samples = tmp_path / layout
        samples.mkdir()
        for number, size in enumerate((1, 1e-4, 300, 2)):
            stem, tensor = samples / f"sample{number}", np.full(4, size, "f4")
            if layout == "folder":
                stem.mkdir()
            np.savez(stem, x=tensor) if layout == "npz" else np.save(stem / "x" if stem.exists() else stem, tensor)
        result = report("run", model, "--target", "emulate:f16", "--input", samples)
        assert (result["samples"]["count"], result["samples"]["failed"], causes(result)) == (4, 2, ["overflow"])
        assert result["samples"]["diagnosed"].startswith("sample2")
    assert "2 of 4 samples fail" in call("run", model, "--target", "emulate:f16", "--input", samples).stdout


def touchy_layers(graph, rng, x):
    """Each layer is quantized, so the least error tips a step and grows to the size of the steps."""
    for _ in range(12):
        x = graph.node("MatMul", x, graph.weight(np.linalg.qr(rng.normal(size=(256, 256)))[0]))
        grid = graph.weight(0.1), graph.weight(0, np.int8)
        x = graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, *grid), *grid)
    return x


def test_a_slight_underflow_in_a_quantized_model_is_not_the_cause(graph, emulate, rng):
    x = (rng.normal(size=(128, 256)) * rng.choice([0.015, 4e-4], (128, 256))).astype("f4")
    squares = graph.node("Pow", graph.input("x", x.shape), graph.weight(2))
    output = touchy_layers(graph, rng, graph.node("Mul", squares, graph.weight(1000)))
    assert causes(emulate(output, "--max-relative-l2", 0.005, x=x)) == ["quantization"]
    scaled = graph.node("Mul", output, graph.weight(1000))
    large = graph.node("Mul", scaled, scaled, out="large")
    assert blamed(emulate(large, "--max-relative-l2", 0.005, x=x)) == [("overflow", ["large_Mul"])]


def test_a_gross_underflow_in_a_quantized_model_is_the_cause(graph, emulate, rng):
    x = rng.normal(0, 1e-4, (32, 256)).astype("f4")
    squares = graph.node("Pow", graph.input("x", x.shape), graph.weight(2), out="squares")
    output = touchy_layers(graph, rng, graph.node("Mul", graph.node("Sqrt", squares), graph.weight(1e4)))
    assert blamed(emulate(output, x=x)) == [("underflow", ["squares_Pow"])]


@pytest.mark.parametrize(("offset", "cause"), [(10, "quantization"), (1500, "ill-conditioned")])
def test_cancellation_in_a_quantized_model_must_outdo_the_steps(graph, emulate, rng, offset, cause):
    x = rng.normal(0, 0.3, (32, 256)).astype("f4")
    shifted = graph.node("Add", graph.input("x", x.shape), graph.weight(offset))
    output = touchy_layers(graph, rng, graph.node("Sub", shifted, graph.weight(offset)))
    assert causes(emulate(output, x=x)) == [cause]


def sharp_softmax(graph, rng, is_dynamic):
    """Scores whose two leaders are a step apart, unless rounding tips one of them. That is 0.3% of a score."""
    x = rng.uniform(0, 20, (64, 16)).astype("f4")
    x[:, :3] = [0, 25.5, 25.4]
    x[:, 2] += rng.uniform(0.04, 0.06, 64).astype("f4")
    graph.input("x", x.shape)
    if is_dynamic:
        graph.node("DynamicQuantizeLinear", "x", out="levels")
        grid = "scale", "zero"
        graph.nodes[-1].output.extend(grid)
    else:
        grid = graph.weight(0.1), graph.weight(0, "u1")
        graph.node("QuantizeLinear", "x", *grid, out="levels")
    graph.node("DequantizeLinear", "levels", *grid, out="scores")
    graph.node("Softmax", graph.node("Mul", "scores", graph.weight(16), out="sharp"), out="y")
    return x


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_tipped_step_is_the_cause_and_not_the_softmax_after_it(graph, tmp_path, rng, is_dynamic):
    inputs = "--input", save_inputs(tmp_path / "inputs.npz", x=sharp_softmax(graph, rng, is_dynamic))
    model = graph.save(tmp_path / "m.onnx", "y")
    assert causes(report("run", model, "--target", "emulate:f16", *inputs)) == ["quantization"]
    dump(model, tmp_path / "cpu", "exact", *inputs)
    tensors = dump(model, tmp_path / "all", "emulate:f16", *inputs)
    dequantized = save_dump(tmp_path / "npu", {name: tensors[name] for name in ("x", "scores", "y")})
    assert causes(report("compare", tmp_path / "cpu", dequantized, "--model", model)) == ["quantization"]


def test_cancellation_after_a_quantizer_that_did_not_tip(graph, tmp_path, rng):
    grid = graph.weight(0.1), graph.weight(0, "i2")
    graph.opset = 21
    levels = graph.node("QuantizeLinear", graph.input("x", [256]), *grid)
    graph.node("Sub", graph.node("DequantizeLinear", levels, *grid, out="values"), graph.weight(500), out="y")
    x = (rng.integers(4995, 5005, 256) / 10).astype("f4")
    values = x.astype("f2").astype("f4")
    reference = save_dump(tmp_path / "cpu", {"x": x, "values": x, "y": x - 500}, "CPU")
    target = save_dump(tmp_path / "npu", {"x": x, "values": values, "y": values - 500})
    result = report("compare", reference, target, "--model", graph.save(tmp_path / "m.onnx", "y"), "--precision", "f16")
    assert blamed(result) == [("ill-conditioned", ["y_Sub"])]


def test_a_step_tipped_by_the_last_operator_names_it(graph, tmp_path):
    output = graph.node("QuantizeLinear", graph.input("x", [3]), graph.weight(0.1), graph.weight(0, np.int8), out="y")
    x = np.float32([0.25, 0.41, 0.72])
    sides = [save_inputs(tmp_path / f"{tie}.npz", x=x, y=np.int8([tie, 4, 7])) for tie in (2, 3)]
    result = report("compare", *sides, "--model", graph.save(tmp_path / "m.onnx", output))
    assert blamed(result) == [("quantization", ["y_QuantizeLinear"])]


def dense_layers(path, weights, scales=None):
    """With scales, each layer's result passes through int8."""
    graph = GraphBuilder()
    x = graph.input("x", [32, 16])
    for number, matrix in enumerate(weights):
        x = graph.node("MatMul", x, graph.weight(matrix), out=f"layer{number}")
        if scales:
            grid = graph.weight(scales[number]), graph.weight(0, np.int8)
            x = graph.node(
                "DequantizeLinear", graph.node("QuantizeLinear", x, *grid, out=f"q{number}"), *grid, out=f"dq{number}"
            )
    return graph.save(path, graph.node("Neg", x, out="y"))


@pytest.mark.parametrize(("scale", "mostly"), [(0.008, "clipping"), (0.8, "rounding")])
def test_quantization_names_the_costly_layer(tmp_path, rng, scale, mostly):
    weights = [np.linalg.qr(rng.normal(size=(16, 16)))[0] for _ in range(4)]
    model = dense_layers(tmp_path / "float.onnx", weights)
    twin = dense_layers(tmp_path / "int8.onnx", weights, [0.035, 0.035, scale, 0.035])
    dump(model, tmp_path / "cpu", "ort")
    dump(twin, tmp_path / "npu", "ort")
    for result in (
        report("run", model, "--target-model", twin),
        report("compare", tmp_path / "cpu", tmp_path / "npu", "--model", model, "--target-model", twin),
    ):
        costliest = root(result)["evidence"]["shares"][0]
        assert blamed(result) == [("quantization", ["layer2_MatMul"])]
        assert (costliest["mostly"], costliest["share"] > 0.9) == (mostly, True)
    assert report("run", model, "--target-model", dense_layers(twin, weights, [0.035] * 4))["verdict"] == "pass"


def test_a_converted_twin_that_computes_something_else(tmp_path, rng):
    weights = [rng.normal(size=(16, 16)) for _ in range(3)]
    twin = dense_layers(tmp_path / "twin.onnx", [weights[0], weights[1].T, weights[2]])
    result = report("run", dense_layers(tmp_path / "m.onnx", weights), "--target-model", twin)
    assert blamed(result) == [("conversion", ["layer1_MatMul"])]
    assert (root(result)["tensor"], root(result)["confirmed"]) == ("w1", True)


def test_a_twin_of_integer_kernels_is_split_into_layers(tmp_path, rng):
    steps = [np.round(np.linalg.qr(rng.normal(size=(16, 16)))[0] * 64) for _ in range(3)]
    graph = GraphBuilder()
    grid = graph.weight(0.035), graph.weight(0, np.int8)
    x = graph.node("QuantizeLinear", graph.input("x", [32, 16]), *grid)
    for number, scale in enumerate([0.035, 0.008, 0.035]):
        weights = graph.weight(steps[number], np.int8), graph.weight(1 / 64), grid[1]
        after = graph.weight(scale), grid[1]
        x, grid = graph.node("QLinearMatMul", x, *grid, *weights, *after, out=f"layer{number}_quantized"), after
    twin = graph.save(tmp_path / "twin.onnx", graph.node("Neg", graph.node("DequantizeLinear", x, *grid), out="y"))
    model = dense_layers(tmp_path / "m.onnx", [matrix / 64 for matrix in steps])
    result = report("run", model, "--target-model", twin, "--target", "exact")
    assert blamed(result) == [("quantization", ["layer1_MatMul"])]
    assert root(result)["evidence"]["shares"][0]["mostly"] == "clipping"


def test_weights_that_a_converter_clamped_are_an_overflow(tmp_path, rng):
    weights = rng.normal(size=(16, 16)) * 1e5
    graph = GraphBuilder()
    narrow = graph.node("Cast", graph.input("x", [32, 16]), to=onnx.TensorProto.FLOAT16)
    product = graph.node("MatMul", narrow, graph.weight(weights.clip(-1e3, 1e3), np.float16), out="layer0")
    twin = graph.save(tmp_path / "twin.onnx", graph.node("Neg", product, out="y"))
    result = report("run", dense_layers(tmp_path / "m.onnx", [weights]), "--target-model", twin)
    assert blamed(result) == [("overflow", ["layer0_MatMul"])]


def test_a_twin_that_draws_random_numbers_is_nondeterministic(tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [64])
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", x, out="y"))
    noisy = graph.node("Add", "y", graph.node("RandomNormalLike", x, out="noise"))
    result = report("run", model, "--target-model", graph.save(tmp_path / "twin.onnx", noisy))
    assert blamed(result) == [("nondeterministic", ["noise_RandomNormalLike"])]


def test_an_integer_product_does_not_amplify_a_tipped_step(graph, tmp_path, rng):
    x = rng.uniform(0, 25, (64, 64)).astype("f4")
    x[0, 0] = 10.25
    levels = graph.node("QuantizeLinear", graph.input("x", x.shape), graph.weight(0.1), graph.weight(0, "u1"), out="q")
    weights = rng.integers(1, 100, (64, 32))
    model = graph.save(tmp_path / "m.onnx", graph.node("MatMulInteger", levels, graph.weight(weights, "u1"), out="y"))
    sides = []
    for tie in (102, 103):
        q = np.round(x / np.float32(0.1)).astype("u1")
        q[0, 0] = tie
        sides.append(save_inputs(tmp_path / f"{tie}.npz", x=x, q=q, y=(q @ weights).astype("i4")))
    assert causes(report("compare", *sides, "--model", model)) == ["quantization"]
