"""Failures, unsteady results and hidden faults are followed to their nodes, and to a setting that cures them."""

import textwrap

import numpy as np
import pytest
from graph_builder import GraphBuilder
from onnx import TensorProto, helper
from support import causes, error, report, root, save_inputs

OPENVINO = "openvino,precision=f32"


@pytest.fixture
def runner(tmp_path):
    """Gives the SPEC of ONNX Runtime as a runner. `body` sees the model's bytes, `names`, `calls` and `run`."""

    def write(body, at_load=""):
        (tmp_path / "runner.py").write_text(f"""
import os, time, onnxruntime
def load(path, options):
    model = open(path, "rb").read()
    {at_load}
    names = [output.name for output in onnxruntime.InferenceSession(model).get_outputs()]
    calls = []
    def infer(inputs):
        calls.append(inputs)
        run = lambda text=model, feed=inputs: dict(zip(names, onnxruntime.InferenceSession(text).run(None, feed)))
{textwrap.indent(textwrap.dedent(body), " " * 8)}
        return run()
    return infer
""")
        return f"python:{tmp_path}/runner.py"

    return write


def between_fillers(graph, build, shape):
    return graph.node("Sin", build(graph.node("Cos", graph.node("Tanh", graph.input("x", shape)))), out="y")


def assert_reproduced(result, nodes):
    reproducer = result["reproducer"]
    assert (reproducer["reproduced"], reproducer["script_fails"], reproducer["nodes"]) == (True, True, nodes)


def test_a_fusion_that_throws_is_named_with_its_pass(tmp_path):
    graph = GraphBuilder()

    def widening_norm(x):
        mean = graph.node("ReduceMean", graph.node("Pow", x, graph.weight(2), out="a"), out="b", axes=[-1])
        size = graph.node("Sqrt", graph.node("Add", mean, graph.weight(1e-5), out="c"), out="d")
        return graph.node("Mul", graph.weight([1, 2, 3, 4]), graph.node("Div", x, size, out="e"), out="f")

    model = graph.save(tmp_path / "m.onnx", between_fillers(graph, widening_norm, [3, 1]))
    result = report("run", model, "--repro", tmp_path / "repro")
    nodes = ["a_Pow", "b_ReduceMean", "c_Add", "d_Sqrt", "e_Div", "f_Mul"]
    (finding,) = result["findings"]
    assert (finding["cause"], finding["nodes"]) == ("graph-rewrite", nodes)
    assert (finding["passes"], finding["evidence"]["depends_on"]) == (["SimplifiedLayerNormFusion"], ["optimiser"])
    assert_reproduced(result, nodes)
    assert report("run", model, "--target", finding["evidence"]["workaround"])["verdict"] == "pass"


def test_reshapes_that_forget_allowzero_when_fused(tmp_path):
    graph = GraphBuilder(18)
    middle = graph.node("Reshape", graph.input("x", [0, 8, 3]), graph.weight([4, 2, -1], "i8"), out="middle")
    y = graph.node("Reshape", middle, graph.weight([0, 0, 5], "i8"), out="y", allowzero=1)
    finding = root(report("run", graph.save(tmp_path / "m.onnx", y)))
    assert (finding["nodes"], finding["passes"]) == (["middle_Reshape", "y_Reshape"], ["ReshapeFusion"])


@pytest.mark.parametrize(("target", "op_type", "dtype"), [("ort", "Tan", "f8"), (OPENVINO, "Det", "f4")])
def test_an_operator_that_the_runtime_lacks_is_said_to_be_that(tmp_path, target, op_type, dtype):
    graph = GraphBuilder()
    lacking = graph.node(op_type, graph.node("Neg", graph.input("x", [2, 3, 3], dtype)), out="lacking")
    result = report("run", graph.save(tmp_path / "m.onnx", graph.node("Abs", lacking)), "--target", target)
    assert (causes(result), root(result)["nodes"]) == (["runtime-error"], [f"lacking_{op_type}"])
    assert root(result)["evidence"]["unimplemented"]


@pytest.mark.parametrize("target", ["ort", OPENVINO])
def test_a_model_whose_types_break_the_rules_stays_an_error(tmp_path, target):
    graph = GraphBuilder()
    y = graph.node("Add", graph.node("Neg", graph.input("x", [3])), graph.weight([1, 2, 3], "f8"))
    assert "valid" in error("run", graph.save(tmp_path / "m.onnx", y), "--target", target)


