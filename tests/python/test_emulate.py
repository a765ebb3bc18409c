"""`emulate:` with each habit of a device, against the same arithmetic in NumPy."""

import json
import subprocess
import sys

import numpy as np
import pytest
from graph_builder import GraphBuilder
from onnx import TensorProto, helper, numpy_helper
from support import causes, dump, error, report, root, save_inputs

LOWEST = np.finfo("f4").min


def half(values):
    with np.errstate(over="ignore"):
        return np.asarray(values, "f8").astype("f2").astype("f8")


def tf32(values):
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(fraction * 2**11), exponent - 11)


def truncated(values):
    nearest = values.astype("f2")
    return np.where(np.abs(nearest) > np.abs(values), np.nextafter(nearest, np.float16(0)), nearest).astype("f8")


def flushed(values):
    return np.where(np.abs(half(values)) < 2.0**-14, 0, half(values))


def saturated(values):
    return half(np.clip(values, -65504, 65504))


def grid(values, axis=None):
    step = np.abs(values).max(axis, keepdims=True) / 127
    return np.rint(values / step) * step


def in_blocks(rows):
    return grid(rows.reshape(len(rows), -1, 32), -1).reshape(rows.shape)


def term_by_term(x, w):
    total = 0
    for k in range(len(w)):
        total = half(total + np.outer(x[:, k], w[k]))
    return total


HABITS = {
    "f16": (1, lambda x, w: half(half(x) @ half(w))),
    "f16,accumulator=f16": (1, lambda x, w: term_by_term(half(x), half(w))),
    "f32,accumulator=f16,order=pairwise": (1, lambda x, w: half(x @ w)),
    "f16,rounding=toward-zero": (1, lambda x, w: truncated(truncated(x) @ truncated(w))),
    "f16,subnormals=flushed": (1e-4, lambda x, w: flushed(flushed(x) @ flushed(w))),
    "f16,overflow=saturates": (1e4, lambda x, w: saturated(half(x) @ half(w))),
    "f32,operands=tf32": (1, lambda x, w: tf32(x) @ tf32(w)),
    "f32,operands=i8": (1, lambda x, w: in_blocks(x) @ in_blocks(w.T).T),
    "f32,weights=f16": (1, lambda x, w: x @ half(w)),
    "f32,weights=i8": (1, lambda x, w: x @ grid(w, 0)),
    "i8": (1, lambda x, w: grid(grid(x) @ grid(w, 0))),
}


@pytest.fixture
def emulated(tmp_path):
    """Gives the tensors of a graph whose last node makes its output."""

    def run(graph, spec, **inputs):
        model = graph.save(tmp_path / "m.onnx", graph.nodes[-1].output[0])
        return dump(model, tmp_path / "dump", spec, "--input", save_inputs(tmp_path / "x.npz", **inputs))

    return run


@pytest.mark.parametrize("device", HABITS)
def test_each_habit_in_a_product(emulated, rng, device):
    scale, product = HABITS[device]
    x, w = (rng.normal(size=(8, 64)) * scale).astype("f4"), rng.normal(size=(64, 16)).astype("f4")
    graph = GraphBuilder()
    graph.node("MatMul", graph.input("x", x.shape), graph.weight(w), out="y")
    got = emulated(graph, f"emulate:{device}", x=x)["y"]
    np.testing.assert_allclose(got, product(x.astype("f8"), w.astype("f8")), rtol=1e-6, atol=1e-6 * scale)


def test_integer_weights_have_a_scale_for_each_filter_and_leave_the_bias(emulated, rng):
    x, bias = rng.normal(size=(1, 4, 5)).astype("f4"), rng.normal(size=(3, 1)).astype("f4")
    w = (rng.normal(size=(3, 4)) * [[1], [1e-3], [30]]).astype("f4")
    graph = GraphBuilder()
    filters = graph.node("Unsqueeze", graph.weight(w), graph.weight([2], np.int64))
    graph.node("Conv", graph.input("x", x.shape), filters, graph.weight(bias.ravel()), out="y")
    got = emulated(graph, "emulate:f32,weights=i8", x=x)["y"]
    np.testing.assert_allclose(got, grid(w.astype("f8"), 1) @ x + bias, rtol=1e-6)


