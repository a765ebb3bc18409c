"""The report's metrics against the same definitions in float64 NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest
from support import report

COUNT = 600_011  # More than one thread's share, and no multiple of a vector.


def measured(folder, reference, target, *args):
    np.save(folder / "reference.npy", reference)
    np.save(folder / "target.npy", target)
    return report("compare", folder / "reference.npy", folder / "target.npy", *args)["tensors"][0]["metrics"]


def noisy(mean, deviation, noise):
    rng = np.random.default_rng(0)
    reference = rng.normal(mean, deviation, COUNT)
    return reference, reference + rng.normal(0, noise, COUNT)


def close(value, floor=0.0):
    return pytest.approx(value, rel=1e-9, abs=floor)


def check(folder, reference, target):
    metrics = measured(folder, reference, target)
    # An exact scaling keeps NumPy's own squares in range.
    reference, target = reference.astype("f8"), target.astype("f8")
    scale = 2.0 ** math.frexp(np.abs(reference[np.isfinite(reference)]).max())[1]
    both = np.isfinite(reference) & np.isfinite(target)
    x, y = reference[both] / scale, target[both] / scale
    error = np.abs(y - x)
    relative = np.divide(error, np.abs(x), out=np.zeros_like(x), where=x != 0)
    unequal = (reference != target) & ~(np.isnan(reference) & np.isnan(target))
    expected = {
        "count": reference.size,
        "finite_count": both.sum(),
        "unequal_count": unequal.sum(),
        "non_finite_mismatches": (unequal & ~both).sum(),
        "cosine": close(x @ y / np.linalg.norm(x) / np.linalg.norm(y)),
        "relative_l2": close(np.linalg.norm(error) / np.linalg.norm(x)),
        "max_abs": error.max() * scale,
        "mean_abs": close(error.mean() * scale),
        "rms": close(np.sqrt(np.mean(error**2)) * scale),
        "max_relative": close(relative.max()),
        "mean_relative": close(relative.mean()),
    }
    assert {key: metrics[key] for key in expected} == expected
    for side, values in (("reference", reference), ("target", target)):
        finite = values[np.isfinite(values)] / scale
        expected = {
            "min": finite.min() * scale,
            "max": finite.max() * scale,
            "mean": close(finite.mean() * scale, 1e-12 * scale),
            "deviation": close(finite.std() * scale),
            "nan_count": np.isnan(values).sum(),
            "inf_count": np.isinf(values).sum(),
        }
        assert {key: metrics[side][key] for key in expected} == expected


@pytest.mark.parametrize(
    ("dtype", "mean", "deviation", "noise"),
    [
        ("f4", 0, 1, 1e-2),
        ("f4", 0, 1, 1e-7),
        ("f4", 0, 1e30, 1e27),
        ("f4", 0, 1e-30, 1e-33),
        ("f4", 1e6, 0.1, 0.1),
        ("f8", 0, 1e300, 1e290),
        ("f8", 0, 1e-300, 1e-303),
        ("f8", 1e9, 1e-2, 1e-5),
    ],
)
def test_agrees_with_numpy_at_any_scale(tmp_path, dtype, mean, deviation, noise):
    check(tmp_path, *(side.astype(dtype) for side in noisy(mean, deviation, noise)))


@pytest.mark.parametrize("dtype", ["f8", "f2", ml_dtypes.bfloat16, "i8", "i1", "u2", "?"])
def test_sides_may_differ_in_type(tmp_path, dtype):
    reference, target = noisy(50, 8, 1)
    check(tmp_path, reference.astype("f4"), target.astype(dtype))


def test_errors_leave_out_nan_and_inf(tmp_path):
    reference, target = (side.astype("f4") for side in noisy(0, 1, 0.1))
    reference[::7], target[::14], target[5::1000], reference[5::3000] = -np.inf, -np.inf, np.nan, np.nan
    check(tmp_path, reference, target)


def test_large_integers_that_differ_by_one_are_unequal(tmp_path):
    reference = np.array([2**53, 2**62, -(2**63)], "i8")
    metrics = measured(tmp_path, reference, reference + 1)
    assert (metrics["unequal_count"], metrics["max_abs"], metrics["rms"]) == (3, 1, 1)


def test_worst_places_have_coordinates(tmp_path):
    reference = np.ones((3, 400, 500), "f4")
    target = reference.copy()
    target[0, 1, 2], target[1, 399, 0], target[2, 7, 499] = 2, -8, np.nan
    worst = measured(tmp_path, reference, target)["worst"]
    assert [(place["at"], place["got"]) for place in worst] == [([2, 7, 499], "nan"), ([1, 399, 0], -8), ([0, 1, 2], 2)]


@pytest.mark.parametrize(
    ("dtype", "fits"), [("f4", [False, False]), ("f2", [True, False]), ("bfloat16", [False, True])]
)
def test_recognises_narrow_values_saved_as_f32(tmp_path, dtype, fits):
    values = noisy(0, 1e-3, 0)[0].astype("f4")  # Of larger values, f16 holds every bf16 one too.
    target = measured(tmp_path, values, values.astype(dtype).astype("f4"))["target"]
    assert [target["fits_f16"], target["fits_bf16"]] == fits


def test_thread_count_changes_nothing(tmp_path):
    reference, target = (np.tile(side, 9).astype("f4") for side in noisy(3, 1, 0.01))
    one, two, five = (measured(tmp_path, reference, target, "--threads", count) for count in (1, 2, 5))
    assert one == two == five
