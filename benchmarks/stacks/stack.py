"""What the benchmark knows of a stack."""

import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx


@dataclass(frozen=True)
class Launch:
    spec: str
    environment: dict[str, str] = field(default_factory=dict)
    # The interpreter that has the stack, for its reproducers.
    python: Path | None = None


@dataclass(frozen=True)
class Stated:
    """A field of a report's `arithmetic`, as the stack's makers state it."""

    value: str
    source: str


@dataclass(frozen=True)
class Bug:
    """A true bug. The nodes that it affects may be blamed, as long as its reproducer fails on the stack alone."""

    reproducer: Path
    affects: Callable[[onnx.NodeProto, onnx.ModelProto], bool]

    def shows(self, python: Path | str, environment: Mapping[str, str]) -> bool:
        """A reproducer's last line then starts with "wrong:". An exception proves nothing."""
        with tempfile.TemporaryDirectory() as folder:
            command = [python, self.reproducer]
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        return done.returncode == 1 and done.stderr.rstrip().rpartition("\n")[2].startswith("wrong:")


@dataclass(frozen=True)
class Stack:
    name: str
    # The model file that it is given: f32, f16 or uint8.
    form: str
    # Given the folder of all stacks, installs this one there unless it is installed.
    launch: Callable[[Path], Launch]
    # A field that no source states is not scored.
    arithmetic: Mapping[str, Stated]
    # Whether activations have 8 bits, so that a fault must be larger.
    in_integers: bool = False
    is_qualcomms: bool = False
    bugs: Sequence[Bug] = ()