def test_a_table_is_rounded_and_clamped_as_weights_are(emulated):
    graph = GraphBuilder()
    graph.node("Gather", graph.weight([0.1, 1e9, 3]), graph.input("i", [2], np.int64), out="y")
    assert emulated(graph, "emulate:f32,weights=f16", i=np.arange(2))["y"].tolist() == [half(0.1), 65504]


def test_what_a_mixed_model_keeps_in_f32_is_summed_in_f32(emulated):
    graph = GraphBuilder()
    x = graph.input("x", [32768], np.float16)
    graph.node("ReduceMean", graph.node("Cast", x, to=TensorProto.FLOAT), out="wide")
    narrow = graph.node("Cast", graph.node("ReduceMean", x, out="narrow"), to=TensorProto.FLOAT)
    graph.node("Concat", "wide", narrow, axis=0, out="y")
    assert emulated(graph, "emulate:f16,accumulator=f16", x=np.full(32768, 4, "f2"))["y"].tolist() == [4, np.inf]


def scaled_mask(graph, scores, keep):
    hidden = graph.node("Sub", graph.weight(1), graph.node("Cast", keep, to=TensorProto.FLOAT))
    return graph.node("Add", scores, graph.node("Mul", hidden, graph.weight(LOWEST, name="lowest")))


def chosen_mask(graph, scores, keep):
    lowest = graph.node("Constant", out="lowest", value=numpy_helper.from_array(np.array(LOWEST)))
    return graph.node("Add", scores, graph.node("Where", keep, graph.weight(0), lowest))


def two_masks(graph, scores, keep):
    value = numpy_helper.from_array(np.array([LOWEST]))
    filled = graph.node("ConstantOfShape", graph.node("Shape", scores), value=value, out="filled")
    causal = graph.node("Mul", filled, graph.weight(np.triu(np.ones((8, 8)), 1)))
    return scaled_mask(graph, graph.node("Add", scores, causal), keep)


def mask_in_a_branch(graph, scores, keep):
    inner = GraphBuilder()
    inner.nodes = graph.nodes[:]
    inner.weights = graph.weights[:]
    result = helper.make_tensor_value_info(scaled_mask(inner, scores, keep), TensorProto.FLOAT, [8, 8])
    branch = helper.make_graph(inner.nodes, "branch", [], [result], inner.weights)
    return graph.node("If", graph.weight(True, bool, "always"), then_branch=branch, else_branch=branch, out="masked")


@pytest.mark.parametrize("storage", ["f16", "bf16"])
@pytest.mark.parametrize("masked", [scaled_mask, chosen_mask, two_masks, mask_in_a_branch])
def test_masks_are_clamped_and_the_report_says_so(tmp_path, rng, masked, storage):
    graph = GraphBuilder()
    y = graph.node("Softmax", masked(graph, graph.input("x", [8, 8]), graph.input("keep", [8], bool)), out="y")
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=(8, 8)).astype("f4"), keep=np.arange(8) < 6)
    run = ["run", graph.save(tmp_path / "m.onnx", y), "--input", inputs, "--target"]
    result = report(*run, f"emulate:{storage}")
    assert result["verdict"] == "pass"
    assert sum("constants=overflow" in note for note in result["notes"]) == 1
    unclamped = report(*run, f"emulate:{storage},constants=overflow")
    assert not any("constants=overflow to" in note for note in unclamped.get("notes", []))
    # Only a mask that is multiplied by zero turns into NaN.
    assert unclamped["verdict"] == ("pass" if masked is chosen_mask else "fail")


def test_nothing_is_assumed_of_a_model_whose_constants_fit(tiny_model):
    result = report("run", tiny_model, "--target", "emulate:f16")
    assert not any("constants=overflow" in note for note in result.get("notes", []))


@pytest.mark.parametrize("as_node", [False, True])
def test_a_clamped_constant_that_is_no_mask_is_an_overflow(tmp_path, rng, as_node):
    graph = GraphBuilder()
    if as_node:
        graph.node("Constant", out="large", value=numpy_helper.from_array(np.float32(1e6)))
    else:
        graph.weight(1e6, name="large")
    y = graph.node("Tanh", graph.node("Div", graph.input("x", [64]), "large", out="scaled"), out="y")
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=64).astype("f4") * 1e4)
    finding = root(report("run", graph.save(tmp_path / "m.onnx", y), "--input", inputs, "--target", "emulate:f16"))
    assert (finding["cause"], finding["evidence"]["constant"]) == ("overflow", "large")


