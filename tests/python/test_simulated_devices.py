"""The benchmark's simulator is the judge's yardstick, so it is checked without whydiff."""

import re
from functools import partial

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from simulated.cases import cases, rms, small_trial
from simulated.device import TRUE_VALUES, Device
from simulated.formats import rounded
from simulated.simulator import compute, run, widened
from simulated.subjects import RECIPES, build

ROUNDOFF = {"f32": 2.0**-24, "tf32": 2.0**-11, "f16": 2.0**-11, "bf16": 2.0**-8, "i8": 2.0**-7}


def true_result(subject, node, dump):
    """In float64, from the inputs that the device had."""
    values = {name: widened(weight) for name, weight in subject.weights.items()} | dump
    return compute(node, [values[name] for name in node.input], TRUE_VALUES, 17)


# Without VNNI, ONNX Runtime's own integer products saturate in pairs.
@pytest.mark.parametrize("model", [model for model in RECIPES if model != "integer-mlp"])
def test_true_values_are_those_of_onnx_runtime(model, rng):
    subject = build(model, rng)
    (expected,) = onnxruntime.InferenceSession(subject.model.SerializeToString()).run(None, subject.inputs)
    got = run(subject, TRUE_VALUES)[subject.model.graph.output[0].name]
    assert got.shape == expected.shape
    assert rms(got - expected) < 2e-5 * rms(expected)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_rounding_is_that_of_the_type(name, dtype, rng):
    x = rng.integers(2**32, size=100_000, dtype=np.uint32).view("f4")
    x = x[np.isfinite(x)]
    np.testing.assert_array_equal(rounded(x.astype(float), name), x.astype(dtype).astype(float))


def test_each_habit_of_rounding():
    tie, step = 1 + 2.0**-11, 1 + 2.0**-10
    x = np.array([tie, -tie - 2.0**-12, 2.0**-15, 1e5])
    assert list(rounded(x, "f16")) == [1, -step, 2.0**-15, np.inf]
    assert list(rounded(x, "f16", "ties-away", flush=True)) == [step, -step, 0, np.inf]
    assert list(rounded(x, "f16", "toward-zero", saturate=True)) == [1, -1, 2.0**-15, 65504]


@pytest.mark.parametrize(("order", "total"), [("serial", 2048), ("4", 8192), ("pairwise", 10_000)])
def test_an_f16_sum_stalls_as_its_order_implies(order, total):
    assert Device("f16", order=order).add_up(np.ones(10_000), "f16") == total


def test_a_healthy_device_is_off_by_no_more_than_its_habits_explain():
    # Left out: results at the ends of a type's range, and dumps that lack a node's inputs.
    chosen = [
        case
        for case in cases("healthy")
        if not re.search("fusion|blocks|mask\\w+-|faint|large-|exp:|spelled", case.name)
    ]
    assert len(chosen) > 200
    for case in chosen:
        trial = case.trial()
        device = trial.device
        roundoff = max(ROUNDOFF.get(name, 0) for name in (device.storage, device.weights, device.operands))
        approximation = {"exact": 0, "fine": 1e-4, "coarse": 1e-3}[device.functions]
        # Rounding errors of n terms grow as √n, or as n if they all have one sign.
        long_sums = device.order != "pairwise" and (device.storage == "f32" or device.accumulator == "f16")
        allowed = 8 if not long_sums else 64 if device.rounding == "nearest" else 4096
        for node in trial.subject.nodes:
            right = true_result(trial.subject, node, trial.dump)
            error = rms(trial.dump[node.output[0]] - right) / rms(right)
            assert error < allowed * roundoff + approximation, (case.name, node.name)


@pytest.mark.parametrize("kind", ["gain", "offset", "lost-term", "lost-bias"])
@pytest.mark.parametrize("model", ["gemm", "conv", "mlp", "cnn", "transformer"])
def test_a_small_fault_has_its_stated_size(model, kind, rng):
    trial = small_trial(partial(build, model), TRUE_VALUES, kind, 0.005, rng)
    errors = {}
    for node in trial.subject.nodes:
        right = true_result(trial.subject, node, trial.dump)
        errors[node.name] = rms(trial.dump[node.output[0]] - right) / rms(right)
    assert errors.pop(*trial.wrong_nodes) == pytest.approx(0.005, rel=0.01)
    assert not any(errors.values())


def test_a_small_fault_survives_the_rounding():
    chosen = [case for case in cases("small") if not re.search("fusion|accumulator|toward-zero", case.name)]
    assert len(chosen) > 100
    for case in chosen:
        trial = case.trial()
        (node,) = (node for node in trial.subject.nodes if [node.name] == trial.wrong_nodes)
        right, faulty = true_result(trial.subject, node, trial.dump), trial.dump[node.output[0]]
        healthy = run(trial.subject, trial.device)[node.output[0]]
        # The fault's square adds to that of the rounding. A result that was exact moves by whole steps.
        size = (rms(faulty - right) ** 2 - rms(healthy - right) ** 2) ** 0.5 / rms(right)
        assert right.size >= 1000
        assert size == pytest.approx(float(re.search(r"([\d.]+)%", case.name)[1]) / 100, rel=0.6), case.name
