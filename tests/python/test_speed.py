"""What makes a diagnosis quick changes no report."""

import json
import re

import numpy as np
import pytest
from graph_builder import GraphBuilder
from onnx import TensorProto
from support import ROOT, causes, report, root, save_inputs, wrong_nodes

LAYERS = 12
# Room for about two layers at a time.
FEW_LAYERS = ["--memory", 2]


@pytest.fixture
def network(tmp_path, rng):
    graph = GraphBuilder()
    x = graph.input("x", [64, 64])
    for layer in range(LAYERS):
        product = graph.node("MatMul", x, graph.weight(rng.normal(size=(64, 64)) / 8), out=f"p{layer}")
        kind = "Sin" if layer == LAYERS - 2 else "Tanh"
        x = graph.node("Add", x, graph.node(kind, product, out=f"t{layer}"), out=f"s{layer}")
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=(64, 64)).astype("f4"))
    return [graph.save(tmp_path / "m.onnx", x), "--input", inputs]


def on_runner(folder, **options):
    settings = "".join(f",config.{key}={value}" for key, value in {"log": folder / "log", **options}.items())
    return ["--target", f"python:{ROOT}/tests/python/checking_runner.py{settings}"]


def times_exposed(folder, tensor):
    return sum(tensor in json.loads(line)["outputs"] for line in (folder / "log").read_text().splitlines())


def test_a_healthy_run_in_windows_exposes_each_once_and_says_the_same(tmp_path, network):
    in_windows = report("run", *network, *on_runner(tmp_path), *FEW_LAYERS)
    assert len((tmp_path / "log").read_text().splitlines()) > 3
    assert {times_exposed(tmp_path, f"p{layer}") for layer in range(LAYERS)} == {1}
    assert in_windows["verdict"] == "pass"
    assert in_windows == report("run", *network, *on_runner(tmp_path))


def test_a_late_fault_is_told_as_if_all_tensors_had_been_kept(tmp_path, network):
    target = on_runner(tmp_path, op="Sin", gain=1.5)
    in_windows, whole = report("run", *network, *target, *FEW_LAYERS), report("run", *network, *target)
    assert wrong_nodes(in_windows) == [f"t{LAYERS - 2}_Sin"]
    assert (in_windows["findings"], in_windows["tensors"]) == (whole["findings"], whole["tensors"])


def test_tensors_that_were_let_go_are_made_again_for_a_search(tmp_path, network):
    strict = [*on_runner(tmp_path), "--max-relative-l2", "3e-7"]
    in_windows = report("run", *network, *strict, *FEW_LAYERS)
    assert (causes(in_windows), times_exposed(tmp_path, "p0")) == (["accumulated-rounding"], 2)
    assert in_windows == report("run", *network, *strict)


@pytest.mark.parametrize("target", ["ort,threads=1", "emulate:f16", "emulate:bf16,accumulator=f16"])
def test_a_report_does_not_depend_on_the_number_of_threads(network, target):
    one, several = (report("run", *network, "--target", target, "--threads", count) for count in (1, 5))
    assert one == several


@pytest.mark.parametrize(("op_type", "offset"), [("Sub", 1000), ("MatMul", 0), ("Softmax", 300)])
def test_a_step_that_needs_no_noisy_run_still_states_the_least_fault_that_shows(tmp_path, rng, op_type, offset):
    """The stated share is found to be about right: a third of it passes, and three times it fails."""
    graph = GraphBuilder()
    others = [] if op_type == "Softmax" else [graph.weight(rng.normal(size=(256, 256)) + offset)]
    model = graph.save(tmp_path / "m.onnx", graph.node(op_type, graph.input("x", [256, 256]), *others, out="y"))
    x = save_inputs(tmp_path / "x.npz", x=(rng.normal(size=(256, 256)) + offset).astype(np.float32))

    def with_gain(gain):
        return report("run", model, "--input", x, *on_runner(tmp_path, op=op_type, gain=1 + gain))

    least = float(re.search(r"an error of about (\S+)%", " ".join(with_gain(0)["notes"]))[1]) / 100
    assert (wrong_nodes(with_gain(least / 3)), wrong_nodes(with_gain(least * 3))) == ([], [f"y_{op_type}"])