@pytest.mark.parametrize(
    ("target", "spec", "described"),
    [
        ({"arithmetic": {"storage": "f16", "accumulator": "f16"}}, "emulate,like={}", "f16,accumulator=f16"),
        ({"precision": "bf16"}, "emulate,like={}", "bf16"),
        ({"precision": "f32", "arithmetic": {"operands": "tf32"}}, "emulate,like={}", "f32,operands=tf32"),
        (
            {"arithmetic": {"storage": "f16", "accumulator": "f16", "overflow": "saturates"}},
            "emulate:bf16,accumulator=f32,like={}",
            "bf16,accumulator=f32,overflow=saturates",
        ),
    ],
)
def test_a_report_describes_the_device_and_a_dump_keeps_that(tmp_path, rng, target, spec, described):
    (tmp_path / "board.json").write_text(json.dumps({"reference": {"precision": "f64"}, "target": target}))
    graph = GraphBuilder()
    y = graph.node("MatMul", graph.input("x", [8, 64]), graph.weight(rng.normal(size=(64, 16))), out="y")
    model = graph.save(tmp_path / "m.onnx", y)
    like = dump(model, tmp_path / "like", spec.format(tmp_path / "board.json"))
    np.testing.assert_array_equal(like["y"], dump(model, tmp_path / "stated", f"emulate:{described}")["y"])
    producer = json.loads((tmp_path / "like/whydiff-dump.json").read_text())["producer"]
    assert producer.split()[0] == f"emulate:{described}"


def test_a_reproducer_keeps_the_description(tmp_path):
    board = tmp_path / "board.json"
    board.write_text(json.dumps({"target": {"arithmetic": {"storage": "f16", "subnormals": "flushed"}}}))
    graph = GraphBuilder()
    small = graph.node("Mul", graph.input("x", [64]), graph.weight(4e-3))
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", small, small, out="y"))
    run = ["run", model, "--input", save_inputs(tmp_path / "x.npz", x=np.linspace(1, 1.5, 64, dtype="f4")), "--target"]
    assert report(*run, "emulate:f16")["verdict"] == "pass"
    assert root(report(*run, f"emulate,like={board}", "--repro", tmp_path / "repro"))["cause"] == "underflow"
    board.unlink()
    done = subprocess.run([sys.executable, tmp_path / "repro/reproduce.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr[:5]) == (1, "FAIL:"), done.stderr


def test_a_report_that_whydiff_wrote_can_be_emulated_and_is_never_replaced(tmp_path, tiny_model):
    board = tmp_path / "board.json"
    board.write_text(json.dumps(report("run", tiny_model, "--target", "emulate:bf16")))
    written = board.read_text()
    result = report("run", tiny_model, "--target", f"emulate,like={board}")
    assert (causes(result), result["target"]["precision"]) == (["consistent"], "bf16")
    assert "Choose another path" in error("run", tiny_model, "--target", f"emulate,like={board}", "--html", board)
    assert board.read_text() == written


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "No such file"),
        ("PASS  all is well", "not a JSON report"),
        ("[1]", "not a JSON report"),
        ('{"target": 3}', "target.arithmetic"),
        ('{"target": {"arithmetic": "f16"}}', "target.arithmetic"),
        ('{"target": {"label": "ort"}}', "target.arithmetic"),
        ('{"target": {"arithmetic": {"storage": 16}}}', "must be a string"),
        ('{"target": {"arithmetic": {"storage": "f16", "rounding": "up"}}}', "toward-zero"),
        ('{"target": {"arithmetic": {"storage": "f16", "dither": "yes"}}}', "dither"),
    ],
)
def test_a_bad_report_is_named(tmp_path, tiny_model, text, words):
    if text is not None:
        (tmp_path / "board.json").write_text(text)
    message = error("run", tiny_model, "--target", f"emulate,like={tmp_path}/board.json")
    assert "board.json" in message and words in message


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("emulate:tf32", "emulate:f32,operands=tf32"),
        ("emulate,accumulator=f16", "like=REPORT.json"),
        ("emulate,like=", "path"),
        ("emulate:f16,accumulator=i8", "float type"),
        ("emulate:f16,overflow=wraps", "saturates"),
        ("emulate:f16,acumulator=f16", "accumulator"),
    ],
)
def test_a_bad_description_gets_the_right_words(tiny_model, spec, words):
    assert words in error("run", tiny_model, "--target", spec)
