"""Without --input, `run` also tries unusual samples, and fails only on a fault that one of them proves."""

import pickle

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import causes, dump, error, report, root, save_inputs

RUNNER = """
import pickle
import numpy as np

def load(path, options):
    def infer(inputs):
        with open(__file__ + ".fed", "ab") as fed:
            pickle.dump(inputs, fed)
        return {{"y": np.asarray(eval({formula!r}, globals() | inputs))}}
    return infer
"""


def run_as(folder, graph, formula, *options):
    """The report on a device that computes the model's output by this formula."""
    (folder / "device.py").write_text(RUNNER.format(formula=formula))
    return report("run", graph.save(folder / "m.onnx", "y"), "--target", f"python:{folder}/device.py", *options)


def fed_samples(folder):
    with open(folder / "device.py.fed", "rb") as fed:
        while fed.peek(1):
            yield pickle.load(fed)


def one_node(op_type, shape=(4, 32), dtype=np.float32, others=(), **attributes):
    graph = GraphBuilder()
    inputs = [graph.input(name, shape, dtype) for name in ("x", *others)]
    graph.node(op_type, *inputs, out="y", **attributes)
    return graph


SOFTMAX_UNSHIFTED = "np.exp(x) / np.exp(x).sum(-1, keepdims=True)"
FAULTS = {
    "right-padding": (one_node("Mul", ["batch", "length"], others=["mask"]), "x"),
    "left-padding": (one_node("Mul", ["batch", "length"], others=["mask"]), "x * -np.sort(-mask)"),
    "odd-sizes": (one_node("Neg", ["batch", "length"]), "-x * (np.arange(x.shape[1]) < max(1, x.shape[1] // 4 * 4))"),
    "one-step": (one_node("Neg", ["batch", "length"]), "x if x.shape[1] == 1 else -x"),
    "ties": (one_node("Round"), "np.floor(x + 0.5)"),
    "large": (one_node("Relu"), "np.clip(x, 0, 6)"),
    "huge": (one_node("Softmax"), SOFTMAX_UNSHIFTED),
    "negative": (one_node("Mod", dtype=np.int32, others=["d"]), "np.fmod(x, d)"),
    "large-integers": (one_node("Add", dtype=np.int64, others=["d"]), "(x + d).astype('i4').astype('i8')"),
}


@pytest.mark.parametrize("sample", FAULTS)
def test_a_fault_that_needs_unusual_inputs_is_found_and_says_so(tmp_path, sample):
    result = run_as(tmp_path, *FAULTS[sample])
    assert (result["verdict"], root(result)["evidence"].get("unusual_sample")) == ("fail", sample)
    assert root(result)["cause"] in ("wrong-operator", "non-finite")
    assert "samples" not in result


def test_a_fault_on_ordinary_inputs_claims_no_unusual_ones(tmp_path):
    result = run_as(tmp_path, one_node("Relu"), "np.maximum(x, 0).T")
    assert (causes(result), root(result)["evidence"]["order"]) == (["wrong-operator"], [1, 0])
    assert "unusual_sample" not in root(result)["evidence"]


def test_results_that_vary_only_in_a_batch_are_found(tmp_path):
    result = run_as(
        tmp_path, one_node("Neg", ["batch", 32]), "-x + (len(x) > 1) * np.random.rand(*x.shape).astype('f4')"
    )
    assert (result["verdict"], causes(result)[0]) == ("fail", "nondeterministic")


@pytest.mark.parametrize(("later", "verdict"), [([], "fail"), (["Tanh", "Neg"], "pass")])
def test_a_kernel_must_bear_a_huge_offset_but_a_network_need_not(tmp_path, later, verdict):
    graph = GraphBuilder()
    y = graph.node("LayerNormalization", graph.input("x", [4, 32]), graph.weight(np.ones(32)))
    for op_type in later:
        y = graph.node(op_type, y)
    assert report("run", graph.save(tmp_path / "m.onnx", y))["verdict"] == verdict


def test_given_inputs_are_the_only_ones(tmp_path, rng):
    inputs = save_inputs(tmp_path / "in.npz", x=rng.normal(size=(4, 32)).astype("f4"))
    assert run_as(tmp_path, *FAULTS["large"], "--input", inputs)["verdict"] == "pass"


def test_an_epsilon_that_shows_only_slightly_on_tiny_values_passes(tmp_path):
    formula = "x / np.sqrt((x * x).sum(-1, keepdims=True) + np.float32(2e-7))"
    assert run_as(tmp_path, one_node("LpNormalization"), formula)["verdict"] == "pass"


