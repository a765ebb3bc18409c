"""`compare --model`: two dumps and the ONNX file."""

import numpy as np
import onnx
import pytest
from faults import FAULTS
from graph_builder import GraphBuilder
from gross_faults import trials
from networks import transformer, unet
from support import causes, dump, error, report, root, save_dump


@pytest.mark.parametrize("precision", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("network", [lambda: unet(side=16), lambda: transformer(layers=1)], ids=["unet", "transformer"])
def test_each_planted_fault_is_the_only_finding(network, precision):
    outcomes = list(trials(network(), precision, FAULTS, 7))
    assert len(outcomes) >= len(FAULTS) - 1
    assert [one for one in outcomes if not one.whydiff or one.findings != 1] == []


class Device:
    """A three-layer model, and dumps of it that a test computes in its own way."""

    def __init__(self, folder):
        rng = np.random.default_rng(0)
        self.folder = folder
        self.x, self.w, self.b, self.v = (
            rng.normal(size=shape).astype("f4") / scale
            for shape, scale in (((32, 512), 1), ((512, 64), 22), ((64,), 1), ((64, 16), 8))
        )
        graph = GraphBuilder()
        dense = graph.node(
            "Gemm", graph.input("x", self.x.shape), graph.weight(self.w), graph.weight(self.b, name="b"), out="dense"
        )
        active = graph.node("LeakyRelu", dense, out="active", alpha=0.1)
        self.model = graph.save(folder / "m.onnx", graph.node("MatMul", active, graph.weight(self.v), out="y"))
        self.reference = save_dump(folder / "cpu", self.tensors(), "CPU")

    def tensors(self, dense=lambda y: y, active=lambda y: y, store=lambda y: y, alpha=0.1, product=np.matmul):
        x = store(self.x)
        first = store(dense(product(x, store(self.w)) + store(self.b)))
        second = store(active(np.where(first < 0, np.float32(alpha) * first, first)))
        return {
            "x": x,
            "dense_Gemm": first,
            "active_LeakyRelu": second,
            "y_MatMul": store(product(second, store(self.v))),
        }

    def compare(self, tensors, *options, without=()):
        kept = {name: tensor for name, tensor in tensors.items() if name not in without}
        target = save_dump(self.folder / f"npu{len(list(self.folder.iterdir()))}", kept)
        return report("compare", self.reference, target, "--model", self.model, *options)


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)


def half(tensor):
    return tensor.astype("f2").astype("f4")


def zero_last_column(y):
    return y * (np.arange(y.shape[1]) < y.shape[1] - 1)


@pytest.mark.parametrize(
    ("fault", "node", "evidence"),
    [
        ({"alpha": 0.15}, "active_LeakyRelu", {"pattern": "wrong-attribute", "attribute": "alpha", "value": "0.15"}),
        ({"alpha": 0.3}, "active_LeakyRelu", {"value": "0.3", "model_value": "0.1"}),
        ({"active": lambda y: y * 1.02}, "active_LeakyRelu", {"pattern": "constant-factor"}),
        ({"active": lambda y: y + 0.5}, "active_LeakyRelu", {"pattern": "constant-offset"}),
        ({"active": lambda y: y[::-1]}, "active_LeakyRelu", {"pattern": "permutation"}),
        ({"dense": zero_last_column}, "dense_Gemm", {"pattern": "zeros", "where": "column 63 (the last)"}),
    ],
)
def test_the_pattern_of_the_error_is_named(device, fault, node, evidence):
    result = device.compare(device.tensors(store=half, **fault))
    assert (causes(result), root(result)["nodes"], root(result)["confirmed"]) == (["wrong-operator"], [node], True)
    assert evidence.items() <= root(result)["evidence"].items()
    assert result["target"]["precision"] == "f16"


def test_a_dropped_bias_is_named(device):
    assert root(device.compare(device.tensors(dense=lambda y: y - device.b)))["evidence"]["omitted_input"] == "b"


def test_two_faults_give_two_findings(device):
    result = device.compare(device.tensors(dense=zero_last_column, alpha=0.3))
    assert [finding["nodes"] for finding in result["findings"]] == [["dense_Gemm"], ["active_LeakyRelu"]]


def test_a_kernel_that_is_also_wrong_later_is_not_put_down_to_the_input(tmp_path, rng):
    graph = GraphBuilder()
    model = graph.save(
        tmp_path / "m.onnx", graph.node("Sin", graph.node("Sin", graph.input("x", [256]), out="a"), out="b")
    )
    x, noise = rng.normal(size=(2, 256)).astype("f4")
    reference = save_dump(tmp_path / "cpu", {"x": x, "a": np.sin(x), "b": np.sin(np.sin(x))}, "CPU")
    first = np.sin(x) + noise
    for later, cause, nodes in ((0, "divergence", ["a_Sin"]), (1, "wrong-operator", ["a_Sin", "b_Sin"])):
        target = save_dump(tmp_path / f"npu{later}", {"a": first, "b": np.sin(first) + later * noise[::-1]})
        result = report("compare", reference, target, "--model", model)
        assert (causes(result), root(result)["nodes"], root(result)["evidence"]["assumed_input"]) == (
            [cause],
            nodes,
            "x",
        )