def test_inputs_that_give_one_dimension_two_extents_are_an_error(tmp_path):
    graph = GraphBuilder()
    a, b = (graph.input(name, ["N", 4]) for name in "ab")
    total = graph.node("Add", graph.node("Neg", graph.node("Relu", a)), b)
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", graph.node("Tanh", total), b))
    inputs = save_inputs(tmp_path / "i.npz", a=np.ones((1, 4), "f4"), b=np.ones((3, 4), "f4"))
    assert 'dimension "N" is 1 in "a" and 3 in "b"' in error("run", model, "--input", inputs)


def test_bad_inputs_and_bad_settings_stay_errors(tmp_path, tiny_model):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("Gather", graph.weight([1, 2]), graph.input("i", [1], "i8")))
    assert "--input" in error("run", model, "--input", save_inputs(tmp_path / "i.npz", i=np.int64([7])))
    assert "fallback" in error("run", tiny_model, "--target", "ort,config.session.disable_cpu_ep_fallback=1")


@pytest.mark.parametrize(
    ("body", "at_load", "cause"),
    [
        ("if b'Exp' in model and len(calls) == 2: os.abort()", "", "crash"),
        ("", "assert b'Exp' not in model, 'no table for it'", "runtime-error"),
    ],
)
def test_the_first_node_that_a_runner_cannot_run(tiny_model, runner, body, at_load, cause):
    result = report("run", tiny_model, "--target", runner(body, at_load))
    assert (causes(result), root(result)["nodes"]) == ([cause], ["middle_Exp"])


def test_no_node_is_blamed_if_any_model_fails(tiny_model, faulty):
    spec, env = faulty("crash")
    result = report("run", tiny_model, "--target", spec, env=env)
    assert (causes(result), "nodes" in root(result)) == (["crash"], False)


def quantized(graph, x, scale, name, zero=None):
    grid = graph.weight(scale), zero or graph.weight(128, "u1")
    return graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, *grid, out=f"q_{name}"), *grid, out=name)


def integer_layers(graph, x, rng, count):
    for layer in range(count):
        levels = graph.weight(rng.integers(0, 256, (32, 32)), "u1")
        weights = graph.node("DequantizeLinear", levels, graph.weight(0.0025), graph.weight(128, "u1"))
        x = quantized(graph, graph.node("MatMul", x, weights), 0.03, f"layer{len(graph.nodes)}_{layer}")
    return x


@pytest.mark.parametrize("options", [[], ["--memory", 1]])
def test_merged_qdq_pairs_are_seen_among_legal_integer_kernels(tmp_path, rng, options):
    graph = GraphBuilder(18)
    x = integer_layers(graph, quantized(graph, graph.input("x", [1024, 32]), 0.03, "in"), rng, 2)
    assert report("run", graph.save(tmp_path / "m.onnx", x), *options)["verdict"] == "pass"
    merged = quantized(graph, quantized(graph, graph.node("Sin", x), 0.02, "coarse"), 0.013, "fine")
    result = report("run", graph.save(tmp_path / "m.onnx", graph.node("Neg", merged)), *options)
    assert (causes(result), root(result)["passes"]) == (["graph-rewrite"], ["DoubleQDQPairsRemover"])
    assert {"coarse_DequantizeLinear", "q_fine_QuantizeLinear"} <= set(root(result)["nodes"])


def test_a_fusion_is_seen_across_windows(tmp_path):
    """Each tensor fills a window, and the outputs pass."""
    graph = GraphBuilder()
    x = graph.input("x", [1, 4, 128, 128])
    for name in "ab":
        low = graph.node("Sub", graph.node("Tanh", x), graph.weight(3))
        framed = graph.node("Pad", low, graph.weight([0, 0, 1, 1, 0, 0, 1, 1], "i8"), out=f"{name}_framed")
        pooled = graph.node("MaxPool", framed, out=f"{name}_pooled", kernel_shape=[3, 3])
        x = graph.node("Add", x, graph.node("Mul", pooled, graph.weight(1e-3)))
    result = report("run", graph.save(tmp_path / "m.onnx", x), "--memory", 1)
    assert (causes(result), root(result)["passes"]) == (["graph-rewrite"], ["Pad_Fusion"])
    assert root(result)["nodes"] == ["a_framed_Pad", "a_pooled_MaxPool", "b_framed_Pad", "b_pooled_MaxPool"]


