"""Times Polygraphy's comparison of two of its own JSON files beside the `whydiff compare` on PATH."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from polygraphy.comparator import RunResults
from polygraphy.logger import G_LOGGER

# Tensors, and f32 elements in each.
WORKLOADS = {"32 tensors of 8 MiB": (32, 1 << 21), "2,000 tensors of 64 kB": (2000, 1 << 14)}
COMMANDS = {
    "whydiff": ["whydiff", "compare", "a.json", "b.json"],
    # Silent, so that it spends no time on histograms for its log.
    "Polygraphy": [
        str(Path(sys.executable).with_name("polygraphy")),
        *["run", "--load-outputs", "a.json", "b.json", "--rtol", "0.01", "--atol", "0.01", "--silent"],
    ],
}


def write_results(folder: Path, tensors: int, elements: int) -> None:
    rng = np.random.default_rng(0)
    values = rng.standard_normal(elements, "f4")
    for name, tensor in (("a", values), ("b", (values * rng.normal(1, 1e-3, elements)).astype("f4"))):
        results = RunResults()
        results.add([{f"/layers.{i}/MatMul_output_0": tensor for i in range(tensors)}], runner_name=name)
        results.save(str(folder / f"{name}.json"))
    subprocess.run(["sync", "-f", folder], check=True)


def run_once(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds on the clock and on the processors. The comparison must pass."""
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    seconds, after = time.perf_counter() - start, os.times()
    return seconds, after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    G_LOGGER.module_severity = G_LOGGER.ERROR
    print("| Workload | Tool | Seconds | Against whydiff | CPU seconds |\n|---|---|---:|---:|---:|")
    for title, (tensors, elements) in WORKLOADS.items():
        with tempfile.TemporaryDirectory() as name:
            write_results(Path(name), tensors, elements)
            rounds = [{tool: run_once(line, Path(name)) for tool, line in COMMANDS.items()} for _ in range(repeats)]
        best = {tool: min(costs[tool] for costs in rounds) for tool in COMMANDS}
        for tool, (seconds, cpu) in best.items():
            print(f"| {title} | {tool} | {seconds:.2f} | {seconds / best['whydiff'][0]:.1f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
