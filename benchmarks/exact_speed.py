"""Times one inference on exact beside ONNX Runtime with its optimisations off, on the models of export_models.py.

`whydiff dump` also reads the model and writes files. To leave that out, the graph becomes the body of a Loop, and a run
of one iteration is subtracted from a run of several.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

MODELS = ["minilm", "minilm-int8", "resnet50", "vit", "whisper", "t5-small", "smollm2", "smollm2-q4"]
ITERATIONS = 8
ROUNDS = 3


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def put_in_loop(model: onnx.ModelProto) -> None:
    """Makes the model run as many times as its new input "iterations" says. Its output lists those iterations."""
    graph = model.graph
    count, going, iterations = (
        helper.make_tensor_value_info(name, dtype, [])
        for name, dtype in [
            ("count", TensorProto.INT64),
            ("going", TensorProto.BOOL),
            ("iterations", TensorProto.INT64),
        ]
    )
    loop = helper.make_node(
        "Loop",
        ["iterations", ""],
        ["counts"],
        body=helper.make_graph(graph.node, "body", [count, going], [going, count]),
    )
    for field in ("node", "output", "value_info"):
        graph.ClearField(field)
    graph.node.append(loop)
    graph.input.append(iterations)
    graph.output.append(helper.make_tensor_value_info("counts", TensorProto.INT64, [None]))


def on_exact(path: Path, inputs: dict[str, Any], whydiff: str) -> float:
    model = onnx.load(path)
    put_in_loop(model)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")

        def run(iterations: int) -> float:
            np.savez(f"{folder}/inputs.npz", iterations=np.int64(iterations), **inputs)
            command = [whydiff, "dump", f"{folder}/model.onnx", "--on", "exact", "--input", f"{folder}/inputs.npz"]
            with tempfile.TemporaryDirectory() as output:
                return seconds(
                    lambda: subprocess.run([*command, "-o", f"{output}/dump"], check=True, stdout=subprocess.DEVNULL)
                )

        return median((run(1 + ITERATIONS) - run(1)) / ITERATIONS for _ in range(ROUNDS))


def on_onnxruntime(path: Path, inputs: dict[str, Any], threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(path), options)
    session.run(None, inputs)
    return median(seconds(lambda: session.run(None, inputs)) for _ in range(ROUNDS * ITERATIONS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/models"))
    parser.add_argument("--whydiff", default="whydiff", help="the program to time")
    arguments = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    print(f"ONNX Runtime {onnxruntime.__version__}, {threads} threads each\n")
    print("| Model | exact | ONNX Runtime | Ratio |\n|---|--:|--:|--:|")
    for name in MODELS:
        path = arguments.folder / f"{name}.onnx"
        inputs = dict(np.load(arguments.folder / f"{name}.inputs.npz"))
        exact, runtime = on_exact(path, inputs, arguments.whydiff), on_onnxruntime(path, inputs, threads)
        print(f"| {name} | {exact * 1e3:.0f} ms | {runtime * 1e3:.1f} ms | {exact / runtime:.1f} |", flush=True)


if __name__ == "__main__":
    main()
