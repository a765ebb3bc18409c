"""The build for Arm Linux, under QEMU with glibc 2.28."""

import os
import shutil

import numpy as np
import pytest
from graph_builder import GraphBuilder
from port_suite import BUG, PORTS, USE_PACKAGE, built, check, cpp_tests, run_command_tests, script
from stacks.installs import ARM_CORE, ARM_CPUINFO
from support import causes, error, report

PORT = PORTS / "aarch64"
TAG = "manylinux_2_28_aarch64"
ORT = f"ort,lib={PORT}/packages"
INPUTS = ["--input", BUG / "inputs.npz"]


def emulator(root, system):
    """The command that runs a program on an Arm core that computes in f16."""
    for name in ("lib", "lib64"):
        (root / name).symlink_to(PORT / system / "aarch64-conda-linux-gnu/sysroot/lib64")
    # Debian 12's QEMU shows the host's file, on which ONNX Runtime crashes, unless the guest's root has its own.
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text("".join(ARM_CPUINFO.format(number=core) for core in range(os.cpu_count())))
    cpp_library = next(PORT.glob("toolchain/lib/gcc/*/*/libstdc++.so.6")).parent
    return f"qemu-aarch64 -cpu {ARM_CORE} -L {root} -E LD_LIBRARY_PATH={cpp_library}"


@pytest.fixture
def qemu(tmp_path_factory):
    return emulator(tmp_path_factory.mktemp("root"), "toolchain")


@pytest.fixture
def newer_qemu(tmp_path_factory):
    """OpenVINO's wheel needs glibc 2.35."""
    return emulator(tmp_path_factory.mktemp("root"), "newer")


@pytest.fixture
def board(qemu):
    return f"via={qemu},workers={PORT}/check/libexec/whydiff"


def emulate_workers(prefix, qemu):
    """An emulated program starts others as the host's, so each is put behind a script."""
    for worker in list((prefix / "libexec/whydiff").glob("*-worker")):
        script(worker, f"exec {qemu} {worker.rename(worker.with_name(f'arm-{worker.name}'))}")


@pytest.mark.smoke
def test_a_fault_of_the_arm_runtime_is_found_from_the_desk(board):
    result = report("run", BUG / "model.onnx", *INPUTS, "--target", f"{ORT},{board}")
    assert (causes(result), "aarch64" in result["target"]["library"]) == (["graph-rewrite"], True)


@pytest.mark.smoke
def test_a_worker_of_another_architecture_is_said_to_be(qemu):
    message = error("run", BUG / "model.onnx", "--target", f"{ORT},via={qemu}")
    assert "built for the device" in message


def test_true_f16_is_told_from_a_fault(tmp_path, newer_qemu):
    rng = np.random.default_rng(0)
    graph = GraphBuilder()
    x = graph.input("x", [16, 256], np.float16)
    for _ in range(4):
        x = graph.node("Relu", graph.node("MatMul", x, graph.weight(rng.normal(size=(256, 256)) / 12, np.float16)))
    spec = f"openvino,lib={PORT}/packages,via={newer_qemu},workers={PORT}/check/libexec/whydiff"
    result = report("run", graph.save(tmp_path / "m.onnx", x), "--target", spec)
    assert (result["verdict"], result["target"]["arithmetic"]["accumulator"]) == ("pass", "f16")


def test_soak_runs_there(board):
    result = report("soak", BUG / "model.onnx", "--target", f"{ORT},opt=none,{board}", "--iterations", 50)
    assert result["verdict"] == "pass"


@pytest.mark.parametrize("program", cpp_tests("aarch64"), ids=lambda path: path.stem)
def test_cpp(tmp_path, newer_qemu, program):
    shutil.copytree(PORT / "check/libexec", tmp_path / "libexec")
    emulate_workers(tmp_path, newer_qemu)
    (tmp_path / "tests").mkdir()
    env = {**os.environ, "RC_PARAMS": "seed=1", "PYTHONPATH": str(PORT / "packages")}
    check(*newer_qemu.split(), shutil.copy(program, tmp_path / "tests"), "--gtest_brief=1", env=env)


def test_the_wheel_installs_and_runs(tmp_path, qemu):
    python = [*qemu.split(), PORT / "python/bin/python3"]
    check(*python, "-m", "pip", "install", "--no-index", "--no-compile", "--prefix", tmp_path, built(f"*-{TAG}.whl"))
    emulate_workers(tmp_path, qemu)
    env = {**os.environ, "PYTHONPATH": str(next(tmp_path.glob("lib/*/site-packages")))}
    assert check(*python, "-c", USE_PACKAGE, BUG / "model.onnx", INPUTS[1], ORT, env=env) == "graph-rewrite\n"


def test_the_commands(tmp_path, qemu):
    shutil.unpack_archive(built(f"*-{TAG}.tar.gz"), tmp_path)
    prefix = next(tmp_path.iterdir())
    emulate_workers(prefix, qemu)
    program = script(tmp_path / "shim/whydiff", f"PYTHONPATH={PORT}/packages exec {qemu} {prefix}/bin/whydiff")
    # These use only `exact`, the metrics and ONNX Runtime, and expect no bug of its x86 kernels.
    run_command_tests(program, "test_metrics.py", "test_emulate.py")
