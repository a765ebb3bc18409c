"""Holds the whole text of a few reports. Other tests assert facts. REWRITE_WORDING=1 rewrites the snapshots."""

import os

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import ROOT, call, save_dump

# Every value below is exact in f32, so no machine's rounding shows in the text.
X = (np.arange(256, dtype="f4").reshape(4, 64) * 37 % 251 - 125) * np.float32(1 + 2**-12)
WITH_MODEL = ["--model", "model.onnx"]


def tensors_for(x, large=None):
    half = x * x.dtype.type(0.5)
    large = np.abs(half) * half.dtype.type(2048) if large is None else large
    return {"x": x, "half": half, "size": np.abs(half), "large": large, "y": large * x.dtype.type(2**-10)}


def wrong_operator():
    right = tensors_for(X)
    large = right["large"].copy()
    large[:, :8] = 0
    return right, tensors_for(X, large), WITH_MODEL


def overflow():
    x = X.astype("f2")
    with np.errstate(over="ignore"):
        return tensors_for(x.astype("f4")), tensors_for(x), WITH_MODEL


def agreement():
    return tensors_for(X), tensors_for(X), WITH_MODEL


def input_mismatch():
    return tensors_for(X), tensors_for(X / 128), ["--input-nodes", "x"]


def missing_output():
    target = tensors_for(X)
    del target["y"]
    return tensors_for(X), target, WITH_MODEL


@pytest.mark.parametrize("case", [wrong_operator, overflow, agreement, input_mismatch, missing_output])
def test_the_text_of_a_report(tmp_path, case):
    graph = GraphBuilder()
    size = graph.node("Abs", graph.node("Mul", graph.input("x", X.shape), graph.weight(0.5), out="half"), out="size")
    large = graph.node("Mul", size, graph.weight(2048), out="large")
    graph.save(tmp_path / "model.onnx", graph.node("Mul", large, graph.weight(2**-10), out="y"))
    reference, target, flags = case()
    save_dump(tmp_path / "cpu", reference, "CPU")
    save_dump(tmp_path / "npu", target)
    text = call("compare", "cpu", "npu", *flags, cwd=tmp_path).stdout
    snapshot = ROOT / f"tests/data/wording/{case.__name__}.txt"
    if os.environ.get("REWRITE_WORDING"):
        snapshot.write_text(text)
    assert text == snapshot.read_text()
