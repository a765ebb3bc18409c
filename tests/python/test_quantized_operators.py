"""ONNX Runtime's quantized operators, and the smallest types."""

import ml_dtypes
import numpy as np
import pytest
from graph_builder import GraphBuilder
from onnx import TensorProto, helper
from quantized_cases import CASES, save_cases
from support import causes, dump, error, report, root, save_dump, save_inputs

MADE = {name: make(np.random.default_rng(0)) for name, make in CASES.items()}
# The pinned release ignores g_idx beside packed zero points, and forgets that a row of zero points ends on a byte.
WRONG_ON_ORT = {"nbits_packed_groups", "gather_odd_blocks"}


@pytest.fixture(scope="module")
def on_exact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantized")
    model, inputs = save_cases(folder / "model.onnx", MADE)
    return folder, dump(model, folder / "exact", "exact", "--input", inputs)


@pytest.mark.parametrize("name", CASES)
def test_exact_gives_numpys_result(on_exact, name):
    got, expected = on_exact[1][name], MADE[name].expected
    assert got.shape == expected.shape
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-6 * np.abs(expected).max())
    else:
        np.testing.assert_array_equal(got, expected)


def test_a_healthy_runtime_passes_with_every_operator_judged(tmp_path):
    cases = {name: case for name, case in MADE.items() if case.on_ort and name not in WRONG_ON_ORT}
    model, inputs = save_cases(tmp_path / "model.onnx", cases)
    result = report("run", model, "--target", "ort", "--input", inputs)
    assert (result["verdict"], result["unchecked"], result["weakly_checked"]) == ("pass", [], [])
    assert result["healthy_operators"] == len(cases)


def test_onnx_runtime_no_longer_passes_its_own_faults(tmp_path):
    model, inputs = save_cases(tmp_path / "model.onnx", {name: MADE[name] for name in sorted(WRONG_ON_ORT)})
    result = report("run", model, "--target", "ort", "--input", inputs)
    assert {(it["cause"], it["tensor"]) for it in result["findings"]} == {("wrong-operator", it) for it in WRONG_ON_ORT}


def test_one_wrong_value_is_named_in_each(tmp_path, on_exact):
    folder, right = on_exact
    tensors = {name: (it.astype("f4") if it.dtype.kind == "f" else it.copy()) for name, it in right.items()}
    for name in CASES:
        values = tensors[name].reshape(-1)
        values[3] = values[3] + np.abs(values).max() / 8 if values.dtype.kind == "f" else values[3] ^ 4
    result = report("compare", folder / "exact", save_dump(tmp_path / "npu", tensors), "--model", folder / "model.onnx")
    blamed = [it for it in result["findings"] if it["cause"] == "wrong-operator"]
    places = [place for it in blamed for place in [it, *it["evidence"].get("instances", [])]]
    assert {place["tensor"] for place in places} == set(CASES)


@pytest.mark.parametrize(
    ("name", "position", "damage", "message"),
    [
        ("nbits", 1, lambda it: it[:-1], "input 1 must hold"),
        ("nbits", 2, lambda it: it[:-1], "input 2 must hold"),
        ("nbits_2", 3, lambda it: it[:-1], "input 3 must hold"),
        ("nbits_groups", 4, lambda it: it + 1, "g_idx"),
        ("nf4", 2, lambda it: it[:-1], "input 2 must hold"),
        ("gather_pairs", 0, lambda it: it + 17, "index 64"),
        ("gather_pairs", 3, lambda it: it[:, :1], "input 3 must have the shape"),
    ],
)
def test_inputs_that_do_not_fit_are_an_error(tmp_path, name, position, damage, message):
    case = CASES[name](np.random.default_rng(0))
    case.inputs[position] = damage(case.inputs[position])
    model, inputs = save_cases(tmp_path / "model.onnx", {name: case})
    assert message in error("run", model, "--target", "exact", "--input", inputs)


@pytest.mark.parametrize(
    ("dtype", "patterns"),
    [(ml_dtypes.float4_e2m1fn, 16), (ml_dtypes.float8_e8m0fnu, 255), (ml_dtypes.int2, 4), (ml_dtypes.uint2, 4)],
)
def test_every_value_of_a_small_type_is_read_and_cast_back(tmp_path, dtype, patterns):
    values = np.arange(patterns, dtype="u1").view(dtype)
    values = np.append(values, values[1:2])
    graph = GraphBuilder(25)
    narrow = graph.node("Cast", graph.input("x", values.shape), to=helper.np_dtype_to_tensor_dtype(values.dtype))
    graph.node("Cast", narrow, out="cast", to=TensorProto.FLOAT)
    graph.node("Cast", graph.weight(values, dtype), out="read", to=TensorProto.FLOAT)
    model = graph.save(tmp_path / "model.onnx", "cast", "read")
    got = dump(model, tmp_path / "dump", "exact", "--input", save_inputs(tmp_path / "x.npz", x=values.astype("f4")))
    for name in ("cast", "read", narrow):
        np.testing.assert_array_equal(got[name].astype("f8"), values.astype("f8"))


def judged(folder, graph, x, results):
    """The report on a device that gives these tensors, of which the last is the output."""
    model = graph.save(folder / "model.onnx", list(results)[-1])
    dump(model, folder / "exact", "exact", "--input", save_inputs(folder / "x.npz", x=x))
    return report("compare", folder / "exact", save_dump(folder / "npu", {"x": x, **results}), "--model", model)


