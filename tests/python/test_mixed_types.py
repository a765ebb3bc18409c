"""The emulator on models of mixed types, and so on what `fix` writes."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from f16_storage import relative_l2, run_stored
from graph_builder import GraphBuilder
from onnx import TensorProto, helper
from support import causes, dump, report, root, save_inputs
from test_fix import typed

F16, F32 = TensorProto.FLOAT16, TensorProto.FLOAT
TOKENS, WIDTH = 12, 32


def large_input(folder, rng, dtype="f4"):
    """Its squares are beyond f16."""
    return save_inputs(folder / "x.npz", x=(rng.normal(size=(4, WIDTH)) * 1000).astype(dtype))


def wide_norm_between_narrow_nodes(path):
    graph = GraphBuilder()
    x = graph.node(
        "Mul", graph.node("Cast", graph.input("x", [4, WIDTH]), to=F16), graph.weight(1.3, "f2"), out="first"
    )
    normed = graph.node("Cast", graph.layer_norm(graph.node("Cast", x, to=F32)), to=F16)
    return typed(graph, path, graph.node("Cast", graph.node("Tanh", normed), to=F32, out="y"))


def test_declared_types_are_honoured(tmp_path, rng):
    model, inputs = wide_norm_between_narrow_nodes(tmp_path / "m.onnx"), large_input(tmp_path, rng)
    result = report("run", model, "--target", "emulate:f16", "--input", inputs)
    assert (causes(result), result.get("unchecked", [])) == (["consistent"], [])
    tensors = dump(model, tmp_path / "dump", "emulate:f16", "--input", inputs)
    assert (tensors["first"].dtype, tensors["square"].dtype) == ("f2", "f4")
    assert relative_l2(run_stored(onnx.load(model), dict(np.load(inputs))), [tensors["y"]]) < 1e-4


def test_bf16_takes_the_place_of_f16_and_leaves_f32_alone(tmp_path, rng):
    model, inputs = wide_norm_between_narrow_nodes(tmp_path / "m.onnx"), large_input(tmp_path, rng)
    assert causes(report("run", model, "--target", "emulate:bf16", "--input", inputs)) == ["consistent"]
    tensors = dump(model, tmp_path / "dump", "emulate:bf16", "--input", inputs)
    fits_bf16 = {name: not (tensors[name].astype("f4").view("u4") & 0xFFFF).any() for name in ("first", "square")}
    assert fits_bf16 == {"first": True, "square": False}


def test_the_narrow_node_that_overflows_is_blamed_and_not_the_wide_one_before_it(tmp_path, rng):
    graph = GraphBuilder()
    x = graph.input("x", [4, WIDTH])
    narrow = graph.node("Cast", graph.node("Sqrt", graph.node("Mul", x, x, out="wide")), to=F16)
    model = typed(
        graph, tmp_path / "m.onnx", graph.node("Sqrt", graph.node("Mul", narrow, narrow, out="narrow"), out="y")
    )
    inputs = large_input(tmp_path, rng)
    result = report("run", model, "--target", "emulate:f16", "--input", inputs, "--repro", tmp_path / "repro")
    assert (root(result)["cause"], root(result)["nodes"]) == ("overflow", ["narrow_Mul"])
    done = subprocess.run([sys.executable, tmp_path / "repro/reproduce.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr[:5]) == (1, "FAIL:")


def test_a_norm_that_an_f16_model_widens_stays_wide(tmp_path, rng):
    graph = GraphBuilder()
    normed = graph.layer_norm(graph.node("Cast", graph.input("x", [4, WIDTH], "f2"), to=F32))
    model = typed(graph, tmp_path / "m.onnx", graph.node("Cast", normed, to=F16, out="y"))
    result = report("run", model, "--target", "emulate:f16", "--input", large_input(tmp_path, rng, "f2"))
    assert causes(result) == ["consistent"]


def test_types_that_are_mixed_inside_a_branch_are_honoured(tmp_path, rng):
    inner = onnx.load(wide_norm_between_narrow_nodes(tmp_path / "inner.onnx")).graph
    branch = helper.make_graph(inner.node, "branch", [], inner.output, inner.initializer)
    graph = GraphBuilder()
    graph.input("x", [4, WIDTH])
    z = graph.node("If", graph.weight(True, bool, "yes"), out="z", then_branch=branch, else_branch=branch)
    model = typed(graph, tmp_path / "m.onnx", z)
    assert causes(report("run", model, "--target", "emulate:f16", "--input", large_input(tmp_path, rng))) == [
        "consistent"
    ]


@pytest.mark.parametrize("narrow", ["input", "weight", "table", "pair of casts", "output"])
def test_an_f32_model_with_a_narrow_tensor_is_emulated_wholly(tmp_path, rng, narrow):
    graph = GraphBuilder()
    dtype = "f2" if narrow == "input" else "f4"
    x = graph.input("x", [4, WIDTH], dtype)
    weight = graph.weight(np.ones((4, WIDTH)), "f2")
    if narrow == "input":
        x = graph.node("Cast", graph.node("Transpose", x), to=F32)
    elif narrow == "weight":
        x = graph.node("Mul", x, graph.node("Cast", graph.node("Add", weight, weight), to=F32))
    elif narrow == "table":
        row = graph.node("ArgMax", graph.node("ReduceMax", x, axes=[1], keepdims=0))
        x = graph.node("Add", x, graph.node("Cast", graph.node("Gather", weight, row), to=F32))
    elif narrow == "pair of casts":
        x = graph.node("Cast", graph.node("Cast", x, to=F16), to=F32)
    y = graph.layer_norm(x)
    model = typed(graph, tmp_path / "m.onnx", graph.node("Cast", y, to=F16) if narrow == "output" else y)
    result = report("run", model, "--target", "emulate:f16", "--input", large_input(tmp_path, rng, dtype))
    assert (root(result)["cause"], root(result)["nodes"]) == ("overflow", ["square_Pow"])


def assert_fix_passes_run(model, inputs):
    out = model.with_name("fixed.onnx")
    fixed = report("fix", model, "--input", inputs, "-o", out)
    assert fixed["verdict"] == "pass", fixed
    result = report("run", model, "--target-model", out, "--target", "emulate:f16", "--input", inputs)
    assert result["verdict"] == "pass", result["findings"]
    return fixed


def test_a_model_that_is_kept_wholly_in_f32_passes_too(tmp_path, rng):
    graph = GraphBuilder()
    x = graph.input("x", [4, WIDTH])
    model = typed(graph, tmp_path / "m.onnx", graph.node("Sqrt", graph.node("Mul", x, x), out="y"))
    assert assert_fix_passes_run(model, large_input(tmp_path, rng))["fix"]["f16_nodes"] == 0


def add_attention(graph, x, rng, _prefix):
    lowest = graph.weight(rng.choice([-1e4, -65504, -1e9, np.finfo("f4").min]))
    scores = graph.node("Mul", graph.node("MatMul", x, graph.node("Transpose", x, perm=[0, 2, 1])), graph.weight(0.03))
    if rng.random() < 0.5:
        scores = graph.node("Where", graph.node("Cast", "mask", to=TensorProto.BOOL), scores, lowest)
    else:
        padding = graph.node("Sub", graph.weight(1), graph.node("Cast", "mask", to=F32))
        scores = graph.node("Add", scores, graph.node("Mul", padding, lowest))
    return graph.node("MatMul", graph.node("Softmax", scores), x)


def add_norm(graph, x, rng, prefix):
    weights = rng.normal(size=(WIDTH, WIDTH)) * rng.choice([1e-5, 0.2, 10, 300, 1e5])
    return graph.layer_norm(graph.node("MatMul", x, graph.weight(weights)), rng.choice([1e-12, 1e-5]), prefix)


def add_cancellation(graph, x, rng, _prefix):
    offset = graph.weight(rng.choice([30, 3000, 1e5]))
    return graph.node("Sub", graph.node("Add", graph.node("Tanh", x), offset), offset)


def add_gate(graph, x, rng, _prefix):
    growth = graph.node("Exp", graph.node("Mul", graph.node("Tanh", x), graph.weight(rng.choice([1, 15]))))
    return graph.node("Div", x, graph.node("Add", growth, graph.weight(1)))


@pytest.mark.parametrize("seed", range(12))
def test_what_fix_writes_passes_on_the_emulator(tmp_path, seed):
    rng = np.random.default_rng(seed)
    graph = GraphBuilder()
    stream = graph.input("x", [2, TOKENS, WIDTH])
    graph.input("mask", [2, 1, TOKENS], np.int64)
    blocks = [add_attention, add_norm, *rng.choice([add_attention, add_norm, add_cancellation, add_gate], 3)]
    for number, block in enumerate(rng.permutation(blocks)):
        stream = graph.node("Add", stream, block(graph, stream, rng, f"block{number}_"))
    model = typed(graph, tmp_path / "m.onnx", stream)
    mask = np.arange(TOKENS) < np.reshape([TOKENS, rng.integers(1, TOKENS)], (2, 1, 1))
    x = rng.normal(size=(2, TOKENS, WIDTH)).astype("f4") * mask.swapaxes(1, 2)
    assert_fix_passes_run(model, save_inputs(tmp_path / "inputs.npz", x=x, mask=mask.astype("i8")))


def test_a_mask_that_hides_whole_rows_keeps_its_size(tmp_path, rng):
    """Left padding leaves a causal model's first tokens nothing to attend to. A smaller mask changes what they get."""
    graph = GraphBuilder()
    x = graph.input("x", [TOKENS, WIDTH])
    hidden = graph.node("Cast", graph.input("hidden", [TOKENS, TOKENS], np.int64), to=F32)
    mask = graph.node("Mul", hidden, graph.weight(np.finfo("f4").min), out="mask")
    scores = graph.node("Add", graph.node("MatMul", x, graph.node("Transpose", x)), mask, out="scores")
    model = typed(graph, tmp_path / "m.onnx", graph.node("MatMul", graph.node("Softmax", scores, out="weights"), x))
    visible = np.tri(TOKENS, dtype="i8") * (np.arange(TOKENS) >= 3)
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=(TOKENS, WIDTH)).astype("f4") / 4, hidden=1 - visible)
    assert root(assert_fix_passes_run(model, inputs))["nodes"] == ["mask_Mul", "scores_Add", "weights_Softmax"]


def test_a_corner_in_f16_does_not_pass_the_f32_rest(tmp_path, rng):
    graph = GraphBuilder()
    normed = graph.layer_norm(graph.input("x", [4, WIDTH]))
    corner = graph.node("Relu", graph.node("Cast", graph.node("ReduceMean", "x"), to=F16))
    model = graph.save(tmp_path / "m.onnx", normed, graph.node("Cast", corner, to=F32))
    result = report("run", model, "--target", "emulate:f16", "--input", large_input(tmp_path, rng))
    assert (result["verdict"], result["findings"][0]["evidence"]["missing"]) == ("inconclusive", "precision")
