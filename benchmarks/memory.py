"""The peak memory of a command, over all of its processes."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path


def resident_bytes(process: int) -> int:
    """Of a process and its children. Mapped files count, and pages that two processes share count twice."""
    try:
        children = [
            int(child)
            for path in Path(f"/proc/{process}/task").glob("*/children")
            for child in path.read_text().split()
        ]
        return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4096 + sum(map(resident_bytes, children))
    except OSError:
        return 0


def shared_memory_bytes() -> int:
    """Files in memory, through which models and tensors reach the worker, are in no process's resident set."""
    return (
        next(
            int(line.split()[1]) for line in Path("/proc/meminfo").read_text().splitlines() if line.startswith("Shmem:")
        )
        * 1024
    )


def peak_bytes(command: Sequence[str | Path]) -> int:
    peak, before = 0, shared_memory_bytes()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, resident_bytes(process.pid) + shared_memory_bytes() - before)
        time.sleep(0.01)
    return peak
