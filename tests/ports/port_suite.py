"""What the suites of all ports share."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PORTS = ROOT / "build/ports"
BUG = ROOT / "tests/data/runtime-bugs/pad-maxpool"
# Run by each Python that a wheel is installed in. Its arguments are a model with a fault on ONNX Runtime, its inputs,
# and the SPEC.
USE_PACKAGE = """
import array, pickle, sys, whydiff
assert not whydiff.compare(array.array("f", [1, 2]), array.array("d", [1, 3]))
report = pickle.loads(pickle.dumps(whydiff.run(sys.argv[1], inputs=sys.argv[2], target=sys.argv[3])))
print(report.findings[0].cause)
"""


def check(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, errors="replace", check=False, **options)
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr[-5000:]
    return done.stdout


def built(pattern):
    return max((ROOT / "dist").glob(pattern), key=lambda path: path.stat().st_mtime)


def script(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\n{line} "$@"\n')
    path.chmod(0o755)
    return path


def cpp_tests(port):
    return sorted((PORTS / port / "check/tests").glob("*_test.exe" if port == "windows" else "*_test"))


def run_command_tests(program, *selection, env=os.environ):
    """Some of tests/python, with this as the `whydiff` on PATH."""
    path = {"PATH": f"{program.parent}:{env['PATH']}"}
    workers = f"-n{len(os.sched_getaffinity(0))}"
    check(sys.executable, "-m", "pytest", "-q", workers, *selection, cwd=ROOT / "tests/python", env={**env, **path})
