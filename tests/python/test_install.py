"""The ways in which users install whydiff."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
from support import ROOT, causes, report


def check(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def cached(variable):
    """What the development build found."""
    cache = (ROOT / "build/dev/CMakeCache.txt").read_text()
    return next(line for line in cache.splitlines() if line.startswith(f"{variable}:")).split("=")[1]


def test_pip_install_gives_a_program_that_finds_its_runtime(tmp_path, tiny_model):
    venv = tmp_path / "venv"
    check(sys.executable, "-m", "venv", venv)
    # Its header needs no network. Its compiler, and a build folder as deep, let ccache reuse its objects.
    env = {**os.environ, "CXX": cached("CMAKE_CXX_COMPILER")}
    settings = [
        "--config-settings",
        f"build-dir={ROOT}/build/wheel",
        "--config-settings",
        f"cmake.define.ONNXRUNTIME_ROOT={cached('ONNXRUNTIME_INCLUDE_DIR')}",
    ]
    check(
        venv / "bin/pip",
        "install",
        "--no-index",
        "--find-links",
        ROOT / "build/runtimes/wheels",
        *settings,
        ROOT,
        env=env,
    )
    (next(venv.glob("lib/*/site-packages")) / "onnxruntime").symlink_to(Path(onnxruntime.__file__).parent)
    shutil.rmtree(ROOT / "build/wheel")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/whydiff").symlink_to(venv / "bin/whydiff")
    assert causes(report("run", tiny_model, cwd="/", env={"PATH": str(tmp_path / "links")})) == ["consistent"]


def test_cmake_install_can_be_moved(tmp_path, tiny_model):
    check("cmake", "--install", ROOT / "build/dev", "--prefix", tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    spec = f"ort,lib={Path(onnxruntime.__file__).parent}"
    assert causes(report("run", tiny_model, "--target", spec, env={"PATH": str(moved / "bin")})) == ["consistent"]


@pytest.mark.parametrize(("hidden", "package"), [("fmt", "libfmt-dev"), ("Protobuf", "libprotobuf-dev")])
def test_a_missing_package_prints_the_line_that_installs_it(tmp_path, hidden, package):
    command = ["cmake", "-S", ROOT, "-B", tmp_path, f"-DCMAKE_DISABLE_FIND_PACKAGE_{hidden}=ON"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env={"PATH": os.environ["PATH"]})
    line = next(line for line in done.stderr.splitlines() if "sudo apt-get install" in line)
    assert (done.returncode, package in line.split()) == (1, True)
