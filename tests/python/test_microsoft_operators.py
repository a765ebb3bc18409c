"""ONNX Runtime's float operators: exact's values, healthy runtimes, and faults."""

from dataclasses import replace

import numpy as np
import pytest
from microsoft_cases import (
    CASES,
    Case,
    attended,
    by_head,
    gelu,
    gelu_by_tanh,
    merged,
    normal,
    save,
    softmax,
    standardized,
    turned,
)
from support import call, dump, report, root, save_inputs


def test_exact_gives_numpy_s_values(tmp_path):
    model, _, expected = save(tmp_path, CASES)
    got = dump(model, tmp_path / "dump", "exact", "--input", tmp_path / "inputs.npz")
    for name, wanted in expected.items():
        assert got[name].shape == wanted.shape, name
        defined = ~np.isnan(wanted)
        np.testing.assert_allclose(got[name][defined], wanted[defined], rtol=1e-6, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("target", ["ort", "openvino,precision=f32"])
def test_a_healthy_runtime_passes(tmp_path, target):
    cases = {name: case for name, case in CASES.items() if target.partition(",")[0] in case.runs_on}
    # Each fills the rows that have no one answer in its own way.
    del cases["gqa-padded" if target == "ort" else "attention-left-pad"]
    result = report("run", save(tmp_path, cases)[0], "--target", target, "--input", tmp_path / "inputs.npz")
    assert (result["verdict"], result["unchecked"], result["weakly_checked"]) == ("pass", [], [])


def compared(folder, case, outputs):
    """The report on a device that gives these outputs, where the reference gives the case's own."""
    model, feeds, expected = save(folder, {"node": case})
    sides = []
    for side, values, filler in [("reference", expected.values(), 0), ("device", outputs, 7)]:
        filled = [np.nan_to_num(x, nan=filler).astype("f4") if x.dtype.kind == "f" else x for x in values]
        sides.append(save_inputs(folder / f"{side}.npz", **feeds, **dict(zip(expected, filled, strict=True))))
    return report("compare", *sides, "--model", model)


def given(case):
    return [output for output in case.outputs if output is not None]


@pytest.mark.parametrize("name", CASES)
def test_one_slightly_wrong_value_is_named(tmp_path, name):
    first, *others = given(CASES[name])
    wrong = first.copy()
    wrong.flat[np.nanargmax(np.abs(first))] *= 1.0001
    result = compared(tmp_path, CASES[name], [wrong, *others])
    assert (result["verdict"], root(result)["cause"], root(result)["nodes"]) == ("fail", "wrong-operator", ["node"])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if any(np.isnan(y).any() for y in given(case))])
def test_no_value_is_blamed_where_none_is_specified(tmp_path, name):
    result = compared(tmp_path, CASES[name], given(CASES[name]))
    assert (result["verdict"], root(result)["cause"], result["unchecked"]) == ("inconclusive", "unmeasured", [])


def test_one_pass_variance_is_named_in_a_skip_norm(tmp_path):
    x, skip, gamma = 3000 + normal(1, 4, 32, scale=0.5), normal(1, 4, 32, scale=0.1), np.ones(32)
    case = Case("SkipLayerNormalization", [x, skip, gamma], [standardized(x + skip, 1e-12)])
    result = report("run", save(tmp_path, {"node": case})[0], "--target", "ort", "--input", tmp_path / "inputs.npz")
    assert (result["verdict"], root(result)["nodes"]) == ("fail", ["node"])


def with_attributes(name, **attributes):
    return replace(CASES[name], attributes=CASES[name].attributes | attributes)


GELU_INPUT, GELU_BIAS = CASES["bias-gelu"].inputs
SKIP = CASES["skip-shared"].inputs
MISTAKES = [
    ("mha-attention-bias", CASES["mha-plain"].outputs, {"omitted_input": "node.x5"}),
    ("attention-mask", CASES["attention-plain"].outputs, {"omitted_input": "node.x3"}),
    ("bias-gelu", [gelu(GELU_INPUT)], {"omitted_input": "node.x1"}),
    ("skip-shared", [standardized(SKIP[0], 1e-12) * SKIP[2]], {"omitted_input": "node.x1"}),
    ("gqa-window", CASES["gqa-prompt"].outputs, {"attribute": "local_window_size", "value": "-1"}),
    ("gqa-interleaved", CASES["gqa-rotary"].outputs, {"attribute": "rotary_interleaved", "value": "0"}),
    ("attention-scale", CASES["attention-plain"].outputs, {"pattern": "ignored-attribute", "attribute": "scale"}),
    ("gemm-sigmoid", [np.matmul(*CASES["gemm-sigmoid"].inputs)], {"attribute": "activation", "value": "Identity"}),
    ("bias-gelu", [gelu_by_tanh(GELU_INPUT + GELU_BIAS)], {"operator": "FastGelu"}),
]