@pytest.mark.parametrize("gap", ["a sequence", "refused tensors"])
def test_a_tensor_that_was_not_recorded_loses_no_later_one(tmp_path, rng, gap):
    """The next window then starts from tensors further back."""
    graph = GraphBuilder()
    x = graph.input("x", [128, 128])
    for layer in range(8):
        x = graph.node("Tanh", graph.node("MatMul", x, graph.weight(rng.normal(size=(128, 128)) / 11)))
        if gap == "a sequence":
            x = graph.node("SequenceAt", graph.node("SequenceConstruct", x), graph.weight(0, "i8"))
        elif layer % 3 == 1:
            x = graph.node("Cast", graph.node("Cast", x, to=TensorProto.DOUBLE), to=TensorProto.FLOAT)
    offset = graph.weight(2.0**22)
    model = graph.save(tmp_path / "m.onnx", graph.node("Sub", graph.node("Add", x, offset), offset, out="y"))
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=(128, 128)).astype("f4"))
    result = report("run", model, "--input", inputs, *on_runner(tmp_path, refuse="DOUBLE"), "--memory", 1)
    assert (causes(result), root(result)["nodes"]) == (["ill-conditioned"], ["y_Sub"])


@pytest.mark.parametrize("large", ["boxes", "a mask"])
def test_a_hidden_fault_in_small_values_is_sought_beside_large_ones(tmp_path, rng, large):
    (tmp_path / "runner.py").write_text(
        """
import onnx, onnxruntime
def load(path, options):
    model = onnx.load(path)
    names = [output.name for output in model.graph.output]
    if "p" not in names and any(node.op_type == "Exp" for node in model.graph.node):
        for node in model.graph.node:
            if node.op_type == "Sinh":
                node.op_type = "Sin"
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda inputs: dict(zip(names, session.run(None, inputs)))
"""
    )
    graph = GraphBuilder()
    x = graph.input("x", [32, 32])
    small = graph.node("Exp", graph.node("Sinh", graph.node("Mul", x, graph.weight(0.1)), out="p"), out="e")
    beside = graph.node("Mul", graph.node("Cos", x), graph.weight(2e7 if large == "boxes" else 0))
    beside = graph.node("Add", beside, graph.weight(7e7 if large == "boxes" else -1e9))
    model = graph.save(tmp_path / "m.onnx", graph.node("Concat", beside, small, axis=1, out="y"))
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=(32, 32)).astype("f4"))
    result = report("run", model, "--input", inputs, "--target", f"python:{tmp_path}/runner.py")
    assert (causes(result), root(result)["nodes"]) == (["graph-rewrite"], ["p_Sinh", "e_Exp"])


def test_outputs_that_rounding_ruins_either_way_start_no_search(tmp_path, rng):
    """The runner's grid for each tensor is a little different in each copy of the model."""
    (tmp_path / "runner.py").write_text(
        f"""
import numpy as np, onnx
def load(path, options):
    graph = onnx.load(path).graph
    open(r"{tmp_path}/loads", "a").write(".")
    def infer(inputs):
        values = dict(inputs)
        for node in graph.node:
            result = getattr(np, node.op_type.lower())(values[node.input[0]])
            step = np.ptp(result) / (255 - len(graph.output))
            values[node.output[0]] = (np.round(result / step) * step).astype("f4")
        return {{output.name: values[output.name] for output in graph.output}}
    infer.identity = {{"precision": "int8"}}
    return infer
"""
    )
    graph = GraphBuilder()
    x = graph.input("x", [64, 64])
    for op_type in ("Exp", "Sin", "Exp", "Sin"):
        x = graph.node(op_type, x)
    inputs = save_inputs(tmp_path / "x.npz", x=rng.uniform(0, 6, size=(64, 64)).astype("f4"))
    model = graph.save(tmp_path / "m.onnx", x)
    result = report("run", model, "--input", inputs, "--target", f"python:{tmp_path}/runner.py")
    assert (causes(result), (tmp_path / "loads").read_text()) == (["quantization"], "..")
