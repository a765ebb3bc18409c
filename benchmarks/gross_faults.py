"""Plants one gross fault at a time, and counts how often each method names the broken node first.

The broken model runs on ONNX Runtime (f32) or an emulated device (f16, bf16). Its tensors are saved as f32 under their
nodes' names, as a device's dumper would, and `whydiff compare --model` gets them with the intact model.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from faults import FAULTS, PLANTED, Array, Fault, plant
from networks import transformer, unet
from tool import dump, whydiff

DEVICES = {"f32": "ort,opt=none", "f16": "emulate:f16", "bf16": "emulate:bf16"}


@dataclass
class Outcome:
    fault: str
    precision: str
    node: str
    whydiff: bool
    cosine: bool
    tolerance: bool
    findings: int


def low_cosine(expected: Array, got: Array) -> bool:
    a, b = expected.astype(float).ravel(), got.astype(float).ravel()
    return not (np.array_equal(a, b) or a @ b >= 0.99 * np.linalg.norm(a) * np.linalg.norm(b) > 0)


def beyond_tolerance(expected: Array, got: Array) -> bool:
    """Polygraphy's default: an element fails when it is off by over 1e-5 both absolutely and relatively."""
    error = np.abs(got.astype(float) - expected)
    return bool((np.isnan(error) | ((error > 1e-5) & (error > 1e-5 * np.abs(expected)))).any())


def first(rule: Callable[[Array, Array], bool], expected: dict[str, Array], got: dict[str, Array]) -> str | None:
    return next((name for name in expected if rule(expected[name], got[name])), None)


def save(tensors: dict[str, Array], model: onnx.ModelProto, folder: Path, device: str) -> Path:
    folder.mkdir()
    nodes = {node.output[0]: node.name for node in model.graph.node}
    for number, (name, tensor) in enumerate(tensors.items()):
        stem = f"out_{number:04d}__{nodes.get(name, name).replace('/', '_')}_{device}"
        np.save(folder / f"{stem}.npy", tensor.astype(np.float32) if tensor.dtype.kind == "f" else tensor)
    return folder


def trials(
    model: onnx.ModelProto, precision: str, faults: list[Fault], seed: int, *inputs: object
) -> Iterator[Outcome]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        intact = Path(scratch, "intact.onnx")
        onnx.save(model, intact)
        right = dump(intact, DEVICES["f32"], Path(scratch, "right"), *inputs)
        healthy = dump(intact, DEVICES[precision], Path(scratch, "healthy"), *inputs)
        reference = save(right, model, Path(scratch, "cpu"), "CPU")
        for fault in faults:
            planted = plant(model, fault, right, rng)
            if planted is None:
                continue
            broken, node = planted
            with tempfile.TemporaryDirectory() as case:
                onnx.save(broken, Path(case, "broken.onnx"))
                got = dump(Path(case, "broken.onnx"), DEVICES[precision], Path(case, "raw"), *inputs)
                got = {name: tensor for name, tensor in got.items() if not name.startswith(PLANTED)}
                tensor = node.output[0]
                # Zeroing values that were zero is no fault.
                if np.array_equal(got[tensor], healthy[tensor]):
                    continue
                report = whydiff("compare", reference, save(got, model, Path(case, "npu"), "NPU"), "--model", intact)
            named = report["verdict"] == "fail" and report["findings"][0].get("nodes") == [node.name]
            peers = (first(rule, right, got) == tensor for rule in (low_cosine, beyond_tolerance))
            yield Outcome(
                fault.__name__, precision, node.name, named, next(peers), next(peers), len(report["findings"])
            )


def print_table(outcomes: list[Outcome]) -> None:
    print("| | cases | whydiff | first cosine below 0.99 | Polygraphy's tolerance |\n|---|---|---|---|---|")
    groups = [*Counter(one.fault for one in outcomes), *DEVICES, "all"]
    for group in groups:
        chosen = [one for one in outcomes if group in (one.fault, one.precision, "all")]
        counts = (sum(getattr(one, method) for one in chosen) for method in ("whydiff", "cosine", "tolerance"))
        print(f"| {group.replace('_', ' ')} | {len(chosen)} | " + " | ".join(map(str, counts)) + " |")
    print(f"\nCases with more than one finding: {sum(one.findings > 1 for one in outcomes)}")
    for one in outcomes:
        if not one.whydiff or one.findings > 1:
            print(f"{'extra' if one.whydiff else 'missed'}: {one.fault} in {one.node} at {one.precision}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=8, help="of each fault, for each model and precision")
    parser.add_argument("--model", type=Path, action="append", help="instead of the generated models")
    options = parser.parse_args()
    models: list[tuple[onnx.ModelProto, list[object]]] = [
        (onnx.load(path), ["--input", path.with_suffix(".inputs.npz")]) for path in options.model or []
    ] or [(unet(options.seed), []), (transformer(options.seed), [])]
    outcomes: list[Outcome] = []
    for model, inputs in models:
        for number, precision in enumerate(DEVICES):
            outcomes += trials(model, precision, FAULTS * options.repeats, 3 * options.seed + number, *inputs)
    print_table(outcomes)


if __name__ == "__main__":
    main()
