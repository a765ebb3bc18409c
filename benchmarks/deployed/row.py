"""What a row is, and how a model is judged."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from tool import whydiff

Inputs = dict[str, NDArray[Any]]
# Reads a model, writes a faulty copy whose tensors have the same names, and gives the name of the faulty node.
Planter = Callable[[Path, Path], str]

# Small enough to pass for rounding by eye, and large enough to spoil the outputs.
GAIN = 1.05


@dataclass(frozen=True)
class Row:
    # Such as "minilm-fused.onnx".
    file: str
    # Writes the model to that file and gives inputs for it.
    make: Callable[[Path], Inputs]
    plant: Planter
    target: str = "ort"


@dataclass(frozen=True)
class Outcome:
    verdict: str
    healthy: int
    unchecked: int
    stand_ins: int
    planted: str
    # The nodes that are called wrong once the fault is planted.
    named: list[str]

    @property
    def is_right(self) -> bool:
        return (self.verdict, self.unchecked, self.stand_ins, self.named) == ("pass", 0, 0, [self.planted])


def gain_in(op_type: str) -> Planter:
    """Scales the result of the middle node of this type in an ONNX model."""

    def plant(source: Path, faulty: Path) -> str:
        model = onnx.load(source)
        places = [place for place, node in enumerate(model.graph.node) if node.op_type == op_type]
        place = places[len(places) // 2]
        node = model.graph.node[place]
        result, node.output[0] = node.output[0], "before_gain"
        model.graph.initializer.append(numpy_helper.from_array(np.array(GAIN, np.float32), "planted_gain"))
        model.graph.node.insert(place + 1, helper.make_node("Mul", ["before_gain", "planted_gain"], [result]))
        onnx.save(model, faulty)
        return str(node.name)

    return plant


def answer(*arguments: object) -> dict[str, Any]:
    report = whydiff(*arguments)
    if "error" in report:
        raise RuntimeError(report["error"]["message"])
    return report


def judge(row: Row, folder: Path) -> Outcome:
    """Makes the model in the folder, unless it is there already."""
    model = folder / row.file
    inputs = model.with_suffix(".inputs.npz")
    if not (model.exists() and inputs.exists()):
        arrays: dict[str, Any] = row.make(model)
        np.savez(inputs, **arrays)
    healthy = answer("run", model, "--target", row.target, "--input", inputs)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        planted = row.plant(model, scratch / row.file)
        answer("dump", model, "--on", "exact", "--input", inputs, "-o", scratch / "reference")
        answer("dump", scratch / row.file, "--on", row.target, "--input", inputs, "-o", scratch / "device")
        faulty = answer("compare", scratch / "reference", scratch / "device", "--model", model)
    blamed = [finding for finding in faulty["findings"] if finding["cause"] == "wrong-operator"]
    return Outcome(
        healthy["verdict"],
        healthy["healthy_operators"],
        len(healthy["unchecked"]),
        len(healthy["weakly_checked"]),
        planted,
        [node for finding in blamed for node in finding["nodes"]],
    )
