"""`whydiff fix`, checked by ONNX Runtime with true f16 storage."""

import json
import os
import re
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
from f16_storage import relative_l2, run_stored
from fix_growth import TROUBLES, save_model
from graph_builder import GraphBuilder
from onnx import TensorProto, helper, numpy_helper
from support import call, causes, error, report, root, save_inputs
from test_runtime_bugs import CASES


def typed(graph, path, *outputs):
    """Saves the model with declared outputs, as exporters do."""
    onnx.save(onnx.shape_inference.infer_shapes(graph.model(*outputs)), path)
    return path


def assert_ordinary(original, path):
    fixed = onnx.load(path)
    onnx.checker.check_model(path, full_check=True)
    assert (fixed.graph.input, fixed.graph.output) == (original.graph.input, original.graph.output)
    casts = [
        (node.input[0], node.attribute[0].i, node.output[0]) for node in fixed.graph.node if node.op_type == "Cast"
    ]
    graph = onnx.shape_inference.infer_shapes(fixed).graph
    types = {value.name: value.type.tensor_type.elem_type for value in [*graph.value_info, *graph.input, *graph.output]}
    made_by_casts = {output for _, _, output in casts} | {tensor.name for tensor in graph.initializer}
    assert len({(source, to) for source, to, _ in casts}) == len(casts)
    assert not [source for source, to, _ in casts if source in made_by_casts or types[source] == to]
    onnxruntime.InferenceSession(path)
    openvino.Core().compile_model(path, "CPU")


def fix(model, inputs, *options, limit=0.05):
    """The report, once the written model has been checked."""
    out = model.with_name("fixed.onnx")
    result = report(
        "fix",
        model,
        "--precision",
        "f16",
        "--input",
        save_inputs(model.with_name("inputs.npz"), **inputs),
        "-o",
        out,
        "--max-relative-l2",
        limit,
        *options,
    )
    assert result["verdict"] == "pass", result
    assert len(result["fix"]["loaded_by"]) == 2
    assert_ordinary(onnx.load(model), out)
    expected = onnxruntime.InferenceSession(model).run(None, inputs)
    assert relative_l2(expected, run_stored(onnx.load(out), inputs)) <= limit * 1.01
    return result


def kept(result):
    return {node["node"]: node["reason"] for node in result["fix"]["kept"]}


@pytest.fixture
def normed(tmp_path, rng):
    """Two blocks, of which only the second squares a large value."""
    graph = GraphBuilder()
    x = graph.node(
        "MatMul",
        graph.layer_norm(graph.input("x", [4, 32]), prefix="a_"),
        graph.weight(rng.normal(size=(32, 32)) * 100),
    )
    y = graph.node("MatMul", graph.layer_norm(x, prefix="b_"), graph.weight(rng.normal(size=(32, 32))), out="y")
    return typed(graph, tmp_path / "m.onnx", y), {"x": rng.normal(size=(4, 32)).astype("f4")}


def test_only_the_nodes_that_overflow_are_kept(normed):
    result = fix(*normed)
    assert kept(result) == dict.fromkeys(
        ["b_square_Pow", "b_variance_ReduceMean", "b_guarded_Add", "b_deviation_Sqrt"], "overflow"
    )
    assert (causes(result), result["fix"]["casts"]) == (["repaired"], 4)
    assert 0.95 < result["fix"]["f16_work_share"] < 1


def test_the_printed_script_works_with_onnx_runtimes_converter_and_its_list_is_minimal(normed):
    model, inputs = normed
    names = fix(model, inputs)["fix"]["node_block_list"]
    text = call("fix", model, "--input", model.with_name("inputs.npz"), "-o", model.with_name("again.onnx")).stdout
    listed, script = textwrap.dedent(re.search(r"`model`:\n((?:  .*\n)+)", text)[1]).split("\n", 1)
    assert listed == f"node_block_list={names}".replace("'", '"').replace(" ", "")
    expected = onnxruntime.InferenceSession(model).run(None, inputs)

    def error_with(block_list):
        scope = {"model": onnx.load(model), "node_block_list": block_list}
        exec(script, scope)
        return relative_l2(expected, run_stored(scope["model"], inputs))

    assert error_with(names) < 0.01
    for name in names:
        assert error_with([other for other in names if other != name]) > 0.05


