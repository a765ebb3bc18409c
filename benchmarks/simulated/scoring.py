"""Gives a case to the `whydiff` on PATH, and holds its report against the truth."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from tool import whydiff

from .cases import Case, Trial
from .device import Device
from .kernels import PRODUCTS
from .simulator import Tensors, is_float, run

BLAMING = {"wrong-operator", "graph-rewrite", "non-finite", "divergence"}
FIELDS = ("storage", "operands", "accumulator", "rounding", "subnormals", "overflow")


@dataclass
class Outcome:
    case: Case
    # Empty if whydiff was right.
    miss: str
    # For each field of a healthy device's arithmetic, the truth and what the report said, if anything.
    arithmetic: dict[str, tuple[str, str | None]]

    @property
    def wrong_fields(self) -> list[str]:
        fields = self.arithmetic.items()
        return [f"{name} is {truth}, not {said}" for name, (truth, said) in fields if said not in (truth, None)]


def true_arithmetic(trial: Trial) -> dict[str, str]:
    device = trial.device
    if device.storage == "i8":
        return {"storage": "i8", "operands": "i8", "accumulator": "i32", "rounding": "nearest", "overflow": "saturates"}
    truth = {name: getattr(device, name) for name in FIELDS}
    if device.operands == "stored":
        truth["operands"] = device.storage
    elif (device.operand_rounding == "toward-zero") != (device.rounding == "toward-zero"):
        # It rounds operands one way and results the other, so neither word is wrong.
        del truth["rounding"]
    if not any(node.op_type in PRODUCTS for node in trial.subject.nodes):
        truth["accumulator"] = device.inner
    return truth


def save(tensors: Tensors, folder: Path, dtype: str) -> Path:
    """As a hand-written dumper would, with nothing that tells the device's types but the files' own."""
    folder.mkdir()
    for number, (name, x) in enumerate(tensors.items()):
        saved = x.astype({"f32": np.float32, "f16": np.float16}[dtype]) if is_float(x) else x
        np.save(folder / f"out_{number:04d}__{name.replace('/', '_')}.npy", saved)
    return folder


def diagnose(trial: Trial, folder: Path) -> dict[str, Any]:
    onnx.save(trial.subject.model, folder / "model.onnx")
    reference = save(run(trial.subject, Device()), folder / "reference", "f32")
    target = save(trial.dump, folder / "target", trial.device.dump)
    return whydiff("compare", reference, target, "--model", folder / "model.onnx")


def describe(findings: list[dict[str, Any]]) -> str:
    def briefly(finding: dict[str, Any]) -> str:
        nodes = finding.get("nodes", [])
        where = nodes if len(nodes) <= 3 else [nodes[0], "to", nodes[-1], f"({len(nodes)})"]
        return " ".join([finding["cause"], *where])

    return "; ".join(map(briefly, findings[:3])) + (f"; and {len(findings) - 3} more" if len(findings) > 3 else "")


def miss(trial: Trial, report: dict[str, Any]) -> str:
    if "error" in report:
        return f"error: {report['error']['message']}"
    findings, wrong = report["findings"], trial.wrong_nodes
    blaming = [finding for finding in findings if finding["cause"] in BLAMING]
    if trial.cause and not blaming:
        return "" if findings[0]["cause"] == trial.cause else f"not {trial.cause}: {describe(findings)}"
    if not wrong:
        return f"false alarm: {describe(blaming)}" if blaming else ""
    named = findings[0]["cause"] == "wrong-operator" and set(wrong) <= set(findings[0]["nodes"])
    if named and (len(wrong) == 1 or len(blaming) == 1):
        return ""
    what = wrong[0] if len(wrong) == 1 else f"one finding for {len(wrong)} nodes"
    return f"missed {what}{f' ({trial.remark})' if trial.remark else ''}: {describe(findings)}"


def judge(case: Case, keep: Path | None = None) -> Outcome:
    trial = case.trial()
    with tempfile.TemporaryDirectory() as scratch:
        report = diagnose(trial, Path(scratch))
        if keep:
            shutil.rmtree(keep / case.label, ignore_errors=True)
            shutil.copytree(scratch, keep / case.label)
    said = report.get("target", {}).get("arithmetic", {})
    truth = {} if trial.wrong_nodes else true_arithmetic(trial)
    return Outcome(case, miss(trial, report), {name: (value, said.get(name)) for name, value in truth.items()})
