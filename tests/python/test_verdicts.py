"""Each folder of `tests/data/verdicts` holds a command and its model-labelled answer, most after a public report."""

import json
import shutil

import numpy as np
import onnxruntime
import openvino
import pytest
from support import ROOT, report, root

CASES = ROOT / "tests/data/verdicts"


def runtime_is_right(folder, command):
    """Which kernel runs depends on the processor, and not all of them have the bug."""
    target = command[command.index("--target") + 1] if "--target" in command else ""
    if not target.startswith(("ort", "openvino")) or not (folder / "expected.npz").exists():
        return False
    model, feed, expected = (
        folder / "model.onnx",
        dict(np.load(folder / "inputs.npz")),
        np.load(folder / "expected.npz"),
    )
    if target.startswith("ort"):
        got = dict(zip(expected, onnxruntime.InferenceSession(model).run(list(expected), feed), strict=True))
    else:
        got = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feed)
    return all(
        got[name].shape == due.shape and np.allclose(got[name], due, rtol=1e-5, atol=1e-7)
        for name, due in expected.items()
    )


@pytest.mark.parametrize("name", sorted(folder.name for folder in CASES.iterdir()))
def test_the_answer_is_the_labelled_one(tmp_path, name):
    folder = shutil.copytree(CASES / name, tmp_path / name)
    case = json.loads((folder / "case.json").read_text())
    result = report(*case["command"], cwd=folder)
    if result["verdict"] == "pass" and "pass" not in case["verdicts"]:
        assert runtime_is_right(folder, case["command"])
        return
    finding, text = root(result), json.dumps(result).lower()
    assert result["verdict"] in case["verdicts"]
    assert finding["cause"] in case.get("causes", [finding["cause"]])
    for key in case.keys() & {"nodes", "passes"}:
        assert any(wanted in got for wanted in case[key] for got in finding[key])
    assert case.get("tensor", "") in finding.get("tensor", "")
    assert result["target"].get("precision") not in case.get("not_precision", [])
    assert [word for word in case.get("says", []) if word.lower() not in text] == []
    assert [word for word in case.get("never_says", []) if word.lower() in text] == []
