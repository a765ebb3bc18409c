"""The baseline for speed: what users write today, with the statistics of one whydiff pass.

Usage: numpy_peer.py REFERENCE_DIR TARGET_DIR
"""

import sys
from pathlib import Path

import numpy as np


def compare(reference: Path, target: Path) -> None:
    a, b = np.load(reference).ravel(), np.load(target).ravel()
    error = np.abs(a - b)
    relative = error / np.maximum(np.abs(a), 1e-30)
    print(
        reference.name,
        a @ b / np.sqrt((a @ a) * (b @ b)),
        error.max(),
        error.mean(),
        np.sqrt(error @ error / error.size),
        relative.max(),
        relative.mean(),
        (error > 1e-5 + 1e-5 * np.abs(a)).sum(),
        *((x.mean(), x.std(), x.min(), x.max(), np.isnan(x).sum(), np.isinf(x).sum()) for x in (a, b)),
    )


if __name__ == "__main__":
    for file in sorted(Path(sys.argv[1]).glob("*.npy")):
        compare(file, Path(sys.argv[2], file.name))
