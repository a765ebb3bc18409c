"""The contract that every backend keeps."""

import os
import shutil

import numpy as np
import onnx
import openvino
import pytest
from graph_builder import GraphBuilder
from networks import transformer, unet
from onnx import helper
from support import ROOT, call, causes, dump, error, report, save_inputs

NEWEST_ORT = f"ort,lib={ROOT}/build/runtimes/newest"
RUNNER = f"python:{ROOT}/tests/python/onnxruntime_runner.py"
BACKENDS = [
    "exact",
    "emulate:f16",
    "emulate:bf16",
    "ort",
    NEWEST_ORT,
    "webgpu",
    "openvino,precision=f32",
    "old",
    RUNNER,
]


@pytest.fixture(params=BACKENDS)
def backend(request, monkeypatch):
    if request.param == "webgpu":
        spec, environment = request.getfixturevalue("webgpu")
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return spec
    return request.getfixturevalue("old_openvino") + ",precision=f32" if request.param == "old" else request.param


def run(tmp_path, model, backend, **inputs):
    folder = tmp_path / f"dump{len(list(tmp_path.iterdir()))}"
    return dump(model, folder, backend, "--input", save_inputs(tmp_path / "inputs.npz", **inputs))


def test_types(tmp_path, backend):
    graph = GraphBuilder()
    inputs = {
        f"x_{dtype}": np.array([[0, 1, 1], [1, 0, 100]], dtype)
        for dtype in ["f8", "f4", "f2", "i8", "i4", "i1", "u1", "b1"]
    }
    outputs = [
        graph.node("Transpose", graph.input(name, x.shape, x.dtype), out=f"y{name}") for name, x in inputs.items()
    ]
    tensors = run(tmp_path, graph.save(tmp_path / "m.onnx", *outputs), backend, **inputs)
    for name, x in inputs.items():
        np.testing.assert_array_equal(tensors[f"y{name}"], x.T)
        assert tensors[f"y{name}"].dtype == x.dtype or x.dtype.kind == tensors[f"y{name}"].dtype.kind == "f"


def test_scalars(tmp_path, backend):
    graph = GraphBuilder()
    total = graph.node("ReduceSum", graph.input("x", [3]), out="total", keepdims=0)
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", total, graph.input("gain", []), out="y"))
    tensors = run(tmp_path, model, backend, x=np.float32([1, 2, 3]), gain=np.float32(0.5))
    assert (tensors["total"].shape, tensors["y"].shape, tensors["y"]) == ((), (), 3)


def test_dynamic_and_empty_shapes(tmp_path, backend):
    graph = GraphBuilder()
    negated = graph.node("Neg", graph.input("x", ["n", 2]), out="negated")
    model = graph.save(tmp_path / "m.onnx", graph.node("Concat", negated, graph.weight([[7, 8]]), out="y", axis=0))
    for rows in (0, 3):
        tensors = run(tmp_path, model, backend, x=np.ones((rows, 2), "f4"))
        assert tensors["negated"].shape == (rows, 2)
        assert tensors["y"].tolist() == [[-1, -1]] * rows + [[7, 8]]


def test_unused_and_passed_through_inputs(tmp_path, backend):
    graph = GraphBuilder()
    graph.input("unused", [2])
    same = graph.node("Identity", graph.input("a", [2]), out="same")
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", graph.input("b", [2]), out="y"), same)
    tensors = run(tmp_path, model, backend, unused=np.float32([9, 9]), a=np.float32([1, 2]), b=np.float32([3, 4]))
    assert (tensors["same"].tolist(), tensors["y"].tolist()) == ([1, 2], [-3, -4])


def test_external_weights_and_unnamed_nodes(tmp_path, backend):
    graph = GraphBuilder()
    product = graph.node("MatMul", graph.input("x", [1, 32]), graph.weight(np.eye(32) * 2), out="product")
    model = graph.model(graph.node("Neg", product, out="y"))
    for node in model.graph.node:
        node.name = ""
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    tensors = run(tmp_path, tmp_path / "m.onnx", backend, x=np.ones((1, 32), "f4"))
    assert (set(tensors["product"].flat), set(tensors["y"].flat)) == ({2}, {-2})


