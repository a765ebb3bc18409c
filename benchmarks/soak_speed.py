"""Throughput of `whydiff soak` beside OpenVINO's benchmark_app, and its memory over a million requests.

Run export_models.py first.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tool import whydiff

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from graph_builder import GraphBuilder

# A name, then the same settings for benchmark_app and for whydiff.
SETTINGS = [
    ("4 requests", "-api async -nireq 4 -hint throughput", "--requests 4"),
    ("synchronous", "-api sync -hint latency", "--sync"),
    ("4 requests, batch 4", "-api async -nireq 4 -hint throughput -b 4", "--requests 4 --batch 4"),
]
RUNNER = "def load(model_path, options):\n    return lambda inputs: {'y': -inputs['x']}\n"


def passing_soak(*arguments: object) -> dict[str, Any]:
    report = whydiff("soak", *arguments)
    if report["verdict"] != "pass":
        raise RuntimeError(report.get("error") or report["findings"])
    results: dict[str, Any] = report["soak"]
    return results


def benchmark_app(model: Path, flags: str, seconds: int) -> float:
    command = ["benchmark_app", "-m", str(model), "-d", "CPU", "-t", str(seconds), *flags.split()]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"Throughput: +([\d.]+) FPS", output)[-1])


def compare_throughput(model: Path, seconds: int, rounds: int) -> None:
    print("| settings | benchmark_app, fps | whydiff soak, fps | ratio |\n|---|---|---|---|")
    for name, their_flags, our_flags in SETTINGS:
        theirs, ours = [], []
        # In turn, so that a drift in the machine's speed falls on both.
        for _ in range(rounds):
            theirs.append(benchmark_app(model, their_flags, seconds))
            results = passing_soak(
                model, "--target", "openvino", "--policy", "reuse", "--duration", seconds, *our_flags.split()
            )
            ours.append(results["throughput_fps"])
        peer, own = statistics.median(theirs), statistics.median(ours)
        print(f"| {name} | {peer:.1f} | {own:.1f} | {own / peer:.1%} |", flush=True)


def watch_memory(folder: Path, iterations: int) -> None:
    graph = GraphBuilder()
    model = graph.save(folder / "tiny.onnx", graph.node("Neg", graph.input("x", [1, 16]), out="y"))
    (folder / "runner.py").write_text(RUNNER)
    print("\n| target | policy | requests | a second | worker's MB after 1% | at the end |\n|---|---|---|---|---|---|")
    for target, policy in [("ort", "reuse"), ("openvino", "reuse"), ("openvino", "fresh"), ("python", "reuse")]:
        spec = f"python:{folder}/runner.py" if target == "python" else target
        results = passing_soak(model, "--target", spec, "--policy", policy, "--iterations", iterations)
        early = next(reading for reading in results["memory"] if reading["requests"] >= iterations / 100)
        print(
            f"| {target} | {policy} | {results['iterations']:,} | {results['throughput_fps']:,.0f} "
            f"| {early['bytes'] / 1e6:.2f} | {results['memory'][-1]['bytes'] / 1e6:.2f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", default=Path("build/models/resnet18.onnx"))
    parser.add_argument("--seconds", type=int, default=8, help="for each run")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is shown; 0 skips the throughput")
    parser.add_argument("--iterations", type=int, default=1_000_000, help="of the tiny model; 0 skips the memory")
    arguments = parser.parse_args()
    if arguments.rounds:
        compare_throughput(arguments.model, arguments.seconds, arguments.rounds)
    if arguments.iterations:
        with tempfile.TemporaryDirectory() as folder:
            watch_memory(Path(folder), arguments.iterations)


if __name__ == "__main__":
    main()
