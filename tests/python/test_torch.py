"""Starts the tests that need PyTorch, in the interpreters that have it."""

import subprocess

import pytest
from support import PYTHON_ENV, ROOT, python_with_pytorch

FILES = sorted(path.name for path in (ROOT / "tests/pytorch").glob("test_*.py"))


def test_tensors_and_recording_in_debians_old_pytorch(tmp_path):
    command = ["/usr/bin/python3", ROOT / "tests/python/torch_cases.py", tmp_path]
    done = subprocess.run(command, env=PYTHON_ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("release", "name"), [*(("2.13.0", name) for name in FILES), ("2.8.0", "test_released_bugs.py")]
)
def test_diagnosis(release, name, tmp_path):
    options = ["-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "files"]
    command = [python_with_pytorch(release), "-m", "pytest", *options, ROOT / "tests/pytorch" / name]
    # Other tests run beside this one, and OpenMP's threads would spin while they wait for a core.
    env = PYTHON_ENV | {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor")}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
