"""Runs `whydiff kernel` on healthy kernels and on planted defects, and times the Lorenz example."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from kernel_cases import DEFECTS, SKIPPED_ITEM, Case, cases
from tool import whydiff

LORENZ = Path(__file__).resolve().parents[1] / "examples/lorenz/lorenz.toml"
CONTRACTION = ("opencl:pocl,contract=off", "opencl:pocl,contract=on")
TWO_DEVICES = ("opencl:pocl", "opencl:rusticl")
HEALTHY_PAIRS = [CONTRACTION, TWO_DEVICES, TWO_DEVICES[::-1]]
MOST_SECONDS = 10


def run(case_file: Path, pair: tuple[str, str]) -> dict[str, Any]:
    return whydiff("kernel", case_file, "--reference", pair[0], "--target", pair[1])


def outcome(report: dict[str, Any]) -> str:
    return str(report["error"]["message"] if "error" in report else report["findings"][0]["cause"])


def is_found(case: Case, defect: str, report: dict[str, Any]) -> bool:
    if defect == "skipped work item" and not case.shares_results:
        return outcome(report) == "unwritten-output" and report["findings"][0]["items"] == [SKIPPED_ITEM]
    return outcome(report) == "wrong-result"


def measure(case: Case, folder: Path, with_rusticl: bool) -> tuple[list[bool], list[bool]]:
    """Whether each healthy run passed, and whether each defect was found."""
    passed, found = [], []
    for pair in HEALTHY_PAIRS if with_rusticl else [CONTRACTION]:
        report = run(case.write(folder), pair)
        passed.append(report["verdict"] == "pass")
        score = max(float(item["score"]) for item in report.get("kernel", {"items": [{"score": "nan"}]})["items"])
        print(f"{case.name:13} {pair[1]:24} {'healthy':28} {outcome(report):17} score {score:.2g}", flush=True)
    for pair in [CONTRACTION, TWO_DEVICES] if with_rusticl else [CONTRACTION]:
        for defect, options in DEFECTS.items():
            if defect in case.unfit:
                continue
            report = run(case.write(folder, options), pair)
            found.append(is_found(case, defect, report))
            print(
                f"{case.name:13} {pair[1]:24} {defect:28} {outcome(report):17}{'' if found[-1] else ' MISSED'}",
                flush=True,
            )
    return passed, found


def time_lorenz(pair: tuple[str, str]) -> bool:
    def seconds() -> float:
        start = time.perf_counter()
        run(LORENZ, pair)
        return time.perf_counter() - start

    report = run(LORENZ, pair)
    wall = statistics.median(seconds() for _ in range(3))
    (finding,) = report["findings"]
    is_right = (finding["cause"], finding["items"]) == ("chaotic", [4, 5, 6, 7, 8, 9])
    is_right &= finding["evidence"].get("transient_items") == [4]
    is_right &= report["kernel"]["first_difference"]["sources"] == ["contraction"]
    print(f"Lorenz, {pair[1]} against {pair[0]}: {wall:.1f} s with warm caches, {'right' if is_right else 'WRONG'}")
    return is_right and wall < MOST_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="only these; `lorenz` is the timing")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pocl-only", action="store_true")
    arguments = parser.parse_args()
    os.environ.setdefault("RUSTICL_ENABLE", "llvmpipe")
    passed: list[bool] = []
    found: list[bool] = []
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(arguments.seed).values():
            if case.name in (arguments.kernels or [case.name]):
                healthy, planted = measure(case, Path(folder), not arguments.pocl_only)
                passed += healthy
                found += planted
    print(
        f"{passed.count(False)} false alarms in {len(passed)} healthy runs; {sum(found)} of {len(found)} defects found"
    )
    timed = [time_lorenz(pair) for pair in (CONTRACTION, TWO_DEVICES) if "lorenz" in (arguments.kernels or ["lorenz"])]
    return 0 if all(passed + found + timed) else 1


if __name__ == "__main__":
    sys.exit(main())
