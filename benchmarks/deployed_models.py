"""Judges trained models in the forms that people ship. Weights come from the Hugging Face hub.

Each must pass with no operator unchecked or judged by a stand-in, and a fault planted in one node must be named.
"""

import argparse
import re
import sys
from pathlib import Path

from deployed import four_bit, fused, ir
from deployed.row import Row, judge

ROWS: list[Row] = [
    *fused.ROWS,
    *four_bit.ROWS,
    *ir.ROWS,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("build/deployed"), help="keeps the models")
    parser.add_argument("--only", default="", metavar="REGEX", help="the models whose file names hold this")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| model | target | verdict | healthy operators | unchecked | stand-ins | planted in | named |")
    print("|---|---|---|--:|--:|--:|---|---|")
    all_right = True
    for row in ROWS:
        if not re.search(options.only, row.file):
            continue
        it = judge(row, options.folder)
        all_right = all_right and it.is_right
        cells = [row.file, row.target, it.verdict, it.healthy, it.unchecked, it.stand_ins, it.planted]
        print("|", " | ".join(map(str, cells)), "|", ", ".join(it.named) or "nothing", "|", flush=True)
    sys.exit(0 if all_right else 1)


if __name__ == "__main__":
    main()
