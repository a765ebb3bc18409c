"""A wrong input or operator is explained by a mechanism that reproduces it, and a coarse function is named."""

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import causes, dump, report, root, save_dump, save_inputs

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def normalised(pixels):
    return ((pixels.astype("f4") / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]


def reread(array, dtype):
    """Its bytes as as many values of another type."""
    return np.frombuffer(array.tobytes().ljust(array.size * 8, b"\0"), dtype, array.size).reshape(array.shape)


def with_padded_rows(array, pitch):
    rows = array.reshape(len(array), -1)
    return np.pad(rows, [(0, 0), (0, pitch - rows.shape[1])]).ravel()[: array.size].reshape(array.shape)


INPUT_SLIPS = {
    "floats as bytes": (lambda p: normalised(reread(p.astype("f4"), "u1")), {"stored_as": "f32", "read_as": "u8"}),
    "signed bytes": (lambda p: normalised(p.view("i1")), {"stored_as": "u8", "read_as": "i8"}),
    "f32 as f16": (lambda p: reread(normalised(p), "f2").astype("f4"), {"stored_as": "f32", "read_as": "f16"}),
    "byte order": (lambda p: normalised(p).byteswap(), {"stored_as": "f32", "read_as": "f32"}),
    "padded rows": (lambda p: normalised(with_padded_rows(p, 64)), {"misreading": "stored-with-pitch", "amount": 64}),
    "upside down": (lambda p: normalised(p[::-1]), {"misreading": "reversed", "axis": 2}),
    "column major": (lambda p: normalised(p).T.reshape(1, 3, 12, 18), {"order": [0, 3, 2, 1]}),
    "cast": (lambda p: np.trunc(normalised(p)), {"differences": ["whole-numbers"]}),
    "unsigned": (lambda p: np.maximum(normalised(p), 0), {"differences": ["clipping"]}),
    "unbound": (lambda p: normalised(p) * 0, {"differences": ["constant"]}),
    "another image": (lambda p: normalised(p * p), {"differences": None}),
}


@pytest.mark.parametrize(("slip", "evidence"), INPUT_SLIPS.values(), ids=INPUT_SLIPS)
def test_a_slip_in_feeding_the_input_is_named(tmp_path, rng, slip, evidence):
    pixels = rng.integers(0, 256, (12, 18, 3), "u1")
    sides = [
        save_dump(tmp_path / name, {"input": x, "y": rng.normal(size=64).astype("f4")}, name)
        for name, x in (("CPU", normalised(pixels)), ("NPU", slip(pixels)))
    ]
    finding = root(report("compare", *sides))
    assert finding["cause"] == "input-mismatch"
    assert {key: finding["evidence"].get(key) for key in evidence} == evidence


@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        (lambda ids: ids + 1, {"differences": ["scale"], "offset": pytest.approx(1)}),
        (lambda ids: np.r_[101, ids[:-1]], {"misreading": "shifted", "amount": -1}),
        (lambda ids: reread(ids, "i4"), {"stored_as": "i64", "read_as": "i32"}),
        (lambda ids: ids + (np.arange(32) == 7), {"differences": None}),
    ],
)
def test_token_ids_are_explained_to_the_unit(tmp_path, rng, change, evidence):
    ids = rng.integers(1000, 30000, 32)
    sides = [
        save_dump(tmp_path / name, {"input_ids": x, "y": rng.normal(size=64).astype("f4")}, name)
        for name, x in (("CPU", ids), ("NPU", change(ids)))
    ]
    finding = root(report("compare", *sides))
    assert finding["cause"] == "input-mismatch"
    assert {key: finding["evidence"].get(key) for key in evidence} == evidence


def compare(folder, graph, inputs, device):
    """`device` makes the target's tensors of the true ones."""
    model = graph.save(folder / "m.onnx", "y")
    true = dump(model, folder / "exact", "exact", "--input", save_inputs(folder / "in.npz", **inputs))
    true = {name: value.astype("f4") if value.dtype.kind == "f" else value for name, value in true.items()}
    sides = save_dump(folder / "cpu", true, "CPU"), save_dump(folder / "npu", true | device(true))
    return report("compare", *sides, "--model", model, "--precision", "f32")


def evidence_of(folder, op_type, inputs, device, weights=(), opset=17, **attributes):
    graph = GraphBuilder(opset)
    names = [graph.input(name, value.shape, value.dtype) for name, value in inputs.items()]
    names += [graph.weight(value, value.dtype) if value is not None else "" for value in weights]
    graph.node(op_type, *names, out="y", **attributes)
    result = compare(folder, graph, inputs, lambda true: {"y": device(true["y"])})
    assert causes(result) == ["wrong-operator"]
    return root(result)["evidence"]


def blocked(y):
    return y.reshape(2, 2, 4, 6, 10).transpose(0, 1, 3, 4, 2).reshape(y.shape)


