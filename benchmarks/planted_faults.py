"""Gives `whydiff compare --model` the dumps of simulated devices, healthy and with small faults, and scores it.

healthy  devices of all habits: no operator may be blamed, and the reported arithmetic must be true
small    a gain, an offset, a lost term or a lost bias in one node, about as large as the rounding
blocks   a gain of 10% in one node, with one bf16 tensor dumped for each transformer block
kernels  one kernel that is wrong in all of its nodes, which must give one finding
causes   a healthy device whose f16 sum overflows, or whose rounding tips a quantizer: that must be the cause
trained  healthy runs and small faults in the models of export_models.py; runs only if named
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from simulated.cases import cases
from simulated.scoring import FIELDS, Outcome, judge

QUICK_SECTIONS = ["healthy", "small", "blocks", "kernels", "causes"]


def print_scores(section: str, outcomes: list[Outcome]) -> None:
    print(f"\n| {section} | cases | right | share |\n|---|--:|--:|--:|")
    for group in [*sorted({group for one in outcomes for group in one.case.groups}), "all"]:
        right = [not one.miss for one in outcomes if group in (*one.case.groups, "all")]
        print(f"| {group} | {len(right)} | {sum(right)} | {sum(right) / len(right):.1%} |")


def print_arithmetic(outcomes: list[Outcome]) -> None:
    print("\n| arithmetic | truth | right | left out | WRONG |\n|---|---|--:|--:|--:|")
    for name in FIELDS:
        pairs = Counter(one.arithmetic[name] for one in outcomes if name in one.arithmetic)
        for truth in sorted({truth for truth, _ in pairs}):
            wrong = sum(count for (value, said), count in pairs.items() if value == truth and said not in (truth, None))
            print(f"| {name} | {truth} | {pairs[truth, truth]} | {pairs[truth, None]} | {wrong} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--section", action="append", choices=[*QUICK_SECTIONS, "trained"], help="may be repeated")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose names hold this")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="every Nth of them")
    parser.add_argument("--seed", type=int, default=0, help="another gives other devices, models and faults")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each case's model and dumps here")
    parser.add_argument("--list", action="store_true", help="only print the names")
    parser.add_argument("--models", type=Path, default=Path("build/models"), metavar="DIR", help="the trained ones")
    options = parser.parse_args()
    results: dict[str, list[Outcome]] = {}
    for section in options.section or QUICK_SECTIONS:
        chosen = [case for case in cases(section, options.seed, options.models) if re.search(options.only, case.name)]
        for case in chosen[:: options.every]:
            if options.list:
                print(case.name)
                continue
            outcome = judge(case, options.keep)
            results.setdefault(section, []).append(outcome)
            if problems := [*filter(None, [outcome.miss]), *(f"WRONG: {one}" for one in outcome.wrong_fields)]:
                print(f"{case.name}  {'; '.join(problems)}", flush=True)
    for section, outcomes in results.items():
        print_scores(section, outcomes)
        if any(one.arithmetic for one in outcomes):
            print_arithmetic(outcomes)


if __name__ == "__main__":
    main()
