"""Times the `whydiff compare` on PATH beside numpy_peer.py and `cat`, on files in the page cache.

Peak memory comes from GNU time, since a child of this script would start with the script's own peak.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PEER = Path(__file__).with_name("numpy_peer.py")
PIECE = 1 << 22


@dataclass(frozen=True)
class Workload:
    title: str
    tensors: int
    elements: int
    target_type: str = "f4"
    with_peer: bool = True


WORKLOADS = {
    "f32": Workload("2 GiB of f32 pairs", 64, PIECE),
    "f16": Workload("The same against f16", 64, PIECE, "f2"),
    "small": Workload("20,000 pairs of 4 kB", 20_000, 1024),
    # NumPy would need five times the tensor's size in memory.
    "huge": Workload("One pair of 8 GiB tensors", 1, 1 << 31, with_peer=False),
}


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def write_dumps(workload: Workload, reference: Path, target: Path) -> None:
    rng = np.random.default_rng(0)
    values = rng.standard_normal(min(workload.elements, PIECE), "f4")
    noisy = (values * rng.normal(1, 1e-3, values.size)).astype(workload.target_type)
    for folder, piece in ((reference, values), (target, noisy)):
        folder.mkdir()
        header = {"descr": piece.dtype.str, "fortran_order": False, "shape": (workload.elements,)}
        for number in range(workload.tensors):
            with (folder / f"out_{number:05d}__model_layers_{number}_MatMul.npy").open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
                for _ in range(workload.elements // piece.size):
                    file.write(piece.data)


def run_once(command: list[str], folder: Path) -> Cost:
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%U %S %M", *command], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    seconds = time.perf_counter() - start
    user, system, peak_kb = map(float, done.stderr.splitlines()[-1].split())
    return Cost(seconds, user + system, peak_kb * 1024 / 1e6)


def measure(workload: Workload, repeats: int) -> dict[str, Cost]:
    """The fastest run of each tool. The tools take turns, so that a busy moment slows them all."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_dumps(workload, folder / "a", folder / "b")
        subprocess.run(["sync", "-f", folder], check=True)
        commands = {
            "whydiff": ["whydiff", "compare", "a", "b"],
            "cat": ["find", "a", "b", "-type", "f", "-exec", "cat", "{}", "+"],
        }
        if workload.with_peer:
            commands["NumPy"] = [sys.executable, str(PEER.resolve()), "a", "b"]
        rounds = [{tool: run_once(command, folder) for tool, command in commands.items()} for _ in range(repeats)]
    return {tool: min(costs[tool] for costs in rounds) for tool in commands}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=WORKLOADS, default=["f32", "f16", "small"], help="huge needs 16 GiB"
    )
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Workload | Tool | Seconds | Against whydiff | CPU seconds | Peak MB |\n|---|---|---:|---:|---:|---:|")
    for key in arguments.only:
        costs = measure(WORKLOADS[key], arguments.repeats)
        for tool, cost in costs.items():
            ratio = cost.seconds / costs["whydiff"].seconds
            print(
                f"| {WORKLOADS[key].title} | {tool} | {cost.seconds:.2f} | {ratio:.2f} "
                f"| {cost.cpu_seconds:.2f} | {cost.peak_mb:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
