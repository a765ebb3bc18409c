"""Times `whydiff doctor` on this machine's drivers, beside `clinfo`, which lists them and checks no result."""

import os
import resource
import statistics
import subprocess
import tempfile
import time

RUNS = 5
TARGET_SECONDS = 5


def timed(command: list[str], variables: dict[str, str]) -> tuple[float, float]:
    """Seconds on the clock and on the processors. A run that fails is no measurement."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    subprocess.run(command, env={**os.environ, **variables}, stdout=subprocess.DEVNULL, check=True)
    wall = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    print(f"{'devices':18} {'command':15} {'cold':>7} {'warm':>7} {'warm CPU':>9}   (target: {TARGET_SECONDS} s warm)")
    for devices, variables in (("PoCL", {}), ("PoCL and rusticl", {"RUSTICL_ENABLE": "llvmpipe"})):
        for command in (["whydiff", "doctor"], ["clinfo"]):
            with tempfile.TemporaryDirectory() as cache:
                cold, *warm = (timed(command, {**variables, "XDG_CACHE_HOME": cache}) for _ in range(RUNS + 1))
            wall, processor = (statistics.median(times) for times in zip(*warm, strict=True))
            print(f"{devices:18} {' '.join(command):15} {cold[0]:6.2f}s {wall:6.2f}s {processor:8.2f}s")


if __name__ == "__main__":
    main()