RESULTS = {
    "channels last": (lambda y: y.transpose(0, 2, 3, 1).reshape(y.shape), {"order": [0, 2, 3, 1]}),
    "taken for channels last": (
        lambda y: y.reshape(2, 6, 10, 8).transpose(0, 3, 1, 2),
        {"misreading": "read-in-order", "order": [0, 2, 3, 1]},
    ),
    "blocked": (blocked, {"misreading": "stored-in-blocks", "amount": 4}),
    "padded rows": (lambda y: with_padded_rows(y.reshape(-1, 10), 16).reshape(y.shape), {"amount": 16, "axis": 3}),
    "first sample": (lambda y: y[[0, 0]], {"misreading": "stride", "axis": 0, "amount": 0}),
    "shuffled": (
        lambda y: np.random.default_rng(1).permutation(y.ravel()).reshape(y.shape),
        {"pattern": "permutation", "misreading": None},
    ),
    "padded": (lambda y: np.pad(y, [(0, 3), (0, 0), (0, 0), (0, 0)]), {"pattern": "padded"}),
    "cut short": (lambda y: y[:, :5], {"pattern": "cut-short"}),
    "whole numbers": (np.trunc, {"pattern": "other-rounding", "rounding": "toward-zero"}),
    "noise": (lambda y: y + np.random.default_rng(1).normal(size=y.shape).astype("f4"), {"pattern": None}),
}


@pytest.mark.parametrize(("device", "wanted"), RESULTS.values(), ids=RESULTS)
def test_what_became_of_a_result_is_named(tmp_path, rng, device, wanted):
    x = rng.normal(size=(2, 8, 3, 5)).astype("f4") * 5
    evidence = evidence_of(tmp_path, "Resize", {"x": x}, device, [None, np.float32([1, 1, 2, 2])], mode="linear")
    assert {key: evidence.get(key) for key in wanted} == wanted


@pytest.mark.parametrize(
    ("product", "wanted"),
    [
        (lambda x, w: x @ w.reshape(12, 37).T, {"misread_inputs": ["w0"], "misreading": "read-in-order"}),
        (lambda x, w: x[:, :32] @ w[:32], {"misreading": "dropped-tail", "amount": 5}),
    ],
)
def test_an_operand_that_is_misread_is_named(tmp_path, rng, product, wanted):
    x, w = rng.normal(size=(6, 37)).astype("f4"), rng.normal(size=(37, 12)).astype("f4")
    assert evidence_of(tmp_path, "MatMul", {"x": x}, lambda _: product(x, w), [w]).items() >= wanted.items()


def test_two_tables_that_are_walked_too_fast_are_named(tmp_path, rng):
    x = rng.normal(size=(1, 2, 4, 16)).astype("f4")
    table = np.exp(1j * np.arange(8)[:, None] * 100.0 ** -(np.arange(8) / 8)).astype("c8")
    walked = table.ravel()[8 * np.arange(4)[:, None] + 2 * np.arange(8)]
    weights = [table.real, table.imag, np.arange(4)[None]]
    evidence = evidence_of(
        tmp_path, "RotaryEmbedding", {"x": x}, lambda _: (x.view("c8") * walked).view("f4"), weights, 23, interleaved=1
    )
    assert [evidence[key] for key in ("misread_inputs", "misreading", "axis", "amount")] == [
        ["w0", "w1"],
        "stride",
        1,
        2,
    ]


def test_ignored_lengths_are_named(tmp_path, rng):
    x, w, r = (rng.normal(size=shape).astype("f4") for shape in ((5, 3, 4), (1, 6, 4), (1, 6, 6)))
    states = [np.zeros((3, 6), "f4")]
    for step in x:
        states.append(np.tanh(step @ w[0].T + states[-1] @ r[0].T))
    weights = [w, r, None, np.int32([5, 2, 3])]
    evidence = evidence_of(tmp_path, "RNN", {"x": x}, lambda _: np.array(states[1:])[:, None], weights, hidden_size=6)
    assert (evidence["pattern"], evidence["omitted_input"]) == ("omitted-input", "w2")


@pytest.mark.parametrize("is_boolean", [False, True])
def test_scores_that_are_capped_after_the_mask_are_named(tmp_path, rng, is_boolean):
    q, k, v = (rng.normal(size=(1, 2, 6, 4)).astype("f4") for _ in range(3))
    kept = np.tile(np.arange(6) < 4, (6, 1))
    bias = np.where(kept, 0, -np.inf).astype("f4")
    weights = np.exp(2 * np.tanh((q @ k.transpose(0, 1, 3, 2) / 2 + bias) / 2))
    y = weights / weights.sum(-1, keepdims=True) @ v
    inputs = {"q": q, "k": k, "v": v, "mask": kept if is_boolean else bias}
    assert evidence_of(tmp_path, "Attention", inputs, lambda _: y, opset=23, softcap=2.0)["pattern"] == "late-cap"


