"""PyTorch's tensors and the recorder. Debian's PyTorch is used, since the one on PyPI takes gigabytes."""

import subprocess

from support import PYTHON_ENV, ROOT


def test_with_pytorch(tmp_path):
    command = ["/usr/bin/python3", ROOT / "tests/python/torch_cases.py", tmp_path]
    done = subprocess.run(command, env=PYTHON_ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