def test_if_and_loop_are_single_nodes(tmp_path, backend):
    def value(name, dtype=onnx.TensorProto.FLOAT, shape=(2,)):
        return helper.make_tensor_value_info(name, dtype, shape)

    def branch(op_type):
        return helper.make_graph([helper.make_node(op_type, ["x"], [op_type])], op_type, [], [value(op_type)])

    flag, counter = value("go", onnx.TensorProto.BOOL, ()), value("i", onnx.TensorProto.INT64, ())
    steps = [helper.make_node("Add", ["sum", "x"], ["next"]), helper.make_node("Identity", ["go"], ["again"])]
    body = helper.make_graph(steps, "body", [counter, flag, value("sum")], [value("again", 9, ()), value("next")])
    graph = GraphBuilder()
    graph.input("x", [2])
    chosen = graph.node(
        "If", graph.input("flag", [], bool), out="chosen", then_branch=branch("Neg"), else_branch=branch("Abs")
    )
    looped = graph.node("Loop", graph.weight(3, np.int64), graph.weight(True, bool), chosen, out="y", body=body)
    tensors = run(tmp_path, graph.save(tmp_path / "m.onnx", looped), backend, x=np.float32([1, 2]), flag=np.array(True))
    assert (list(tensors), tensors["y"].tolist()) == (["x", "flag", "chosen", "y"], [2, 4])


def test_an_unknown_operator_is_a_clear_error(tmp_path, backend):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("Frobnicate", graph.input("x", [2]), domain="nowhere"))
    assert "m.onnx" in error("dump", model, "--on", backend, "-o", tmp_path / "dump")
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


@pytest.mark.parametrize("network", [unet, transformer])
def test_healthy_networks_pass_with_every_operator_checked(tmp_path, backend, network):
    model = network()
    onnx.save(model, tmp_path / "m.onnx")
    result = report("run", tmp_path / "m.onnx", "--target", backend, "--reference", "ort,opt=none")
    assert result["verdict"] == "pass"
    assert (result["healthy_operators"], result["unchecked"]) == (len(model.graph.node), [])
    assert max(row.get("score", 0) for row in result["tensors"]) < 2


def test_built_in_backends_need_no_runtime(tmp_path, tiny_model):
    (tmp_path / "bin").mkdir()
    shutil.copy(shutil.which("whydiff"), tmp_path / "bin")
    bare = {"env": {"PATH": str(tmp_path / "bin")}}
    assert causes(report("run", tiny_model, "--target", "emulate:f16", **bare)) == ["consistent"]
    assert "pip install onnxruntime" in error("run", tiny_model, **bare)
    assert "pip install openvino" in error("run", tiny_model, "--target", "openvino", **bare)


def test_the_report_says_what_really_ran(tiny_model):
    result = report("run", tiny_model, "--reference", "ort:azure,threads=1", "--target", "openvino,precision=bf16")
    assert (result["reference"]["version"], result["reference"]["device"]) == ("1.26.0", "CPU")
    assert os.path.exists(result["target"]["library"])
    compiled = openvino.Core().compile_model(tiny_model, "CPU", {"INFERENCE_PRECISION_HINT": "bf16"})
    assert result["target"]["precision"] == compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()


def test_an_operator_that_exact_lacks_is_judged_on_weaker_evidence(tmp_path):
    graph = GraphBuilder()
    model = graph.save(
        tmp_path / "m.onnx", graph.node("SampleOp", graph.input("x", [8]), out="y", domain="com.microsoft")
    )
    result = report("run", model, "--target", "emulate:f16")
    assert (causes(result), [node["node"] for node in result["weakly_checked"]]) == (["consistent"], ["y_SampleOp"])
    assert "Checked only against ONNX Runtime" in call("run", model).stdout


def test_two_openvino_releases_are_compared_on_every_layer_of_an_ir_model(tmp_path, old_openvino):
    onnx.save(unet(), tmp_path / "m.onnx")
    openvino.save_model(openvino.Core().read_model(tmp_path / "m.onnx"), tmp_path / "m.xml")
    specs = ["--reference", f"{old_openvino},precision=f32", "--target", "openvino,precision=f32"]
    result = report("run", tmp_path / "m.xml", *specs)
    assert (result["reference"]["version"], result["target"]["version"]) == ("2023.1.0", "2026.4.0")
    assert causes(result) == ["consistent"]
    assert len(result["tensors"]) > len(unet().graph.node)
    assert result["unchecked"] == []


def test_ir_layers_hold_the_values_of_the_onnx_tensors(tmp_path):
    onnx.save(transformer(), tmp_path / "m.onnx")
    openvino.save_model(openvino.Core().read_model(tmp_path / "m.onnx"), tmp_path / "m.xml", compress_to_fp16=False)
    layers = dump(tmp_path / "m.xml", tmp_path / "ir", "openvino,precision=f32")
    expected = dump(tmp_path / "m.onnx", tmp_path / "exact", "exact")
    assert len(layers.keys() & expected.keys()) > 0.9 * len(expected)
    for name in layers.keys() & expected.keys():
        np.testing.assert_allclose(layers[name], expected[name], atol=1e-4, err_msg=name)
    assert "openvino" in error("run", tmp_path / "m.xml", "--target", "ort")
