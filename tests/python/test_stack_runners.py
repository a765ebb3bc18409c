"""The runners in examples, on the stacks themselves. benchmarks/heavy_runners.py runs these for the large stacks."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import ROOT, causes, dump, error, report, root, save_inputs

STACKS = os.environ.get("RUNNER_STACKS", "mnn ncnn iree").split()
FOLDER = Path(os.environ.get("RUNNER_ENVIRONMENTS", ROOT / "build/runtimes"))
RUNTIMES = {"mnn": "MNN", "ncnn": "ncnn", "iree": "IREE", "litert": "LiteRT", "rknn": "RKNN Toolkit"}
# Each setting, with the error that it must show and stay under, as a share of the result.
NARROW = {
    "mnn": [("weights=f16", 1e-5, 2e-3), ("weights=int8", 1e-3, 3e-2)],
    "ncnn": [("precision=bf16", 1e-3, 5e-2), ("weights=f16", 1e-5, 2e-3)],
    "iree": [("precision=f16", 1e-5, 1e-2)],
    "litert": [("precision=int8", 2e-3, 5e-2)],
    "rknn": [("precision=int8", 2e-3, 5e-2)],
}
BUGS = ROOT / "tests/data/stack-bugs"


def spec(stack, *settings):
    runner = f"python:{ROOT}/examples/{stack}_runner.py,python={FOLDER / stack}"
    return ",".join([runner, *(f"config.{setting}" for setting in settings)])


def where_installed(*cases):
    return [case for case in cases if case[0] in STACKS]


@pytest.fixture
def network(tmp_path, rng):
    """Channels, rows and columns are as many, so no shape gives a wrong layout away. The names are as exporters'."""
    graph = GraphBuilder()
    image = graph.input("input:0", ["batch", 8, 8, 8])
    graph.input("unread", [1])
    kernel, bias = graph.weight(rng.normal(size=(8, 8, 3, 3)) / 8), graph.weight(rng.normal(size=8))
    convolved = graph.node("Conv", image, kernel, bias, pads=[1, 1, 1, 1], out="/stem/conv")
    active = graph.node("LeakyRelu", convolved, alpha=0.1, out="/stem/active")
    rows = graph.node("Reshape", active, graph.weight([-1, 8, 64], np.int64), out="rows")
    scores = graph.node("MatMul", rows, graph.weight(rng.normal(size=(64, 8)) / 8), out="scores")
    return graph.save(tmp_path / "network.onnx", scores, active)


@pytest.fixture
def inputs(tmp_path_factory, rng):
    batch = {"input:0": rng.normal(size=(2, 8, 8, 8)).astype(np.float32), "unread": np.zeros(1, np.float32)}
    return ["--input", save_inputs(tmp_path_factory.mktemp("inputs") / "inputs.npz", **batch)]


def distance(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("stack", STACKS)
def test_a_healthy_model_passes_and_leaves_no_files(tmp_path, network, inputs, stack):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    result = report(
        "run", network, "--target", spec(stack), *inputs, cwd=temporary, env={**os.environ, "TMPDIR": temporary}
    )
    assert (causes(result), result["healthy_operators"]) == (["consistent"], 4)
    assert result["target"]["runtime"] == RUNTIMES[stack]
    assert sorted(tmp_path.rglob("*")) == [network, temporary]


@pytest.mark.parametrize("stack", STACKS)
def test_a_planted_fault_is_named(network, inputs, stack):
    planted = f"python:{ROOT}/tests/python/stack_runner.py,python={FOLDER / stack},config.stack={stack}"
    result = report("run", network, "--target", planted, *inputs)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["/stem/active_LeakyRelu"])


@pytest.mark.parametrize(("stack", "setting", "least", "most"), [(s, *case) for s in STACKS for case in NARROW[s]])
def test_a_narrow_type_is_really_used(tmp_path, network, inputs, stack, setting, least, most):
    expected = dump(network, tmp_path / "exact", "exact", *inputs)
    got = dump(network, tmp_path / "got", spec(stack, setting), *inputs)
    for name in ("/stem/conv", "/stem/active", "rows", "scores"):
        assert (got[name].shape, got[name].dtype) == (expected[name].shape, np.float32)
        assert least < distance(got[name], expected[name]) < most
    if setting == "precision=int8":
        check_calibration(tmp_path, network, inputs, stack)


def check_calibration(tmp_path, network, inputs, stack):
    """Scales from inputs a tenth as large clip these."""
    small = {name: array / 10 for name, array in np.load(inputs[1]).items()}
    setting = f"calibration={save_inputs(tmp_path / 'small.npz', **small)}"
    got = dump(network, tmp_path / "clipped", spec(stack, "precision=int8", setting), *inputs)["scores"]
    assert distance(got, dump(network, tmp_path / "true", "exact", *inputs)["scores"]) > 0.2


@pytest.mark.parametrize("stack", [stack for stack in STACKS if stack != "iree"])
def test_integer_inputs_serve_as_indices_and_as_numbers(tmp_path, rng, stack):
    graph = GraphBuilder()
    embedded = graph.node("Gather", graph.weight(rng.normal(size=(3, 16))), graph.input("ids", [1, 5], np.int64))
    column = graph.node("Unsqueeze", graph.input("mask", [1, 5], np.int64), graph.weight([2], np.int64), out="column")
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", embedded, graph.node("Cast", column, to=1), out="y"))
    arrays = {"ids": np.array([[2, 0, 1, 1, 2]]), "mask": np.array([[1, 1, 0, 1, 0]])}
    inputs = ["--input", save_inputs(tmp_path / "inputs.npz", **arrays)]
    got = dump(model, tmp_path / "got", spec(stack), *inputs)
    np.testing.assert_allclose(got["y"], dump(model, tmp_path / "exact", "exact", *inputs)["y"], rtol=1e-3)
    np.testing.assert_array_equal(got["column"], arrays["mask"][..., None], strict=True)


