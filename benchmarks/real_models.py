"""Runs healthy real models on every pair of backends. No operator may be blamed.

Run export_models.py first.
"""

import argparse
import itertools
import time
from pathlib import Path

from tool import whydiff

SPECS = ["exact", "ort", "openvino,precision=f32", "emulate:f16"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("build/models"))
    print("| model | reference | target | causes | highest score | seconds |\n|---|---|---|---|---|---|")
    blamed = 0
    for model in sorted(parser.parse_args().folder.glob("*.onnx")):
        for reference, target in itertools.combinations(SPECS, 2):
            start = time.perf_counter()
            inputs = model.with_suffix(".inputs.npz")
            report = whydiff("run", model, "--reference", reference, "--target", target, "--input", inputs)
            seconds = time.perf_counter() - start
            causes = sorted({finding["cause"] for finding in report["findings"]}) or [report["error"]["message"]]
            blamed += bool({"wrong-operator", "graph-rewrite"} & set(causes))
            score = max((float(row.get("score", 0)) for row in report["tensors"]), default=0)
            print(f"| {model.stem} | {reference} | {target} | {', '.join(causes)} | {score:.2f} | {seconds:.1f} |")
    print(f"\nRuns that blame an operator or the optimiser: {blamed}")


if __name__ == "__main__":
    main()