def test_a_mask_and_an_epsilon_are_moved_into_range(tmp_path, rng):
    graph = GraphBuilder()
    hidden = graph.node(
        "Sub", graph.weight(1), graph.node("Cast", graph.input("mask", [4, 8], np.int64), to=TensorProto.FLOAT)
    )
    lowest = graph.node("Constant", out="lowest", value=numpy_helper.from_array(np.array(np.finfo("f4").min)))
    scores = graph.node("Add", graph.layer_norm(graph.input("x", [4, 8]), 1e-12), graph.node("Mul", hidden, lowest))
    x = rng.normal(size=(4, 8)).astype("f4")
    x[2] = 0
    result = fix(
        typed(graph, tmp_path / "m.onnx", graph.node("Softmax", scores, out="y")),
        {"x": x, "mask": np.tri(4, 8, 3, dtype="i8")},
    )
    assert kept(result) == {}
    assert sorted(constant["to"] for constant in result["fix"]["clamped"]) == [-65504, 2**-24]


def test_a_constant_whose_value_matters_stays_in_f32(tmp_path, rng):
    graph = GraphBuilder()
    tiny = graph.node("Mul", graph.node("Tanh", graph.input("x", [64])), graph.weight(1e-12), out="tiny")
    y = graph.node("Relu", graph.node("Mul", tiny, graph.weight(1e12), out="back"), out="y")
    result = fix(typed(graph, tmp_path / "m.onnx", y), {"x": rng.normal(size=64).astype("f4")})
    assert (kept(result), result["fix"]["clamped"]) == ({"tiny_Mul": "underflow", "back_Mul": "overflow"}, [])


def test_cancellation_keeps_the_nodes_that_feed_it(tmp_path, rng):
    graph = GraphBuilder()
    x = graph.node("Sin", graph.node("Tanh", graph.input("x", [256])))
    offset = graph.weight(3000)
    difference = graph.node("Sub", graph.node("Add", x, offset, out="raised"), offset, out="lowered")
    y = graph.node("Add", graph.node("Tanh", difference), graph.node("Mul", x, graph.weight(0.1)), out="y")
    result = fix(typed(graph, tmp_path / "m.onnx", y), {"x": rng.normal(size=256).astype("f4")})
    assert kept(result) == {"raised_Add": "rounding", "lowered_Sub": "rounding"}


def test_every_sample_counts(tmp_path, rng):
    graph = GraphBuilder()
    model = typed(graph, tmp_path / "m.onnx", graph.layer_norm(graph.input("x", [2, 16])))
    for name, scale in (("a", 1), ("b", 1000), ("c", 1)):
        (tmp_path / "samples").mkdir(exist_ok=True)
        save_inputs(tmp_path / f"samples/{name}.npz", x=(rng.normal(size=(2, 16)) * scale).astype("f4"))
    arguments = ["fix", model, "-o", tmp_path / "fixed.onnx", "--input"]
    assert causes(report(*arguments, tmp_path / "samples/a.npz")) == ["consistent"]
    assert "square_Pow" in kept(report(*arguments, tmp_path / "samples"))


def test_a_model_that_is_already_f16_is_repaired(tmp_path):
    case = CASES / "fp16-layernorm-overflow"
    out = tmp_path / "fixed.onnx"
    assert "square_Pow" in kept(report("fix", case / "model.onnx", "--input", case / "inputs.npz", "-o", out))
    assert_ordinary(onnx.load(case / "model.onnx"), out)
    inputs, expected = dict(np.load(case / "inputs.npz")), [np.load(case / "expected.npz")["y"]]
    assert relative_l2(expected, run_stored(onnx.load(case / "model.onnx"), inputs)) > 0.05
    assert relative_l2(expected, run_stored(onnx.load(out), inputs)) < 0.01


