"""The nodes inside If, Loop, Scan and functions."""

import numpy as np
import onnx
import pytest
from flow_models import X, blamed, compare, compare_planted, outer_tensors, planted, run, saved
from support import call, dump, root

BRANCH = """
m (float[6,16] x, bool cached) => (float[6,16] y) {
  [before] a = Neg(x)
  [choice] b = If(cached) <
    then_branch = t () => (float[6,16] r) <float half = {0.5}> {
      [scale] s = Mul(a, half)
      [act] u = LeakyRelu<alpha = 0.1>(s)
      [squash] r = Tanh(u)
    }, else_branch = e () => (float[6,16] r) { [other] r = Sigmoid(a) }>
  [after] y = Add(b, x)
}"""
LOOP = """
m (float[6,16] x, int64 n) => (float[6,16] y, float[n,6,16] all) {
  [repeat] y, all = Loop(n, "", x) <
    body = b (int64 i, bool go, float[6,16] s) => (bool on, float[6,16] next, float[6,16] each) {
      on = Identity(go)
      count = Cast<to = 1>(i)
      wave = Cos(count)
      [shift] moved = Sub(s, wave)
      [act] each = LeakyRelu<alpha = 0.1>(moved)
      [squash] next = Sin(each)
    }>
}"""
SCAN = """
m (float[6,n] x) => (float[6] y, float[6,n] all) <float[6] start = {0, 0, 0, 0, 0, 0}> {
  [sweep] y, all = Scan(start, x) <
    num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [1],
    scan_output_directions = [1], body = b (float[6] s, float[6] column) => (float[6] next, float[6] each) {
      [sum] t = Add(s, column)
      [act] each = LeakyRelu<alpha = 0.1>(t)
      [squash] next = Tanh(each)
    }>
}"""
FUNCTIONS = """
m (float[6,16] x) => (float[6,16] a, float[6,16] y) {
  [first] a = local.Block<slope = 0.5>(x)
  [second] y = local.Block(a)
}
FUNCTION Block <slope: float = 0.1> (v, most) => (w) {
  [inner] t = local.Act<alpha = @slope>(v)
  [clip] w = Clip(t, "", most)
}
FUNCTION Act <alpha> (v) => (w) { [act] w = LeakyRelu<alpha: float = @alpha>(v) }"""
# The values turn negative in iteration 2, and the loop ends when they are well below zero.
NESTED = """
m (float[6,16] x, bool cached) => (float[6,16] y)
<int64 most = {50}, bool yes = {1}, float one = {1}, float low = {-0.1}> {
  [choice] y = If(cached) <else_branch = e () => (float[6,16] r) { r = Neg(x) },
    then_branch = t () => (float[6,16] r) {
      size = Sigmoid(x)
      two = Add(one, one)
      start = Add(size, two)
      [repeat] r = Loop(most, yes, start) <body = b (int64 i, bool go, float[6,16] s) => (bool on, float[6,16] next) {
        less = Sub(s, one)
        [act] next = LeakyRelu<alpha = 0.1>(less)
        top = ReduceMax<keepdims = 0>(next)
        on = Greater(top, low)
      }>
    }>
}"""
OPENVINO = "openvino,precision=f32"
YES = np.array(True)
MODELS = {
    "branch": (BRANCH, {"x": X, "cached": YES}, ["choice"], None),
    "loop": (LOOP, {"x": X, "n": np.array(3)}, ["repeat"], 0),
    "scan": (SCAN, {"x": X}, ["sweep"], 0),
    "functions": (FUNCTIONS, {"x": X}, ["second", "inner"], None),
    "nested": (NESTED, {"x": X, "cached": YES}, ["choice", "repeat"], 2),
}


def place(result):
    evidence = root(result)["evidence"]
    return evidence.get("scope"), evidence.get("iteration")


@pytest.mark.parametrize("name", ["functions", "nested"])
def test_a_wrong_kernel_is_named_with_its_scope(tmp_path, name):
    text, inputs, scope, iteration = MODELS[name]
    result = run(saved(tmp_path, text), planted("steep_slope"), **inputs)
    assert (blamed(result), place(result)) == ([("wrong-operator", ["act"])], (scope, iteration))
    assert (root(result)["evidence"]["op_type"], root(result)["confirmed"]) == ("LeakyRelu", True)
    # Its further iterations and calls are not listed as other nodes.
    assert not any("act" in line.replace(",", " ").replace(".", " ").split() for line in root(result)["details"])


@pytest.mark.parametrize(
    ("name", "target"), [*((name, "ort") for name in MODELS), ("scan", OPENVINO), ("nested", OPENVINO)]
)
def test_healthy_runtimes_pass_with_every_inner_node_checked(tmp_path, name, target):
    text, inputs, _, _ = MODELS[name]
    result = run(saved(tmp_path, text), target, **inputs)
    assert (result["verdict"], result["unchecked"]) == ("pass", [])
    assert "act" in [row.get("node") for row in result["tensors"]]


