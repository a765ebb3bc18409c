"""Attention masks, and other values that a dump holds saturated."""

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import causes, report, save_dump


def attention(x, mask, store=np.float32, gain=1):
    """Its softmax is fused away, so no tensor shows that the mask did no harm."""
    with np.errstate(over="ignore", invalid="ignore"):
        masked = store(x @ x.T / 8 + mask)
        weights = np.exp(masked.astype("f4") - masked.max(1, keepdims=True))
        context = store(weights / weights.sum(1, keepdims=True) @ x * gain)
        return {"input": x, "mask": store(mask), "masked": masked, "context": context, "output": np.tanh(context)}


def saturating(values):
    return np.clip(values, -65504, 65504).astype("f2")


def causal_mask(constant):
    return np.triu(np.full((16, 16), constant, "f4"), 1)


def compare_dumps(tmp_path, reference, target, *options):
    cpu = save_dump(tmp_path / "cpu", reference, "CPU")
    return report("compare", cpu, save_dump(tmp_path / "npu", target), *options)


def attention_model(path, softmax_domain="", last="output"):
    graph = GraphBuilder()
    x = graph.input("input", [16, 32])
    scores = graph.node("Div", graph.node("MatMul", x, graph.node("Transpose", x)), graph.weight(8))
    masked = graph.node("Add", scores, graph.input("mask", [16, 16]), out="masked")
    if last == "output":
        weights = graph.node("Softmax", masked, domain=softmax_domain)
        graph.node("Tanh", graph.node("MatMul", weights, x, out="context"), out="output")
    return graph.save(path, last)


@pytest.mark.parametrize(
    ("constant", "store", "gain"),
    [(-np.inf, saturating, 1.3), (-np.inf, saturating, np.nan), (-1e9, saturating, 1.3), (-3e38, np.float16, 1.3)],
)
def test_a_mask_is_not_blamed_for_a_later_fault(tmp_path, rng, constant, store, gain):
    x, mask = rng.normal(size=(16, 32)).astype("f4"), causal_mask(constant)
    (finding,) = compare_dumps(tmp_path, attention(x, mask), attention(x, mask, store, gain))["findings"]
    assert (finding["tensor"], finding["evidence"]["masks"]) == ("context", ["mask", "masked"])


def test_the_last_bit_of_a_masks_factor_does_not_confirm_an_overflow(tmp_path, rng):
    """An NPU may widen 1 to 1.0000001, which times f32's lowest value is 4e31 more."""
    graph, x, padding = GraphBuilder(), rng.normal(size=(16, 16)).astype("f2"), (np.arange(16) > 10).astype("f4")
    flags = graph.node("Abs", graph.input("padding", [16]), out="flags")
    mask = graph.node("Mul", flags, graph.weight(np.finfo("f4").min), out="mask")
    weights = graph.node("Softmax", graph.node("Add", graph.input("x", x.shape), mask), out="weights")
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", weights, out="y"))
    odds = np.exp(x.astype("f4")) * (1 - padding)
    odds /= odds.sum(1, keepdims=True)
    right = {"padding": padding, "x": x.astype("f4"), "weights": odds, "y": -odds}
    got = {"flags": padding * np.float32(1.0000001), "mask": padding * -65536, "weights": odds.astype("f2")}
    result = compare_dumps(tmp_path, right, right | got | {"y": -2 * got["weights"]}, "--model", model)
    assert causes(result) == ["wrong-operator"]


def test_a_mask_that_fills_a_row_is_blamed(tmp_path, rng):
    x, mask = rng.normal(size=(16, 32)).astype("f4"), causal_mask(-1e9)
    mask[3] = -1e9
    (finding,) = compare_dumps(tmp_path, attention(x, mask), attention(x, mask, saturating, 1.3))["findings"]
    assert (finding["tensor"], finding["cause"]) == ("mask", "overflow")


def test_a_mask_that_became_inf_is_blamed_for_nan(tmp_path, rng):
    x, mask = rng.normal(size=(16, 32)).astype("f4"), causal_mask(-1e9)
    (finding,) = compare_dumps(tmp_path, attention(x, mask), attention(x, mask, np.float16, np.nan))["findings"]
    assert (finding["tensor"], finding["cause"]) == ("mask", "overflow")


@pytest.mark.parametrize("huge", [[-2e9], [-2e9, -5e9], [-1e5, -1e5]])
def test_other_huge_negative_values_are_no_mask(tmp_path, rng, huge):
    x, hidden, y = rng.normal(size=(3, 4, 64)).astype("f4")
    hidden[0, : len(huge)] = huge
    target = {"input": x, "hidden": saturating(hidden), "output": saturating(2 * y)}
    (finding,) = compare_dumps(tmp_path, {"input": x, "hidden": hidden, "output": y}, target)["findings"]
    assert (finding["tensor"], finding["cause"]) == ("hidden", "overflow")


def clamping(values):
    """As ONNX Runtime's converter does."""
    return np.clip(values, -1e4, 1e4).astype("f2")


