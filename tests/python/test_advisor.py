"""`compare` without a model."""

import ml_dtypes
import numpy as np
import pytest
from support import call, causes, error, report, root, save_dump

NAMES = ["input", "model/Conv", "model/Resize", "model/Relu", "model/head/Conv"]


@pytest.fixture
def good(rng):
    return [rng.uniform(-1, 1, (1, 3, 12, 8)).astype("f4") for _ in NAMES]


@pytest.fixture
def compare(tmp_path):
    def run(reference, target, *options, stored="f2"):
        with np.errstate(over="ignore"):
            target = [tensor.astype(stored).astype("f4") for tensor in target]
        cpu = save_dump(tmp_path / "cpu", dict(zip(NAMES, reference, strict=False)), "CPU")
        return report("compare", cpu, save_dump(tmp_path / "npu", dict(zip(NAMES, target, strict=False))), *options)

    return run


def noisy(tensor, level=1.0):
    return tensor + level * np.random.default_rng(1).normal(size=tensor.shape).astype("f4") * tensor.std()


def located(result):
    return result["verdict"], root(result)["cause"], root(result).get("index")


@pytest.mark.parametrize(("stored", "precision"), [("f4", "f32"), ("f2", "f16"), (ml_dtypes.bfloat16, "bf16")])
def test_rounding_is_consistent_and_its_type_is_recognised(compare, good, stored, precision):
    result = compare(good, good, stored=stored)
    assert (causes(result), result["target"]["precision"]) == (["consistent"], precision)


def test_nan_is_located_and_is_no_overflow(compare, good):
    garbage = good[2].copy()
    garbage[0, 1, 8, :2] = np.nan, np.inf
    result = compare(good, [*good[:2], garbage, good[3] * np.nan, good[4] * np.nan])
    assert located(result) == ("fail", "non-finite", 2)
    assert root(result)["evidence"]["where"] == "channel 1, row 8, columns 0-1"
    assert len(result["findings"]) == 1


def test_overflow_that_leaves_the_output_finite(compare, good):
    large = [*good[:2], good[2] * 1e5, *good[3:]]
    assert located(compare(large, [*large[:3], good[3] * 0, good[4] * 0])) == ("fail", "overflow", 2)


def test_saturation_is_overflow(compare, good):
    large = [*good[:2], good[2] * 1e6, *good[3:]]
    clipped = [*good[:2], large[2].clip(-65504, 65504), noisy(good[3]), noisy(good[4])]
    assert located(compare(large, clipped)) == ("fail", "overflow", 2)


def test_underflow(compare, good):
    small = [*good[:3], good[3] * 1e-9, good[4]]
    assert located(compare(small, [*small[:4], good[4] * 0])) == ("fail", "underflow", 3)


@pytest.mark.parametrize(
    ("size", "store", "habit"),
    [
        (1, lambda x: x, {}),
        (1e6, lambda x: x, {"overflow": "inf"}),
        (1e6, lambda x: x.clip(-65504, 65504), {"overflow": "saturates"}),
        (1e-5, np.zeros_like, {"subnormals": "flushed"}),
        (1e-7, lambda x: x, {"subnormals": "kept"}),
        (1e-9, lambda x: x, {}),
    ],
)
def test_the_arithmetic_has_only_what_the_onset_showed(compare, good, size, store, habit):
    result = compare([*good[:4], good[4] * size], [*good[:4], store(good[4] * size)])
    assert result["reference"]["arithmetic"] == {"storage": "f32"}
    assert result["target"]["arithmetic"] == {"storage": "f16"} | habit


def test_zeros_on_an_f32_device_are_no_underflow(compare, good):
    small = [*good[:3], good[3] * 1e-9, good[4]]
    result = compare(small, [*good[:3], good[3] * 0, good[4] * 0], stored="f4")
    assert located(result) == ("fail", "divergence", 3)


def test_a_dip_that_recovers_passes(compare, good):
    assert located(compare(good, [good[0], noisy(good[1]), *good[2:]])) == ("pass", "recovered-dip", 1)


