"""`whydiff.torch` on five trained models: healthy runs, planted faults, exports, time and memory."""

import argparse
import copy
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import whydiff
from in_pytorch.networks import NETWORKS, Logits, Network, network
from in_pytorch.planting import FAULTS, Planter, Site
from whydiff.torch import check_export, diagnose

TARGETS: dict[str, dict[str, Any]] = {
    "f32": {},
    "bf16": {"dtype": torch.bfloat16},
    "f16": {"dtype": torch.float16},
    "autocast": {"autocast": True},
    "compiled": {"compile": True},
}
ROUNDS = 3


def load(name: str, given: argparse.Namespace) -> Network:
    return network(name, seeded=given.seeded)


def show(title: str, make: Callable[[], whydiff.Report]) -> None:
    start = time.perf_counter()
    report = make()
    document = json.loads(report.to_json())
    counts = f"{document.get('healthy_operators', 0)} replayed, {len(document.get('unchecked', []))} not,"
    print(f"{title:32} {report.verdict:5} {report.findings[0].cause:16} {counts} {time.perf_counter() - start:.1f} s")
    if not report:
        print(report)


def healthy(given: argparse.Namespace) -> None:
    for name in given.models:
        model, inputs = load(name, given)
        for target in given.targets:
            for backward in [way == "backward" for way in given.ways]:
                options = {"device": given.device, "backward": backward, **TARGETS[target]}
                show(f"{name} {target}{' backward' * backward}", partial(diagnose, model, (), inputs, **options))


def faults(given: argparse.Namespace) -> None:
    rng, named, total = random.Random(given.seed), 0, 0
    for name in given.models:
        model, inputs = load(name, given)
        for _ in range(given.count):
            dtype = rng.choice([torch.float32, torch.bfloat16, torch.float16])
            typed = copy.deepcopy(model).to(given.device, dtype)
            cast = {key: x.to(given.device, dtype if x.is_floating_point() else x.dtype) for key, x in inputs.items()}
            with torch.no_grad(), Planter(typed) as planter:
                typed(**cast)
            site, fault = rng.choice(list(planter.sites)), rng.choice(list(FAULTS))
            with Planter(typed, site, fault):
                report = diagnose(typed, (), cast)
            evidence = report.findings[0].evidence
            is_named = not report and Site(*(evidence.get(key, "") for key in ("module", "source", "op_type"))) == site
            named, total = named + is_named, total + 1
            print(name, dtype, fault, site.module, site.op_type, report.findings[0].cause if is_named else report)
    print(f"{named} of {total} have the right operator, module and line")


def exports(given: argparse.Namespace) -> None:
    for name in given.models:
        model, inputs = load(name, given)
        model.config.use_cache = False
        if name == "gpt2":
            # Without it, the model makes a call that the tracing exporter lacks.
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        module, args = Logits(model, list(inputs)).eval(), tuple(inputs.values())
        for dynamo in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.onnx")
                try:
                    torch.onnx.export(module, args, path, dynamo=dynamo, verbose=False)
                except torch.onnx.OnnxExporterError as refusal:
                    print(f"{name} dynamo={dynamo} cannot be exported: {type(refusal).__name__}")
                    continue
                show(f"{name} dynamo={dynamo}", partial(check_export, module, args, path))


def least_seconds(run: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return min(once() for _ in range(ROUNDS))


def speed(given: argparse.Namespace) -> None:
    print("| Model | Float64, s | " + " | ".join(given.targets) + " |")
    for name in given.models:
        model, inputs = load(name, given)
        inputs = {key: x.repeat(1, given.count) if key.endswith("input_ids") else x for key, x in inputs.items()}
        wide = {key: x.double() if x.is_floating_point() else x for key, x in inputs.items()}
        with torch.no_grad():
            forward = least_seconds(partial(copy.deepcopy(model).double(), **wide))
        times = [least_seconds(partial(diagnose, model, (), inputs, **TARGETS[one])) for one in given.targets]
        print(f"| {name} | {forward:.2f} | " + " | ".join(f"{one:.2f} ({one / forward:.1f})" for one in times) + " |")


def peak(given: argparse.Namespace) -> None:
    model, inputs = network("vit", seeded=True, num_hidden_layers=given.count)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    verdict = diagnose(model, (), inputs).verdict
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"{given.count} layers: {verdict}, with {grown:.0f} MiB beyond the model")


def memory(_given: argparse.Namespace) -> None:
    for layers in (4, 12, 40):
        subprocess.run([sys.executable, __file__, "peak", "--count", str(layers)], check=True)


def main() -> None:
    sections = {section.__name__: section for section in (healthy, faults, exports, speed, memory, peak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=sections)
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--ways", nargs="+", choices=("forward", "backward"), default=["forward", "backward"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tf32", action="store_true", help="allow TF32 in CUDA's products and convolutions")
    parser.add_argument("--seeded", action="store_true", help="use seeded weights, and download nothing")
    parser.add_argument("--count", type=int, default=8, help="faults for each model, or times that a text is repeated")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.device != "cpu":
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = given.tf32
    sections[given.section](given)


if __name__ == "__main__":
    main()
