"""Saves what the `whydiff` on PATH and PYTHONPATH writes and accepts, which test_releases.py holds later releases to.

Run it once for each release: PYTHONPATH=build/dev/python:examples python tests/python/freeze_release.py
"""

import dataclasses
import inspect
import json
import os
import pickle
import re
import shlex
from pathlib import Path

import numpy as np
import whydiff
from graph_builder import GraphBuilder
from support import ROOT, call, load_dump

RELEASES = ROOT / "tests/data/releases"
COMMANDS = ["run", "compare", "generate", "dump", "inspect", "advise", "fix", "soak", "doctor", "kernel"]
LINES = {
    "run-pass": "run model.onnx --input inputs.npz",
    "run-overflow": "run model.onnx --input inputs.npz --target emulate:f16",
    "dump": "dump model.onnx --input inputs.npz -o written",
    "inspect": "inspect cpu",
    "compare": "compare cpu npu",
    "compare-model": "compare cpu npu --model model.onnx",
    "compare-map": "compare cpu/out_0000__x.npy quantized.npy --map map.toml",
    "advise": "advise result.csv",
    "fix": "fix model.onnx --input inputs.npz -o written.onnx",
    "soak": "soak model.onnx --iterations 32",
    "doctor": "doctor --explain -999",
    "kernel": "kernel kernel/case.toml --reference opencl:rusticl --target opencl:rusticl",
    "error": "inspect absent.npy",
}
MAP = """version = 1

[[target]]
name = "quant*"
dtype = "i8"
transpose = [1, 0]
scale = 4.0
zero_point = 3
"""
KERNEL = """__kernel void decay(__global const REAL* state, __global REAL* next, __global const REAL* rate, REAL dt) {
  const size_t i = get_global_id(0);
  next[i] = state[i] - dt * rate[i] * state[i];
}
"""
CASE = """version = 1
source = "decay.cl"
kernel = "decay"
global = [4]
steps = 8
args = [{ state = "start.npy" }, { next = 0 }, { input = "rate.npy" }, { real = 0.125 }]

[target]
options = "-DUNUSED=1"
"""


def flags_of(command):
    """The names in the help's left column."""
    columns = re.findall(r"^ +(-\S+(?: +--\S+)?)", call(command, "--help").stdout, re.MULTILINE)
    return sorted({flag for column in columns for flag in re.findall(r"--?[a-z][\w-]*", column)})


def python_api():
    """Each public function's parameters, and each public class's members."""
    functions = (*(getattr(whydiff, name) for name in COMMANDS), whydiff.testing.assert_agrees)
    records = (whydiff.Finding, whydiff.ComparedTensor, whydiff.Metrics, whydiff.ListedTensor)
    api = {"whydiff": whydiff.__all__}
    for result in (whydiff.Report, whydiff.Listing):
        api[result.__name__] = [name for name in vars(result) if name[0] != "_"]
    api |= {record.__name__: [field.name for field in dataclasses.fields(record)] for record in records}
    for function in functions:
        parameters = inspect.signature(function).parameters.values()
        api[function.__name__] = [
            f"{'keyword' if each.kind >= each.KEYWORD_ONLY else place} {each.replace(annotation=each.empty)}"
            for place, each in enumerate(parameters)
        ]
    return api


def write_inputs():
    graph = GraphBuilder()
    graph.save(Path("model.onnx"), graph.layer_norm(graph.input("x", [2, 4])))
    x = np.float32([[400, -8, 12, -300], [4, 8, -16, 40]])
    np.savez("inputs.npz", x=x)
    for folder, spec in (("cpu", "ort"), ("npu", "emulate:f16")):
        call("dump", "model.onnx", "--input", "inputs.npz", "--on", spec, "-o", folder).check_returncode()
    np.savez("cpu-values.npz", **load_dump(Path("cpu")))
    call("compare", "cpu", "npu", "--csv", "result.csv")
    np.save("quantized.npy", np.ascontiguousarray(x.T / 4 + 3).astype("i1"))
    Path("map.toml").write_text(MAP)
    Path("kernel").mkdir()
    Path("kernel/decay.cl").write_text(KERNEL)
    Path("kernel/case.toml").write_text(CASE)
    np.save("kernel/start.npy", np.float32([1, 2, 3, 4]))
    np.save("kernel/rate.npy", np.float32([0.5, 1, 1.5, 2]))


def freeze():
    folder = RELEASES / whydiff.__version__
    (folder / "reports").mkdir(parents=True)
    os.chdir(folder)
    os.environ["RUSTICL_ENABLE"] = "llvmpipe"
    write_inputs()
    commands = {}
    for name, line in LINES.items():
        done = call(*shlex.split(line), "--json", "-")
        commands[name] = {"line": line, "status": done.returncode}
        without_folders = re.sub(r'("library": ")[^"]*/', r"\1", done.stdout)
        Path(f"reports/{name}.json").write_text(json.dumps(json.loads(without_folders)) + "\n")
    for written in [*Path().glob("written/*"), Path("written.onnx")]:
        written.unlink()
    Path("written").rmdir()
    Path("report.pickle").write_bytes(pickle.dumps(whydiff.compare("cpu", "npu", model="model.onnx")))
    promises = {"commands": commands, "flags": {name: flags_of(name) for name in COMMANDS}, "python": python_api()}
    Path("promises.json").write_text(json.dumps(promises, indent=1) + "\n")


if __name__ == "__main__":
    freeze()