def test_shapes_settings_and_subgraphs_keep_their_types(tmp_path, rng):
    graph = GraphBuilder()
    x = graph.node("Relu", graph.input("x", [1, 2, 4, 4]), out="relu")
    extents = graph.node("Cast", graph.node("Shape", x), to=TensorProto.FLOAT)
    sizes = graph.node(
        "Cast", graph.node("Mul", extents, graph.weight([1, 1, 2, 2]), out="doubled"), to=TensorProto.INT64
    )
    both = graph.node(
        "Add",
        graph.node("Resize", x, "", "", sizes),
        graph.node("Resize", x, "", graph.weight([1, 1, 2, 2])),
        out="both",
    )
    copy = graph.node("Identity", both, out="copy")
    result_info = helper.make_tensor_value_info("inner", TensorProto.FLOAT, [1, 2, 8, 8])
    branch = helper.make_graph([helper.make_node("Add", [copy, both], ["inner"])], "branch", [], [result_info])
    y = graph.node("If", graph.weight(True, bool), out="y", then_branch=branch, else_branch=branch)
    model = graph.model(y, x, copy)
    for output, side in zip(model.graph.output, (8, 4, 8), strict=True):
        output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, [1, 2, side, side]))
    onnx.save(model, tmp_path / "m.onnx")
    inputs = {"x": rng.normal(size=(1, 2, 4, 4)).astype("f4")}
    result = report(
        "fix", tmp_path / "m.onnx", "--input", save_inputs(tmp_path / "x.npz", **inputs), "-o", tmp_path / "fixed.onnx"
    )
    assert kept(result) == {"doubled_Mul": "shape", "y_If": "unsupported"}
    onnx.checker.check_model(tmp_path / "fixed.onnx", full_check=True)
    expected, got = (
        onnxruntime.InferenceSession(tmp_path / name).run(None, inputs) for name in ("m.onnx", "fixed.onnx")
    )
    assert relative_l2(expected, got) < 0.002


@pytest.mark.parametrize(
    "name",
    [
        "lstm_defaults",
        "range_float_type_positive_delta",
        "layer_normalization_2d_axis0",
        "onehot_with_axis",
        "top_k",
        "pow",
        "constantofshape_float_ones",
        "castlike_FLOAT_to_DOUBLE",
    ],
)
def test_operators_with_types_of_their_own(tmp_path, name):
    case = Path(os.environ["ONNX_TEST_DATA"]) / f"node/test_{name}"
    tensors = map(onnx.load_tensor, sorted(case.glob("test_data_set_0/input_*.pb")))
    inputs = save_inputs(tmp_path / "x.npz", **{tensor.name: numpy_helper.to_array(tensor) for tensor in tensors})
    assert report("fix", case / "model.onnx", "--input", inputs, "-o", tmp_path / "fixed.onnx")["verdict"] == "pass"
    onnx.checker.check_model(tmp_path / "fixed.onnx", full_check=True)


def test_external_weights_are_written_beside_it_and_never_replaced(tmp_path, normed):
    model, inputs = normed
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="other.onnx.data")
    weights = (tmp_path / "other.onnx.data").read_bytes()
    fix(model, inputs)
    assert 0 < (tmp_path / "fixed.onnx.data").stat().st_size < len(weights)
    (tmp_path / "link.onnx").symlink_to(model)
    for name in ("m.onnx", "link.onnx", "other.onnx", "other.onnx.data", "inputs.npz", "."):
        assert "Choose another path" in error("fix", model, "--input", tmp_path / "inputs.npz", "-o", tmp_path / name)
    assert (tmp_path / "other.onnx.data").read_bytes() == weights