@pytest.mark.parametrize(("stack", "setting"), where_installed(("ncnn", "precision=bf16")))
def test_a_narrow_type_leaves_indices_whole(tmp_path, rng, stack, setting):
    graph, table, ids = GraphBuilder(), rng.normal(size=(3000, 8)), rng.integers(3000, size=(2, 4))
    rows = graph.node("Gather", graph.weight(table), graph.input("ids", ids.shape, np.int64))
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", rows, out="y"))
    got = dump(model, tmp_path / "got", spec(stack, setting), "--input", save_inputs(tmp_path / "ids.npz", ids=ids))
    assert distance(got["y"], -table[ids]) < 0.01


@pytest.mark.parametrize("setting", ["precision=f8", "presicion=f16"])
def test_a_setting_that_the_stack_lacks_is_refused(network, setting):
    assert f"config.{setting.partition('=')[0]}" in error("run", network, "--target", spec(STACKS[0], setting))


def normalization(graph, rng, operator, x, variance, **attributes):
    scale, shift = graph.weight(rng.uniform(0.5, 1.5, 8)), graph.weight(rng.normal(size=8))
    statistics = [graph.weight(np.zeros(8)), graph.weight(variance * rng.uniform(0.5, 1.5, 8))]
    return graph.node(operator, x, scale, shift, *statistics[: 2 * operator.startswith("Batch")], out="y", **attributes)


def check_default_epsilon_of_mnn(tmp_path, rng):
    for operator, after_convolution, variance, attributes, value in [
        ("BatchNormalization", False, 1e-6, {}, "1e-10"),
        ("BatchNormalization", True, 1e-6, {}, "1e-10"),
        ("InstanceNormalization", False, 1e-6, {}, "1e-10"),
        # Beside such a variance, MNN's epsilon leaves no trace.
        ("BatchNormalization", False, 0.1, {}, "0"),
        ("BatchNormalization", True, 1e-6, {"epsilon": 1e-5}, None),
    ]:
        graph = GraphBuilder()
        x = graph.input("x", [1, 8, 6, 6])
        x = graph.node("Conv", x, graph.weight(rng.normal(size=(8, 8, 1, 1)) / 3)) if after_convolution else x
        model = graph.save(tmp_path / "m.onnx", normalization(graph, rng, operator, x, variance, **attributes))
        data = rng.normal(size=(1, 8, 6, 6)) * variance**0.5
        inputs = save_inputs(tmp_path / "inputs.npz", x=data.astype(np.float32))
        result = report("run", model, "--target", spec("mnn"), "--input", inputs)
        if value is None:
            assert causes(result) == ["consistent"]
            continue
        evidence = root(result)["evidence"]
        assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], [f"y_{operator}"])
        assert (evidence["attribute"], evidence["value"]) == ("epsilon", value)


def check_channel_axis_of_litert(tmp_path, rng):
    for width, expected in [(6, ["consistent"]), (8, ["wrong-operator"])]:
        graph = GraphBuilder()
        y = normalization(graph, rng, "BatchNormalization", graph.input("x", [1, 8, 4, width]), 1, epsilon=1e-5)
        assert causes(report("run", graph.save(tmp_path / "m.onnx", y), "--target", spec("litert"))) == expected


@pytest.mark.parametrize(
    ("stack", "script", "check"),
    where_installed(
        ("mnn", "mnn_default_epsilon.py", check_default_epsilon_of_mnn),
        ("litert", "onnx2tf_channel_axis.py", check_channel_axis_of_litert),
        ("mnn", "mnn_gelu_formula.py", None),
        ("ncnn", "pnnx_reduction_axes.py", None),
        ("ncnn", "ncnn_negative_power.py", None),
        ("litert", "onnx2tf_gelu_formula.py", None),
        ("litert", "litert_int8_matmul.py", None),
        ("litert", "litert_int8_zero_point.py", None),
        ("litert", "litert_int8_bias.py", None),
        ("litert", "litert_int8_mask.py", None),
        ("rknn", "rknn_default_attributes.py", None),
    ),
)
def test_a_true_bug_shows_on_the_stack_alone_and_is_named(tmp_path, rng, stack, script, check):
    alone = subprocess.run(
        [FOLDER / stack / "bin/python3", BUGS / script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (alone.returncode, alone.stderr.splitlines()[-1].partition(":")[0]) == (1, "wrong"), alone.stderr
    if check:
        check(tmp_path, rng)


@pytest.mark.parametrize(("stack", "setting"), where_installed(("iree", "precision=f16")))
def test_an_operator_that_the_f16_converter_leaves_in_f32_still_runs(tmp_path, stack, setting):
    graph = GraphBuilder()
    capped = graph.node("Min", graph.node("Exp", graph.input("x", [8, 8])), graph.weight(1.5))
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", capped, out="y"))
    assert dump(model, tmp_path / "dump", spec(stack, setting))["y"].min() == -1.5
