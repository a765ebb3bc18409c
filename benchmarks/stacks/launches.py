"""How each stack is installed and started. Each function takes the folder of all stacks."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from .installs import HERE, call, conda_into, install_arm, installed, pip_into
from .stack import Launch

EXAMPLES = HERE.parents[1] / "examples"
LAVAPIPE = ["mesa-lavapipe=26.2.3", "libvulkan-loader=1.4.341.0"]
# LiteRT's converter, onnx2tf, needs it.
OTHER_PYTHONS = {"litert": "python=3.12"}
# Their requirements leave out what the runner does not use, such as PyTorch.
LISTED_IN_FULL = {"mnn", "ncnn", "iree"}
# Snapdragon 8 Gen 3. The simulator needs to be told a chip.
SOC_MODEL = 57


def wheels(stacks: Path, name: str) -> Path:
    return installed(stacks / name, lambda new: pip_into(new, "--no-deps", "-r", HERE / f"requirements/{name}.txt"))


def webgpu(stacks: Path) -> Launch:
    ort = wheels(stacks, "ort")
    vulkan = installed(stacks / "vulkan", lambda new: conda_into(new, *LAVAPIPE))
    environment = {
        "VK_DRIVER_FILES": str(vulkan / "share/vulkan/icd.d/lvp_icd.x86_64.json"),
        "LD_LIBRARY_PATH": str(vulkan / "lib"),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
    }
    plugin = ort / "onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so"
    return Launch(f"ort:webgpu,lib={ort},plugin={plugin}", environment)


def htp(stacks: Path) -> Launch:
    ort, qnn = wheels(stacks, "ort"), wheels(stacks, "qnn") / "onnxruntime_qnn"
    options = f"config.backend_path={qnn}/libQnnHtp.so,config.soc_model={SOC_MODEL}"
    # Its reproducers import the two packages.
    environment = {"PYTHONPATH": os.pathsep.join([str(ort), str(qnn.parent)])}
    return Launch(f"ort:qnn,lib={ort},plugin={qnn}/libonnxruntime_providers_qnn.so,{options}", environment)


def on_arm(runtime: str) -> Callable[[Path], Launch]:
    def launch(stacks: Path) -> Launch:
        python = installed(stacks / "arm", install_arm) / "python"
        options = f"config.python={python},config.runtime={runtime}"
        return Launch(f"python:{HERE}/runners/arm.py,python={sys.executable},{options}", python=python)

    return launch


def example(name: str, *settings: str) -> Callable[[Path], Launch]:
    """A runner of examples/, in an environment of its own."""

    def install(folder: Path) -> None:
        if name in OTHER_PYTHONS:
            conda_into(folder, OTHER_PYTHONS[name], "pip")
        else:
            call(sys.executable, "-m", "venv", folder)
        wanted = [
            "-r",
            EXAMPLES / f"{name}_runner.requirements.txt",
            *(["--no-deps"] if name in LISTED_IN_FULL else []),
        ]
        call(folder / "bin/python3", "-m", "pip", "install", "--quiet", "--no-compile", *wanted)

    def launch(stacks: Path) -> Launch:
        python = installed(stacks / name, install) / "bin/python3"
        parts = [f"python:{EXAMPLES}/{name}_runner.py", f"python={python}", *(f"config.{one}" for one in settings)]
        return Launch(",".join(parts), python=python)

    return launch
