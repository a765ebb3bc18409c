"""Unpacks one package of conda-forge, without its dependencies, on a machine that has no conda.

Usage: conda_fetch.py FOLDER SPEC
"""

import asyncio
import os
import sys

import rattler


async def fetch(folder: str, spec: str) -> None:
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    wanted = [record for record in records if rattler.MatchSpec(spec).matches(record)]
    await rattler.install(wanted, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(*sys.argv[1:]))
    # rattler's threads may crash the interpreter as it shuts down.
    os._exit(0)
