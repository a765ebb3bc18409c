"""No command writes onto a file that it reads, or writes for another purpose."""

import json
import os
import py_compile
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
import whydiff
from graph_builder import GraphBuilder
from PIL import Image
from support import ROOT, call, dump, save_inputs

RUNNER = """
import onnxruntime
from vendor import GAIN

def load(path, options):
    with open("calibration.txt") as table:
        table.read()
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs)))
"""
KERNEL = "kernel kernel/case.toml --reference opencl:rusticl --target opencl:rusticl"
RUN = "run m.onnx --target python:runner.py"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    graph = GraphBuilder()
    product = graph.node("MatMul", graph.input("x", [1, 3, 4, 4]), graph.weight(rng.normal(size=(4, 128))), out="h")
    model = graph.model(graph.node("Tanh", product, out="y"))
    for name, weights in (("m.onnx", "weights"), ("twin.onnx", "out.onnx.data")):
        copy = onnx.ModelProto.FromString(model.SerializeToString())
        onnx.save(copy, folder / name, save_as_external_data=True, location=weights)
    (folder / "cut.onnx").write_bytes((folder / "m.onnx").read_bytes()[:-9])
    openvino.save_model(openvino.Core().read_model(folder / "m.onnx"), folder / "ir.xml")

    (folder / "runner.py").write_text(RUNNER)
    (folder / "vendor.py").write_text("GAIN = 1\n")
    py_compile.compile(folder / "vendor.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    (folder / "calibration.txt").write_text("1.0\n")
    (folder / "python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (folder / "python").chmod(0o755)

    x = rng.normal(size=(1, 3, 4, 4)).astype("f4")
    for name in ("samples", "images", "lib"):
        (folder / name).mkdir()
    for name in ("a", "b"):
        save_inputs(folder / f"samples/{name}.npz", x=x)
        Image.fromarray(rng.integers(0, 256, (4, 4, 3), "u1")).save(folder / f"images/{name}.png")
    np.save(folder / "x.npy", x)
    dump(folder / "m.onnx", folder / "cpu", "exact")
    shutil.copytree(folder / "cpu", folder / "npu")
    np.save(folder / "outside.npy", np.zeros(7))
    (folder / "npu/out_0009__unpaired.npy").symlink_to("../outside.npy")
    (folder / "map.toml").write_text("version = 1\n")
    call("compare", "cpu", "cpu", "--csv", "advisor_summary.txt", cwd=folder)
    (folder / "clinfo.txt").write_text("Number of platforms 0\n")

    shutil.copytree(ROOT / "tests/data/releases/0.1.0/kernel", folder / "kernel")
    source = folder / "kernel/decay.cl"
    source.write_text('#include "constants.h"\n' + source.read_text())
    (folder / "kernel/constants.h").write_text("#define ONE 1\n")
    return folder


@pytest.fixture
def files(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "files", symlinks=True))
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


def assert_refused(line):
    before = contents()
    done = call(*shlex.split(line))
    assert (done.returncode, "Choose another path" in done.stderr) == (2, True), done.stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        (RUN, "runner.py"),
        (RUN, "vendor.py"),
        (RUN, "calibration.txt"),
        (RUN + ",python=./python", "python"),
        ("soak m.onnx --iterations 4 --target python:runner.py", "runner.py"),
        ("dump m.onnx --on python:runner.py -o new", "runner.py"),
        ("run m.onnx", "weights"),
        ("run m.onnx --target-model twin.onnx", "out.onnx.data"),
        ("inspect m.onnx", "weights"),
        ("inspect ir.xml", "ir.bin"),
        ("run ir.xml", "ir.bin"),
        ("run m.onnx --input x=x.npy", "x.npy"),
        ("run m.onnx --input samples", "samples/b.npz"),
        ("run m.onnx --input images", "images/b.png"),
        ("compare cpu npu", "cpu/whydiff-dump.json"),
        ("compare cpu npu", "npu/out_0001__h.npy"),
        ("compare cpu npu", "outside.npy"),
        ("compare cpu npu --map map.toml", "map.toml"),
        ("compare cpu npu --model m.onnx", "weights"),
        ("advise advisor_summary.txt", "advisor_summary.txt"),
        ("doctor --from clinfo.txt", "clinfo.txt"),
        ("fix m.onnx -o new.onnx", "weights"),
        (KERNEL, "kernel/decay.cl"),
        (KERNEL, "kernel/constants.h"),
        (KERNEL, "kernel/rate.npy"),
    ],
)
def test_a_report_replaces_nothing_that_is_read(files, line, victim):
    assert_refused(f"{line} --json {victim}")