def test_nothing_is_written_if_no_choice_is_enough(tmp_path, normed):
    model, _ = normed
    out = tmp_path / "fixed.onnx"
    out.write_text("earlier")
    result = report("fix", model, "-o", out, "--max-relative-l2", 1e-12)
    assert (result["verdict"], causes(result), out.read_text()) == ("fail", ["unrepairable"], "earlier")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fixed.onnx", "m.onnx"]


def test_a_random_output_verifies_nothing(tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [8])
    model = typed(graph, tmp_path / "m.onnx", graph.node("Add", x, graph.node("RandomNormalLike", x), out="y"))
    assert causes(report("fix", model, "-o", tmp_path / "fixed.onnx")) == ["unmeasured"]
    assert not (tmp_path / "fixed.onnx").exists()


@pytest.mark.parametrize(("reader", "verdict"), [("Sqrt", "inconclusive"), ("Tanh", "pass")])
def test_outputs_that_the_models_own_cast_spoils_verify_nothing(tmp_path, rng, reader, verdict):
    graph = GraphBuilder()
    x = graph.input("x", [64])
    narrow = graph.node("Cast", graph.node("Mul", x, x), to=TensorProto.FLOAT16)
    y = graph.node("Div", x, graph.node("Cast", graph.node(reader, narrow), to=TensorProto.FLOAT), out="y")
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=64).astype("f4") * 300)
    result = report("fix", typed(graph, tmp_path / "m.onnx", y), "--input", inputs, "-o", tmp_path / "fixed.onnx")
    assert (result["verdict"], (tmp_path / "fixed.onnx").exists()) == (verdict, verdict == "pass")


def test_made_up_inputs_give_a_model_but_no_pass(tmp_path, normed):
    model, _ = normed
    result = report("fix", model, "-o", tmp_path / "fixed.onnx")
    assert (result["verdict"], causes(result)) == ("inconclusive", ["unmeasured", "repaired"])
    assert root(result)["evidence"]["missing"] == "inputs"
    assert_ordinary(onnx.load(model), tmp_path / "fixed.onnx")


def test_an_overflow_that_the_requirement_allows_is_repaired_too(tmp_path, rng):
    graph = GraphBuilder()
    x = graph.input("x", [4, 32])
    faint = graph.node("Mul", graph.layer_norm(graph.node("Mul", x, graph.weight(1000))), graph.weight(0.005))
    model = typed(graph, tmp_path / "m.onnx", graph.node("Add", x, faint, out="y"))
    result = fix(model, {"x": rng.normal(size=(4, 32)).astype("f4")})
    assert kept(result)["square_Pow"] == "overflow"
    assert root(result)["evidence"]["relative_l2"] < 0.001
    assert "confirmed" not in root(result), "all in f16, it meets the requirement too"


def test_a_constant_just_beyond_the_limit_is_not_clamped_if_that_shows(tmp_path, rng):
    graph = GraphBuilder()
    y = graph.node("Tanh", graph.node("Div", graph.input("x", [64]), graph.weight(66000), out="scaled"), out="y")
    result = fix(typed(graph, tmp_path / "m.onnx", y), {"x": rng.normal(size=64).astype("f4") * 1000})
    assert (kept(result), result["fix"]["clamped"]) == ({"scaled_Div": "overflow"}, [])


def error_on(model, inputs):
    """Of the model that was written for this one."""
    expected = onnxruntime.InferenceSession(model).run(None, inputs)
    return relative_l2(expected, run_stored(onnx.load(model.with_name("fixed.onnx")), inputs))


def test_values_near_the_limit_get_room_to_grow(tmp_path, rng):
    graph = GraphBuilder()
    model = typed(graph, tmp_path / "m.onnx", graph.layer_norm(graph.input("x", [4, 32])))
    x = rng.normal(size=(4, 32)).astype("f4") * 70
    result = fix(model, {"x": x})
    assert kept(result) == dict.fromkeys(["square_Pow", "variance_ReduceMean"], "headroom")
    assert "confirmed" not in root(result)
    assert error_on(model, {"x": x * 2.5}) < 0.002