def through_int4(x):
    graph = GraphBuilder(21)
    small = graph.node("Cast", graph.input("x", x.shape), out="small", to=TensorProto.INT4)
    graph.node("Cast", small, out="y", to=TensorProto.FLOAT)
    return graph


def away_from_zero(x):
    return np.trunc(x + np.copysign(0.5, x))


@pytest.mark.parametrize("target", ["ort", "openvino,precision=f32"])
def test_a_cast_to_int4_rounds_to_nearest(tmp_path, target):
    x = np.array([0.7, 1.6, 2.9, -0.7, -2.6, 4.2, 3.2, -1.7], "f4")
    model, inputs = through_int4(x).save(tmp_path / "model.onnx", "y"), save_inputs(tmp_path / "x.npz", x=x)
    np.testing.assert_array_equal(dump(model, tmp_path / "dump", "exact", "--input", inputs)["y"], np.rint(x))
    assert report("run", model, "--target", target, "--input", inputs)["verdict"] == "pass"


def test_ties_of_a_cast_to_int4_go_to_even(tmp_path):
    x = np.array([2.5, 3.5, -2.5, 0.5, 1.2, 1.7], "f4")
    small = away_from_zero(x)
    result = judged(tmp_path, through_int4(x), x, {"small": small.astype("i1"), "y": small})
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["small_Cast"])


def quantizer(x, scale, zero, after=None):
    graph = GraphBuilder(18)
    source = graph.input("x", x.shape)
    source = graph.node(after, source, out="inner") if after else source
    graph.node("QuantizeLinear", source, graph.weight(scale), graph.weight(zero, "i1"), out="y", axis=0)
    return graph


def test_an_exact_tie_with_an_odd_zero_point_is_a_fault_of_openvinos(tmp_path):
    x = np.arange(-31, 32, 2, dtype="f4")
    model, inputs = quantizer(x, 2, 1).save(tmp_path / "model.onnx", "y"), save_inputs(tmp_path / "x.npz", x=x)
    result = report("run", model, "--target", "openvino,precision=f32", "--input", inputs)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["y_QuantizeLinear"])
    assert report("run", model, "--target", "ort", "--input", inputs)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("scales", "after", "is_fault"),
    [([0.25, 4], None, True), ([0.25, 4], "Neg", True), ([0.1, 0.5], None, True), ([0.1, 0.3], None, False)],
)
def test_only_ties_that_rounding_can_tip_may_go_either_way(tmp_path, scales, after, is_fault):
    steps = np.arange(-20, 20) + np.full((2, 1), 0.5)
    inner = (steps * np.array(scales, "f4")[:, None]).astype("f4")
    x = -inner if after else inner
    results = {"inner": inner} if after else {}
    results["y"] = away_from_zero(steps).astype("i1")
    result = judged(tmp_path, quantizer(x, scales, [0, 0], after), x, results)
    assert ("wrong-operator" in causes(result)) == is_fault


@pytest.mark.parametrize(
    ("scale", "rounding", "is_fault"),
    [
        (1.37, np.floor, True),
        (1.37, np.trunc, True),
        (2, away_from_zero, False),
        (1.37, lambda x: np.rint(x * 1.002), False),
    ],
)
def test_an_integer_kernel_may_be_a_step_off_but_may_not_cut(tmp_path, scale, rounding, is_fault):
    x = np.arange(-128, 128).astype("i1")
    graph = GraphBuilder(21)
    zero = graph.weight(0, "i1")
    grids = graph.weight(1), zero, graph.weight(scale), zero
    graph.node("QLinearLeakyRelu", graph.input("x", x.shape, "i1"), *grids, out="y", domain="com.microsoft", alpha=1.0)
    result = judged(tmp_path, graph, x, {"y": rounding(x / scale).astype("i1")})
    assert ("wrong-operator" in causes(result)) == is_fault


def test_zeros_are_quantized_to_zeros(tmp_path):
    case = CASES["dynamic"](np.random.default_rng(0))
    case.inputs[0][:] = 0
    model, inputs = save_cases(tmp_path / "model.onnx", {"y": case})
    result = report("run", model, "--target", "ort", "--input", inputs)
    assert (result["verdict"], result["unchecked"], result["weakly_checked"]) == ("pass", [], [])


def test_a_row_that_is_quantized_with_its_batch_is_no_fault(tmp_path):
    rng = np.random.default_rng(0)
    graph = GraphBuilder(18)
    graph.nodes.append(helper.make_node("DynamicQuantizeLinear", [graph.input("x", ["batch", 32])], ["q", "s", "z"]))
    sums = graph.node("MatMulInteger", "q", graph.weight(rng.integers(-63, 64, (32, 8)), "i1"), "z")
    scale = graph.node("Mul", "s", graph.weight(0.01))
    y = graph.node("Mul", graph.node("Cast", sums, to=TensorProto.FLOAT), scale)
    inputs = save_inputs(tmp_path / "x.npz", x=(rng.normal(size=(3, 32)) * [[1], [1], [30]]).astype("f4"))
    assert report("run", graph.save(tmp_path / "m.onnx", y), "--target", "ort", "--input", inputs)["verdict"] == "pass"
