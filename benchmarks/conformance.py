"""Runs ONNX's conformance cases through `whydiff run`, and counts wrong answers caught and false alarms.

A runtime is wrong on a case when its own Python package misses the case's expected outputs by the tolerance of ONNX's
test runner. whydiff gives its verdict without those outputs.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from tool import whydiff

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
# A value that should be zero beside large ones misses that tolerance by rounding alone. Such cases count apart.
ROUNDING = 1e-5
SPECS = {"ort": "ort", "openvino": "openvino,precision=f32"}


def read_tensors(case: Path, kind: str, declared: Any) -> dict[str, NDArray[Any]] | None:
    """Nothing unless all are of types that NumPy and whydiff share."""
    tensors = {}
    for number, value in enumerate(declared):
        if not value.type.HasField("tensor_type"):
            return None
        tensors[value.name] = numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/{kind}_{number}.pb"))
    plain = all(tensor.dtype.kind in "fiub" and tensor.dtype.isbuiltin == 1 for tensor in tensors.values())
    return tensors if plain else None


def run_natively(runtime: str, model: Path, inputs: dict[str, NDArray[Any]]) -> list[NDArray[Any]] | None:
    try:
        if runtime == "ort":
            import onnxruntime

            onnxruntime.set_default_logger_severity(4)
            return list(onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs))
        import openvino

        compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        ports = [port.get_names() & inputs.keys() for port in compiled.inputs]
        fed = [inputs[min(names)] if names else list(inputs.values())[i] for i, names in enumerate(ports)]
        return list(compiled(fed).to_tuple())
    except Exception:
        return None


def peak(tensor: NDArray[Any]) -> float:
    return float(np.abs(tensor[np.isfinite(tensor)]).max(initial=0)) if tensor.dtype.kind == "f" else 0


def is_right(got: list[NDArray[Any]], expected: list[NDArray[Any]], share_of_peak: float = 0) -> bool:
    return all(
        a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-7 + share_of_peak * peak(b), equal_nan=True)
        for a, b in zip(got, expected, strict=True)
    )


def is_random(node: onnx.NodeProto) -> bool:
    """The expected outputs of such a case hold one generator's draws."""
    may_train = node.op_type == "Dropout" and len(node.input) == 3
    return may_train or bool(node.op_type.startswith(("Random", "Bernoulli", "Multinomial")))


def differ_legally(model: Path, got: dict[str, NDArray[Any]], expected: dict[str, NDArray[Any]]) -> bool:
    """Whether whydiff, given both, finds that they differ only where the specification leaves the answer open."""
    with tempfile.TemporaryDirectory() as scratch:
        sides = Path(scratch, "got.npz"), Path(scratch, "expected.npz")
        for file, tensors in zip(sides, (got, expected), strict=True):
            np.savez(file, allow_pickle=False, **tensors)
        report = whydiff("compare", *sides, "--model", model)
    return any("readings" in finding.get("evidence", {}) for finding in report.get("findings", []))


def classify(runtime: str, case: Path) -> str:
    graph = onnx.load(case / "model.onnx").graph
    inputs, expected = read_tensors(case, "input", graph.input), read_tensors(case, "output", graph.output)
    if inputs is None or expected is None:
        return "left out: other types"
    got = run_natively(runtime, case / "model.onnx", inputs)
    if got is None:
        return "left out: the runtime refuses"
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(Path(scratch, "inputs.npz"), allow_pickle=False, **inputs)
        given = ["--input", Path(scratch, "inputs.npz")] if inputs else []
        report = whydiff("run", case / "model.onnx", "--target", SPECS[runtime], *given)
    if report["verdict"] == "inconclusive":
        return "inconclusive"
    if is_right(got, list(expected.values())):
        return "right, passed" if report["verdict"] == "pass" else "false alarm"
    if report["verdict"] == "fail":
        return "wrong, caught"
    if is_right(got, list(expected.values()), ROUNDING):
        return "off only by rounding, passed"
    if any(map(is_random, graph.node)):
        return "other random draws, passed"
    if differ_legally(case / "model.onnx", inputs | dict(zip(expected, got, strict=True)), inputs | expected):
        return "another legal answer, passed"
    return "wrong, missed"


def tally(classify: Callable[[Path], str], only: str, crasher: str) -> None:
    """Prints how many cases have each outcome. They run in another process, since `crasher` may crash."""
    results = defaultdict(list)
    pool = ProcessPoolExecutor(1)
    for case in sorted(CASES.glob(only)):
        try:
            outcome = pool.submit(classify, case).result()
        except BrokenProcessPool:
            outcome, pool = f"left out: {crasher} crashes", ProcessPoolExecutor(1)
        results[outcome].append(case.name.removeprefix("test_"))
    for outcome, names in sorted(results.items()):
        quiet = outcome.startswith(("right", "left out"))
        print(f"{outcome}: {len(names)}" + ("" if quiet else f" ({' '.join(names)})"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=SPECS)
    parser.add_argument("--only", default="*", help="a pattern for the cases' names")
    options = parser.parse_args()
    tally(partial(classify, options.runtime), options.only, "the runtime")


if __name__ == "__main__":
    main()
