"""exact against known right values, and against ONNX Runtime and onnx.reference on random cases.

EXACT_TRIALS sets the number of cases for each kind of operator.
"""

import json
import os
import shutil
import subprocess
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest
from exact_cases import GENERATORS, Array, Case, Draw
from onnx.reference import ReferenceEvaluator

TRIALS = int(os.environ.get("EXACT_TRIALS", "25"))
RUNTIME_BUGS = Path(__file__).parents[1] / "data" / "runtime-bugs"


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A copy of whydiff away from its workers, so that ONNX Runtime cannot stand in for exact."""
    installed = shutil.which("whydiff")
    assert installed, "whydiff is not on PATH"
    return Path(shutil.copy(installed, tmp_path_factory.mktemp("bin")))


def on_exact(program: Path, folder: Path, dump: Path) -> dict[str, Array] | None:
    """Every tensor of the folder's model, or nothing if exact refuses it."""
    command = [str(program), "dump", "model.onnx", "--on", "exact", "--input", "inputs.npz", "-o", str(dump)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if "cannot stand in" in " ".join(result.stderr.split()):
        return None
    assert result.returncode == 0, result.stderr
    entries = json.loads((dump / "whydiff-dump.json").read_text())["tensors"]
    return {entry["name"]: np.load(dump / entry["file"]) for entry in entries}


def on_onnxruntime(case: Case) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(case.model().SerializeToString(), options).run(None, case.feeds())


def on_reference(case: Case) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(case.model()).run(None, case.feeds())


def agrees(peer: Callable[[Case], Any], case: Case, outputs: list[Array]) -> bool:
    try:
        expected = [np.asarray(output) for output in peer(case)]
    except Exception:  # Neither peer has a type of its own for a case that it cannot run.
        return False
    return len(expected) == len(outputs) and all(
        got.shape == wanted.shape
        and (np.allclose(got, wanted, 1e-4, 1e-4) if wanted.dtype.kind == "f" else np.array_equal(got, wanted))
        for got, wanted in zip(outputs, expected, strict=True)
    )


@pytest.mark.parametrize("generate", GENERATORS)
def test_agrees_with_a_peer(generate: Callable[[Draw], Case], program: Path, tmp_path: Path) -> None:
    """Each peer is wrong somewhere, so one is enough."""
    confirmed = 0
    for seed in range(TRIALS):
        case = generate(Draw(seed))
        onnx.save(case.model(), tmp_path / "model.onnx")
        np.savez(tmp_path / "inputs.npz", **case.feeds())
        tensors = on_exact(program, tmp_path, tmp_path / f"dump{seed}")
        if tensors is None:
            continue
        outputs = [tensors[f"y{i}"] for i in range(case.output_count)]
        assert agrees(on_onnxruntime, case, outputs) or agrees(on_reference, case, outputs), f"seed {seed}: {case}"
        confirmed += 1
    assert confirmed >= 0.7 * TRIALS


@pytest.mark.parametrize("name", sorted(folder.name for folder in RUNTIME_BUGS.iterdir() if folder.is_dir()))
def test_is_right_where_runtimes_were_wrong(name: str, program: Path, tmp_path: Path) -> None:
    tensors = on_exact(program, RUNTIME_BUGS / name, tmp_path / "dump")
    assert tensors is not None
    for output, expected in np.load(RUNTIME_BUGS / name / "expected.npz").items():
        assert tensors[output].shape == expected.shape
        if expected.dtype.kind == "f":
            rounding = 2 * float(np.finfo(expected.dtype).eps)
            np.testing.assert_allclose(tensors[output], expected, rtol=rounding, atol=rounding)
        else:
            np.testing.assert_array_equal(tensors[output], expected)