@pytest.mark.parametrize("constant", [-np.inf, -3e38, -1e9])
@pytest.mark.parametrize("store", [saturating, clamping])
@pytest.mark.parametrize(("ruin", "cause"), [(1, "consistent"), (-1, "divergence")])
def test_an_output_is_judged_without_its_mask(tmp_path, rng, constant, store, ruin, cause):
    scores, mask = rng.normal(size=(16, 16)).astype("f4"), causal_mask(constant)
    target = scores.copy()
    target[9] *= ruin
    (finding,) = compare_dumps(tmp_path, {"output": scores + mask}, {"output": store(target + mask)})["findings"]
    assert (finding["cause"], finding["evidence"].get("masks")) == (cause, ["output"] if ruin == 1 else None)


def test_a_mask_does_not_make_an_overflow_of_a_fault_beside_it(tmp_path, rng):
    x, scores, y = rng.normal(size=(3, 16, 16)).astype("f4")
    mask = causal_mask(-1e9)
    target = {"input": x, "masked": saturating(2 * scores + mask), "output": saturating(2 * y)}
    (finding,) = compare_dumps(tmp_path, {"input": x, "masked": scores + mask, "output": y}, target)["findings"]
    assert (finding["tensor"], finding["cause"]) == ("masked", "divergence")


def test_saturated_inf_in_an_output_is_named(tmp_path, rng):
    logits = rng.normal(size=(16, 16)).astype("f4") + causal_mask(np.inf)
    (finding,) = compare_dumps(tmp_path, {"output": logits}, {"output": saturating(logits)})["findings"]
    assert (finding["cause"], finding["evidence"]["saturated"]) == ("non-finite", True)


@pytest.mark.parametrize("constant", [-np.inf, -3e38])
@pytest.mark.parametrize(
    ("gain", "softmax_domain", "cause"),
    [(1, "", "recovered-dip"), (1.3, "", "wrong-operator"), (1.3, "com.example", "divergence")],
)
def test_replay_goes_on_past_a_saturated_mask(tmp_path, rng, constant, gain, softmax_domain, cause):
    x, mask = rng.normal(size=(16, 32)).astype("f2").astype("f4"), causal_mask(constant)
    model = attention_model(tmp_path / "m.onnx", softmax_domain)
    target = attention(x, mask, saturating, gain)
    result = compare_dumps(tmp_path, attention(x, mask), target, "--model", model)
    assert causes(result) == [cause]
    assert gain == 1 or result["findings"][0]["tensor"] == "context"


@pytest.mark.parametrize("constant", [-np.inf, -1e9])
def test_a_clamped_mask_in_a_models_output_passes(tmp_path, rng, constant):
    x, mask = rng.normal(size=(16, 32)).astype("f2").astype("f4"), causal_mask(constant)
    reference = {"input": x, "mask": mask, "masked": x @ x.T / 8 + mask}
    target = reference | {"masked": saturating(reference["masked"])}
    model = attention_model(tmp_path / "m.onnx", last="masked")
    (finding,) = compare_dumps(tmp_path, reference, target, "--model", model)["findings"]
    assert (finding["cause"], finding["evidence"]["masks"]) == ("consistent", ["masked"])


def test_saturated_inf_in_a_models_output_is_named(tmp_path, rng):
    x, mask = rng.normal(size=(16, 32)).astype("f2").astype("f4"), causal_mask(np.inf)
    reference = {"input": x, "mask": mask, "masked": x @ x.T / 8 + mask}
    target = reference | {"masked": saturating(reference["masked"])}
    model = attention_model(tmp_path / "m.onnx", last="masked")
    (finding,) = compare_dumps(tmp_path, reference, target, "--model", model)["findings"]
    assert (finding["cause"], finding["evidence"]["saturated"]) == ("non-finite", True)
    assert (finding["wrong_side"], finding["evidence"]["op_type"]) == ("target", "Add")


@pytest.mark.parametrize("store", [saturating, np.float16])
@pytest.mark.parametrize("with_model", [False, True])
@pytest.mark.parametrize(("scale", "cause"), [(1, "overflow"), (0.5, "input-mismatch")])
def test_an_input_that_does_not_fit_is_still_the_same_input(tmp_path, rng, store, with_model, scale, cause):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("Div", graph.input("input", [64]), graph.weight(64), out="y"))
    x = rng.normal(size=64).astype("f4")
    x[:2] = 2e5, -3e5
    with np.errstate(over="ignore"):
        held = store(x * scale)
    options = ["--model", model] if with_model else []
    result = compare_dumps(tmp_path, {"input": x, "y": x / 64}, {"input": held, "y": held / 64}, *options)
    assert [(finding["cause"], finding["tensor"]) for finding in result["findings"]] == [(cause, "input")]


@pytest.mark.parametrize(("scale", "cause"), [(1, "overflow"), (0.5, "input-mismatch")])
def test_so_is_an_input_too_large_to_load(tmp_path, rng, scale, cause):
    x = rng.normal(size=1 << 16).astype("f4")
    x[-2:] = 2e5, -3e5
    held = saturating(x * scale)
    result = compare_dumps(tmp_path, {"input": x, "y": x / 64}, {"input": held, "y": held / 64}, "--memory", "1")
    assert causes(result) == [cause]
