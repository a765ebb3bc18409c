"""Times a diagnosis of many failing outputs, and of ten times as many."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from graph_builder import GraphBuilder

Command = list[str | Path]


def products(folder: Path, count: int, factor: float) -> Path:
    graph = GraphBuilder()
    x = graph.input("x", [4, 16])
    outputs = [graph.node("Mul", x, graph.weight(factor * (1 + i / count / 100)), out=f"y{i}") for i in range(count)]
    return graph.save(folder / "model.onnx", *outputs)


def overflows(folder: Path, count: int) -> Command:
    return ["run", products(folder, count, 6e4), "--target", "emulate:f16"]


def rounding(folder: Path, count: int) -> Command:
    return ["run", products(folder, count, 3), "--target", "emulate:bf16", "--max-relative-l2", "1e-4"]


def dumps(folder: Path, count: int) -> Command:
    x = np.random.default_rng(0).normal(size=(4, 16)).astype("f4")
    for name, gain in (("a.npz", 1), ("b.npz", 1.5)):
        tensors = {f"y{i}": (gain * 3 * (1 + i / count / 100) * x).astype("f4") for i in range(count)}
        np.savez(folder / name, allow_pickle=False, x=x, **tensors)
    return ["compare", folder / "a.npz", folder / "b.npz"]


def replayed_dumps(folder: Path, count: int) -> Command:
    return [*dumps(folder, count), "--model", products(folder, count, 3)]


CASES: dict[str, Callable[[Path, int], Command]] = {
    "`run`, each overflows": overflows,
    "`run`, each fails by rounding": rounding,
    "`compare`": dumps,
    "`compare --model`, each operator is wrong": replayed_dumps,
}


def seconds(program: str, command: Command, limit: float) -> str:
    start = time.perf_counter()
    try:
        done = subprocess.run([program, *command], capture_output=True, timeout=limit, check=False)
    except subprocess.TimeoutExpired:
        return f"over {limit:g}"
    if done.returncode != 1:
        raise SystemExit(f"{command} should fail, but exits with {done.returncode}: {done.stderr!r}")
    return f"{time.perf_counter() - start:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outputs", type=int, default=300)
    parser.add_argument("--beside", action="append", default=[], help="another whydiff program to time")
    parser.add_argument("--limit", type=float, default=60, help="seconds after which a run is given up")
    arguments = parser.parse_args()
    counts = arguments.outputs, 10 * arguments.outputs
    print(f"| Case | Program | {counts[0]} outputs, s | {counts[1]} outputs, s |\n|---|---|---|---|")
    for title, make in CASES.items():
        for program in ["whydiff", *arguments.beside]:
            times = []
            for count in counts:
                with tempfile.TemporaryDirectory() as folder:
                    times.append(seconds(program, make(Path(folder), count), arguments.limit))
            print(f"| {title} | {program} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