@pytest.mark.parametrize(("between", "start"), [(0, 3), (0.04, 1)])
def test_a_dip_is_excused_only_if_the_error_falls_back(compare, good, between, start):
    target = [good[0], noisy(good[1]), noisy(good[2], between), noisy(good[3]), noisy(good[4])]
    assert located(compare(good, target)) == ("fail", "divergence", start)


def test_an_error_starts_where_it_jumps_not_where_it_crosses_the_limit(compare, good):
    target = [good[0], *(noisy(tensor, level) for tensor, level in zip(good[1:], (0, 0.03, 0.06, 0.1), strict=True))]
    assert located(compare(good, target)) == ("fail", "divergence", 2)


def test_scale_is_not_hidden_by_cosine(compare, good):
    result = compare(good, [*good[:2], *(tensor * 100 for tensor in good[2:])])
    assert located(result) == ("fail", "divergence", 2)
    assert root(result)["evidence"]["factor"] == pytest.approx(100, 1e-3)


@pytest.mark.parametrize(
    ("change", "differences", "line"),
    [
        (lambda x: x[:, ::-1], ["channel-order"], []),
        (lambda x: x.transpose(0, 2, 3, 1), ["layout"], []),
        (lambda x: x.transpose(0, 2, 3, 1).reshape(x.shape), ["layout"], []),
        (lambda x: x / 255, ["scale"], [1 / 255, 0]),
        (lambda x: x[:, ::-1] * 2 - 1, ["channel-order", "scale"], [2, -1]),
        (lambda x: (x - np.float32([0.4, 0.5, 0.6])[:, None, None]) / 0.25, ["scale"], []),
        (noisy, None, []),
    ],
)
def test_input_mismatch_is_explained(compare, good, change, differences, line):
    result = compare(good, [change(good[0]), *map(noisy, good[1:])])
    assert (located(result), len(result["findings"])) == (("fail", "input-mismatch", 0), 1)
    evidence = root(result)["evidence"]
    assert evidence.get("differences") == differences
    assert [evidence[key] for key in ("scale", "offset") if key in evidence] == pytest.approx(line, 1e-3)


def test_the_wording_of_an_input_mismatch(compare, good):
    result = compare(good, [good[0][:, ::-1].transpose(0, 2, 3, 1) * 2 - 1, *map(noisy, good[1:])])
    assert root(result)["summary"] == (
        "The target's input is laid out as NHWC where the reference's is NCHW, and has red and blue swapped (RGB "
        "against BGR), and is scaled: it equals reference * 2 - 1."
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ("fail", "divergence", 4)),
        (["--max-relative-l2", 0.2], ("pass", "consistent", None)),
        (["--max-relative-l2", 0.2, "--min-cosine", 0.9999], ("fail", "divergence", 4)),
        (["--atol", 1], ("pass", "consistent", None)),
        (["--output-nodes", "model/Relu"], ("pass", "recovered-dip", 4)),
        (["--input-nodes", "input;model/head/Conv"], ("fail", "input-mismatch", 4)),
    ],
)
def test_options_change_the_requirement_and_the_roles(compare, good, options, expected):
    assert located(compare(good, [*good[:4], noisy(good[4], 0.1)], *options)) == expected


def test_a_missing_output_is_no_pass(compare, good):
    result = compare(good, good[:4])
    assert causes(result) == ["unmeasured"]
    assert result["unpaired"] == {"reference": ["out_0004__model_head_Conv_CPU"], "target": []}


@pytest.mark.parametrize(
    ("reference", "target", "options", "verdict"),
    [
        (np.zeros(4), np.zeros(4), [], "pass"),
        (np.zeros(4), np.full(4, 1e-3), [], "fail"),
        (np.ones(4), np.full(4, np.nan), ["--atol", "inf", "--max-mismatch", 1], "fail"),
        (np.full(4, np.nan), np.full(4, np.nan), [], "inconclusive"),
        (np.zeros(0), np.zeros(0), [], "inconclusive"),
        (np.ones((2, 3)), np.ones((3, 2)), [], "inconclusive"),
        (np.arange(1000, 1100), np.r_[1001, 1001:1100], [], "fail"),
        (np.arange(1000, 1100), np.r_[1001, 1001:1100], ["--max-mismatch", 0.01], "pass"),
    ],
)
def test_two_files(tmp_path, reference, target, options, verdict):
    np.save(tmp_path / "a.npy", reference)
    np.save(tmp_path / "b.npy", target)
    assert report("compare", tmp_path / "a.npy", tmp_path / "b.npy", *options)["verdict"] == verdict