def test_a_buffer_that_is_reused_for_a_larger_tensor(tmp_path, rng):
    graph = GraphBuilder(21)
    graph.weights.append(helper.make_tensor("zero", TensorProto.UINT4, [], [0]))
    narrow = quantized(graph, graph.input("x", [1024]), 0.25, "narrow", "zero")
    wide = quantized(graph, graph.node("Sqrt", narrow), 1 / 64, "wide", graph.weight(0, "u1"))
    model = graph.save(tmp_path / "m.onnx", graph.node("Add", wide, narrow, out="y"))
    inputs = ["--input", save_inputs(tmp_path / "x.npz", x=rng.uniform(0, 3.5, 1024).astype("f4"))]
    (finding,) = report("run", model, *inputs)["findings"]
    assert {"q_narrow_QuantizeLinear", "q_wide_QuantizeLinear"} <= set(finding["nodes"])
    assert (finding["evidence"]["depends_on"], finding["evidence"]["workaround"]) == (["memory"], "ort,reuse=off")
    assert report("run", model, *inputs, "--target", "ort,reuse=off")["verdict"] == "pass"


def test_statistics_that_overwrite_shared_weights(tmp_path):
    graph = GraphBuilder(18)

    def training_norm(x):
        weights = [graph.weight([value] * 3) for value in (1, 0, 0, 1)]
        normed = graph.node("BatchNormalization", x, *weights, out="normed", momentum=0.5, training_mode=1)
        graph.nodes[-1].output.extend(["mean", "variance"])
        return normed

    model = graph.save(tmp_path / "m.onnx", between_fillers(graph, training_norm, [4, 3, 5]))
    result = report("run", model, "--repro", tmp_path / "repro")
    finding, evidence = root(result), root(result)["evidence"]
    assert (causes(result), finding["nodes"]) == (["nondeterministic"], ["normed_BatchNormalization"])
    assert (finding["passes"], evidence["varies_with"]) == (["ConstantSharing"], "call-number")
    assert (evidence["cured_by"][1:], evidence["tried_in_vain"]) == (["reuse=off"], ["threads=1"])
    assert_reproduced(result, ["normed_BatchNormalization", "y_Sin"])


def test_a_race_is_put_down_to_threads(tiny_model, faulty):
    spec, env = faulty("race")
    finding = root(report("run", tiny_model, "--target", spec, env=env))
    assert (finding["cause"], finding["nodes"]) == ("nondeterministic", ["middle_Exp"])
    assert (finding["evidence"]["varies_with"], finding["evidence"]["cured_by"]) == ("chance", ["threads=1"])


def test_a_hidden_tensor_that_is_wrong_from_the_second_call(tiny_model, runner):
    spec = runner("if len(calls) > 1 and 'middle' not in names: return run(model.replace(b'Exp', b'Sin'))")
    finding = root(report("run", tiny_model, "--target", spec))
    assert (finding["cause"], finding["nodes"]) == ("nondeterministic", ["middle_Exp", "y_Neg"])
    assert (finding["evidence"]["first_changed_call"], finding["evidence"]["hidden_by_exposing"]) == (2, ["middle"])


def test_a_result_that_is_kept_from_other_inputs(tmp_path, tiny_model, faulty, rng):
    spec, env = faulty("stale")
    (tmp_path / "samples").mkdir()
    for name in "ab":
        save_inputs(tmp_path / f"samples/{name}.npz", x=rng.uniform(0, 2, (2, 3)).astype("f4"))
    finding = root(report("run", tiny_model, "--target", spec, "--input", tmp_path / "samples", env=env))
    assert (finding["cause"], finding["nodes"]) == ("nondeterministic", ["middle_Exp"])
    assert finding["evidence"]["varies_with"] == "earlier-inputs"


def test_one_glitch_is_neither_placed_nor_cured(tmp_path, tiny_model, runner):
    spec = runner(f"""
        if len(calls) == 2 and not os.path.exists({str(tmp_path / "seen")!r}):
            os.mkdir({str(tmp_path / "seen")!r})
            return run(model.replace(b'Exp', b'Sin'))
    """)
    finding = root(report("run", tiny_model, "--target", spec))
    assert (finding["cause"], "nodes" in finding) == ("nondeterministic", False)
    assert (finding["evidence"]["varies_with"], "cured_by" in finding["evidence"]) == ("unknown", False)
