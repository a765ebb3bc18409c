"""Runs trained models on real accelerator stacks, in software, and scores whydiff on them.

A row is STACK/MODEL, and has three parts:

live    `whydiff run` on the healthy model, in which no operator may be blamed
dump    the same from the stack's dump, with `whydiff compare --model`
faults  the stack runs copies with planted faults, and `whydiff compare` gets their dumps with the original model

Each stack and model is installed when it is first needed. Reports and dumps are kept, so a stopped run goes on where
it was, and a newer whydiff can judge the dumps again without the stacks.
"""

import argparse
import os
import re
import sys
from pathlib import Path

from stacks.catalogue import STACKS
from stacks.installs import NO_TELEMETRY
from stacks.models import MODELS

os.environ.update(NO_TELEMETRY)

from stacks.row import Folders, Row
from stacks.table import print_table

PARTS = ["live", "dump", "faults"]


def parse_options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows whose names hold this")
    parser.add_argument("--qualcomm", action="store_true", help="also Qualcomm's stack, under its own licence")
    parser.add_argument("--part", action="append", choices=PARTS, help="may be repeated (all three)")
    parser.add_argument("--model", action="append", metavar="NAME", help=f"instead of {', '.join(MODELS)}")
    parser.add_argument("--seed", type=int, default=0, help="another gives other faults")
    parser.add_argument("--copies", type=int, default=2, metavar="N", help="of each model, with four faults each (2)")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--list", action="store_true", help="only print the rows' names")
    mode.add_argument("--table", action="store_true", help="only print the table, from what is kept")
    mode.add_argument("--judge-again", action="store_true", help="judge the kept dumps anew, and run no stack")
    mode.add_argument("--run-again", action="store_true", help="run the stacks anew")
    for name, default in (("stacks", "build/stacks"), ("models", "build/models/stacks"), ("results", "build/real")):
        parser.add_argument(f"--{name}", type=Path, default=Path(default), metavar="DIR", help=f"({default})")
    return parser.parse_args(arguments)


def measure(row: Row, options: argparse.Namespace) -> None:
    parts = options.part or PARTS
    kept = {"dump": "healthy", "faults": f"faulty-{options.seed}-*"}
    patterns = [kept[part] for part in parts if part in kept]
    for pattern in patterns:
        if options.judge_again or options.run_again:
            row.forget(f"{pattern}.report.json")
        if options.run_again:
            row.forget(f"{pattern}.dump.json")
    if not options.judge_again:
        row.forget("buggy.json")
        row.find_buggy_nodes()
        if "live" in parts:
            if options.run_again:
                row.forget("live.json")
            row.run_live()
        # A stack that cannot run the healthy model is not given the faulty ones.
        if patterns and row.dump_healthy() and "faults" in parts:
            for copy in range(options.copies):
                row.dump_faulty(options.seed, copy)
    for pattern in patterns:
        for name in row.dumps(pattern):
            row.judge(name)


def main() -> None:
    options = parse_options(sys.argv[1:])
    folders = Folders(options.stacks.resolve(), options.models.resolve(), options.results.resolve())
    every = [Row(stack, model, folders) for stack in STACKS for model in options.model or MODELS]
    chosen = [row for row in every if re.search(options.only, row.name)]
    if options.list:
        print("\n".join(row.name for row in chosen))
        return
    for row in [] if options.table else chosen:
        if row.stack.is_qualcomms and not (options.qualcomm or options.judge_again):
            print(f"{row.name} needs --qualcomm", file=sys.stderr)
            continue
        print(row.name, file=sys.stderr)
        measure(row, options)
    print_table(chosen, options.seed)


if __name__ == "__main__":
    main()