@pytest.mark.parametrize("name", ["branch", "loop", "scan", "functions"])
def test_outer_tensors_alone_show_whose_change_explains_the_error(tmp_path, name):
    text, inputs, scope, _ = MODELS[name]
    result = compare_planted(saved(tmp_path, text), "steep_slope", **inputs)
    evidence = root(result)["evidence"]
    assert (root(result)["cause"], "act" in root(result)["nodes"]) == ("wrong-operator", True)
    assert (evidence["matching_node"], evidence["scope"], evidence.get("iteration")) == ("act", scope, None)


def test_an_error_that_no_change_explains_names_every_candidate(tmp_path):
    model = saved(tmp_path, BRANCH)
    right = outer_tensors(model, None, {"x": X, "cached": YES}) | {"a": -X}
    right["b"] = right.pop("y") - X
    result = compare(model, right, right | {"b": right["b"] + X[::-1] / 10})
    assert (blamed(result)[0], place(result)) == (("wrong-operator", ["scale", "act", "squash"]), (["choice"], None))


def test_dumped_inner_tensors_are_used_and_outer_ones_may_be_named_after_their_node(tmp_path):
    def tensors(alpha):
        u = np.where(X < 0, -X, -X * np.float32(alpha)) / 2
        return {"x": X, "cached": YES, "s": -X / 2, "u": u, "choice": np.tanh(u), "y": np.tanh(u) + X}

    result = compare(saved(tmp_path, BRANCH), tensors(0.1), tensors(0.5))
    assert blamed(result) == [("wrong-operator", ["act"])]
    assert [row["name"] for row in result["tensors"]] == ["x", "cached", "s", "u", "b", "y"]


def test_a_loop_that_stops_early_is_named_and_not_the_branch_around_it(tmp_path):
    result = run(saved(tmp_path, NESTED), planted("two_trips"), x=X, cached=YES)
    assert (blamed(result), place(result)) == ([("wrong-operator", ["repeat"])], (["choice"], None))


@pytest.mark.parametrize(("name", "fault"), [("branch", "other_branch"), ("loop", "two_trips")])
def test_another_course_in_a_dump_is_the_control_nodes_fault(tmp_path, name, fault):
    text, inputs, (control,), _ = MODELS[name]
    ((cause, nodes),) = blamed(compare_planted(saved(tmp_path, text), fault, **inputs))
    assert (cause, control in nodes, "act" in nodes) == ("wrong-operator", True, False)


def test_a_wrong_condition_is_not_blamed_on_the_branch(tmp_path):
    text = BRANCH.replace("bool cached", "bool fresh").replace("[before]", "[test] cached = Not(fresh)\n[before]")
    model = saved(tmp_path, text)
    right, wrong = (outer_tensors(model, None, {"x": X, "fresh": np.array(fresh)}) for fresh in (False, True))
    result = compare(model, right | {"cached": YES}, wrong | {"fresh": ~YES, "cached": ~YES})
    assert blamed(result) == [("wrong-operator", ["test"])]


def test_outer_rows_keep_their_names_and_indexes(tmp_path):
    model = saved(tmp_path, BRANCH)
    rows = run(model, "ort", "--output-nodes", "choice", x=X, cached=YES)["tensors"]
    outer = list(dump(model, tmp_path / "d", "ort", "--input", tmp_path / "in.npz"))
    assert [row["name"] for row in sorted(rows, key=lambda row: row["index"])] == [*outer, "s", "u"]
    assert [(row["name"], row["index"]) for row in rows if row["role"] == "output"] == [("b", outer.index("b"))]


@pytest.mark.parametrize(
    ("text", "inputs"), [(LOOP, {"x": X, "n": np.array(260)}), (SCAN, {"x": np.tile(X, 17)})], ids=["loop", "scan"]
)
def test_the_rest_of_a_long_loop_is_one_node(tmp_path, text, inputs):
    result = run(saved(tmp_path, text), "ort", **inputs)
    assert (result["verdict"], [row.get("node") for row in result["tensors"]].count("act")) == ("pass", 256)


def test_a_loop_that_never_runs_hands_back_its_start(tmp_path):
    text = NESTED.replace("most = {50}", "most = {0}")
    assert run(saved(tmp_path, text), OPENVINO, x=X, cached=YES)["verdict"] == "pass"


def test_an_overflow_inside_a_branch(tmp_path):
    text = BRANCH.replace("{0.5}", "{60000}").replace("Tanh(u)", "Div(u, half)")
    result = run(saved(tmp_path, text), "emulate:f16", x=X, cached=YES)
    assert (blamed(result), place(result)) == ([("overflow", ["scale"])], (["choice"], None))


def test_a_twins_wrong_weight_inside_a_branch(tmp_path):
    twin = saved(tmp_path, BRANCH.replace("{0.5}", "{0.7}"), name="twin.onnx")
    result = run(saved(tmp_path, BRANCH), "ort", "--target-model", twin, x=X, cached=YES)
    assert (blamed(result), place(result)) == ([("conversion", ["scale"])], (["choice"], None))


