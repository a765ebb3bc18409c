"""Runs `whydiff compare --time-axis` on healthy and faulty trajectories that are saved at several strides."""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tool import whydiff

STRIDES = [1, 5, 20, 100]
FAULTS = ["constant", "glitch"]


@dataclass(frozen=True)
class System:
    start: Any
    steps: int
    # Takes the state and a factor on one of the system's constants.
    step: Callable[[Any, float], Any]
    # Before chaos has parted the runs.
    glitch_step: int


def midpoint(slope: Callable[[Any, float], Any], dt: float) -> Callable[[Any, float], Any]:
    return lambda x, gain: x + dt * slope(x + dt / 2 * slope(x, gain), gain)


def systems(seed: int) -> dict[str, System]:
    rng = np.random.default_rng(seed)
    rates, rayleigh = np.linspace(2.6, 3.99, 12, dtype="f4"), np.linspace(5, 50, 10, dtype="f4")

    def lorenz(state: Any, gain: float) -> Any:
        x, y, z = state.T
        return np.stack([10 * gain * (y - x), rayleigh * x - y - x * z, x * y - 8 / 3 * z], 1)

    def ring(x: Any, gain: float) -> Any:
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8 * gain

    def lattice(x: Any, gain: float) -> Any:
        y = 3.9 * gain * x * (1 - x)
        return 0.9 * y + 0.05 * (np.roll(y, 1) + np.roll(y, -1))

    def henon(state: Any, gain: float) -> Any:
        x, y = state.T
        return np.stack([1 - 1.39 * gain * x * x + y, 0.3 * x], 1)

    def bodies(state: Any, gain: float) -> Any:
        gaps = state[None, :, :2] - state[:, None, :2]
        pulls = gaps * ((gaps * gaps).sum(2, keepdims=True) + 0.01) ** -1.5
        return np.concatenate([state[:, 2:], 0.1 * gain * pulls.sum(1)], 1)

    def springs(state: Any, gain: float) -> Any:
        x, v = state.T
        return np.stack([v, gain * (np.roll(x, 1) + np.roll(x, -1) - 3 * x) - 0.01 * v], 1)

    def heat(u: Any, gain: float) -> Any:
        return u + 0.2 * gain * (np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u)

    spot = np.arange(128) == 64
    return {
        "logistic": System(rng.uniform(0.1, 0.9, 12), 1000, lambda x, gain: rates * gain * x * (1 - x), 8),
        "henon": System(rng.uniform(0, 0.1, (6, 2)), 1000, henon, 8),
        "lattice": System(rng.uniform(0.1, 0.9, 64), 1000, lattice, 8),
        "lattice front": System(spot * rng.uniform(0.1, 0.9), 1000, lattice, 8),
        "lorenz": System(rng.uniform(5, 15, (10, 3)), 4000, midpoint(lorenz, 0.01), 250),
        "ring": System(rng.uniform(-4, 8, 40), 3000, midpoint(ring, 0.01), 150),
        "ring, long steps": System(rng.uniform(-4, 8, 40), 1000, midpoint(ring, 0.025), 50),
        "ring front": System(8 + spot * rng.uniform(0.01, 0.1), 3000, midpoint(ring, 0.01), 50),
        "bodies": System(rng.uniform(-1, 1, (12, 4)) * [1, 1, 0.3, 0.3], 3000, midpoint(bodies, 0.005), 150),
        "springs": System(rng.uniform(-1, 1, (16, 2)), 2000, midpoint(springs, 0.02), 750),
        "heat": System(rng.uniform(0, 1, (12, 12)), 500, heat, 150),
    }


def trajectory(system: System, arithmetic: str, fault: str = "") -> Any:
    """The state is f32. Wider arithmetic within a step stands for a device that rounds in other places."""
    frames = [system.start.astype("f4")]
    for number in range(1, system.steps + 1):
        frames.append(system.step(frames[-1].astype(arithmetic), 1.001 if fault == "constant" else 1).astype("f4"))
        if fault == "glitch" and number == system.glitch_step:
            frames[-1][len(system.start) // 2] *= 0.99
    return np.array(frames)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    outcomes: Counter[tuple[str, str]] = Counter()
    print(f"{'every Nth step':28}" + "".join(f"{stride:<12}" for stride in STRIDES))
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("a.npy", "b.npy")]
        for name, system in systems(parser.parse_args().seed).items():
            reference = trajectory(system, "f4")
            for fault in ["healthy", *FAULTS]:
                target, causes = trajectory(system, "f8", fault), []
                for stride in STRIDES:
                    np.save(files[0], reference[::stride])
                    np.save(files[1], target[::stride])
                    report = whydiff("compare", *files, "--time-axis", 0)
                    outcomes[fault, report["verdict"]] += 1
                    causes.append(report["findings"][0]["cause"])
                print(f"{name:18}{fault:10}" + "".join(f"{cause:12}" for cause in causes))
    for fault in ["healthy", *FAULTS]:
        print(f"{fault}: " + ", ".join(f"{outcomes[fault, kind]} {kind}" for kind in ("pass", "inconclusive", "fail")))
    return 1 if outcomes["healthy", "fail"] else 0


if __name__ == "__main__":
    sys.exit(main())