def test_the_error_gets_room_to_grow(tmp_path, rng):
    """All in f16, the error is 3.6% on this input, and 7% on one half as large."""
    graph = GraphBuilder()
    offset = graph.weight(200)
    y = graph.node("Neg", graph.node("Sub", graph.node("Add", graph.input("x", [4096]), offset), offset), out="y")
    model = typed(graph, tmp_path / "m.onnx", y)
    x = rng.normal(size=4096).astype("f4")
    assert root(fix(model, {"x": x}))["evidence"]["margin"] == 4
    assert error_on(model, {"x": x / 2}) < 0.002


def test_angles_stay_precise_at_positions_that_were_not_given(tmp_path, rng):
    graph = GraphBuilder()
    positions = graph.node("Cast", graph.input("positions", [8, 1], np.int64), to=TensorProto.FLOAT)
    waves = graph.node("Sin", graph.node("Mul", positions, graph.weight(0.9 ** np.arange(16)), out="angles"), out="sin")
    model = typed(graph, tmp_path / "m.onnx", graph.node("Mul", graph.input("x", [8, 16]), waves, out="y"))
    inputs = {"positions": np.arange(8).reshape(8, 1), "x": rng.normal(size=(8, 16)).astype("f4")}
    assert kept(fix(model, inputs)) == {"angles_Mul": "headroom", "sin_Sin": "headroom"}
    assert error_on(model, {**inputs, "positions": inputs["positions"] + 3000}) < 0.002


@pytest.mark.parametrize("trouble", ["overflow", "cancellation"])
@pytest.mark.parametrize("scaled", ["before joining", "after joining"])
def test_scores_beside_large_boxes_are_repaired(tmp_path, rng, trouble, scaled):
    graph = GraphBuilder()
    x = graph.input("x", [100, 32])
    boxes = graph.node("Sigmoid", graph.node("MatMul", x, graph.weight(rng.normal(size=(32, 4)) / 6)))
    scale, offset = (200, 0) if trouble == "overflow" else (0.2, 4000)
    logits = graph.node("MatMul", x, graph.weight(rng.normal(size=(32, 80)) * scale))
    scores = graph.node("Sigmoid", graph.layer_norm(graph.node("Add", logits, graph.weight(offset))))
    if scaled == "before joining":
        y = graph.node("Concat", graph.node("Mul", boxes, graph.weight(640)), scores, axis=1, out="y")
    else:
        y = graph.node("Mul", graph.node("Concat", boxes, scores, axis=1), graph.weight([640] * 4 + [1] * 80), out="y")
    model, inputs = typed(graph, tmp_path / "m.onnx", y), {"x": rng.normal(size=(100, 32)).astype("f4")}
    assert root(fix(model, inputs))["confirmed"]
    (expected,) = onnxruntime.InferenceSession(model).run(None, inputs)
    (got,) = run_stored(onnx.load(tmp_path / "fixed.onnx"), inputs)
    assert relative_l2([expected[:, 4:]], [got[:, 4:]]) < 0.0125


@pytest.mark.parametrize(("trouble", "most_trials"), [("overflow", 16), ("cancellation", 90)])
def test_the_trials_do_not_grow_with_the_norms(tmp_path, trouble, most_trials):
    save_model(tmp_path / "m.onnx", 40, *TROUBLES[trouble])
    result = fix(tmp_path / "m.onnx", dict(np.load(tmp_path / "m.npz")))
    assert len(kept(result)) > 80
    assert result["fix"]["trials"] <= most_trials
    assert result["fix"]["f16_work_share"] > 0.8
    assert all("otherwise" in node for node in result["fix"]["kept"] if node["reason"] == trouble)


def board(folder, **arithmetic):
    """The report of a device."""
    (folder / "board.json").write_text(json.dumps({"target": {"arithmetic": {"storage": "f16", **arithmetic}}}))
    return folder / "board.json"