def test_attention_in_a_merged_decoder_gets_a_reproducer_of_its_own(tmp_path, rng):
    """With one query and no past, ONNX Runtime 1.26 ignores is_causal."""
    text = """
    m (float[1,2,new,8] q, float[1,2,seen,8] k, float[1,2,seen,8] v, bool cached) => (float[1,2,new,8] y) {
      [merged] y = If(cached) <else_branch = e () => (float[1,2,new,8] b) { b = Neg(q) },
        then_branch = t () => (float[1,2,new,8] a) {
          [attend] mixed = Attention<is_causal = 1>(q, k, v)
          a = Tanh(mixed)
        }>
    }"""
    model = saved(tmp_path, text, 23)
    q, k, v = (rng.normal(size=(1, 2, length, 8)).astype("f4") for length in (1, 5, 5))
    result = run(model, "ort", "--repro", tmp_path / "r", q=q, k=k, v=v, cached=YES)
    assert (blamed(result), place(result)) == ([("wrong-operator", ["attend"])], (["merged"], None))
    assert [node.op_type for node in onnx.load(tmp_path / "r/model.onnx").graph.node] == ["Attention"]
    assert "inside merged" in call("run", model, "--input", tmp_path / "in.npz").stdout


def test_a_rewrite_inside_a_branch(tmp_path):
    """ONNX Runtime folds zeros that Pad adds into MaxPool, which ignores its own padding."""
    text = """
    m (float[1,1,6,16] x, bool cached) => (float[1,1,a,b] y) {
      [choice] y = If(cached) <else_branch = e () => (float[1,1,a,b] r) { r = Neg(x) },
        then_branch = t () => (float[1,1,a,b] r) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
          [pad] padded = Pad(x, pads)
          [pool] r = MaxPool<kernel_shape = [3, 3]>(padded)
        }>
    }"""
    result = run(saved(tmp_path, text), "ort", x=-np.abs(X)[None, None], cached=YES)
    assert (blamed(result), place(result)) == ([("graph-rewrite", ["pad", "pool"])], (["choice"], None))
    assert root(result)["passes"] == ["Pad_Fusion"]


def test_a_loop_that_gathers_a_sequence_through_a_branch(tmp_path):
    text = """
    m (float[6,16] x, int64 n) => (float[a,16] y) <bool yes = {1}, int64 two = {2}> {
      none = SequenceEmpty()
      all = Loop(n, yes, none) <body = b (int64 i, bool go, seq(float[6,16]) s) => (bool on, seq(float[6,16]) more) {
        on = Identity(go)
        early = Less(i, two)
        piece = If(early) <then_branch = t () => (float[6,16] r) { [first] r = Neg(x) },
          else_branch = e () => (float[6,16] r) { [later] r = Exp(x) }>
        more = SequenceInsert(s, piece)
      }>
      y = ConcatFromSequence<axis = 0>(all)
    }"""
    result = run(saved(tmp_path, text, 13), "ort", x=X, n=np.array(3))
    pieces = [(row["name"], row["node"]) for row in result["tensors"] if row["name"].startswith("r@")]
    assert (result["verdict"], pieces) == ("pass", [("r@0", "first"), ("r@1", "first"), ("r@2", "later")])


def test_a_branch_whose_weights_are_in_another_file(tmp_path):
    model = onnx.load(saved(tmp_path, BRANCH))
    (weight,) = model.graph.node[1].attribute[0].g.initializer
    weight.CopyFrom(onnx.numpy_helper.from_array(X, weight.name))
    onnx.save(model, tmp_path / "split.onnx", save_as_external_data=True, size_threshold=0, location="weights")
    result = run(tmp_path / "split.onnx", "ort", x=X, cached=YES)
    assert (result["verdict"], result["healthy_operators"], (tmp_path / "weights").exists()) == ("pass", 5, True)


def test_a_fault_in_a_node_that_only_the_flat_model_has_is_not_the_models(tmp_path):
    result = run(saved(tmp_path, SCAN), planted("first_row"), x=X)
    assert (result["verdict"], [row["name"] for row in result["tensors"] if "@" in row["name"]]) == ("pass", [])


@pytest.mark.parametrize("opset", [9, 17])
@pytest.mark.parametrize("backwards", [0, 1])
def test_the_rest_of_a_long_scan_gets_the_rows_that_are_left(tmp_path, opset, backwards):
    text = f"""
    m (float[260,2] x) => (float[260,2] y) {{
      y = Scan<num_scan_inputs = 1, scan_input_directions = [{backwards}],
               body = b (float[2] row) => (float[2] out) {{ out = Neg(row) }}>(x)
    }}"""
    result = run(saved(tmp_path, text, opset), "ort", x=np.arange(520, dtype="f4").reshape(260, 2))
    (rest,) = [row for row in result["tensors"] if row["name"].endswith("input0@256")]
    assert (result["verdict"], rest["metrics"]["target"]["mean"]) == ("pass", 3.5 if backwards else 515.5)
