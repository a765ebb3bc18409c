"""Times `whydiff compare` beside numpy_peer.py and `cat`, on files in the page cache, and checks the speed targets.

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

PEER = Path(__file__).resolve().with_name("numpy_peer.py")
PIECE = 1 << 22
# A run that read more than this share of its files from the disk was not served by the page cache.
MOST_FROM_DISK = 0.01
# whydiff fails a larger relative error.
MOST_NOISE = 0.05
COMMANDS = {
    "whydiff": ["whydiff", "compare", "a", "b"],
    "whydiff --json": ["whydiff", "compare", "a", "b", "--json", "-"],
    "cat": ["find", "a", "b", "-type", "f", "-exec", "cat", "{}", "+"],
    "NumPy": [sys.executable, str(PEER), "a", "b"],
}


@dataclass(frozen=True)
class Workload:
    title: str
    tensors: int
    elements: int
    target_type: str = "f4"
    tools: tuple[str, ...] = ("whydiff", "cat", "NumPy")
    noise: float = 1e-3
    # Large values with noise added, so that the single pass cannot clear every part.
    has_doubtful_parts: bool = False

    def size(self) -> int:
        return self.tensors * self.elements * (4 + np.dtype(self.target_type).itemsize)


WORKLOADS = {
    "f32": Workload("2 GiB of f32 pairs", 64, PIECE),
    "f16": Workload("The same against f16", 64, PIECE, "f2", tools=("whydiff", "cat")),
    "failing": Workload("2 GiB of f32 pairs that fail", 64, PIECE, tools=("whydiff", "cat"), noise=0.5),
    "parts": Workload("2 GiB that are read twice", 64, PIECE, tools=("whydiff", "cat"), has_doubtful_parts=True),
    "small": Workload("20,000 pairs of 4 kB", 20_000, 1024, tools=tuple(COMMANDS)),
    "fewer": Workload("2,000 pairs of 4 kB", 2_000, 1024, tools=("whydiff",)),
    "short": Workload("One pair of 100 MiB tensors", 1, 100 << 18, tools=("whydiff",)),
    "long": Workload("One pair of 1,000 MiB tensors", 1, 1000 << 18, tools=("whydiff", "cat")),
    # NumPy would need five times the tensor's size in memory.
    "huge": Workload("One pair of 8 GiB tensors", 1, 1 << 31, tools=("whydiff", "cat")),
}
# Workloads whose times are compared with each other take turns too.
GROUPS = [("f32", "f16"), ("failing", "parts"), ("small", "fewer"), ("short", "long"), ("huge",)]
# Each target is a ratio of two times, each of a workload and a tool, and its limit.
RATIOS = [
    ("whydiff against cat", ("f32", "whydiff"), ("f32", "cat"), "at most", 2),
    ("Failing: whydiff against cat", ("failing", "whydiff"), ("failing", "cat"), "at most", 2),
    ("NumPy against whydiff", ("f32", "NumPy"), ("f32", "whydiff"), "at least", 10),
    ("f16 against f32", ("f16", "whydiff"), ("f32", "whydiff"), "at most", 1),
    ("20,000 pairs: NumPy against whydiff", ("small", "NumPy"), ("small", "whydiff"), "at least", 5),
    ("Ten times as many tensors", ("small", "whydiff"), ("fewer", "whydiff"), "at most", 11),
    ("A tensor ten times as long", ("long", "whydiff"), ("short", "whydiff"), "at most", 11),
    ("8 GiB tensors: whydiff against cat", ("huge", "whydiff"), ("huge", "cat"), "at most", 2),
]
MOST_MB = 200


@dataclass(frozen=True, order=True)
class Cost:
    from_disk: bool
    seconds: float
    cpu_seconds: float
    peak_mb: float


def write_dumps(workload: Workload, reference: Path, target: Path) -> None:
    rng = np.random.default_rng(0)
    values = rng.standard_normal(min(workload.elements, PIECE), "f4")
    noisy = (values * rng.normal(1, workload.noise, values.size)).astype(workload.target_type)
    if workload.has_doubtful_parts:
        values, noisy = 100 * values, 100 * noisy + rng.standard_normal(values.size, "f4") / 10
    for folder, piece in ((reference, values), (target, noisy)):
        folder.mkdir()
        header = {"descr": piece.dtype.str, "fortran_order": False, "shape": (workload.elements,)}
        for number in range(workload.tensors):
            with (folder / f"out_{number:05d}__model_layers_{number}_MatMul.npy").open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
                for first in range(0, workload.elements, piece.size):
                    file.write(piece[: workload.elements - first].data)


def run_once(command: list[str], folder: Path, workload: Workload) -> Cost:
    status = int(command[0] == "whydiff" and workload.noise > MOST_NOISE)
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%U %S %M %I", *command],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    seconds = time.perf_counter() - start
    if done.returncode != status:
        raise RuntimeError(f"{command} ended with status {done.returncode}: {done.stderr.decode()}")
    user, system, peak_kb, sectors = map(float, done.stderr.splitlines()[-1].split())
    return Cost(sectors * 512 > MOST_FROM_DISK * workload.size(), seconds, user + system, peak_kb * 1024 / 1e6)


def measure(keys: list[str], repeats: int) -> dict[tuple[str, str], Cost]:
    """The fastest run of each tool from the page cache. The tools take turns, so that a busy moment slows them all."""
    with tempfile.TemporaryDirectory() as name:
        for key in keys:
            Path(name, key).mkdir()
            write_dumps(WORKLOADS[key], Path(name, key, "a"), Path(name, key, "b"))
        subprocess.run(["sync", "-f", name], check=True)
        costs: dict[tuple[str, str], list[Cost]] = {(key, tool): [] for key in keys for tool in WORKLOADS[key].tools}
        for _ in range(repeats):
            for (key, tool), runs in costs.items():
                runs.append(run_once(COMMANDS[tool], Path(name, key), WORKLOADS[key]))
                if runs[-1].from_disk:  # A system may drop idle pages, and this run has brought them back.
                    runs.append(run_once(COMMANDS[tool], Path(name, key), WORKLOADS[key]))
    return {case: min(runs) for case, runs in costs.items()}


def check_targets(costs: dict[tuple[str, str], Cost]) -> bool:
    """Prints each target that the measured workloads bear on, and says whether all of those hold."""
    rows = []
    for title, above, below, bound, limit in RATIOS:
        if above in costs and below in costs:
            ratio = costs[above].seconds / costs[below].seconds
            holds = "yes" if (ratio <= limit if bound == "at most" else ratio >= limit) else "no"
            cached = not (costs[above].from_disk or costs[below].from_disk)
            rows.append((title, f"{ratio:.2f}", f"{bound} {limit}", holds if cached else "unknown: read from the disk"))
    peak = max(cost.peak_mb for (_, tool), cost in costs.items() if tool.startswith("whydiff"))
    rows.append(("whydiff's peak MB", f"{peak:.0f}", f"under {MOST_MB}", "yes" if peak < MOST_MB else "no"))
    print("\n| Target | Measured | Limit | Holds |\n|---|---:|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    return all(row[-1] == "yes" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS), help="huge needs 16 GiB of disk and of cache"
    )
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print("| Workload | Tool | Seconds | Against whydiff | CPU seconds | Peak MB |\n|---|---|---:|---:|---:|---:|")
    costs = {}
    for group in GROUPS:
        for (key, tool), cost in measure([key for key in group if key in arguments.only], arguments.repeats).items():
            costs[key, tool] = cost
            print(
                f"| {WORKLOADS[key].title} | {tool}{' (from the disk)' * cost.from_disk} | {cost.seconds:.3f} "
                f"| {cost.seconds / costs[key, 'whydiff'].seconds:.2f} | {cost.cpu_seconds:.2f} | {cost.peak_mb:.0f} |",
                flush=True,
            )
    sys.exit(0 if check_targets(costs) else 1)


if __name__ == "__main__":
    main()
