"""The builds of llama.cpp that `./dev test` installs, and the environments that they run in."""

import os
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
BUILDS = (6191, 6441, 9222)
NEWEST = BUILDS[-1]


def prefix(build: int = NEWEST) -> Path:
    return BUILD / f"runtimes/llama-{build}"


def llama(*settings: str, device: str = "CPU", build: int = NEWEST) -> str:
    return ",".join([f"llama:{device}", f"lib={prefix(build)}", *(f"config.{setting}" for setting in settings)])


def with_vulkan() -> dict[str, str]:
    """Mesa's software Vulkan, which llama.cpp passes over unless it is named.

    With its cooperative matrices, a product with very few rows is really wrong.
    """
    driver = next((BUILD / "runtimes/vulkan").glob("share/vulkan/icd.d/lvp_icd*.json"))
    plain = {"GGML_VK_DISABLE_COOPMAT": "1", "GGML_VK_DISABLE_COOPMAT2": "1"}
    return {**os.environ, "VK_DRIVER_FILES": str(driver), "GGML_VK_VISIBLE_DEVICES": "0", **plain}


def with_fault(fault: str, node: str, operation: str = "", position: int = 0) -> str:
    """Continues a SPEC, so that only that side's worker has the fault of tests/fakes/faulty_ggml.cpp."""
    variables = {"FAULT": fault, "FAULT_NODE": node, "FAULT_OP": operation, "FAULT_FROM": position}
    given = " ".join(f"'{name}={value}'" for name, value in variables.items() if value)
    return f",via=env LD_PRELOAD={BUILD}/dev/tests/fakes/libfaulty_ggml.so {given}"
