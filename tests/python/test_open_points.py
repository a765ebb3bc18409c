"""Where the specification leaves the answer open, no runtime is blamed, and a difference is never passed over."""

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import causes, dump, report, root, save_inputs

INF, NAN = np.inf, np.nan
IMAGE = np.random.default_rng(0).normal(size=(1, 2, 7, 9)).astype("f4")


def single(folder, op_type, x, *weights, opset=18, **attributes):
    graph = GraphBuilder(opset)
    others = ["" if weight is None else graph.weight(weight, np.asarray(weight).dtype) for weight in weights]
    graph.node(op_type, graph.input("x", x.shape, x.dtype), *others, out="y", **attributes)
    return graph.save(folder / "m.onnx", "y"), "--input", save_inputs(folder / "x.npz", x=x)


def compared(folder, model, reference, target, *flags):
    sides = [save_inputs(folder / f"{name}.npz", **side) for name, side in (("a", reference), ("b", target))]
    return report("compare", *sides, "--model", model, *flags)


def readings(result):
    assert (result["verdict"], causes(result)) == ("inconclusive", ["unmeasured"]), root(result)
    assert root(result).get("wrong_side") is None
    return [(each["node"], each["side"], each["answer"]) for each in root(result)["evidence"]["readings"]]


@pytest.fixture
def masked(tmp_path, rng):
    """A softmax whose first row is all -Inf, then a product, and their tensors for a reading of that row."""
    graph = GraphBuilder()
    p = graph.node("Softmax", graph.input("x", [8, 16]), out="p")
    x = rng.normal(size=(8, 16)).astype("f4")
    x[0] = -INF

    def tensors(first_row, gain=1, later_gain=1):
        p = np.r_[np.full((1, 16), first_row), np.exp(x[1:]) / np.exp(x[1:]).sum(1, keepdims=True) * gain].astype("f4")
        return {"x": x, "p": p, "y": p * np.float32(3 * later_gain)}

    return graph.save(tmp_path / "m.onnx", graph.node("Mul", p, graph.weight(3), out="y")), tensors


def test_each_side_may_have_its_own_reading(tmp_path, masked):
    model, tensors = masked
    assert readings(compared(tmp_path, model, tensors(NAN), tensors(0))) == [("p_Softmax", "target", "zeros")]
    assert readings(compared(tmp_path, model, tensors(0), tensors(NAN))) == [("p_Softmax", "reference", "zeros")]
    assert readings(compared(tmp_path, model, tensors(0), tensors(1 / 16))) == [
        ("p_Softmax", "target", "equal shares"),
        ("p_Softmax", "reference", "zeros"),
    ]


def test_sides_that_share_a_reading_pass_with_a_note(tmp_path, masked):
    model, tensors = masked
    result = compared(tmp_path, model, tensors(0), tensors(0))
    assert result["verdict"] == "pass"
    assert sum("p_Softmax" in note and "zeros" in note for note in result["notes"]) == 2


def test_a_reading_is_found_inside_a_longer_step(tmp_path, masked):
    model, tensors = masked
    sides = [{name: tensors(row)[name] for name in "xy"} for row in (NAN, 0)]
    assert readings(compared(tmp_path, model, *sides)) == [("p_Softmax", "target", "zeros")]


@pytest.mark.parametrize(
    ("fault", "node"), [((0, 1.1), "p_Softmax"), ((0.5,), "p_Softmax"), ((0, 1, 1.1), "y_Mul")], ids=str
)
def test_a_reading_excuses_nothing_else(tmp_path, masked, fault, node):
    model, tensors = masked
    finding = root(compared(tmp_path, model, tensors(NAN), tensors(*fault)))
    assert (finding["cause"], finding["nodes"], finding["wrong_side"]) == ("wrong-operator", [node], "target")


