"""`whydiff compare --time-axis`."""

import numpy as np
import pytest
from kernel_trajectories import System, systems, trajectory
from support import causes, error, report, root

RATES = np.array([2.5, 3.2, 3.8, 3.9], "f4")


def iterate(step, start, count):
    frames = [start]
    for number in range(count):
        frames.append(step(frames[-1], number).astype(start.dtype))
    return np.array(frames)


def logistic(factored, gain=1):
    rates = RATES * np.float32(gain)
    return iterate(lambda x, _: rates * x * (1 - x) if factored else rates * (x - x * x), np.full(4, 0.3, "f4"), 200)


@pytest.fixture
def files(tmp_path):
    def save(reference, target):
        np.save(tmp_path / "a.npy", reference)
        np.save(tmp_path / "b.npy", target)
        return "compare", tmp_path / "a.npy", tmp_path / "b.npy", "--time-axis"

    return save


@pytest.mark.parametrize(("arrange", "axis"), [(lambda x: x, 0), (lambda x: x.T, -1), (lambda x: x.astype("f8"), 0)])
def test_steady_growth_from_rounding_is_chaos(files, arrange, axis):
    result = report(*files(arrange(logistic(True)), arrange(logistic(False))), axis)
    assert (causes(result), root(result)["items"]) == (["chaotic"], [2, 3])
    assert [item["growth"] for item in result["kernel"]["items"]] == ["none", "none", "steady", "steady"]


def test_wrong_constant_jumps_at_the_first_step(files):
    finding = root(report(*files(logistic(True), logistic(True, 1.001)), 0))
    assert (finding["cause"], finding["items"], finding["evidence"]["step"]) == ("divergence", [0, 1, 2, 3], 1)


@pytest.mark.parametrize("fault", [0.01, np.nan])
def test_jump_in_one_item_is_placed(files, fault):
    target = logistic(False)
    target[120, 1] += fault
    result = report(*files(logistic(True), target), 0)
    assert [(finding["cause"], finding["items"]) for finding in result["findings"]] == [
        ("divergence", [1]),
        ("chaotic", [2, 3]),
    ]
    assert result["kernel"]["items"][1]["jump_step"] == 120


def test_wider_intermediates_drift_but_a_bias_jumps(files):
    def swing(dtype, bias=0):
        def step(state, number):
            position, speed = state.astype(dtype).T
            speed = speed - dtype(np.float32(0.01)) * position + dtype(bias * (number >= 100))
            return np.stack([position + dtype(np.float32(0.01)) * speed, speed], 1)

        return iterate(step, np.array([[1, 0], [0.3, 0.7]], "f4"), 2000)

    assert causes(report(*files(swing(np.float32), swing(np.float64)), 0)) == ["consistent"]
    assert root(report(*files(swing(np.float32), swing(np.float64, 5e-6)), 0))["evidence"]["step"] == 101


@pytest.mark.parametrize(
    ("name", "stride", "cause"),
    [
        ("ring", 5, "chaotic"),
        ("ring front", 5, "chaotic"),
        ("lorenz", 100, "chaotic"),
        ("lattice", 20, "unmeasured"),
        ("lattice", 100, "unmeasured"),
    ],
)
def test_chaos_that_spreads_or_acts_between_frames_is_no_jump(files, name, stride, cause):
    reference, target = (trajectory(systems(0)[name], arithmetic)[::stride] for arithmetic in ("f4", "f8"))
    result = report(*files(reference, target), 0)
    assert root(result)["cause"] == cause
    assert ("unclear" in {item["growth"] for item in result["kernel"]["items"]}) == (cause == "unmeasured")


@pytest.mark.parametrize(("fault", "frame"), [("constant", 1), ("glitch", 8)])
def test_coupled_chaos_with_skipped_steps_still_shows_a_fault(files, fault, frame):
    ring = systems(0)["ring"]
    finding = root(report(*files(trajectory(ring, "f4")[::20], trajectory(ring, "f8", fault)[::20]), 0))
    assert (finding["cause"], finding["evidence"]["step"]) == ("divergence", frame)


@pytest.mark.parametrize(("name", "step"), [("ring", 150), ("lattice", 8)])
def test_gross_fault_in_a_coupled_system_is_a_jump(files, name, step):
    reference, target = (trajectory(systems(0)[name], arithmetic) for arithmetic in ("f4", "f8"))
    target[step:, 20] += 3
    (finding, *_) = report(*files(reference, target), 0)["findings"]
    assert (finding["cause"], finding["items"], finding["evidence"]["step"]) == ("divergence", [20], step)


def test_jump_that_parts_the_runs_at_once_is_judged_by_the_references_own_returns(files):
    reference = logistic(True)[:, 3:]
    target = reference.copy()
    target[120:] = 1.05 - target[120:]
    finding = root(report(*files(reference, target), 0))
    assert (finding["cause"], finding["evidence"]["step"]) == ("divergence", 120)


def test_unrelated_runs_that_come_close_by_chance_have_not_wrapped(files):
    rate = np.float32(3.99)
    for start in (0.116, 0.5, 0.768):
        reference = iterate(lambda x, _: rate * x * (1 - x), np.array([start], "f4"), 2000)[::50]
        target = iterate(lambda x, _: rate * (x - x * x), np.array([start], "f4"), 2000)[::50]
        target[2] = reference[2] + 0.01
        assert causes(report(*files(reference, target), 0)) == ["unmeasured"]


@pytest.mark.parametrize("name", ["lorenz", "ring", "bodies"])
def test_constant_that_is_too_nearly_right_for_a_jump_is_no_pass(files, name):
    system = systems(0)[name]
    healthy = System(system.start, 300, system.step, 0)
    biased = System(system.start, 300, lambda state, _: system.step(state, 1.00005), 0)
    reference = trajectory(healthy, "f4")
    assert report(*files(reference, trajectory(healthy, "f8")), 0)["verdict"] == "pass"
    finding = root(report(*files(reference, trajectory(biased, "f8")), 0))
    assert (finding["cause"], finding["evidence"]["step"]) == ("unmeasured", 1)
    assert 4 < finding["evidence"]["roundings_per_step"] < 32


def test_blow_up_on_both_sides_is_no_jump(files):
    start = np.linspace(1.0001, 1.001, 8, dtype="f4")
    with np.errstate(over="ignore"):
        reference = iterate(lambda x, _: x * x * x, start, 16)
        target = iterate(lambda x, _: x.astype("f8") ** 3, start, 16)
    assert report(*files(reference, target), 0)["verdict"] == "pass"


def test_angle_that_wraps_a_frame_later_is_no_jump(files):
    angles = np.arange(200) / 50
    reference, target = (angles % 1).astype("f4"), ((angles - 1e-7 * (angles > 0)) % 1).astype("f4")
    assert np.abs(reference - target).max() > 0.9
    assert causes(report(*files(reference, target), 0)) == ["consistent"]


def test_nan_on_both_sides_is_no_pass(files):
    assert causes(report(*files(np.full((9, 2), np.nan), np.full((9, 2), np.nan)), 0)) == ["unmeasured"]


def test_shapes_that_are_no_trajectories(files):
    assert "no axis 2" in error(*files(logistic(True), logistic(True)), 2)
    assert "differ in more than the length" in error(*files(logistic(True), logistic(True)[:, :3]), 0)
