"""The wheel and the archive for x86-64 Linux."""

import shutil
import zipfile
from pathlib import Path

import onnxruntime
import pytest
from port_suite import BUG, PORTS, ROOT, USE_PACKAGE, built, check, run_command_tests, script
from support import causes, report

TAG = "manylinux_2_28_x86_64"
ORT = f"ort,lib={Path(onnxruntime.__file__).parent}"
FAULT = ["run", BUG / "model.onnx", "--input", BUG / "inputs.npz", "--target", ORT]


@pytest.fixture
def unpacked(tmp_path):
    shutil.unpack_archive(built(f"*-{TAG}.tar.gz"), tmp_path / "archive")
    return next((tmp_path / "archive").iterdir())


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_the_one_wheel_serves_each_python(tmp_path, version):
    # There is no compiler on this PATH.
    bare = {"cwd": "/", "env": {"PATH": str(tmp_path / "bin")}}
    check(PORTS / f"x86_64/python{version}/bin/python3", "-m", "venv", tmp_path)
    check(tmp_path / "bin/pip", "install", "--no-index", built(f"*-{TAG}.whl"), **bare)
    assert causes(report(*FAULT, **bare)) == ["graph-rewrite"]
    arguments = [BUG / "model.onnx", BUG / "inputs.npz", ORT]
    assert check(tmp_path / "bin/python", "-c", USE_PACKAGE, *arguments, **bare) == "graph-rewrite\n"


def test_the_wheel_needs_no_more_than_its_tag_says():
    verdict = " ".join(check("auditwheel", "show", built(f"*-{TAG}.whl")).split())
    assert any(f'platform tag: "manylinux_2_{minor}_x86_64"' in verdict for minor in range(17, 29)), verdict


def test_the_archive_runs_on_glibc_2_28(unpacked):
    sysroot = next((PORTS / "x86_64/toolchain").glob("*/sysroot/lib64"))
    start = f"{sysroot}/ld-linux-x86-64.so.2 --library-path {sysroot}:{PORTS}/x86_64/toolchain/lib"
    assert "2.28" in check(*start.split(), sysroot / "libc.so.6")
    program = script(unpacked / "old/whydiff", f"exec {start} {unpacked}/bin/whydiff")
    result = report("run", BUG / "model.onnx", "--target", "emulate:f16", env={"PATH": str(program.parent)})
    assert result["verdict"] == "pass"
    for worker in (unpacked / "libexec/whydiff").glob("*-worker"):
        check(*start.split(), worker, "--version")


def test_every_listed_package_has_its_notice(unpacked):
    rows = [
        line.split("|")[-2].strip(" `")
        for line in (ROOT / "THIRD_PARTY.md").read_text().splitlines()
        if line.endswith("` |")
    ]
    for names in (zipfile.ZipFile(built(f"*-{TAG}.whl")).namelist(), (unpacked / "licenses").rglob("*")):
        assert {"LICENSE", "THIRD_PARTY.md", *(f"{package}.txt" for package in rows)} <= {
            Path(name).name for name in names
        }


def test_the_commands(unpacked):
    files = ["verdicts", "runtime_bugs", "formats", "input_files"]
    run_command_tests(unpacked / "bin/whydiff", *(f"test_{name}.py" for name in files))