def test_nan_that_the_model_makes_is_no_pass_and_no_fault(tmp_path, rng):
    graph = GraphBuilder(18)
    masked = graph.node("Where", graph.input("mask", [4, 6], bool), graph.input("s", [4, 6]), graph.weight(-INF))
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", graph.node("Softmax", masked, out="p"), out="y"))
    inputs = save_inputs(tmp_path / "x.npz", s=rng.normal(size=(4, 6)).astype("f4"), mask=np.tri(4, 6, -1, bool))
    result = report("run", model, "--input", inputs, "--target", "openvino,precision=f32")
    assert (result["verdict"], root(result)["nodes"]) == ("inconclusive", ["p_Softmax"])
    assert root(result)["evidence"]["missing"] == "inputs"


def test_nan_that_the_user_gives_may_pass(tmp_path):
    assert report("run", *single(tmp_path, "Softmax", np.float32([[1, 2], [NAN, 3]])))["verdict"] == "pass"


@pytest.mark.parametrize("recorded", ["xsy", "xy"])
def test_only_the_undefined_places_of_a_float_result_are_free(tmp_path, recorded):
    graph = GraphBuilder()
    places = graph.weight([0, 0, 2], np.int64)
    s = graph.node("ScatterElements", graph.weight(np.ones(6)), places, graph.input("x", [3]), out="s")
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", s, out="y"))

    def tensors(*s):
        every = {"x": np.float32([5, 6, 7]), "s": np.float32(s), "y": -np.float32(s)}
        return {name: every[name] for name in recorded}

    right = tensors(6, 1, 7, 1, 1, 1)
    result = compared(tmp_path, model, right, tensors(5, 1, 7, 1, 1, 1))
    assert [reading[:2] for reading in readings(result)] == [("s_ScatterElements", "target")]
    assert compared(tmp_path, model, right, tensors(5, 1, 1, 1, 1, 1))["verdict"] == "fail"


def test_undefined_places_in_a_second_output(tmp_path):
    graph = GraphBuilder()
    graph.node("TopK", graph.input("x", [2, 3]), graph.weight([1], np.int64), out="top")
    graph.nodes[0].output.append("place")
    model = graph.save(tmp_path / "m.onnx", "top", "place")

    def tensors(*places):
        return {"x": np.float32([[1, NAN, 3], [4, 6, 5]]), "top": np.float32([[3], [6]]), "place": np.c_[list(places)]}

    assert readings(compared(tmp_path, model, tensors(1, 1), tensors(2, 1)))
    assert root(compared(tmp_path, model, tensors(1, 1), tensors(1, 2)))["cause"] == "wrong-operator"


def after_overflow(graph, use, scaled):
    """Adds a use of `scaled`, and gives the result of a device for which that is not finite in every row."""
    if use == "Cast":
        graph.node("Cast", scaled, to=6, out="y")
        return lambda s: {"y": np.where(np.isfinite(s), s, 7).astype("i4")}
    if use == "unsorted TopK":
        graph.node("TopK", scaled, graph.weight([2], np.int64), sorted=0, out="y")
        graph.nodes[-1].output.append("place")
        return lambda s: {"y": np.sort(s)[:, -2:]}
    p = graph.node("Softmax", scaled, out="p")
    graph.node(use, p, out="y", **({"axis": 1} if use == "ArgMax" else {"axes": [1]}))

    def results(s):
        powers = np.exp(s - s.max(1, keepdims=True))
        p = powers / powers.sum(1, keepdims=True)
        known = np.nan_to_num(p)
        y = np.where(np.isnan(p[:, :1]), 3, known.argmax(1)[:, None]) if use == "ArgMax" else known.max(1)[:, None]
        return {"p": p, "y": y}

    return results


