"""Holds the whole text of a few reports. Other tests assert facts. REWRITE_WORDING=1 rewrites the snapshots."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from graph_builder import GraphBuilder
from onnxruntime.quantization import quantize_static
from support import ROOT, call, dump, save_dump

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


@pytest.fixture
def product(tmp_path):
    graph = GraphBuilder()
    weights = graph.weight(np.random.default_rng(0).normal(size=(64, 64)))
    dense = graph.node("MatMul", graph.input("x", X.shape), weights, out="dense")
    return graph.save(tmp_path / "model.onnx", graph.node("Abs", dense, out="y"))


def test_a_stated_precision_is_not_passed_off_as_seen(product):
    text = call("run", product, "--precision", "f16").stdout
    assert text.startswith("PASS  ort (judged as f16)") and "stores f16" not in text
    assert "judged as" not in call("run", product, "--target", "emulate:f16", "--precision", "f16").stdout


def test_a_quantized_run_is_not_headed_as_f32(product):
    rows = iter([{"x": X / 64}])
    quantize_static(product, product.with_name("int8.onnx"), SimpleNamespace(get_next=lambda: next(rows, None)))
    assert "on ort (int8)" in call("run", product, "--target-model", product.with_name("int8.onnx")).stdout


def test_a_device_that_ran_nothing_has_no_arithmetic_of_its_own(product):
    text = call("run", product, "--target", "openvino:AUTO:NPU,CPU").stdout
    assert text.count(" stores ") == 1, text


def test_an_inner_tensor_is_not_called_the_output(tmp_path, product):
    tensors = dump(product, tmp_path / "cpu", "ort")
    save_dump(tmp_path / "npu", {"x": tensors["x"], "dense": tensors["dense"] * 2})
    text = call("compare", tmp_path / "cpu", tmp_path / "npu", "--model", product).stdout
    assert text.splitlines()[0].endswith('on inner tensor "dense"')


def test_one_tensor_that_differs_by_nan(tmp_path):
    np.save(tmp_path / "a.npy", X)
    np.save(tmp_path / "b.npy", np.where(X > 120, np.nan, X))
    text = call("compare", "a.npy", "b.npy", "--verbose", cwd=tmp_path).stdout
    assert "this operator" not in text and "1.000000" not in text