def test_a_single_sum_that_leaves_out_its_remainder_is_named(tmp_path, rng):
    x = rng.normal(size=100).astype("f4")
    evidence = evidence_of(tmp_path, "ReduceSum", {"x": x}, lambda _: x[:96].sum(keepdims=True))
    assert (evidence["misreading"], evidence["amount"]) == ("dropped-tail", 4)


@pytest.mark.parametrize(("offset", "is_one_pass"), [(2000, True), (20, False)])
def test_a_variance_that_cancels_is_told_from_one_that_is_just_wrong(tmp_path, rng, offset, is_one_pass):
    x, scale, bias = (rng.normal(size=shape).astype("f4") for shape in ((8, 32), 32, 32))
    x += offset
    mean = x.mean(-1, keepdims=True)
    variance = (x * x).mean(-1, keepdims=True) - mean * mean if is_one_pass else rng.uniform(0.5, 2, (8, 1))
    y = ((x - mean) / np.sqrt(variance + 1e-5) * scale + bias).astype("f4")
    evidence = evidence_of(tmp_path, "LayerNormalization", {"x": x}, lambda _: y, [scale, bias])
    assert ("offset_ratio" in evidence) == is_one_pass


def test_an_ignored_attribute_is_named(tmp_path, rng):
    x = rng.normal(size=64).astype("f4")
    evidence = evidence_of(tmp_path, "Shrink", {"x": x}, lambda _: x * (abs(x) > 0.5), bias=0.3)
    assert (evidence["pattern"], evidence["attribute"]) == ("ignored-attribute", "bias")


def test_integers_that_went_through_f32_are_named(tmp_path, rng):
    x = rng.integers(2**27, 2**30, 16, "i4")
    evidence = evidence_of(tmp_path, "Div", {"x": x}, lambda _: (x.astype("f4") / 3).astype("i4"), [np.int32(3)])
    assert evidence["pattern"] == "through-float"


def test_a_quantizer_that_truncates_is_named(tmp_path, rng):
    x, scale = rng.normal(size=(4, 32)).astype("f4"), np.float32(0.05)
    evidence = evidence_of(
        tmp_path, "QuantizeLinear", {"x": x}, lambda _: (x / scale).astype("i1"), [scale, np.int8(0)]
    )
    assert (evidence["pattern"], evidence["rounding"]) == ("other-rounding", "toward-zero")


def sigmoid_by_tanh(x):
    return (1 + np.tanh(x / 2)) / 2


def log_of_sigmoid(folder, x, sigmoid, complement=False):
    graph = GraphBuilder()
    p = graph.node("Sigmoid", graph.input("x", x.shape), out="p")
    graph.node("Log", graph.node("Sub", graph.weight(1), p, out="q") if complement else p, out="y")
    tensors = {"p": sigmoid(x)} | ({"q": 1 - sigmoid(x)} if complement else {})
    with np.errstate(divide="ignore"):
        tensors["y"] = np.log(tensors["q" if complement else "p"])
    return compare(folder, graph, {"x": x}, lambda _: tensors)


def test_a_coarse_tail_that_ruins_an_output_is_an_approximation(tmp_path):
    result = log_of_sigmoid(tmp_path, np.linspace(-25, 6, 64, dtype="f4"), sigmoid_by_tanh)
    finding = root(result)
    assert (causes(result), finding["nodes"], finding["confirmed"]) == (["approximation"], ["p_Sigmoid"], True)
    assert finding["evidence"]["input_low"] == -25
    assert (finding["evidence"]["input_high"] < -2, finding["evidence"]["max_abs"] < 1e-7) == (True, True)


def test_a_coarse_tail_that_harms_no_output_passes(tmp_path):
    assert log_of_sigmoid(tmp_path, np.linspace(-10, 6, 64, dtype="f4"), sigmoid_by_tanh)["verdict"] == "pass"


def test_what_correct_rounding_would_ruin_too_is_no_approximation(tmp_path):
    result = log_of_sigmoid(tmp_path, np.linspace(-25, 25, 64, dtype="f4"), sigmoid_by_tanh, complement=True)
    assert result["verdict"] == "fail"
    assert "approximation" not in causes(result)


def test_of_two_coarse_functions_only_the_harmful_one_is_named(tmp_path):
    graph, x = GraphBuilder(), np.linspace(-2e-7, 2e-7, 64, dtype="f4")
    harmless = graph.node("Erf", graph.input("x", [64]), out="e")
    graph.node(
        "Add", harmless, graph.node("Mul", graph.node("Tanh", "x", out="t"), graph.weight(1e7), out="m"), out="y"
    )

    def device(true):
        e, t = (true[name] + np.float32(1) - np.float32(1) for name in "et")
        return {"e": e, "t": t, "m": t * np.float32(1e7), "y": e + t * np.float32(1e7)}

    result = compare(tmp_path, graph, {"x": x}, device)
    assert (causes(result), root(result)["nodes"]) == (["approximation"], ["t_Tanh"])