@pytest.mark.parametrize("use", ["ArgMax", "ReduceMax", "Cast", "unsorted TopK"])
@pytest.mark.parametrize(("gain", "cause"), [(1024, "overflow"), (2, "non-finite")])
def test_a_point_that_a_fault_opens_excuses_nothing(tmp_path, use, gain, cause):
    graph = GraphBuilder(13)
    results = after_overflow(graph, use, graph.node("Mul", graph.input("x", [4, 8]), graph.weight(gain), out="s"))
    model = graph.save(tmp_path / "m.onnx", "y")
    x = np.tile(np.float32([1, 2, 3, 4, 5, 6, 7, 8]), (4, 1))
    x[:2, 5] = 128
    with np.errstate(all="ignore"):
        spoiled = np.where(x == 128, INF, x * gain).astype("f2")
        sides = [{"x": x, "s": s, **results(s)} for s in (x * gain, spoiled)]
    result = compared(tmp_path, model, *sides)
    assert (result["verdict"], root(result)["cause"], root(result)["nodes"]) == ("fail", cause, ["s_Mul"])


def test_an_overflow_is_named_where_rounding_alone_changes_the_integers(tmp_path, rng):
    graph = GraphBuilder()
    square = graph.node("Mul", graph.input("x", [8, 16]), "x", out="s")
    model = graph.save(tmp_path / "m.onnx", graph.node("Cast", square, to=6, out="y"))
    x = rng.integers(300, 400, (8, 16)).astype("f4")
    right = {"x": x, "s": x * x, "y": (x * x).astype("i4")}
    narrow = {"x": x, "s": np.full(x.shape, INF, "f2"), "y": np.zeros(x.shape, "i4")}
    finding = root(compared(tmp_path, model, right, narrow))
    assert (finding["cause"], finding["nodes"]) == ("overflow", ["s_Mul"])


def test_a_row_that_is_masked_excuses_no_row_that_overflowed(tmp_path):
    graph = GraphBuilder()
    graph.node("Softmax", graph.node("Mul", graph.input("x", [3, 4]), graph.weight(1024), out="s"), out="y")
    x = np.float32([[-INF] * 4, [-128, -128, -256, -256], [1, 1, 0, 0]])
    shares, zeros = [0.5, 0.5, 0, 0], [0] * 4
    right = {"x": x, "s": x * 1024, "y": np.float32([zeros, shares, shares])}
    narrow = {"x": x, "s": np.where(x < 0, -INF, x * 1024).astype("f2"), "y": np.float16([zeros, zeros, shares])}
    finding = root(compared(tmp_path, graph.save(tmp_path / "m.onnx", "y"), right, narrow))
    assert (finding["cause"], finding["nodes"]) == ("overflow", ["s_Mul"])


def test_a_maximum_may_drop_nan(tmp_path):
    x = np.where(np.eye(4), NAN, np.arange(16).reshape(4, 4)).astype("f4")
    result = report("run", *single(tmp_path, "ReduceMax", x, [1], keepdims=0))
    assert [reading[:2] for reading in readings(result)] == [("y_ReduceMax", "target")]


def test_a_coordinate_right_on_a_tie_is_settled(tmp_path):
    x = np.arange(20, dtype="f4").reshape(1, 1, 1, 20)
    model, *flags = single(tmp_path, "Resize", x, None, None, [1, 1, 1, 6], nearest_mode="round_prefer_ceil")
    # The fifth pixel lies at 14.5.
    assert dump(model, tmp_path / "exact", "exact", *flags)["y"].ravel().tolist() == [1, 5, 8, 11, 15, 18]
    finding = root(report("run", model, *flags))
    assert (finding["cause"], finding["nodes"]) == ("wrong-operator", ["y_Resize"])


def lstm(**attributes):
    w, r = np.random.default_rng(1).normal(size=(2, 1, 12, 3)).astype("f4")
    return "LSTM", IMAGE.reshape(14, 3, 3), [w, r], {"hidden_size": 3, **attributes}


