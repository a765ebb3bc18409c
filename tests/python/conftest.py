import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from graph_builder import GraphBuilder
from support import ROOT


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def tiny_model(tmp_path):
    graph = GraphBuilder()
    before = graph.node("Relu", graph.input("x", [2, 3]), out="before")
    return graph.save(tmp_path / "tiny.onnx", graph.node("Neg", graph.node("Exp", before, out="middle"), out="y"))


@pytest.fixture
def faulty():
    """Gives the SPEC and the environment for ONNX Runtime with a fault put in."""

    def with_fault(fault):
        real = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
        spec = f"ort,lib={ROOT}/build/dev/tests/fakes/libfaulty_onnxruntime.so"
        return spec, {**os.environ, "FAULT": fault, "REAL_ONNXRUNTIME": str(real)}

    return with_fault


@pytest.fixture
def webgpu():
    """Gives the SPEC and the environment for ONNX Runtime's WebGPU plugin on Mesa's software Vulkan."""
    vulkan = ROOT / "build/runtimes/vulkan"
    return f"ort:webgpu,lib={ROOT}/build/runtimes/webgpu", {
        **os.environ,
        "LD_LIBRARY_PATH": str(vulkan / "lib"),
        "VK_DRIVER_FILES": str(next(vulkan.glob("share/vulkan/icd.d/lvp_icd*.json"))),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
    }


@pytest.fixture
def old_openvino():
    prefix = ROOT / "build/runtimes/openvino-2023"
    if not prefix.exists() and not os.environ.get("CI"):
        pytest.skip("OpenVINO 2023 comes from conda-forge: put micromamba on PATH and run ./dev test")
    return f"openvino,lib={prefix}"
