"""Calls the `whydiff` on PATH."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def whydiff(*arguments: object, environment: dict[str, str] | None = None) -> dict[str, Any]:
    command = ["whydiff", *map(str, arguments), "--json", "-"]
    done = subprocess.run(command, capture_output=True, check=False, env=environment)
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def dump(model: Path, spec: str, folder: Path, *arguments: object) -> dict[str, NDArray[Any]]:
    """Every tensor of a run, by name, in execution order."""
    result = whydiff("dump", model, "--on", spec, "-o", folder, *arguments)
    if "error" in result:
        raise RuntimeError(result["error"]["message"])
    manifest = json.loads((folder / "whydiff-dump.json").read_text())
    return {tensor["name"]: np.load(folder / tensor["file"]) for tensor in manifest["tensors"]}
