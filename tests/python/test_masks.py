"""Attention masks in dumps without a model."""

import numpy as np
import pytest
from support import report, save_dump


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


def compare_dumps(tmp_path, reference, target):
    return report("compare", save_dump(tmp_path / "cpu", reference, "CPU"), save_dump(tmp_path / "npu", target))


@pytest.mark.parametrize(
    ("constant", "store", "gain"),
    [(-np.inf, saturating, 1.3), (-np.inf, saturating, np.nan), (-1e9, saturating, 1.3), (-3e38, np.float16, 1.3)],
)
def test_a_mask_is_not_blamed_for_a_later_fault(tmp_path, rng, constant, store, gain):
    x, mask = rng.normal(size=(16, 32)).astype("f4"), causal_mask(constant)
    (finding,) = compare_dumps(tmp_path, attention(x, mask), attention(x, mask, store, gain))["findings"]
    assert (finding["tensor"], finding["evidence"]["masks"]) == ("context", ["mask", "masked"])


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


def test_saturated_inf_in_an_output_is_named(tmp_path, rng):
    logits = rng.normal(size=(16, 16)).astype("f4") + causal_mask(-np.inf)
    (finding,) = compare_dumps(tmp_path, {"output": logits}, {"output": saturating(logits)})["findings"]
    assert finding["cause"] == "non-finite"
    assert "The target saturates" in finding["details"][0] and "as in a mask" in finding["advice"]
