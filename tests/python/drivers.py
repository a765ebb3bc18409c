"""Builds the libraries of tests/drivers, and environments in which `doctor` finds them."""

import os
import shutil
import subprocess
from pathlib import Path

from support import ROOT, report

POCL = Path("/etc/OpenCL/vendors/pocl.icd").read_text().strip()
RUSTICL = Path("/etc/OpenCL/vendors/rusticl.icd").read_text().strip()


def build(library, source="opencl.c", *flags, **macros):
    defines = [f"-D{name}={value}" for name, value in macros.items()]
    source = ROOT / "tests/drivers" / source
    subprocess.run(["gcc", "-shared", "-fPIC", "-w", "-o", library, source, *defines, *flags], check=True)
    return library


def faulty(library, call, fault, **macros):
    return build(library, FAULT_AT=f'"{call}"', FAULT=fault, **macros)


def vendors(folder, **libraries):
    """An environment with these drivers alone, and no sycl-ls, Vulkan driver or model runtime."""
    (folder / "vendors").mkdir(exist_ok=True)
    for name, library in libraries.items():
        (folder / "vendors" / f"{name}.icd").write_text(f"{library}\n")
    (folder / "bin").mkdir(exist_ok=True)
    # PoCL calls the linker.
    for program in ("whydiff", "ld"):
        if not (folder / "bin" / program).exists():
            (folder / "bin" / program).symlink_to(shutil.which(program))
    kept = {name: value for name, value in os.environ.items() if name in ("HOME", "TMPDIR", "XDG_CACHE_HOME")}
    return {**kept, "PATH": str(folder / "bin"), "OCL_ICD_VENDORS": str(folder / "vendors"), "VK_ICD_FILENAMES": ""}


def doctor(env, *args):
    return report("doctor", *args, env=env)


def working(result):
    """The driver of each device that works."""
    return [device["driver"] for device in result["devices"] if device["status"] == "works"]


def layer(result, name):
    return next(each for each in result["layers"] if each["name"] == name)


def amd_format(*platforms):
    """What AMD's clinfo prints. Each platform is a list of (platform's name, type, device's name, bus)."""
    lines = [f"Number of platforms:\t\t\t\t {len(platforms)}"]
    for devices in platforms:
        lines += [
            "  Platform Version:\t OpenCL 2.1",
            f"  Platform Name:\t {devices[0][0]}",
            "  Platform Vendor:\t Acme",
        ]
    for devices in platforms:
        lines += ["", f"  Platform Name:\t {devices[0][0]}", f"Number of devices:\t {len(devices)}"]
        for _, kind, name, bus in devices:
            lines += [f"  Device Type:\t CL_DEVICE_TYPE_{kind}", "  Vendor ID:\t 1002h", "  Board name:\t"]
            lines += [f"  Device Topology:\t PCI[ B#{bus}, D#0, F#0 ]"] if bus else []
            lines += ["  Max compute units:\t 8", "  Single precision floating point capability"]
            lines += [
                f"    Denorms:\t {'No' if kind == 'GPU' else 'Yes'}",
                "  Available:\t Yes",
                "  Platform ID:\t 0x7f",
            ]
            lines += [f"  Name:\t {name}", "  Vendor:\t Acme", "  Device OpenCL C version:\t OpenCL C 2.0"]
            lines += ["  Driver version:\t 3.0", "  Profile:\t FULL_PROFILE", "  Version:\t OpenCL 2.1"]
            lines += ["  Extensions:\t cl_khr_icd cl_khr_fp64"]
    return "\n".join(lines) + "\n"
