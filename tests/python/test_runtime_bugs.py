"""Real faults of the pinned runtimes."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from graph_builder import GraphBuilder
from onnx import numpy_helper
from support import ROOT, causes, dump, report, root, save_dump, save_inputs

CASES = ROOT / "tests/data/runtime-bugs"


def is_wrong_on_ort(folder):
    got = onnxruntime.InferenceSession(folder / "model.onnx").run(["y"], dict(np.load(folder / "inputs.npz")))[0]
    return not np.allclose(got, np.load(folder / "expected.npz")["y"], rtol=0, atol=5e-3)


@pytest.mark.parametrize("folder", sorted(CASES.iterdir()), ids=lambda folder: folder.name)
def test_case(tmp_path, folder):
    case = json.loads((folder / "case.json").read_text())
    model, inputs = folder / "model.onnx", ["--input", folder / "inputs.npz"]
    expected = np.load(folder / "expected.npz")["y"]
    np.testing.assert_allclose(dump(model, tmp_path / "exact", "exact", *inputs)["y"], expected, rtol=1e-3, atol=1e-6)

    result = report("run", model, "--target", case["target"].replace("openvino", "openvino,precision=f32"), *inputs)
    # One of the faults needs a processor without VNNI.
    if not case["causes"] or (case["target"] == "ort" and not is_wrong_on_ort(folder)):
        assert result["verdict"] == "pass"
        return
    (finding,) = result["findings"]
    assert (finding["cause"] in case["causes"], finding["wrong_side"]) == (True, "target")
    assert set(finding["nodes"]) & set(case["nodes"])
    assert ("saturation" in folder.name) == (finding["evidence"].get("pattern") == "saturated-pairs")
    if case["passes"]:
        assert case["passes"][0] in ";".join(finding["passes"])
        assert report("run", model, "--target", finding["evidence"]["workaround"], *inputs)["verdict"] == "pass"


def test_tile_garbage_on_openvino_is_caught(tmp_path):
    case = Path(os.environ["ONNX_TEST_DATA"]) / "node/test_tile"
    x, y = (numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/input_{i}.pb")) for i in (0, 1))
    inputs = save_inputs(tmp_path / "inputs.npz", x=x, y=y)
    result = report("run", case / "model.onnx", "--target", "openvino,precision=f32", "--input", inputs)
    assert (result["verdict"], root(result)["nodes"]) == ("fail", ["Tile:z"])


def test_an_extra_axis_from_a_live_runtime_is_a_fault(tmp_path):
    case = Path(os.environ["ONNX_TEST_DATA"]) / "node/test_dft_rfft_opset19"
    result = report("run", case / "model.onnx", "--target", "openvino,precision=f32")
    assert (causes(result), root(result)["evidence"]["shape"]) == (["wrong-operator"], [1, 6, 10, 1, 2])


def pad_then_pool(graph, x, name):
    low = graph.node("Sub", x, graph.weight(3))
    framed = graph.node("Pad", low, graph.weight([0, 0, 1, 1, 0, 0, 1, 1], np.int64), out=f"{name}_framed")
    return graph.node("MaxPool", framed, out=f"{name}_pooled", kernel_shape=[3, 3])


def filler(graph, x, count):
    for _ in range(count):
        x = graph.node("Add", graph.node("Tanh", x), x)
    return x


@pytest.mark.parametrize("options", [[], ["--memory", 2]])
def test_a_hidden_fusion_is_found_although_the_outputs_pass(tmp_path, options):
    graph = GraphBuilder()
    x = graph.input("x", [1, 4, 32, 32])
    faint = graph.node("Mul", pad_then_pool(graph, graph.node("Tanh", filler(graph, x, 20)), "a"), graph.weight(1e-3))
    result = report("run", graph.save(tmp_path / "m.onnx", filler(graph, graph.node("Add", x, faint), 3)), *options)
    assert all(row["meets_requirement"] for row in result["tensors"])
    assert causes(result) == ["graph-rewrite"]
    assert (root(result)["nodes"], root(result)["passes"]) == (["a_framed_Pad", "a_pooled_MaxPool"], ["Pad_Fusion"])
    # Mirrored padding would give the same maxima, but the runtime mirrors nothing.
    assert "attribute" not in root(result)["evidence"]


def test_independent_faults_give_a_finding_each(tmp_path):
    graph = GraphBuilder()
    first = pad_then_pool(graph, graph.input("x", [1, 2, 6, 6]), "a")
    second = pad_then_pool(graph, graph.node("Tanh", first), "b")
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1, "count_include_pad": 1}
    result = report(
        "run", graph.save(tmp_path / "m.onnx", graph.node("AveragePool", graph.node("Exp", second), out="y", **window))
    )
    assert [(finding["cause"], finding["tensor"], finding["nodes"]) for finding in result["findings"]] == [
        ("graph-rewrite", "a_pooled", ["a_framed_Pad", "a_pooled_MaxPool", "b_framed_Pad", "b_pooled_MaxPool"]),
        ("wrong-operator", "y", ["y_AveragePool"]),
    ]


def test_a_rewrite_in_many_places_is_one_finding_with_one_reproducer(tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [1, 2, 6, 6])
    for number in range(10):
        x = graph.node("Add", graph.node("Sin", pad_then_pool(graph, x, number)), "x")
    result = report("run", graph.save(tmp_path / "m.onnx", x), "--repro", tmp_path / "repro")
    (finding,) = result["findings"]
    assert (finding["cause"], finding["passes"], finding["confirmed"]) == ("graph-rewrite", ["Pad_Fusion"], True)
    assert [one["tensor"] for one in finding["evidence"]["instances"]] == [f"{number}_pooled" for number in range(10)]
    assert (len(finding["nodes"]), result["reproducer"]["nodes"]) == (20, ["0_framed_Pad", "0_pooled_MaxPool"])


def in_saturating_pairs(data, weights):
    products = data.astype(int)[:, :, None] * weights.astype(int)
    return (products[:, ::2] + products[:, 1::2]).clip(-(2**15), 2**15 - 1).sum(axis=1)


@pytest.mark.parametrize("op_type", ["MatMulInteger", "MatMul", "Gemm", "Conv"])
def test_products_that_saturate_in_pairs_are_named(tmp_path, rng, op_type):
    """Three layers, dumped as x86 without VNNI computes them. Float ones are Q/DQ groups with signed activations."""
    graph = GraphBuilder()
    levels = rng.integers(0, 256, (16, 32))
    x = levels.astype("u1") if op_type == "MatMulInteger" else (levels - 128).astype("i1")
    as_data = (lambda rows: rows.T.reshape(1, -1, 4, 4)) if op_type == "Conv" else (lambda rows: rows)
    graph.input("x", as_data(x).shape, x.dtype)
    right, wrong = {"x": as_data(x)}, {"x": as_data(x)}
    for name in "abc":
        weights = rng.integers(-127, 128, (32, 8))
        sums = levels @ weights, in_saturating_pairs(levels, weights)
        if op_type == "MatMulInteger":
            graph.node(op_type, "x", graph.weight(weights, "i1"), out=name)
            right[name], wrong[name] = (one.astype("i4") for one in sums)
            continue
        scales = rng.uniform(0.01, 0.02, 8).astype("f4")
        stored = {"MatMul": weights, "Gemm": weights.T, "Conv": weights.T[:, :, None, None]}[op_type]
        grid = graph.weight(scales), graph.weight([0] * 8, "i1")
        factor = graph.node("DequantizeLinear", graph.weight(stored, "i1"), *grid, axis=int(op_type == "MatMul"))
        data = graph.node("DequantizeLinear", "x", graph.weight(0.5), graph.weight(0, "i1"))
        graph.node(op_type, data, factor, out=name, **({"transB": 1} if op_type == "Gemm" else {}))
        right[name], wrong[name] = (as_data((one - 128 * weights.sum(0)) * 0.5 * scales).astype("f4") for one in sums)
    dumps = save_dump(tmp_path / "cpu", right, "CPU"), save_dump(tmp_path / "npu", wrong)
    (finding,) = report("compare", *dumps, "--model", graph.save(tmp_path / "m.onnx", *"abc"))["findings"]
    assert (finding["cause"], finding["confirmed"]) == ("wrong-operator", True)
    assert [(one["tensor"], one["pattern"]) for one in finding["evidence"]["instances"]] == [
        (name, "saturated-pairs") for name in "abc"
    ]


@pytest.mark.parametrize(("target", "side"), [("exact", "reference"), ("emulate:f16", "reference"), ("ort", "both")])
def test_exact_says_which_side_is_wrong(target, side):
    folder = CASES / "avgpool-ceil-divisor"
    result = report(
        "run",
        folder / "model.onnx",
        "--reference",
        "ort,opt=none",
        "--target",
        target,
        "--input",
        folder / "inputs.npz",
    )
    assert (causes(result), root(result)["wrong_side"]) == (["wrong-operator"], side)