SCALES = np.float32([1, 1, 1.7, 0.6])
REGIONS = np.float32([[0, 0, 6, 5], [1.2, 2.6, 8, 6.4], [-3, 4, 20, 4]])
PIXELS = (np.abs(IMAGE) * 80).astype("u1")
GRID = np.random.default_rng(2).uniform(-1.4, 1.4, (1, 6, 6, 2)).astype("f4")
USES = {
    "corners": ("Resize", IMAGE, [None, SCALES], {"mode": "linear", "coordinate_transformation_mode": "align_corners"}),
    "near a boundary": (
        "Resize",
        IMAGE,
        [None, SCALES],
        {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"},
    ),
    "bytes": ("Resize", PIXELS, [None, np.float32([1, 1, 2, 3])], {"mode": "linear"}),
    "largest in a region": (
        "RoiAlign",
        IMAGE,
        [REGIONS, [0, 0, 0]],
        {"mode": "max", "output_height": 2, "output_width": 3, "sampling_ratio": 2},
    ),
    "pooled regions": ("MaxRoiPool", IMAGE, [np.c_[np.zeros(3, "f4"), REGIONS]], {"pooled_shape": [3, 7]}),
    "valid": ("MaxPool", IMAGE, [], {"kernel_shape": [2, 2], "strides": [2, 2], "auto_pad": "VALID", "ceil_mode": 1}),
    "odd padding": (
        "ConvTranspose",
        IMAGE,
        [IMAGE[:, :, :3, :3].reshape(2, 1, 3, 3)],
        {"strides": [2, 2], "auto_pad": "SAME_UPPER", "opset": 10},
    ),
    "border": ("GridSample", IMAGE, [GRID], {"mode": "bicubic", "padding_mode": "border"}),
    "clipped cell": lstm(clip=0.5),
    "coupled gates": lstm(input_forget=1),
    "range": ("Range", np.float32(0), [np.float32(0.3), np.float32(0.1)], {}),
    "integer mean": ("ReduceMean", (IMAGE * 90).astype("i4"), [[3]], {}),
    "integer norm": ("ReduceL2", (IMAGE * 90).astype("i8"), [[3]], {}),
    "scalar": ("NonZero", np.float32(2), [], {}),
    "no axes": ("Squeeze", IMAGE, [np.int64([])], {}),
}


@pytest.mark.parametrize(("op_type", "x", "weights", "attributes"), USES.values(), ids=USES)
def test_onnx_runtime_is_judged_where_it_used_to_stand_in(tmp_path, op_type, x, weights, attributes):
    result = report("run", *single(tmp_path, op_type, x, *weights, **attributes))
    assert result["verdict"] == "pass", root(result)
    assert not result["unchecked"] and not result["weakly_checked"]


def test_an_interpolated_integer_may_be_either_neighbour_and_no_other(tmp_path):
    x = np.uint8([[[[0, 1, 2, 3]]]])
    model, *_ = single(tmp_path, "Resize", x, None, np.float32([1, 1, 1, 2]), mode="linear")
    true = np.interp(np.arange(8) / 2 - 0.25, range(4), range(4)).reshape(1, 1, 1, 8)
    cut, rounded, wrong = ({"x": x, "y": y.astype("u1")} for y in (true, true.round(), true + 2))
    assert readings(compared(tmp_path, model, cut, rounded))
    assert root(compared(tmp_path, model, cut, wrong))["cause"] == "wrong-operator"


def test_integer_products_and_pooled_regions_agree_with_numpy(tmp_path, rng):
    a, b, c = (rng.integers(-99, 99, shape, "i4") for shape in [(3, 4), (5, 4), 5])
    for alpha in 2.0, 0.25:
        model, *flags = single(tmp_path, "Gemm", a, b, c, transB=1, alpha=alpha, beta=3.0)
        got = dump(model, tmp_path / str(alpha), "exact", *flags)["y"]
        assert np.array_equal(got, np.trunc(alpha * a @ b.T + 3 * c))
    model, *flags = single(
        tmp_path, "MaxRoiPool", IMAGE, np.float32([[0, 2, 2, 12, 8]]), pooled_shape=[2, 3], spatial_scale=0.5
    )
    expected = IMAGE[:, :, 1:5, 1:7].reshape(1, 2, 2, 2, 3, 2).max((3, 5))
    assert np.array_equal(dump(model, tmp_path / "pooled", "exact", *flags)["y"], expected)
