"""Runs one model on one stack. Whatever is done is kept in the row's folder, and is not done again."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from faults import PLANTED
from tool import whydiff

from .graphs import label
from .installs import NO_TELEMETRY
from .models import inputs_file, model_file
from .planting import plant
from .scoring import Report, refusal
from .stack import Stack

# Seconds for one call. Emulators and compilers are slow, and a row must not fail for that.
TIMEOUT = 3600


@dataclass(frozen=True)
class Folders:
    stacks: Path
    models: Path
    results: Path


def kept(file: Path, make: Callable[[], Any]) -> Any:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        # A run that is stopped leaves no half of a file.
        file.with_suffix(".part").write_text(json.dumps(make(), indent=1))
        file.with_suffix(".part").rename(file)
    return json.loads(file.read_text())


def hide_planting(dump: Path) -> None:
    """Takes out the tensors that the original model lacks, so that the dump is that of a faulty device."""
    file = dump / "whydiff-dump.json"
    manifest = json.loads(file.read_text())
    for tensor in manifest["tensors"]:
        if tensor["name"].startswith(PLANTED):
            (dump / tensor["file"]).unlink()
    manifest["tensors"] = [tensor for tensor in manifest["tensors"] if not tensor["name"].startswith(PLANTED)]
    file.write_text(json.dumps(manifest, indent=1))


@dataclass(frozen=True)
class Row:
    """Its folder has live.json, buggy.json and, for `healthy` and each `faulty-SEED-COPY`, these:

    NAME/              the dump
    NAME.dump.json     what `whydiff dump` said
    NAME.faults.json   what was planted
    NAME.report.json   what `whydiff compare` said
    """

    stack: Stack
    model_name: str
    folders: Folders

    @property
    def name(self) -> str:
        return f"{self.stack.name}/{self.model_name}"

    @property
    def folder(self) -> Path:
        return self.folders.results / self.name

    @property
    def model(self) -> Path:
        return model_file(self.folders.models, self.model_name, self.stack.form)

    def on_stack(self, command: str, model: Path, flag: str, *arguments: object) -> Report:
        launch = self.stack.launch(self.folders.stacks)
        given = ["--input", inputs_file(self.model), "--timeout", TIMEOUT]
        environment = os.environ | NO_TELEMETRY | launch.environment
        return whydiff(command, model, flag, launch.spec, *given, *arguments, environment=environment)

    def find_buggy_nodes(self) -> None:
        """Those that a known bug affects, if its reproducer still shows it."""

        def make() -> list[str]:
            buggy: list[str] = []
            model = onnx.load(self.model)
            for bug in self.stack.bugs:
                if nodes := [label(node) for node in model.graph.node if bug.affects(node, model)]:
                    launch = self.stack.launch(self.folders.stacks)
                    environment = os.environ | NO_TELEMETRY | launch.environment
                    buggy += nodes if bug.shows(launch.python or sys.executable, environment) else []
            return buggy

        kept(self.folder / "buggy.json", make)

    def run_live(self) -> None:
        kept(self.folder / "live.json", lambda: self.on_stack("run", self.model, "--target"))

    def dump(self, name: str, model: Callable[[], Path]) -> bool:
        def make() -> Report:
            shutil.rmtree(self.folder / name, ignore_errors=True)
            report = self.on_stack("dump", model(), "--on", "-o", self.folder / name)
            if not refusal(report):
                hide_planting(self.folder / name)
            return report

        return not refusal(kept(self.folder / f"{name}.dump.json", make))

    def dump_healthy(self) -> bool:
        """False if the stack cannot run the model."""
        return self.dump("healthy", lambda: self.model)

    def dump_faulty(self, seed: int, copy: int) -> None:
        name = f"faulty-{seed}-{copy}"
        # Stacks that read the same file at the same precision share a copy, since planting takes a while.
        size = "integers" if self.stack.in_integers else "floats"
        path = self.folders.results / "planted" / f"{self.model.stem}-{size}-{seed}-{copy}.onnx"

        def make() -> list[dict[str, Any]]:
            inputs = dict(np.load(inputs_file(self.model)))
            broken, faults = plant(onnx.load(self.model), inputs, self.stack.in_integers, seed, copy)
            onnx.save(broken, path)
            return [asdict(fault) for fault in faults]

        kept(self.folder / f"{name}.faults.json", lambda: kept(path.with_suffix(".json"), make))
        self.dump(name, lambda: path)

    def reference(self) -> Path:
        dump = self.folders.results / "exact" / self.model.stem

        def make() -> Report:
            shutil.rmtree(dump, ignore_errors=True)
            report = whydiff("dump", self.model, "--on", "exact", "--input", inputs_file(self.model), "-o", dump)
            if reason := refusal(report):
                raise RuntimeError(reason)
            return report

        kept(dump.with_name(f"{dump.name}.dump.json"), make)
        return dump

    def dumps(self, pattern: str) -> list[str]:
        return sorted(file.name.removesuffix(".dump.json") for file in self.folder.glob(f"{pattern}.dump.json"))

    def judge(self, name: str) -> None:
        """Needs only the kept dump, and not the stack."""
        if not refusal(self.read(f"{name}.dump.json")):
            file = self.folder / f"{name}.report.json"
            kept(file, lambda: whydiff("compare", self.reference(), self.folder / name, "--model", self.model))

    def read(self, file: str) -> Any:
        """Empty if that part has not been run."""
        return json.loads((self.folder / file).read_text()) if (self.folder / file).exists() else {}

    def forget(self, pattern: str) -> None:
        for file in self.folder.glob(pattern):
            file.unlink()
