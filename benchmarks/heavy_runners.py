"""Tests the runners whose stacks are too large for `./dev test`, which it installs first if they are missing."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from stacks.launches import example

HEAVY = ["litert", "rknn"]
TESTS = Path(__file__).resolve().parents[1] / "tests/python/test_stack_runners.py"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to pytest.")
    parser.add_argument("--stack", action="append", choices=HEAVY)
    parser.add_argument("--stacks", type=Path, default=Path("build/stacks"), help="where they are installed")
    options, others = parser.parse_known_args()
    names, folder = options.stack or HEAVY, options.stacks.resolve()
    for name in names:
        example(name)(folder)
    env = {**os.environ, "RUNNER_STACKS": " ".join(names), "RUNNER_ENVIRONMENTS": str(folder)}
    sys.exit(subprocess.call([sys.executable, "-m", "pytest", TESTS, *others], env=env))
