"""Writes the files for docs/guides/simulation.md: the Lorenz example, a port of it with a defect, and saved runs."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

shutil.copytree(Path(__file__).resolve().parents[1] / "lorenz", ".", dirs_exist_ok=True)
Path("port.cl").write_text(Path("lorenz.cl").read_text().replace("(REAL)8 / 3", "2.667f"))
Path("port.toml").write_text(Path("lorenz.toml").read_text() + '\n[target]\nsource = "port.cl"\n')
START, R = np.load("start.npy"), np.load("r.npy")


def trajectory(*, factored: bool, b: float = 8 / 3) -> NDArray[Any]:
    """The kernel's steps in NumPy, as [step, system, variable]. Factoring x out changes only the rounding."""

    def slope(state: NDArray[Any]) -> NDArray[Any]:
        x, y, z = state.T
        return np.stack([10 * (y - x), x * (R - z) - y if factored else R * x - y - x * z, x * y - b * z], axis=1)

    states, dt = [START], 0.01
    for _ in range(3000):
        k1 = slope(states[-1])
        k2 = slope(states[-1] + dt / 2 * k1)
        k3 = slope(states[-1] + dt / 2 * k2)
        k4 = slope(states[-1] + dt * k3)
        states.append(states[-1] + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.stack(states)


np.save("first.npy", trajectory(factored=False))
np.save("second.npy", trajectory(factored=True))
np.save("wrong.npy", trajectory(factored=True, b=8 // 3))
np.save("rounded.npy", trajectory(factored=True, b=2.667))
print("Wrote lorenz.cl and lorenz.toml with their inputs, port.cl, port.toml, and four saved runs")
