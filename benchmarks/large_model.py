"""Diagnoses a generated model with 3 GB of weights and a fault, and measures the peak memory of all processes."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from memory import peak_bytes

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from graph_builder import GraphBuilder

WIDTH = 4096
LAYER_BYTES = 4 * WIDTH * WIDTH


def write_model(folder: Path, layers: int) -> Path:
    """Dense layers, and near the end an AveragePool that ONNX Runtime gets wrong."""
    rng = np.random.default_rng(0)
    graph = GraphBuilder()
    x = graph.input("x", [1, 4, WIDTH])
    with open(folder / "weights.bin", "wb") as file:
        for layer in range(layers):
            weight = onnx.TensorProto(name=f"dense{layer}", data_type=onnx.TensorProto.FLOAT, dims=[WIDTH, WIDTH])
            weight.data_location = onnx.TensorProto.EXTERNAL
            for key, value in (("location", "weights.bin"), ("offset", file.tell()), ("length", LAYER_BYTES)):
                weight.external_data.add(key=key, value=str(value))
            ((rng.random((WIDTH, WIDTH), np.float32) - 0.5) * np.float32((12 / WIDTH) ** 0.5)).tofile(file)
            graph.weights.append(weight)
            x = graph.node("Tanh", graph.node("MatMul", x, weight.name))
    x = graph.node(
        "AveragePool", x, out="culprit", kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1, count_include_pad=1
    )
    return graph.save(folder / "model.onnx", graph.node("Neg", x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=3)
    parser.add_argument("--target", default="ort")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = write_model(Path(scratch), int(np.ceil(options.gigabytes * 1e9 / LAYER_BYTES)))
        size = model.with_name("weights.bin").stat().st_size
        report, start = model.with_name("report.json"), time.perf_counter()
        peak = peak_bytes(["whydiff", "run", model, "--target", options.target, "--json", report])
        finding = json.loads(report.read_text())["findings"][0]
    seconds = time.perf_counter() - start
    print(f"model {size / 1e9:.2f} GB, peak {peak / 1e9:.2f} GB ({peak / size:.2f} times), {seconds:.0f} s")
    print(finding["cause"], finding.get("nodes", ""))


if __name__ == "__main__":
    main()
