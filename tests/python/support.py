"""Runs the `whydiff` on PATH as a user would."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PYTHON_ENV = {**os.environ, "PYTHONPATH": str(ROOT / "build/dev/python")}
EXIT = {"pass": 0, "fail": 1, "inconclusive": 2}


def python_with_pytorch(release="2.13.0"):
    return ROOT / f"build/runtimes/torch-{release}/bin/python"


def call(*args, **options):
    return subprocess.run(["whydiff", *map(str, args)], capture_output=True, text=True, timeout=300, **options)


def report(*args, **options):
    """The JSON report, checked to be strict and to agree with the exit status."""
    done = call(*args, "--json", "-", **options)
    result = json.loads(done.stdout, parse_constant=int)
    assert done.returncode == EXIT[result.get("verdict", "pass")], done.stderr
    return result


def error(*args, **options):
    """The message for bad input, checked to be one line, apart from a runner's traceback, with exit status 2."""
    done = call(*args, "--json", "-", **options)
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (2, "inconclusive"), done.stdout
    assert len(done.stderr.partition("\n  Traceback")[0].splitlines()) == 1, done.stderr
    return result["error"]["message"]


def root(result):
    return result["findings"][0]


def causes(result):
    return [finding["cause"] for finding in result["findings"]]


def wrong_nodes(result):
    """The nodes of every wrong operator."""
    return [node for finding in result["findings"] if finding["cause"] == "wrong-operator" for node in finding["nodes"]]


def save_inputs(path, **arrays):
    np.savez(path, **arrays)
    return path


def load_dump(folder):
    manifest = json.loads((folder / "whydiff-dump.json").read_text())
    return {tensor["name"]: np.load(folder / tensor["file"]) for tensor in manifest["tensors"]}


def dump(model, folder, on, *args):
    """Every tensor of a run, by name."""
    done = call("dump", model, "--on", on, "-o", folder, *args)
    assert done.returncode == 0, done.stderr
    return load_dump(folder)


def save_dump(folder, tensors, device="NPU"):
    """Writes tensors as a hand-written dumper does."""
    folder.mkdir()
    for number, (name, tensor) in enumerate(tensors.items()):
        np.save(folder / f"out_{number:04d}__{name.replace('/', '_')}_{device}.npy", tensor)
    return folder
