"""--timeout binds whydiff's own evaluator. Each model here would take it hours."""

import numpy as np
import onnx
import pytest
import whydiff
from graph_builder import GraphBuilder
from onnx import helper
from support import causes, error, report, root, save_dump, save_inputs

FLOAT, BOOL, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.BOOL, onnx.TensorProto.INT64
SIDE = 256


def loop(graph, count):
    shape = [SIDE, SIDE]
    number, going, before, after, still = (
        helper.make_tensor_value_info(*each)
        for each in [("i", INT64, []), ("go", BOOL, []), ("a", FLOAT, shape), ("b", FLOAT, shape), ("on", BOOL, [])]
    )
    nodes = [helper.make_node("Sin", ["a"], ["b"]), helper.make_node("Identity", ["go"], ["on"])]
    body = helper.make_graph(nodes, "body", [number, going, before], [still, after])
    return graph.node("Loop", count, graph.weight(True, bool), graph.input("x", shape), out="y", body=body)


def grown(graph, *shape):
    return graph.node("Expand", graph.input("x", [1]), graph.weight(shape, np.int64))


SLOW = {
    "Loop": lambda graph: loop(graph, ""),
    "Conv": lambda graph: graph.node(
        "Conv", grown(graph, 1, 1, 3000, 3000), graph.weight(np.ones((1, 1, 200, 200))), out="y"
    ),
    "DFT": lambda graph: graph.node("DFT", grown(graph, 1, 1 << 21, 1), out="y"),
    "LRN": lambda graph: graph.node("LRN", grown(graph, 1, 1 << 21, 1, 1), out="y", size=(1 << 21) + 1),
}


def slow_model(folder, operator):
    graph = GraphBuilder()
    return graph.save(folder / "m.onnx", SLOW[operator](graph))


@pytest.mark.parametrize("operator", SLOW)
def test_one_operator_is_cut_short(tmp_path, operator):
    message = error("dump", slow_model(tmp_path, operator), "--on", "exact", "-o", tmp_path / "d", "--timeout", 1)
    assert ("--timeout" in message, (tmp_path / "d").exists()) == (True, False)


@pytest.mark.parametrize(
    "line", ["run {} --target emulate:f16", "dump {} --on emulate:bf16 -o d", "fix {} -o f.onnx", "soak {}"]
)
def test_every_command_names_the_node(tmp_path, line):
    message = error(*line.format(slow_model(tmp_path, "Loop")).split(), "--timeout", 2, cwd=tmp_path)
    assert '"y_Loop"' in message and "--timeout" in message


def test_the_true_values_for_a_replay(tmp_path):
    tensors = dict.fromkeys("xy", np.ones((SIDE, SIDE), "f4"))
    with pytest.raises(whydiff.Error, match="y_Loop"):
        whydiff.compare(tensors, tensors, model=slow_model(tmp_path, "Loop"), timeout=0.2)


def test_a_replay_that_the_devices_garbage_makes_endless_is_only_unchecked(tmp_path):
    graph = GraphBuilder()
    count = graph.node("Abs", graph.input("n", [], np.int64), out="count")
    model = graph.save(tmp_path / "m.onnx", loop(graph, count))
    x = np.ones((SIDE, SIDE), "f4")
    right = {"n": np.int64(1), "x": x, "count": np.int64(1), "y": np.sin(x)}
    cpu, npu = save_dump(tmp_path / "cpu", right), save_dump(tmp_path / "npu", right | {"count": np.int64(2**40)})
    result = report("compare", cpu, npu, "--model", model, "--timeout", 2)
    assert (root(result)["nodes"], [each["node"] for each in result["unchecked"]]) == (["count_Abs"], ["y_Loop"])


def test_a_hang_is_reported_though_its_reproducer_cannot_be_made(tmp_path):
    inputs = save_inputs(tmp_path / "x.npz", x=np.ones((SIDE, SIDE), "f4"))
    result = report("run", slow_model(tmp_path, "Loop"), "--input", inputs, "--timeout", 2, "--repro", tmp_path / "r")
    assert (causes(result), "y_Loop" in result["notes"][-1]) == (["hang"], True)
