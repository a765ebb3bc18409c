"""Shows two diagnoses from the guides: a real bug of ONNX Runtime, and a model that gives NaN in f16.

Usage: python -m examples.demo FOLDER
"""

import contextlib
import runpy
import shlex
import subprocess
import sys
from pathlib import Path


def show(title: str, guide: str, command: str) -> None:
    print(f"\n== {title} (docs/guides/{guide}.md)")
    runpy.run_module(f"examples.guides.{guide.replace('-', '_')}")
    print(f"\n$ {command}", flush=True)
    # Both cases hold a fault.
    if subprocess.run(shlex.split(command), check=False).returncode != 1:
        sys.exit("The demo did not find the fault that it should.")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        show("A real bug of ONNX Runtime", "wrong-answer", "whydiff run model.onnx --target ort --input image.npy")
        show("NaN on an emulated NPU", "nan", "whydiff run layernorm.onnx --target emulate:f16 --html report.html")
    print(f"\nThat report, with charts: {folder / 'report.html'}")
    print("To follow the guides with this build, which is not optimised and slow on large models:")
    print('  export PATH="$PWD/build/demo/bin:$PWD/.venv/bin:$PATH"')


if __name__ == "__main__":
    main(Path(sys.argv[1]))
