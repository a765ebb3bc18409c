"""The ways in which users install whydiff."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
from manual import blocks
from support import ROOT, causes, report


def check(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cached(variable):
    """What the development build found."""
    cache = (ROOT / "build/dev/CMakeCache.txt").read_text()
    return next(line for line in cache.splitlines() if line.startswith(f"{variable}:")).split("=")[1]


def wheel_from_git(folder):
    """pip builds this same wheel when it installs from a git URL."""
    repository = folder / "repository"
    shutil.copytree(ROOT, repository, ignore=lambda at, _: [".git", ".venv", "build"] if Path(at) == ROOT else [])
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        check(*git, *arguments)
    # With the same compiler and a build folder as deep, ccache reuses the development build's objects.
    env = {**os.environ, "CXX": cached("CMAKE_CXX_COMPILER"), "TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder)}
    check(
        *[sys.executable, "-m", "pip", "wheel", "--no-index", "--find-links", ROOT / "build/runtimes/wheels"],
        *["--config-settings", "build-dir=build/wheel", "--wheel-dir", folder / "plain"],
        *["--config-settings", f"cmake.define.ONNXRUNTIME_ROOT={cached('ONNXRUNTIME_INCLUDE_DIR')}"],
        f"git+{repository.as_uri()}",
        env=env,
    )
    return next((folder / "plain").glob("*.whl"))


def install_and_use(wheel, venv, model):
    """In a fresh environment, outside the checkout, with nothing activated."""
    check(sys.executable, "-m", "venv", venv)
    check(venv / "bin/pip", "install", "--no-index", wheel)
    packages = next(venv.glob("lib/*/site-packages"))
    (packages / "onnxruntime").symlink_to(Path(onnxruntime.__file__).parent)
    (venv / "links").mkdir()
    (venv / "links/whydiff").symlink_to(venv / "bin/whydiff")
    outside = {"cwd": "/", "env": {"PATH": str(venv / "links")}}
    result = report("run", model, **outside)
    assert (causes(result), len(result["tensors"])) == (["consistent"], 4)
    script = "import sys, whydiff; print(whydiff.run(sys.argv[1]).verdict, whydiff.__file__)"
    assert check(venv / "bin/python", "-c", script, model, **outside).split() == [
        "pass",
        f"{packages}/whydiff/__init__.py",
    ]
    return packages


def test_a_git_url_gives_a_wheel_for_every_python_that_runs_the_main_job(tmp_path, tiny_model):
    wheel = wheel_from_git(tmp_path)
    assert "-py3-none-" in wheel.name
    installed = {path.name for path in install_and_use(wheel, tmp_path / "venv", tiny_model).rglob("*")}
    assert {"py.typed", "LICENSE", "libcsv3.txt"} <= installed


def test_a_moved_prefix_serves_the_program_and_the_manuals_cpp_project(tmp_path, tiny_model):
    check("cmake", "--install", ROOT / "build/dev", "--prefix", tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    spec, env = f"ort,lib={Path(onnxruntime.__file__).parent}", {"PATH": str(moved / "bin")}
    assert causes(report("run", tiny_model, "--target", spec, env=env)) == ["consistent"]

    project = tmp_path / "project"
    project.mkdir()
    (project / "CMakeLists.txt").write_text(blocks("docs/cpp.md", "cmake")[0])
    (project / "main.cpp").write_text(blocks("docs/cpp.md", "cpp")[0])
    flags = "-DCMAKE_CXX_FLAGS=-std=c++17 -Wall -Wextra -pedantic -Werror"
    check("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={moved}", flags)
    check("cmake", "--build", project / "build")
    assert check(project / "build/app", cwd=project, env={}) == blocks("docs/cpp.md", "text")[0]
    assert causes(report("compare", "host", "host", cwd=project, env=env)) == ["consistent"]
    exported = check("nm", "--dynamic", "--defined-only", "--demangle", moved / "lib/libwhydiff.so")
    assert re.findall(r" T (?!whydiff::v1::).*", exported) == []


@pytest.mark.parametrize(("hidden", "package"), [("fmt", "libfmt-dev"), ("Protobuf", "libprotobuf-dev")])
def test_a_missing_package_prints_the_line_that_installs_it(tmp_path, hidden, package):
    command = ["cmake", "-S", ROOT, "-B", tmp_path, f"-DCMAKE_DISABLE_FIND_PACKAGE_{hidden}=ON"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env={"PATH": os.environ["PATH"]})
    line = next(line for line in done.stderr.splitlines() if "sudo apt-get install" in line)
    assert (done.returncode, package in line.split()) == (1, True)
