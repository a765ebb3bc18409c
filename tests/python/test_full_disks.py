"""A disk, pipe or temporary folder that cannot be written costs a clear message, and never the diagnosis."""

import json
import os
import resource
import subprocess

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import ROOT, call, causes, dump, report

BUG = ROOT / "tests/data/runtime-bugs/pad-maxpool"
FAILING = ["compare", *(ROOT / "tests/data/releases/0.1.0" / side for side in ("cpu", "npu"))]


def files_up_to(size):
    """To a process, a limit on the size of files is a disk with that much room."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.parametrize("flag", ["--json", "--csv", "--html"])
def test_a_report_that_does_not_fit_leaves_the_older_one_and_the_verdict(tmp_path, flag):
    path = tmp_path / "report"
    path.write_text("older")
    done = call(*FAILING, flag, path, **files_up_to(100))
    assert (done.returncode, done.stdout, str(path) in done.stderr) == (1, call(*FAILING).stdout, True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "older")


def test_the_other_reports_are_still_written(tmp_path):
    result = report(*FAILING, "--csv", "/dev/full", "--html", tmp_path / "r.html")
    assert (causes(result), "/dev/full" in result["notes"][-1]) == (["overflow"], True)
    assert (tmp_path / "r.html").exists()


def test_a_pass_whose_report_is_missing_is_an_error(tiny_model):
    result = report("run", tiny_model, "--html", "/dev/full")
    assert (result["verdict"], causes(result)) == ("inconclusive", ["consistent"])
    assert call("run", tiny_model, "--json", "/dev/full").returncode == 2


@pytest.mark.parametrize("closed", ["pipe", "stream"])
def test_closed_output(tmp_path, closed):
    reader, writer = os.pipe()
    os.close(reader)
    how = {"stdout": writer} if closed == "pipe" else {"preexec_fn": lambda: os.close(1)}
    done = subprocess.run(
        ["whydiff", *FAILING, "--json", tmp_path / "r.json"], stderr=subprocess.PIPE, text=True, **how
    )
    os.close(writer)
    assert (done.returncode, "standard output" in done.stderr, call(*FAILING).stdout in done.stderr) == (1, True, True)
    assert causes(json.loads((tmp_path / "r.json").read_text())) == ["overflow"]


def test_a_reproducer_that_does_not_fit(tmp_path):
    folder = tmp_path / "repro"
    arguments = ["run", BUG / "model.onnx", "--input", BUG / "inputs.npz", "--target", "emulate:bf16"]
    result = report(*arguments, "--max-relative-l2", 1e-9, "--repro", folder, **files_up_to(1500))
    assert (result["verdict"], "reproducer" in result, list(tmp_path.iterdir())) == ("fail", False, [])
    assert str(folder) in result["notes"][-1] and "Make room" in result["notes"][-1]


@pytest.mark.parametrize("target", ["ort", f"python:{ROOT}/tests/python/onnxruntime_runner.py"])
@pytest.mark.parametrize("bad", ["absent", "file"])
def test_a_bad_tmpdir(tmp_path, bad, target):
    (tmp_path / "file").touch()
    arguments = ["run", BUG / "model.onnx", "--input", BUG / "inputs.npz", "--target", target, "--memory", 0]
    result = report(*arguments, "--repro", tmp_path / "repro", env={**os.environ, "TMPDIR": str(tmp_path / bad)})
    usual = report(*arguments, "--repro", tmp_path / "usual")
    assert (result["findings"], result["reproducer"]["reproduced"]) == (usual["findings"], True)
    assert str(tmp_path / bad) in result["notes"][-1]


def test_tensors_stay_in_memory_if_tmpdir_fills_up(tmp_path):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.layer_norm(graph.input("x", [4, 64])))
    np.savez(tmp_path / "x.npz", x=np.arange(256, dtype="f4").reshape(4, 64) * 20)
    for folder, spec in (("cpu", "exact"), ("npu", "emulate:f16")):
        dump(model, tmp_path / folder, spec, "--input", tmp_path / "x.npz")
    arguments = ["compare", tmp_path / "cpu", tmp_path / "npu", "--model", model, "--memory", 0]
    result = report(*arguments, **files_up_to(3000))
    assert (result["findings"], "TMPDIR" in result["notes"][-1]) == (report(*arguments)["findings"], True)