def verdict_on(device, model):
    """Of the model that was written for this one."""
    files = ["--target-model", model.with_name("fixed.onnx"), "--input", model.with_name("inputs.npz")]
    return report("run", model, *files, "--target", f"emulate,like={device}")["verdict"]


@pytest.mark.parametrize(
    ("level", "order", "reason"),
    [(30, "pairwise", "overflow"), (4, "pairwise", "headroom"), (1, "sequential", "rounding")],
)
def test_a_mean_that_the_devices_accumulator_cannot_hold_is_kept(tmp_path, rng, level, order, reason):
    graph = GraphBuilder()
    mean = graph.node("GlobalAveragePool", graph.node("Relu", graph.input("x", [1, 4, 80, 80])), out="mean")
    model = typed(graph, tmp_path / "m.onnx", graph.node("Sqrt", mean, out="y"))
    inputs = {"x": (rng.uniform(0.9, 1.1, (1, 4, 80, 80)) * level).astype("f4")}
    device = board(tmp_path, accumulator="f16", order=order)
    assert kept(fix(model, inputs)) == {}
    assert verdict_on(device, model) == ("pass" if reason == "headroom" else "fail")
    result = fix(model, inputs, "--like", device)
    assert kept(result) == {"mean_GlobalAveragePool": reason}
    assert root(result).get("confirmed", False) == (reason != "headroom")
    assert result["fix"]["arithmetic"] == {"storage": "f16", "accumulator": "f16", "order": order}
    assert verdict_on(device, model) == "pass"


def test_what_the_device_would_flush_is_kept(tmp_path, rng):
    graph = GraphBuilder()
    small = graph.node("Mul", graph.node("Tanh", graph.input("x", [64])), graph.weight(5e-5), out="small")
    model = typed(graph, tmp_path / "m.onnx", graph.node("Mul", small, graph.weight(2e4), out="y"))
    inputs = {"x": rng.normal(size=64).astype("f4")}
    assert kept(fix(model, inputs)) == {}
    device = board(tmp_path, subnormals="flushed")
    assert kept(fix(model, inputs, "--like", device)) == {"small_Mul": "underflow", "y_Mul": "underflow"}
    assert verdict_on(device, model) == "pass"


def test_an_epsilon_stays_above_what_the_device_flushes(tmp_path, rng):
    graph = GraphBuilder()
    model = typed(graph, tmp_path / "m.onnx", graph.layer_norm(graph.input("x", [4, 32])))
    result = fix(model, {"x": rng.normal(size=(4, 32)).astype("f4")}, "--like", board(tmp_path, subnormals="flushed"))
    assert (kept(result), [constant["to"] for constant in result["fix"]["clamped"]]) == ({}, [2**-14])


def test_no_toolchain_is_relied_on_to_clamp_a_mask(tmp_path, rng):
    graph = GraphBuilder()
    mask = graph.node("Mul", graph.input("hidden", [8]), graph.weight(np.finfo("f4").min))
    y = graph.node("Softmax", graph.node("Add", graph.input("x", [4, 8]), mask), out="y")
    inputs = {"hidden": np.float32(np.arange(8) > 5), "x": rng.normal(size=(4, 8)).astype("f4")}
    device = board(tmp_path, constants="clamped", overflow="saturates")
    result = fix(typed(graph, tmp_path / "m.onnx", y), inputs, "--like", device)
    assert [constant["to"] for constant in result["fix"]["clamped"]] == [-65504]


def test_a_report_must_be_of_the_precision_and_is_never_replaced(tmp_path, normed):
    arguments = ["fix", normed[0], "--like", tmp_path / "board.json", "-o"]
    for storage, options in (("f32", []), ("bf16", ["--precision", "f16"]), ("i8", [])):
        written = board(tmp_path, storage=storage).read_text()
        assert f"stores {storage}" in error(*arguments, tmp_path / "fixed.onnx", *options)
    assert "Choose another path" in error(*arguments, tmp_path / "board.json")
    assert (tmp_path / "board.json").read_text() == written
    assert not (tmp_path / "fixed.onnx").exists()