def test_nor_the_runtimes_library(files):
    library = shutil.copy(next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*")), "lib")
    for given in (library, "lib"):
        assert_refused(f"run m.onnx --target ort,lib={given} --html {library}")


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(("flag", "victim"), [("--json", "weights"), ("--csv", "m.onnx"), ("--html", "runner.py")])
def test_by_any_name(files, link, flag, victim):
    link(victim, "report")
    assert_refused(f"{RUN} {flag} report")


@pytest.mark.parametrize(
    "line",
    [
        "run m.onnx --json a --html ./a",
        "run m.onnx --csv a --html dangling",
        "run m.onnx --json a --repro a",
        "dump m.onnx -o a --json a",
        "fix m.onnx -o a --json a",
        "fix m.onnx -o a --json a.data",
        "fix m.onnx -o weights",
        "fix twin.onnx -o out.onnx",
        "fix m.onnx --input samples -o samples/a.npz",
        "advise advisor_summary.txt -o .",
        "advise advisor_summary.txt -o a --html a",
        "soak m.onnx -o . --json throughput_report.txt",
    ],
)
def test_outputs_replace_neither_inputs_nor_each_other(files, line):
    os.symlink("a", "dangling")
    assert_refused(line)


def test_a_report_may_join_a_new_folder_but_replace_nothing_in_it(files):
    for folder, name, status in (("one", "report.json", 0), ("two", "whydiff-dump.json", 2)):
        os.mkdir(folder)
        assert call("dump", "m.onnx", "--on", "exact", "-o", folder, "--json", f"{folder}/{name}").returncode == status
        assert call("compare", "cpu", folder).returncode == 0
        assert "command" not in json.loads(Path(folder, "whydiff-dump.json").read_text())


def test_the_file_behind_standard_output_is_not_replaced(files):
    Path("log").write_text("yesterday\n")
    with open("log", "a") as log:
        assert subprocess.run(["whydiff", "inspect", "cpu", "--json", "log"], stdout=log).returncode == 2
    assert Path("log").read_text() == "yesterday\n"


def test_a_command_that_fails_early_spares_what_it_would_have_read(files):
    before = contents()
    for line in ("run cut.onnx --json weights", "compare absent npu --json npu/out_0001__h.npy"):
        assert call(*line.split()).returncode == 2
    assert contents() == before


def test_an_error_replaces_an_older_report(files):
    call("compare", "cpu", "cpu", "--json", "r.json")
    call("compare", "cpu", "absent", "--json", "r.json")
    assert "error" in json.loads(Path("r.json").read_text())


@pytest.mark.parametrize(
    "line",
    [
        "compare cpu npu --json npu/r.json --csv npu/r.csv --html npu/r.html",
        "soak m.onnx --iterations 8 --input samples -o samples",
        "fix m.onnx --input samples -o samples/out.onnx",
        "run m.onnx --json calibration.txt --html /dev/null --csv /dev/null",
    ],
)
def test_older_results_and_unread_files_are_replaced(files, line):
    before = contents()
    assert [call(*line.split()).stderr for _ in range(2)] == ["", ""]
    assert contents() != before


def test_a_report_never_replaces_a_model_that_is_not_read(files):
    before = contents()
    assert call("inspect", "--json", "m.onnx", "cpu").returncode == 2
    assert contents() == before


def test_a_report_goes_to_a_redirected_standard_output(files):
    with Path("log").open("w") as log:
        assert subprocess.run(["whydiff", "compare", "cpu", "cpu", "--json", "/dev/stdout"], stdout=log).returncode == 0
    text, brace, rest = Path("log").read_text().partition("{")
    assert (text[:4], json.loads(brace + rest)["verdict"]) == ("PASS", "pass")


def test_an_error_replaces_an_older_report_that_was_laid_out_anew(files):
    Path("r.json").write_text(json.dumps(json.loads(call("compare", "cpu", "cpu", "--json", "-").stdout), indent=4))
    call("compare", "cpu", "absent", "--json", "r.json")
    assert json.loads(Path("r.json").read_text())["verdict"] == "inconclusive"


def test_a_module_that_a_runner_imports_late_is_not_replaced(tmp_path, tiny_model):
    (tmp_path / "late.py").write_text("FACTOR = 1\n")
    py_compile.compile(str(tmp_path / "late.py"))
    (tmp_path / "runner.py").write_text(
        "def load(path, options):\n    def infer(inputs):\n        import late\n"
        "        return {'y': late.FACTOR * inputs['x']}\n    return infer\n"
    )
    done = call("run", tiny_model, "--target", f"python:{tmp_path}/runner.py", "--json", tmp_path / "late.py")
    assert (done.returncode, (tmp_path / "late.py").read_text()) == (2, "FACTOR = 1\n")


PYTHON_CALLS = {
    "fix-sample": lambda: whydiff.fix("m.onnx", "samples/a.npz", inputs="samples"),
    "fix-image": lambda: whydiff.fix("m.onnx", "images/b.png", inputs="images"),
    "fix-named": lambda: whydiff.fix("m.onnx", "x.npy", inputs={"x": "x.npy"}),
    "fix-memmap": lambda: whydiff.fix("m.onnx", "x.npy", inputs=[{"x": np.load("x.npy", mmap_mode="r")}]),
    "fix-npz": lambda: whydiff.fix("m.onnx", "samples/a.npz", inputs=np.load("samples/a.npz")),
    "fix-weights": lambda: whydiff.fix("twin.onnx", "out.onnx"),
    "fix-itself": lambda: whydiff.fix("m.onnx", "a", json="a.data"),
    "run-json": lambda: whydiff.run("m.onnx", json="weights"),
    "run-html": lambda: whydiff.run("m.onnx", target="python:runner.py", html="calibration.txt"),
    "run-csv": lambda: whydiff.run("m.onnx", inputs="images", csv="images/b.png"),
    "run-twice": lambda: whydiff.run("m.onnx", json="a", html="./a"),
    "run-repro": lambda: whydiff.run("m.onnx", json="a", repro="a"),
    "run-runner": lambda: whydiff.run("m.onnx", target="python:runner.py", json="runner.py"),
    "compare": lambda: whydiff.compare("cpu", "npu", map_file="map.toml", json="map.toml"),
    "compare-dump": lambda: whydiff.compare("cpu", "npu", html="cpu/whydiff-dump.json"),
    "executor-weights": lambda: in_shards(json="weights"),
    "executor-inputs": lambda: in_shards(inputs="images", json="images/b.png"),
    "generate": lambda: whydiff.generate("m.onnx", prompt_ids=[1], html="weights"),
    "dump": lambda: whydiff.dump("m.onnx", "new", on="python:runner.py", json="vendor.py"),
    "dump-folder": lambda: whydiff.dump("m.onnx", "samples", inputs="samples/a.npz"),
    "inspect": lambda: whydiff.inspect("m.onnx", json="weights"),
    "advise": lambda: whydiff.advise("advisor_summary.txt", output="."),
    "soak": lambda: whydiff.soak("m.onnx", iterations=4, html="weights"),
    "soak-twice": lambda: whydiff.soak("m.onnx", output=".", json="throughput_report.txt"),
    "doctor": lambda: whydiff.doctor(from_="clinfo.txt", json="clinfo.txt"),
    "kernel": lambda: whydiff.kernel(
        "kernel/case.toml", reference="opencl:rusticl", target="opencl:rusticl", html="kernel/constants.h"
    ),
}


def in_shards(**keywords):
    with ThreadPoolExecutor(1) as executor:
        return whydiff.compare("cpu", "npu", model="m.onnx", executor=executor, **keywords)


@pytest.mark.parametrize("name", PYTHON_CALLS)
def test_python_replaces_nothing_that_is_read(files, name):
    before = contents()
    with pytest.raises(whydiff.Error, match="hoose another path"):
        PYTHON_CALLS[name]()
    assert contents() == before


def test_python_replaces_older_results_and_an_error_replaces_a_pass(files):
    for _ in range(2):
        assert whydiff.fix("m.onnx", "samples/out.onnx", inputs="samples", json="r.json", html="samples/r.html")
    for path in ("r.json", "weights"):
        with pytest.raises(whydiff.Error, match="cut"):
            whydiff.run("cut.onnx", json=path)
    assert json.loads(Path("r.json").read_text())["verdict"] == "inconclusive"
    assert whydiff.run("m.onnx")


def test_a_file_that_python_cannot_write_hides_no_failure(files):
    with pytest.raises(whydiff.Error, match="/dev/full"):
        whydiff.compare(np.ones(2), np.ones(2), html="/dev/full")
    result = whydiff.compare(np.ones(2), -np.ones(2), html="/dev/full")
    assert (result.verdict, "/dev/full" in result.notes[-1]) == ("fail", True)


def test_a_call_that_ends_leaves_another_threads_guard_in_force(files):
    Path("waits.py").write_text(
        "import os, time, runner\ndef load(path, options):\n    open('started', 'w').close()\n"
        "    while not os.path.exists('go'):\n        time.sleep(0.01)\n    return runner.load(path, options)\n"
    )
    with ThreadPoolExecutor(1) as executor:
        waiting = executor.submit(whydiff.run, "m.onnx", target="python:waits.py", json="calibration.txt")
        while not (Path("started").exists() or waiting.done()):
            time.sleep(0.01)
        assert whydiff.compare("cpu", "cpu", json="r.json")
        Path("go").touch()
        with pytest.raises(whydiff.Error, match=r"json= would write calibration\.txt"):
            waiting.result()
    assert Path("calibration.txt").read_text() == "1.0\n"
