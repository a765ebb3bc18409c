"""What the benchmark knows of a stack."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx

# A reproducer's exit status when it sees its bug. An exception gives another, and proves nothing.
REPRODUCED = 3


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
    affects: Callable[[onnx.NodeProto], bool]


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
