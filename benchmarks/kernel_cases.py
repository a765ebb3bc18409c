"""Cases for the kernels in kernels/, and the defects that can be planted in them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

SOURCES = Path(__file__).resolve().parent / "kernels"
SKIPPED_ITEM = 5
HALF = "half-precision intermediate"
TINY = "constant off by 1e-6"


@dataclass(frozen=True)
class Case:
    name: str
    size: list[int]
    steps: int
    # An array stands for the file that holds it.
    args: list[dict[str, Any]]
    local: list[int] = field(default_factory=list)
    # Whether a work item adds to results that others write too, so that skipping it leaves them wrong, not unwritten.
    shares_results: bool = False
    # Defects that cannot be planted or seen: TINY needs float results and a double build, and HALF needs floats.
    unfit: tuple[str, ...] = ()

    def write(self, folder: Path, target_options: str = "", source: Path | None = None) -> Path:
        lines = []
        for position, argument in enumerate(self.args):
            ((key, value),) = argument.items()
            if isinstance(value, np.ndarray):
                np.save(folder / f"{self.name}{position}.npy", value)
                value = f"{self.name}{position}.npy"
            lines.append(f"  {{ {key} = {json.dumps(value)} }},\n")
        path = folder / f"{self.name}.toml"
        path.write_text(
            f'source = {json.dumps(str(source or SOURCES / f"{self.name}.cl"))}\nkernel = "{self.name}"\n'
            f"global = {self.size}\nsteps = {self.steps}\n"
            + (f"local = {self.local}\n" if self.local else "")
            + f'args = [\n{"".join(lines)}]\n[target]\noptions = "{target_options}"\n'
        )
        return path


def cases(seed: int = 0, real: str = "f4") -> dict[str, Case]:
    rng = np.random.default_rng(seed)

    def uniform(low: float, high: float, *shape: int) -> Any:
        return rng.uniform(low, high, shape).astype(real)

    def stepped(start: Any, position: int = 0) -> list[dict[str, Any]]:
        return [{"state": start}, {"next": position}]

    hill = np.sin(np.linspace(0, np.pi, 32))
    rates = np.array([2.5, 2.9, 3.2, 3.5, 3.7, 3.8, 3.9, 3.95], real)
    bodies = [*stepped(uniform(-1, 1, 16, 2)), *stepped(uniform(-0.5, 0.5, 16, 2), 2)]
    neurons = [*stepped(uniform(0, 1, 256)), {"state": np.zeros(256, "i4")}, {"input": uniform(1.1, 3, 256)}]
    rows = [{"input": uniform(-6, 6, 32, 20)}, {"output": [32, 20]}, {"output": [32]}, {"int": 20}]
    terms = [{"input": uniform(0.5, 2, 1024)}, {"output": [8]}, {"int": 8}]
    counts = [{"input": uniform(-1, 1, 4096)}, {"output": [64]}, {"int": 64}]
    patch = np.zeros((16, 24), real)
    patch[6:10, 10:14] = uniform(0.2, 0.3, 4, 4)
    fields = [{"state": 1 - 2 * patch}, {"state": patch}, {"next": 0}, {"next": 1}]
    grains = [*stepped(rng.integers(0, 30000, (12, 20), "i4")), {"int": 20}]
    amounts = [{"state": np.tile(np.array([1, 0, 0], real), (8, 1))}, {"input": np.logspace(-4, 1, 8, dtype=real)}]
    angles = np.linspace(0.1, 3, 8)[:, None] * np.array([1, 0.9, 0, 0])
    orbits = [*stepped(np.zeros((64, 2), real)), {"input": uniform(-1, 1, 64, 2) - np.array([0.5, 0], real)}]
    paths: list[dict[str, Any]] = [
        {"state": np.full(32, 100, real)},
        {"state": rng.integers(0, 2**32, 32, "u4")},
        {"real": 0.004},
    ]
    factors = [{"input": uniform(-1, 1, 16, 64)}, {"input": uniform(-1, 1, 64, 24)}, {"output": [16, 24]}, {"int": 64}]
    contracts = [{"input": uniform(30, 250, 64)}, {"input": uniform(0.1, 3, 64)}, {"output": [64]}, {"output": [64]}]
    found = [
        Case("logistic", [8], 300, [*stepped(uniform(0.1, 0.9, 8)), {"input": rates}]),
        Case("standard_map", [64], 300, stepped(uniform(0, 6.28, 64, 2))),
        Case(
            "oscillator", [16], 1000, [{"state": uniform(-1, 1, 16, 2)}, {"input": uniform(1, 9, 16)}, {"real": 0.02}]
        ),
        Case("heat", [32, 32], 200, stepped((1 + np.outer(hill, hill)).astype(real))),
        Case("lorenz96", [40], 3000, [*stepped(uniform(-4, 8, 40)), {"real": 0.005}]),
        Case("nbody", [16], 1500, [*bodies, {"local": 16}, {"real": 0.01}], local=[8]),
        Case("atomic_sum", [1024], 1, terms, local=[16], shares_results=True),
        Case("softmax", [32], 1, rows),
        Case("neurons", [256], 500, neurons),
        Case("histogram", [4096], 1, counts, shares_results=True, unfit=(TINY,)),
        Case("gray_scott", [24, 16], 500, fields),
        Case("sandpile", [20, 12], 100, grains, unfit=(HALF, TINY)),
        Case("robertson", [8], 300, amounts),
        Case("pendulum", [8], 1500, [{"state": angles.astype("f4")}, {"real": 0.01}], unfit=(TINY,)),
        Case("julia", [64], 100, orbits),
        Case("prices", [32], 250, paths),
        Case("matmul", [24, 16], 1, factors),
        Case("options", [64], 1, [*contracts, {"real": 100.0}]),
    ]
    return {case.name: case for case in found}


DEFECTS = {
    "constant off by 1e-3": "-DERROR=1e-3",
    HALF: "-DHALF",
    "skipped work item": f"-DSKIP={SKIPPED_ITEM}",
    TINY: "-DERROR=1e-6",
}
