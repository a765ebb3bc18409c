"""A device that takes only static shapes gets those of the inputs. Any other gets the model as it is."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import openvino
import pytest
from graph_builder import GraphBuilder
from support import ROOT, call, causes, error, load_dump, report, save_inputs

PACKAGES = ROOT / "build/runtimes/webgpu"


@pytest.fixture
def model(tmp_path):
    """One open axis has a name, and one has none. The weights are in a file of their own."""
    graph = GraphBuilder()
    product = graph.node("MatMul", graph.input("x", ["batch", None, 4]), graph.weight(np.eye(4) / 2), out="product")
    total = graph.node("Add", graph.node("Tanh", product, out="bent"), graph.input("bias", [4]), out="total")
    rows = graph.node("Slice", graph.node("Shape", product), graph.weight([0], "i8"), graph.weight([2], "i8"))
    sizes = graph.node("Mul", graph.node("Concat", rows, graph.weight([2, 2], "i8"), axis=0), graph.weight(1, "i8"))
    squares = graph.node("Reshape", graph.node("Neg", total), graph.node("Abs", sizes), out="squares")
    proto = graph.model(graph.node("Neg", squares, out="y"))
    proto.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None] * 4))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=60)
    return tmp_path / "m.onnx"


@pytest.fixture
def samples(tmp_path, rng):
    (tmp_path / "samples").mkdir()
    for number, shape in enumerate([(1, 3, 4), (2, 5, 4), (1, 3, 4)]):
        save_inputs(tmp_path / f"samples/{number}.npz", x=rng.random(shape, "f4"), bias=rng.random(4, "f4"))
    return tmp_path / "samples"


@pytest.fixture
def npu(faulty):
    def with_fault(fault="", open_shapes="leave"):
        spec, env = faulty(fault)
        return spec.replace("ort", "ort:azure", 1), {**env, "STATIC_ONLY": open_shapes}

    return with_fault


@pytest.mark.parametrize("open_shapes", ["leave", "refuse"])
@pytest.mark.parametrize("command", [["run"], ["soak", "--iterations", 40]], ids=["run", "soak"])
def test_samples_of_several_sizes_run_on_the_device(model, samples, npu, command, open_shapes):
    spec, env = npu(open_shapes=open_shapes)
    result = report(*command, model, "--input", samples, "--target", spec, env=env)
    assert (causes(result), result["target"]["device"]) == (["consistent"], "Azure")
    assert result["target"]["bound_inputs"] == ["x"]


def test_the_cuts_of_an_excerpt_are_bound_too(tmp_path, model, npu):
    spec, env = npu(open_shapes="refuse")
    small = ["--shape", "x=2x16384x4", "--memory", 4]
    done = call("dump", model, "--on", spec, "-o", tmp_path / "d", *small, env=env)
    assert (done.returncode, "static shapes" in done.stdout) == (0, True), done.stderr
    assert load_dump(tmp_path / "d").keys() >= {"product", "bent", "total", "squares"}


@pytest.mark.parametrize("command", [["run"], ["soak", "--iterations", 40]], ids=["run", "soak"])
def test_the_model_stays_on_the_device_with_the_optimiser_off(model, samples, npu, command):
    """Or a search would take the CPU's right answer for a cure."""
    spec, env = npu()
    result = report(*command, model, "--input", samples, "--target", f"{spec},opt=none", env=env)
    assert (causes(result), result["target"]["device"]) == (["consistent"], "Azure")


def test_sizes_that_depend_on_values_are_not_kept_for_the_next_sample(tmp_path, npu):
    graph = GraphBuilder()
    x = graph.input("x", ["n"])
    count = graph.node("Size", graph.node("Compress", x, graph.node("Greater", x, graph.weight(0))))
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", x, graph.node("Cast", count, to=1), out="y"))
    (tmp_path / "samples").mkdir()
    for number, values in enumerate([[1, -2, 3], [4, 5, 6]]):
        save_inputs(tmp_path / f"samples/{number}.npz", x=np.float32(values))
    spec, env = npu()
    arguments = [model, "--input", tmp_path / "samples", "--target", f"{spec},opt=none"]
    assert report("run", *arguments, env=env)["samples"]["failed"] == 0
    assert "opt=none" in error("soak", *arguments, env=env)


def test_a_reproducer_has_static_shapes(tmp_path, model, npu):
    spec, env = npu("crash")
    assert report("run", model, "--target", spec, "--repro", tmp_path / "r", env=env)["reproducer"]["reproduced"]
    inputs = onnx.load(tmp_path / "r/model.onnx").graph.input
    assert inputs and all(axis.dim_value > 0 for each in inputs for axis in each.type.tensor_type.shape.dim)


def test_an_invalid_model_is_still_refused(tmp_path, npu):
    graph = GraphBuilder()
    invalid = graph.save(tmp_path / "m.onnx", graph.node("Frobnicate", graph.input("x", ["n"]), domain="nowhere"))
    spec, env = npu()
    assert "loading" in error("dump", invalid, "--on", spec, "-o", tmp_path / "d", env=env)


@pytest.mark.parametrize(("device_type", "bound"), [("GPU", None), ("NPU", ["x"])])
def test_a_device_that_takes_open_shapes_keeps_them_unless_it_is_an_npu(
    tmp_path, model, faulty, webgpu, device_type, bound
):
    spec = faulty("")[0].replace("ort", "ort:webgpu", 1) + f",plugin={PACKAGES}"
    real = next(PACKAGES.glob("onnxruntime/capi/libonnxruntime.so*"))
    env = {**webgpu[1], "FAULT": "", "REAL_ONNXRUNTIME": str(real), "DEVICE_TYPE": device_type}
    assert report("dump", model, "--on", spec, "-o", tmp_path / "d", env=env)["producer"].get("bound_inputs") == bound


@pytest.mark.parametrize(("device", "suffix"), [("NPU", ".onnx"), ("NPU", ".xml"), ("ACME", ".xml")])
def test_openvino(tmp_path, model, samples, device, suffix):
    real = next(Path(openvino.__file__).parent.glob("libs/libopenvino_c.so*"))
    library = shutil.copy(ROOT / "build/dev/tests/fakes/libstatic_openvino.so", tmp_path)
    subprocess.run(["patchelf", "--add-needed", real, library], check=True)
    openvino.save_model(openvino.Core().read_model(model), model.with_suffix(".xml"), compress_to_fp16=False)
    arguments = [model.with_suffix(suffix), "--input", samples, "--target", f"openvino:{device},lib={library}"]
    result = report("run", *arguments, env={**os.environ, "REAL_OPENVINO": str(real)})
    assert (causes(result), result["target"]["bound_inputs"], result["unchecked"]) == (["consistent"], ["x"], [])