def test_missing_tensors_are_replayed_as_a_group(device):
    assert causes(device.compare(device.tensors(store=half), without=["x", "dense_Gemm"])) == ["consistent"]
    result = device.compare(device.tensors(store=half, alpha=0.3), without=["dense_Gemm"])
    assert root(result)["nodes"] == ["dense_Gemm", "active_LeakyRelu"]
    assert root(result)["evidence"]["matching_node"] == "active_LeakyRelu"


def test_a_fused_result_under_the_first_nodes_name_is_no_fault(device):
    tensors = device.tensors(store=half)
    tensors["dense_Gemm"] = tensors["active_LeakyRelu"]
    assert causes(device.compare(tensors, without=["active_LeakyRelu"])) == ["consistent"]
    assert causes(device.compare(tensors)) == ["consistent"]


def accumulate_in_f16(a, b):
    total = np.zeros((len(a), b.shape[1]), "f2")
    for k in range(len(b)):
        total += np.outer(a[:, k], b[k]).astype("f2")
    return total.astype("f4")


def on_a_grid(tensor):
    step = np.abs(tensor).max() / 127
    return (np.round(tensor / step) * step).astype("f4")


@pytest.mark.parametrize(
    ("habit", "arithmetic"),
    [
        ({"product": accumulate_in_f16, "store": half}, {"storage": "f16", "accumulator": "f16"}),
        ({"product": lambda a, b: half(a) @ half(b)}, {"storage": "f32", "operands": "f16"}),
        ({"product": lambda a, b: a @ half(b)}, {"weights": "f16", "operands": "f32"}),
        ({"store": on_a_grid}, {"storage": "i8"}),
    ],
)
def test_legal_habits_of_devices_are_no_faults(device, habit, arithmetic):
    result = device.compare(device.tensors(**habit))
    assert result["verdict"] == "pass"
    assert arithmetic.items() <= result["target"]["arithmetic"].items()
    assert "wrong-operator" in causes(device.compare(device.tensors(dense=lambda y: y[:, ::-1], **habit)))


@pytest.mark.parametrize(("factor", "cause"), [(1, "consistent"), (1.0001, "wrong-operator")])
def test_a_fused_activation_may_use_another_formula_than_its_dumped_parts(tmp_path, factor, cause):
    graph = GraphBuilder()
    shifted = graph.node("Add", graph.input("x", [1000]), graph.weight(3), out="shifted")
    gate = graph.node("Clip", shifted, graph.weight(0), graph.weight(6), out="gate")
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", "x", gate, out="y"))
    # Just above -3, the two formulas for the gate cancel in different ways.
    x = np.append(np.linspace(-2.9999, -2.999, 500), np.linspace(0, 2, 500)).astype("f4")
    parts = {"x": x, "shifted": x + 3, "gate": x + 3, "y": x * (x + 3)}
    fused = {**parts, "y": x * (x / 6 + 0.5) * 6 * factor}
    result = report(
        "compare", save_dump(tmp_path / "cpu", parts, "CPU"), save_dump(tmp_path / "npu", fused), "--model", model
    )
    assert causes(result) == [cause]


def test_precision_overrides_detection(device):
    assert causes(device.compare(device.tensors(store=half, active=lambda y: y * 1.003))) == ["wrong-operator"]
    assert causes(device.compare(device.tensors(store=half, active=lambda y: y * 1.003), "--precision", "bf16")) == [
        "consistent"
    ]
    assert "wrong-operator" in causes(device.compare(device.tensors(store=half), "--precision", "f32"))


def test_a_wrong_reference_fails_too(device):
    healthy, device.reference = (
        device.tensors(store=half),
        save_dump(device.folder / "bad", device.tensors(alpha=0.5), "CPU"),
    )
    result = device.compare(healthy)
    assert (causes(result), root(result)["wrong_side"]) == (["wrong-operator"], "reference")


def test_different_inputs_are_the_only_finding(device):
    device.x = device.x / 255
    assert causes(device.compare(device.tensors())) == ["input-mismatch"]


def test_what_cannot_be_replayed_is_unchecked_and_never_wrong(device):
    next(device.reference.glob("*__x_*")).unlink()
    result = device.compare(device.tensors(dense=lambda y: y * 2), without=["x"])
    assert (causes(result), root(result)["nodes"]) == (["divergence"], ["dense_Gemm"])
    assert ([node["node"] for node in result["unchecked"]], result["healthy_operators"]) == (["dense_Gemm"], 2)


def test_a_missing_output_is_no_pass(device):
    result = device.compare(device.tensors(), without=["y_MatMul"])
    assert (causes(result), [node["node"] for node in result["unchecked"]]) == (["unmeasured"], ["y_MatMul"])


