"""A runner that hands its work to arm_guest.py under QEMU, since whydiff's own worker is built for the host.

config.python is the aarch64 interpreter, and config.runtime is openvino or onnxruntime.
"""

import pickle
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any


@cache
def guest(python: str, runtime: str) -> Callable[..., Any]:
    """One for all models, since it takes long to start. It ends when its input closes."""
    command = [python, str(Path(__file__).with_name("arm_guest.py")), runtime]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(*request: object) -> Any:
        assert process.stdin and process.stdout
        pickle.dump(request, process.stdin)
        process.stdin.flush()
        failure, answer = pickle.load(process.stdout)
        if failure:
            raise RuntimeError(failure)
        return answer

    return ask


def load(model_path: str, options: dict[str, str]) -> Callable[[dict[str, Any]], Any]:
    ask = guest(options["python"], options["runtime"])
    model = ask("load", model_path)
    return lambda inputs: ask(model, inputs)