def test_a_device_that_takes_only_one_size_passes(tmp_path):
    assert run_as(tmp_path, one_node("Neg", ["batch", "length"]), "-x.reshape(1, 16)")["verdict"] == "pass"


def cancelling(graph, x):
    mean = graph.node("ReduceMean", x)
    return graph.node("Sub", graph.node("ReduceMean", graph.node("Mul", x, x)), graph.node("Mul", mean, mean))


def overflowing(graph, x):
    powers = graph.node("Exp", x)
    return graph.node("Div", powers, graph.node("ReduceSum", powers))


def dividing_zeros(graph, x):
    return graph.node("ReduceMax", graph.node("Div", x, graph.node("ReduceL2", x, axes=[1])), axes=[0])


def saturating(graph, x):
    return graph.node("Sigmoid", graph.node("Neg", graph.node("ReduceMax", x)))


@pytest.mark.parametrize("formula", [cancelling, overflowing, dividing_zeros, saturating])
def test_what_the_model_cannot_bear_is_no_fault_of_the_runtime(tmp_path, formula):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", formula(graph, graph.input("x", [4, 32])))
    assert causes(report("run", model, "--target", "ort")) == ["consistent"]


def test_values_that_give_a_size_stay_small(tmp_path):
    graph = GraphBuilder()
    graph.node("Tile", graph.input("x", [4]), graph.input("count", [1], np.int64), out="y")
    assert run_as(tmp_path, graph, "np.tile(x, count)")["verdict"] == "pass"
    counts = {sample["count"].item() for sample in fed_samples(tmp_path)}
    assert {1} < counts <= {1, 2, 3, 4, 5}


USUAL_SYMBOLS = ["sequence_length"] * 2 + ["past_sequence_length"] * 2


@pytest.mark.parametrize(
    ("batch", "symbols"),
    [
        ("batch_size", [*USUAL_SYMBOLS, "total_sequence_length"]),
        ("batch_size", [*USUAL_SYMBOLS, "past_sequence_length + 1"]),
        ("b", "ssppt"),
        ("unk__9", [f"unk__{number}" for number in range(5)]),
        (None, [None] * 5),
    ],
)
def test_a_decoders_inputs_agree_with_one_another(tmp_path, batch, symbols):
    graph = GraphBuilder()
    ids = graph.input("input_ids", [batch, symbols[0]], np.int64)
    graph.input("attention_mask", [batch, symbols[4]], np.int64)
    graph.input("position_ids", [batch, symbols[1]], np.int64)
    graph.input("past_key_values.0.key", [batch, 2, symbols[2], 4])
    graph.input("past_key_values.0.value", [batch, 2, symbols[3], 4])
    graph.input("use_cache_branch", [1], bool)
    graph.node("Gather", graph.weight(np.arange(50)), ids, out="y")
    assert run_as(tmp_path, graph, "np.arange(50, dtype='f4')[input_ids]")["verdict"] == "pass"

    seen = set()
    # The runs that expose tensors get only the inputs that they read.
    for sample in (sample for sample in fed_samples(tmp_path) if len(sample) > 1):
        mask, positions = sample["attention_mask"], sample["position_ids"]
        (batch, fresh), past = sample["input_ids"].shape, sample["past_key_values.0.key"].shape[2]
        assert (mask.shape, sample["use_cache_branch"].item()) == ((batch, past + fresh), past > 0)
        assert (positions.shape, sample["past_key_values.0.value"].shape) == ((batch, fresh), (batch, 2, past, 4))
        kept = mask[:, past:] == 1
        assert (positions[kept] == (mask.cumsum(1) - 1)[:, past:][kept]).all() or not mask[-1].any()
        seen |= {
            ("past", past > 0),
            ("one token", fresh == 1),
            ("left", mask[-1, 0] == 0),
            ("right", mask[-1, -1] == 0),
        }
    assert len(seen) == 8
    assert dump(tmp_path / "m.onnx", tmp_path / "dump", "exact")["attention_mask"].all()


@pytest.mark.parametrize("target", ["ort", "exact"])
def test_a_failure_on_made_up_inputs_gives_their_shapes(tmp_path, target):
    graph = GraphBuilder()
    graph.node("Add", graph.input("x", [2, "n"]), graph.weight(np.ones(5)), out="y")
    model = graph.save(tmp_path / "m.onnx", "y")
    assert "x 2x16" in error("run", model, "--target", target)
    given = save_inputs(tmp_path / "in.npz", x=np.ones((2, 16), "f4"))
    assert "x 2x16" not in error("run", model, "--target", target, "--input", given)