def test_another_layout_is_not_called_a_wrong_operator(device):
    tensors = device.tensors()
    result = device.compare(
        {**tensors, "dense_Gemm": tensors["dense_Gemm"].T.copy(), "y_MatMul": tensors["y_MatMul"].ravel()}
    )
    assert (causes(result), result["unpaired"]["target"]) == (["consistent"], ["out_0001__dense_Gemm_NPU"])


def test_the_wrong_model_is_a_clear_error(device, tmp_path):
    onnx.save(unet(), tmp_path / "other.onnx")
    assert "other.onnx" in error("compare", device.reference, device.reference, "--model", tmp_path / "other.onnx")


def test_an_overflow_inside_a_fused_group_is_found(tmp_path):
    graph = GraphBuilder()
    model = graph.save(
        tmp_path / "m.onnx",
        graph.layer_norm(graph.node("Mul", graph.input("x", [4, 32]), graph.weight(300), out="large")),
    )
    dump(model, tmp_path / "cpu", "exact")
    tensors = dump(model, tmp_path / "all", "emulate:f16")
    target = save_dump(tmp_path / "npu", {name: tensors[name] for name in ("x", "large", "normed")})
    result = report("compare", tmp_path / "cpu", target, "--model", model)
    assert (causes(result), root(result)["nodes"]) == (["overflow"], ["square_Pow"])


@pytest.mark.parametrize("target", ["ort", "openvino,precision=f32"])
def test_windows_give_the_same_diagnosis(tmp_path, target):
    onnx.save(unet(), tmp_path / "m.onnx")
    whole, windowed = (report("run", tmp_path / "m.onnx", "--target", target, *more) for more in ([], ["--memory", 1]))
    assert causes(windowed) == ["consistent"]
    assert [row["name"] for row in windowed["tensors"]] == [row["name"] for row in whole["tensors"]]
    assert windowed["healthy_operators"] == whole["healthy_operators"]


def test_a_target_dump_without_its_input(device):
    device.x = device.x * 255
    result = device.compare(device.tensors(), without=["x"])
    assert (causes(result), root(result)["evidence"]["scale"]) == (["input-mismatch"], pytest.approx(255))
    device.x = device.x[::-1] ** 2
    assert causes(device.compare(device.tensors(), without=["x"])) == ["divergence"]


def masked_attention(path, scales):
    """The mask is made by arithmetic, as BERT's is, and every layer reads it."""
    graph = GraphBuilder()
    x = graph.input("x", [8, 8])
    keep = graph.node("Cast", graph.input("mask", [8], np.int64), to=onnx.TensorProto.FLOAT)
    bias = graph.node("Mul", graph.node("Sub", graph.weight(1), keep), graph.weight(-1e4))
    for layer, scale in enumerate(scales):
        scores = graph.node("Add", graph.node("Mul", x, graph.weight(scale), out=f"scaled{layer}"), bias)
        x = graph.node("Add", graph.node("Softmax", scores, out=f"weights{layer}"), x, out=f"layer{layer}")
    return graph.save(path, x)


def test_an_unrecorded_mask_neither_hides_faults_nor_joins_them(tmp_path, rng):
    np.savez(tmp_path / "in.npz", x=rng.normal(size=(8, 8)).astype("f4"), mask=np.int64([1] * 6 + [0] * 2))
    model, inputs = masked_attention(tmp_path / "m.onnx", [1, 1, 1]), ["--input", tmp_path / "in.npz"]
    dump(model, tmp_path / "cpu", "exact", *inputs)
    tensors = dump(masked_attention(tmp_path / "bad.onnx", [0.9, 1, 0.9]), tmp_path / "all", "emulate:f16", *inputs)
    kept = {name: tensor for name, tensor in tensors.items() if name.startswith(("x", "mask", "weights", "layer"))}
    result = report("compare", tmp_path / "cpu", save_dump(tmp_path / "npu", kept), "--model", model)
    assert causes(result) == ["wrong-operator"]
    instances = root(result)["evidence"]["instances"]
    assert [(one["nodes"][0], len(one["nodes"])) for one in instances] == [("scaled0_Mul", 3), ("scaled2_Mul", 3)]
    assert all("attribute" not in one for one in instances)


def test_a_mask_that_became_minus_inf_hides_no_fault(tmp_path):
    def attention(name, gain):
        graph = GraphBuilder()
        keep = graph.weight(np.arange(8) < 6, bool)
        scores = graph.node("Where", keep, graph.input("x", [4, 8]), graph.weight(-3.4e38), out="scores")
        scores = graph.node("Mul", scores, graph.weight(gain), out="planted") if gain != 1 else scores
        return graph.save(tmp_path / name, graph.node("Softmax", scores, out="y"))

    model = attention("m.onnx", 1)
    dump(model, tmp_path / "cpu", "exact")
    for gain, expected in ((1, "recovered-dip"), (0.8, "wrong-operator")):
        tensors = dump(attention("device.onnx", gain), tmp_path / f"all{gain}", "emulate:f16,constants=overflow")
        target = save_dump(tmp_path / f"npu{gain}", {name: tensors[name] for name in ("x", "scores", "y")})
        assert causes(report("compare", tmp_path / "cpu", target, "--model", model)) == [expected]
