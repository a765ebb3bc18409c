"""Times a full diagnosis of a 300-node model beside Polygraphy's `run` with all outputs marked plus `debug reduce`.

The fault is real: ONNX Runtime's AveragePool divides an overhanging window by the wrong count. Polygraphy needs
the right values from elsewhere, and is given exact's.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from networks import transformer
from onnx import helper, numpy_helper
from polygraphy.comparator import IterationResult, RunResults
from polygraphy.json import save_json
from tool import dump, whydiff

# Tight enough to see the fault, and loose enough to pass healthy layers, which Polygraphy's default is not.
TOLERANCE = ["--atol", "1e-3", "--rtol", "1e-3"]


def model_with_fault() -> onnx.ModelProto:
    """A transformer with a pooled branch added to the middle of its residual stream."""
    model = transformer(layers=8, width=256, tokens=64)
    graph = model.graph
    position = [i for i, node in enumerate(graph.node) if node.op_type == "LayerNormalization"][4]
    stream = graph.node[position].input[0]
    graph.initializer.append(numpy_helper.from_array(np.array([0, 0, 0, 0, 0, 127], np.int64), "margin"))
    window = {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": 1, "count_include_pad": 1}
    branch = [
        helper.make_node("AveragePool", [stream], ["pooled"], "culprit", **window),  # type: ignore[arg-type]
        helper.make_node("Pad", ["pooled", "margin"], ["padded"], "pad"),
        helper.make_node("Add", [stream, "padded"], ["mixed"], "mix"),
    ]
    graph.node[position].input[0] = "mixed"
    for offset, node in enumerate(branch):
        graph.node.insert(position + offset, node)
    graph.output[0].CopyFrom(helper.make_tensor_value_info("encoded", onnx.TensorProto.FLOAT, [1, 64, 256]))
    return onnx.shape_inference.infer_shapes(model)


def timed(folder: Path, *command: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    # A failed comparison is expected, but the time of a step that broke means nothing.
    if "Traceback" in done.stdout + done.stderr or "[!]" in done.stderr:
        sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
    return time.perf_counter() - start


def time_polygraphy(folder: Path) -> tuple[float, float, list[str]]:
    """Making the reference's results is left out of the time, in Polygraphy's favour."""
    program = [sys.executable, str(Path(sys.executable).with_name("polygraphy"))]
    right = {
        name: tensor.astype(np.float32)
        for name, tensor in dump(folder / "model.onnx", "exact", folder / "dump").items()
    }
    save_json([{"embeddings": right["embeddings"]}], str(folder / "inputs.json"))
    save_json([right], str(folder / "layers.json"))
    results = RunResults()
    results.append(("exact", [IterationResult(right)]))
    results.save(str(folder / "reference.json"))

    compare = ["--onnxrt", "--load-outputs", "reference.json", *TOLERANCE]
    run = timed(
        folder, *program, "run", "model.onnx", *compare, "--load-inputs", "inputs.json", "--onnx-outputs", "mark", "all"
    )
    check = [*program, "run", "polygraphy_debug.onnx", *compare, "--load-inputs", "layers.json"]
    reduce = timed(
        folder,
        *program,
        "debug",
        "reduce",
        "model.onnx",
        "-o",
        "reduced.onnx",
        "--load-inputs",
        "inputs.json",
        "--check",
        *check,
    )
    return run, reduce, [node.name for node in onnx.load(folder / "reduced.onnx").graph.node]


def main() -> None:
    model = model_with_fault()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        onnx.save(model, folder / "model.onnx")
        times = []
        for _ in range(3):
            start = time.perf_counter()
            finding = whydiff("run", folder / "model.onnx")["findings"][0]
            times.append(time.perf_counter() - start)
        run, reduce, left = time_polygraphy(folder)
    ours = sorted(times)[1]
    print(f"{len(model.graph.node)} nodes, {model.ByteSize() / 1e6:.0f} MB")
    print(f"whydiff: {ours:.2f} s (median of 3), {finding['cause']} in {finding['nodes']}")
    print(f"Polygraphy: run {run:.1f} s + debug reduce {reduce:.1f} s, ending on {len(left)} nodes: {left[:5]}")
    print(f"whydiff takes {ours / (run + reduce):.3f} of Polygraphy's time")


if __name__ == "__main__":
    main()
