"""`doctor` on the layers above OpenCL."""

import sys
from pathlib import Path

import onnxruntime
import openvino
import pytest
from drivers import POCL, build, doctor, faulty, layer, vendors
from support import ROOT, causes, root

LISTING = "echo '[opencl:cpu][opencl:0] Acme OpenCL, Acme CPU OpenCL 3.0 [1.0]'"


@pytest.fixture
def env(tmp_path):
    return {**vendors(tmp_path, good=build(tmp_path / "libgood.so")), "LD_LIBRARY_PATH": str(tmp_path)}


def install_sycl_ls(tmp_path, script):
    (tmp_path / "bin/sycl-ls").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bin/sycl-ls").chmod(0o755)


def statuses(result, name):
    return {device["name"]: device["status"] for device in layer(result, name)["devices"]}


def test_a_healthy_machine(tmp_path):
    result = doctor({**vendors(tmp_path, pocl=POCL), "VIRTUAL_ENV": sys.prefix})
    assert (result["verdict"], causes(result)) == ("pass", ["consistent"])
    assert "lowest_broken_layer" not in result
    assert layer(result, "Level Zero")["library"].endswith("libze_loader.so.1")
    assert layer(result, "SYCL")["status"] == "not-installed"
    assert statuses(result, "oneDNN") == {"CPU": "works", "GPU": "idle"}
    assert statuses(result, "OpenVINO") == {"CPU": "works"}
    assert statuses(result, "ONNX Runtime")["CPU"] == "works"
    assert layer(result, "ONNX Runtime")["version"] == onnxruntime.__version__
    assert openvino.__version__.startswith(layer(result, "OpenVINO")["version"])


@pytest.mark.parametrize(
    ("script", "cause", "words"),
    [
        (LISTING, "consistent", ""),
        ("exit 0", "silent-exit", "status 0"),
        ("echo; exit 1", "silent-exit", "status 1"),
        (f"{LISTING}; kill -SEGV $$", "crash", "SIGSEGV"),
        ("echo 'Native API returns: -999 (Unknown OpenCL error code)' >&2; exit 1", "runtime-error", "-999"),
        (f"{LISTING}; echo 'SYCL Exception encountered: no'", "runtime-error", "SYCL Exception"),
        ("echo 'No platforms found - run with --verbose'", "no-device", "No platforms"),
        ("exec /usr/bin/yes", "hang", "3 s"),
    ],
)
def test_sycl_ls(tmp_path, env, script, cause, words):
    install_sycl_ls(tmp_path, script)
    result = doctor(env, *(["--timeout", 3] if cause == "hang" else []))
    assert (causes(result), result.get("lowest_broken_layer")) == ([cause], "SYCL" if words else None)
    assert words in str(root(result)["evidence"])


@pytest.mark.parametrize(
    ("init", "cause", "words"),
    [
        ("return ZE_RESULT_ERROR_UNKNOWN", "runtime-error", "zeInit returned ZE_RESULT_ERROR_UNKNOWN (0x7ffffffe)"),
        ("raise(SIGSEGV)", "crash", "SIGSEGV"),
        ("_exit(0)", "silent-exit", "status 0"),
    ],
)
def test_level_zero_lies_below_sycl(tmp_path, env, init, cause, words):
    build(tmp_path / "libze_loader.so.1", "level_zero.c", INIT=init)
    install_sycl_ls(tmp_path, "exit 0")
    result = doctor(env)
    assert (causes(result), result["lowest_broken_layer"]) == ([cause, "silent-exit"], "Level Zero")
    assert root(result)["evidence"]["step"] == "initialise"
    assert words in root(result)["evidence"]["error"]


def test_a_damaged_library_that_shadows_a_sound_one(tmp_path, env):
    (tmp_path / "libze_loader.so.1").write_text("a download that failed\n")
    result = doctor(env)
    assert (causes(result), root(result)["evidence"]["library"]) == (["runtime-error"], f"{tmp_path}/libze_loader.so.1")


def test_level_zero_lists_its_devices(tmp_path, env):
    build(tmp_path / "libze_loader.so.1", "level_zero.c", INIT="return ZE_RESULT_SUCCESS")
    result = doctor(env)
    assert (causes(result), list(statuses(result, "Level Zero"))) == (["consistent"], ["Paper GPU"])


def test_a_level_zero_driver_that_its_loader_skips(tmp_path, env):
    needed = build(tmp_path / "libigc.so.9", "opencl.c", "-Wl,-soname,libigc.so.9")
    build(tmp_path / "libze_intel_gpu.so.1", "opencl.c", "-Wl,--no-as-needed", needed)
    needed.unlink()
    result = doctor(env)
    assert (causes(result), result["lowest_broken_layer"]) == (["driver-unloadable"], "Level Zero")
    assert root(result)["evidence"]["dependency"] == "libigc.so.9"


@pytest.mark.parametrize(
    ("execute", "cause"), [("return 5", "runtime-error"), ("return 0", "wrong-result"), ("raise(SIGILL)", "crash")]
)
def test_onednn(tmp_path, env, execute, cause):
    build(tmp_path / "libdnnl.so.3", "onednn.c", "-Wl,--no-as-needed", "-ldnnl", EXECUTE=execute)
    result = doctor(env)
    assert (causes(result), result["lowest_broken_layer"]) == ([cause], "oneDNN")
    assert statuses(result, "oneDNN") == {"CPU": "broken", "GPU": "idle"}


def test_a_model_runtime_that_crashes_or_cannot_load(tmp_path, env):
    (tmp_path / "libonnxruntime.so").symlink_to(ROOT / "build/dev/tests/fakes/libfaulty_onnxruntime.so")
    (tmp_path / "libopenvino_c.so").write_text("a download that failed\n")
    real = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
    result = doctor({**env, "FAULT": "crash", "REAL_ONNXRUNTIME": str(real)})
    assert (causes(result), result["lowest_broken_layer"]) == (["runtime-error", "crash"], "OpenVINO")
    assert result["findings"][1]["evidence"]["step"] == "run a tiny model"


def test_a_crashing_driver_is_not_blamed_on_the_layers_that_load_it(tmp_path):
    bad = faulty(tmp_path / "libbad.so", "clIcdGetPlatformIDsKHR", "raise(SIGSEGV)")
    result = doctor({**vendors(tmp_path, bad=bad, pocl=POCL), "VIRTUAL_ENV": sys.prefix})
    assert (causes(result), result["lowest_broken_layer"]) == (["crash"], "OpenCL")
    assert [layer(result, name)["status"] for name in ("ICD loader", "oneDNN", "OpenVINO")] == ["works"] * 3
