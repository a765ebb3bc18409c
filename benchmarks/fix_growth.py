"""Times `whydiff fix` on models of N and of ten times N norms. Linear growth gives a ratio of 10."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from graph_builder import GraphBuilder

TOKENS, WIDTH = 16, 64
# What each norm's input is multiplied by, and what is added to it.
TROUBLES = {"overflow": (1000, 0), "cancellation": (1, 2000)}


def save_model(path: Path, norms: int, scale: float, offset: float) -> None:
    """Every norm has the trouble, and every one reaches the output."""
    rng = np.random.default_rng(0)
    graph = GraphBuilder()
    stream = graph.input("x", [TOKENS, WIDTH])
    for block in range(norms):
        x = graph.node("MatMul", stream, graph.weight(rng.normal(size=(WIDTH, WIDTH)) * scale / WIDTH**0.5))
        x = graph.layer_norm(graph.node("Add", x, graph.weight(offset)), prefix=f"block{block}_")
        stream = graph.node("Add", stream, graph.node("Mul", x, graph.weight(norms**-0.5)))
    onnx.save(onnx.shape_inference.infer_shapes(graph.model(stream)), path)
    np.savez(path.with_suffix(".npz"), x=rng.normal(size=(TOKENS, WIDTH)).astype("f4"))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_fix(program: str, model: Path) -> tuple[float, str]:
    command = [program, "fix", model, "--input", model.with_suffix(".npz"), "-o", model.with_name("fixed.onnx")]
    start = cpu_seconds()
    done = subprocess.run([*map(str, command), "--json", "-"], capture_output=True, check=True)
    seconds = cpu_seconds() - start
    fix = json.loads(done.stdout)["fix"]
    return seconds, f"{seconds:.1f} s, {fix['trials']} trials, {len(fix['kept'])} kept"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--norms", type=int, default=20, help="N")
    parser.add_argument("--other", action="append", default=[], metavar="PROGRAM", help="another whydiff to time")
    arguments = parser.parse_args()
    sizes = [arguments.norms, 10 * arguments.norms]
    print(f"| Trouble | Program | {sizes[0]} norms | {sizes[1]} norms | Ratio of CPU times |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        models = [Path(scratch) / f"{size}.onnx" for size in sizes]
        for trouble, (scale, offset) in TROUBLES.items():
            for model, size in zip(models, sizes, strict=True):
                save_model(model, size, scale, offset)
            for program in ["whydiff", *arguments.other]:
                (small, small_text), (large, large_text) = (time_fix(program, model) for model in models)
                print(f"| {trouble} | {program} | {small_text} | {large_text} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