def test_without_an_order_no_tensor_is_called_first(tmp_path, good):
    for side, tensors in (("a", good), ("b", [noisy(good[0]), good[1]])):
        (tmp_path / side).mkdir()
        for name, tensor in zip(("boxes", "scores"), tensors, strict=False):
            np.save(tmp_path / side / name, tensor)
    result = report("compare", tmp_path / "a", tmp_path / "b")
    assert (result["verdict"], root(result)["tensor"]) == ("fail", "boxes")
    assert root(result)["evidence"]["unordered"]


def test_an_unreadable_tensor_is_named_and_is_no_pass(tmp_path, good):
    cpu, npu = (save_dump(tmp_path / side, dict(zip(NAMES, good, strict=True)), side) for side in ("CPU", "NPU"))
    damaged = next(npu.glob("*Resize*"))
    damaged.write_bytes(damaged.read_bytes()[:200])
    assert damaged.name in error("compare", cpu, npu)
    assert "4 tensors compared" in call("compare", cpu, npu).stdout


def test_without_an_order_an_overflow_comes_before_what_follows_from_it(tmp_path, good):
    pairs = {f"bad_{letter}": (good[0], good[0] * np.nan) for letter in "abcdef"}
    pairs |= {"noisy": (good[0] * 1e4, noisy(good[0]) * 1e4), "sum": (good[0] * 1e6, good[0] * 1e6)}
    for side, (folder, dtype) in enumerate([("a", "f4"), ("b", "f2")]):
        (tmp_path / folder).mkdir()
        for name, pair in pairs.items():
            with np.errstate(over="ignore"):
                np.save(tmp_path / folder / name, pair[side].astype(dtype))
    result = report("compare", tmp_path / "a", tmp_path / "b")
    assert (causes(result), root(result)["tensor"]) == (["overflow"] + ["non-finite"] * 4, "sum")


@pytest.mark.parametrize(("channels", "where"), [(slice(5, 7), "channels 5-6"), (slice(None), None)])
def test_errors_in_a_large_tensor_are_located_unless_they_are_all_over(compare, rng, channels, where):
    reference = rng.standard_normal((1, 20, 256, 256), "f4")
    target = reference.copy()
    target[:, channels] *= -1
    finding = root(compare([np.ones(4), reference], [np.ones(4), target]))
    assert (finding["cause"], finding["evidence"].get("where")) == ("divergence", where)


def test_an_input_too_large_for_memory_still_mismatches(compare, good):
    result = compare(good, [good[0] / 255, *map(noisy, good[1:])], "--memory", 0)
    assert located(result) == ("fail", "input-mismatch", 0)
    assert root(result)["evidence"]["memory_needed"] == 1


@pytest.mark.parametrize("carried", [True, False])
def test_a_shortcut_is_no_recovery_if_the_error_is_there_again_after_it(tmp_path, rng, carried):
    x, body, shortcut, fault, other = rng.normal(size=(5, 1, 8, 8, 8)).astype("f4")

    def block(error, later_error):
        return {
            "input": x,
            "conv": body + error,
            "shortcut": shortcut,
            "sum": np.maximum(body + later_error + shortcut, 0),
        }

    npu = save_dump(tmp_path / "npu", block(fault, fault if carried else other))
    (finding,) = report("compare", save_dump(tmp_path / "cpu", block(0, 0), "CPU"), npu)["findings"]
    assert (finding["tensor"], finding["evidence"].get("recovered")) == (
        ("conv", None) if carried else ("sum", ["conv"])
    )
