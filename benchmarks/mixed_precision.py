"""`whydiff fix` beside onnxconverter-common's automatic mixed precision.

Both get the same input and limit, and both results are judged with true f16 storage, without whydiff. The real models
come from `export_models`; name some to run only those.
"""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from f16_storage import Arrays, relative_l2, run_stored
from onnxconverter_common import auto_mixed_precision
from tool import whydiff

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from graph_builder import GraphBuilder

ROOT = Path(__file__).resolve().parents[1]


def residual_network(folder: Path, outlier: float, width: int = 256, tokens: int = 64) -> Path:
    """300 nodes. As in T5, one channel of the residual stream grows from block to block."""
    rng = np.random.default_rng(0)
    graph = GraphBuilder()
    stream = graph.input("x", [tokens, width])
    for block in range(25):
        x = graph.layer_norm(stream, prefix=f"block{block}_")
        x = graph.node("Relu", graph.node("MatMul", x, graph.weight(rng.normal(size=(width, 2 * width)) / 16)))
        x = graph.node("MatMul", x, graph.weight(rng.normal(size=(2 * width, width)) * max(outlier, 1) / 128))
        stream = graph.node("Add", stream, graph.node("Add", x, graph.weight(np.eye(width)[0] * outlier)))
    onnx.save(onnx.shape_inference.infer_shapes(graph.model(stream)), folder / "generated.onnx")
    np.savez(folder / "generated.inputs.npz", x=rng.normal(size=(tokens, width)).astype("f4"))
    return folder / "generated.onnx"


def run_plainly(model: onnx.ModelProto, inputs: Arrays) -> list[np.typing.NDArray[np.generic]]:
    return list(onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs))


def peer(model: onnx.ModelProto, inputs: Arrays, limit: float) -> str:
    log = io.StringIO()
    start = time.perf_counter()
    try:
        with contextlib.redirect_stdout(log):
            mixed = auto_mixed_precision.auto_convert_mixed_precision(
                model, inputs, lambda expected, got: relative_l2(expected, got) <= limit, keep_io_types=True
            )
    except Exception as failure:
        return f"fails after {time.perf_counter() - start:.0f} s: {str(failure)[-150:]}"
    seconds = time.perf_counter() - start
    (done,) = (line for line in log.getvalue().splitlines() if line.startswith("Done:"))
    kept = done.count("'") // 2
    del mixed.graph.value_info[:]
    error = relative_l2(run_plainly(model, inputs), run_stored(mixed, inputs))
    return f"{kept} kept, relative L2 {error:.2g}, {seconds:.0f} s"


def measure(title: str, path: Path, limit: float, out: Path) -> None:
    inputs_path = path.with_suffix(".inputs.npz")
    model, inputs = onnx.load(path), dict(np.load(inputs_path))
    start = time.perf_counter()
    report = whydiff("fix", path, "--input", inputs_path, "--max-relative-l2", limit, "-o", out)
    seconds = time.perf_counter() - start
    error = relative_l2(run_plainly(model, inputs), run_stored(onnx.load(out), inputs))
    kept = len(report["findings"][0].get("nodes", []))
    print(f"{title}, {len(model.graph.node)} nodes, limit {limit}")
    print(
        f"  whydiff: {kept} kept and {len(report['fix']['kept']) - kept} unconverted, "
        f"{report['fix']['f16_work_share']:.2%} of the work in f16, relative L2 {error:.2g}, "
        f"{seconds:.0f} s, {report['fix']['trials']} trials"
    )
    print(f"  onnxconverter-common: {peer(model, inputs, limit)}", flush=True)


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        out = folder / "fixed.onnx"
        for name in sys.argv[1:] or ["generated", "minilm", "t5-small"]:
            if name == "generated":
                measure("Generated, with overflows", residual_network(folder, 40), 0.005, out)
                measure("Generated, with rounding alone", residual_network(folder, 0), 0.0005, out)
            else:
                measure(name, ROOT / f"build/models/{name}.onnx", 0.05, out)


if __name__ == "__main__":
    main()