@pytest.mark.parametrize(("name", "outputs", "evidence"), MISTAKES)
def test_the_mistake_is_named(tmp_path, name, outputs, evidence):
    finding = root(compared(tmp_path, CASES[name], outputs))
    assert (finding["cause"], finding["nodes"]) == ("wrong-operator", ["node"])
    assert evidence.items() <= finding["evidence"].items()
    assert name != "bias-gelu" or "padding" not in finding["advice"]


def test_a_window_that_is_one_key_too_long_is_named(tmp_path):
    shorter = with_attributes("gqa-prompt", local_window_size=2)
    model, _, expected = save(tmp_path, {"node": shorter})
    true = dump(model, tmp_path / "dump", "exact", "--input", tmp_path / "inputs.npz")
    result = compared(
        tmp_path, replace(shorter, outputs=[true[name] for name in expected]), CASES["gqa-window"].outputs
    )
    assert {"attribute": "local_window_size", "value": "3"}.items() <= root(result)["evidence"].items()


def test_tables_that_are_read_at_twice_the_pace_are_a_wrong_operator(tmp_path):
    x, positions, *tables = CASES["rotary-interleaved"].inputs
    hurried = turned(x, *(np.tile(table[:, ::2], 2) for table in tables), positions, interleaved=True)
    finding = root(compared(tmp_path, CASES["rotary-interleaved"], [hurried]))
    assert (finding["cause"], finding["nodes"]) == ("wrong-operator", ["node"])


def test_a_query_that_has_keys_is_judged_beside_one_that_has_none(tmp_path):
    wrong = CASES["attention-left-pad"].outputs[0].copy()
    wrong[0, 2] *= 1.5
    assert root(compared(tmp_path, CASES["attention-left-pad"], [wrong]))["cause"] == "wrong-operator"


def in_f16(x):
    return x.astype("f2").astype("f8")


@pytest.mark.parametrize(("gain", "is_blamed"), [(1, False), (0.5, True)])
def test_a_narrow_device_may_store_the_scores_of_a_fused_attention(tmp_path, rng, gain, is_blamed):
    # A large bias, as Qwen2's keys have, makes the scores far larger than their differences.
    x, w, b = (
        in_f16(rng.normal(size=(1, 32, 128))),
        in_f16(rng.normal(size=(128, 384)) / 11),
        np.repeat([6.0, 6, 0], 128),
    )
    parts = [by_head(part, 2) for part in np.split(x @ w + b, 3, -1)]
    q, k, v = map(in_f16, parts)
    y = merged(in_f16(softmax(gain * in_f16(q @ k.swapaxes(2, 3)) / 8)) @ v)
    result = compared(tmp_path, Case("Attention", [x, w, b], [attended(*parts)], {"num_heads": 2}), [in_f16(y)])
    assert (root(result)["cause"] == "wrong-operator") == is_blamed


def damaged(case, rng):
    inputs, attributes = list(case.inputs), dict(case.attributes)
    counts = [name for name, value in attributes.items() if isinstance(value, int)]
    if counts and rng.random() < 0.25:
        return replace(case, attributes=attributes | {rng.choice(counts): int(rng.choice([-2, 0, 3, 2**62]))})
    place = rng.choice([place for place, x in enumerate(inputs) if x is not None])
    x = np.atleast_1d(inputs[place])
    inputs[place] = [None, x[:0], x[..., :0], x[1:], x[..., 1:], x[None], x[0], x - 9, x * 99][rng.integers(9)]
    return replace(case, inputs=inputs)


def test_a_damaged_node_is_an_error_and_never_a_crash(tmp_path, rng):
    statuses = set()
    for name, case in CASES.items():
        model = save(tmp_path, {name: damaged(case, rng)})[0]
        done = call("dump", model, "--on", "exact", "--input", tmp_path / "inputs.npz", "-o", tmp_path / name)
        assert done.returncode in (0, 2), name
        statuses.add(done.returncode)
    assert statuses == {0, 2}
