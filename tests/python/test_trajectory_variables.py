"""`whydiff compare --time-axis` judges each variable at its own scale."""

import numpy as np
import pytest
from kernel_trajectories import System, midpoint, trajectory
from support import causes, report, root

FRAMES = 200
TIME = np.arange(FRAMES)[:, None] + np.arange(4)
SMALL = {
    "smooth": lambda rng: 0.01 + 0.002 * np.sin(0.1 * TIME),
    "rough": lambda rng: rng.uniform(0.005, 0.015, TIME.shape),
    "wave": lambda rng: 1e-6 * np.cos(0.05 * TIME),
    "gusts": lambda rng: rng.normal(0, 1e-3, TIME.shape),
}
NOISE = {
    "white": lambda rng: rng.normal(0, 1e-4, TIME.shape),
    "unsigned": lambda rng: np.abs(rng.normal(0, 1e-9, TIME.shape)),
    "walk": lambda rng: rng.normal(0, 1e-4, TIME.shape).cumsum(0),
    "stairs": lambda rng: (rng.choice([-1, 0, 1], TIME.shape, p=[0.02, 0.96, 0.02]) / 128).cumsum(0),
}
LAYOUTS = {
    "last": lambda large, small: np.stack([large, small], 2),
    "first": lambda large, small: np.stack([large, large, small], 1),
    "flat": lambda large, small: np.stack([large[:, 0], small[:, 0]], 1),
}


def rounded_again(values, rng):
    return values * (1 + rng.normal(0, 6e-8, values.shape))


@pytest.fixture
def compare(tmp_path, rng):
    """Puts each side's small variable beside a pressure, which the sides round differently."""

    def run(reference, target, layout="last"):
        pressure = 101325 + 100 * np.sin(0.02 * TIME)
        np.save(tmp_path / "a.npy", LAYOUTS[layout](pressure, reference).astype("f4"))
        np.save(tmp_path / "b.npy", LAYOUTS[layout](rounded_again(pressure, rng), target).astype("f4"))
        return report("compare", tmp_path / "a.npy", tmp_path / "b.npy", "--time-axis", 0)

    return run


@pytest.mark.parametrize(("layout", "place"), [("last", [0, 1]), ("first", [2, 0]), ("flat", [1])])
@pytest.mark.parametrize("kind", SMALL)
def test_small_variable_that_drops_to_zero(compare, rng, kind, layout, place):
    reference = SMALL[kind](rng)
    target = rounded_again(reference, rng)
    assert causes(compare(reference, target, layout)) == ["consistent"]
    target[50:, 0] = 0
    finding = root(compare(reference, target, layout))
    assert (finding["cause"], finding["evidence"]["step"], finding["evidence"]["variable"]) == ("divergence", 50, place)


@pytest.mark.parametrize(
    "spoil",
    [lambda x: x * (1 + 1e-3 * (TIME == 90)), lambda x: x * (1 + 1e-4 * np.arange(FRAMES)[:, None]), lambda x: 2 * x],
    ids=["glitch", "bias", "doubled"],
)
def test_lesser_faults_in_a_small_variable(compare, rng, spoil):
    assert root(compare(SMALL["smooth"](rng), spoil(SMALL["smooth"](rng))))["cause"] == "divergence"


def test_quantity_where_the_reference_has_none_is_no_pass(compare, rng):
    assert compare(0.0 * TIME, SMALL["smooth"](rng) * (TIME > 50))["verdict"] != "pass"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", NOISE)
def test_noise_around_zero_is_no_failure(compare, rng, kind, layout):
    assert causes(compare(NOISE[kind](rng), NOISE[kind](rng), layout)) == ["consistent"]
    assert causes(compare(0.0 * TIME, NOISE[kind](rng), layout)) == ["consistent"]


@pytest.fixture
def compare_files(tmp_path):
    def run(reference, target):
        np.savez(tmp_path / "a.npz", **reference)
        np.savez(tmp_path / "b.npz", **target)
        return report("compare", tmp_path / "a.npz", tmp_path / "b.npz", "--time-axis", 0)

    return run


def test_tensor_of_noise_is_no_failure(compare_files, rng):
    sides = [{"x": np.sin(0.1 * TIME), "residual": rng.normal(0, 1e-12, TIME.shape)} for _ in range(2)]
    assert causes(compare_files(*sides)) == ["consistent"]


@pytest.mark.parametrize("start", [0, 1e-2])
@pytest.mark.parametrize("rest", [30, 1000])
def test_small_variable_may_inherit_the_rounding_of_a_large_one(compare_files, start, rest):
    def swing(dtype):
        frames = [np.array([[rest + 1, start], [rest + 3, start]], "f4")]
        for _ in range(2000):
            x, v = frames[-1].astype(dtype).T
            v = v - (dtype(np.float32(1e-4)) * x - dtype(np.float32(1e-4)) * rest)
            frames.append(np.stack([x + v, v], 1).astype("f4"))
        return {"state": np.array(frames)}

    assert compare_files(swing(np.float32), swing(np.float64))["verdict"] == "pass"


def test_node_of_a_standing_wave_is_noise(compare_files):
    def slope(state, _):
        u, v = state.T
        return np.stack([v, np.roll(u, 1) + np.roll(u, -1) - 2 * u], 1)

    wave = System(np.c_[np.sin(np.arange(32) / 32 * 2 * np.pi), np.zeros(32)], 1000, midpoint(slope, 0.1), 0)
    assert causes(compare_files({"u": trajectory(wave, "f4")}, {"u": trajectory(wave, "f8")})) == ["consistent"]


def test_what_the_target_lacks_is_a_gap(compare_files):
    x = np.sin(0.1 * TIME)
    for target, missing in (({"x": x}, "tensors"), ({"x": x, "v": x[:50]}, "experiment")):
        result = compare_files({"x": x, "v": x}, target)
        assert (causes(result), root(result)["evidence"]["missing"]) == (["unmeasured"], missing)


def test_columns_of_a_table_go_by_their_headings(tmp_path, rng):
    pressure, humidity = 101325.0 + TIME[:, 0], SMALL["smooth"](rng)[:, 0]
    np.savetxt(tmp_path / "a.csv", np.c_[pressure, humidity], "%f", ",", header="pressure,humidity")
    np.savetxt(tmp_path / "b.csv", np.c_[humidity * (TIME[:, 0] < 50), pressure], "%f", ",", header="humidity,pressure")
    evidence = root(report("compare", tmp_path / "a.csv", tmp_path / "b.csv", "--time-axis", 0))["evidence"]
    assert (evidence["column"], evidence["step"]) == ("humidity", 50)
