"""Installs what a stack needs, pinned, into a folder of its own."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
# ONNX Runtime and OpenVINO's converter both send telemetry unless told not to.
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}
# The oldest core that computes in f16 as well as storing it.
ARM_CORE = "neoverse-n1"
ARM_CPUINFO = """processor\t: {number}
Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x4
CPU part\t: 0xd0c
CPU revision\t: 1

"""
ARM_PYTHON = "3.11"
ARM_PLATFORMS = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 37))]


def call(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=sys.stderr)


def installed(folder: Path, install: Callable[[Path], None]) -> Path:
    """A folder that is there, or a link to one, is taken as installed, unless its installation was cut short."""
    unfinished = folder.with_suffix(".unfinished")
    if unfinished.exists():
        shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        unfinished.touch()
        install(folder)
        unfinished.unlink()
    return folder


def pip_into(folder: Path, *arguments: object) -> None:
    call(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", folder, *arguments)


def conda_into(folder: Path, *packages: str) -> None:
    if not shutil.which("micromamba"):
        sys.exit(f"{folder.name} needs micromamba, to install {' and '.join(packages)} from conda-forge")
    call("micromamba", "create", "--yes", "--quiet", "--prefix", folder, "--channel", "conda-forge", *packages)


def unpack_debian(architecture: str, packages: list[str], folder: Path) -> None:
    """With all that they depend on. apt keeps its lists in a scratch folder, so the system is not changed."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # apt downloads as another user.
        scratch.chmod(0o755)
        for part in ("lists", "archives"):
            (scratch / part / "partial").mkdir(parents=True)
        (scratch / "status").touch()
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::status": scratch / "status",
            "Dir::Cache": scratch,
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        call(*apt, "update")
        call(*apt, "install", "--download-only", "--no-install-recommends", *packages)
        folder.mkdir(parents=True, exist_ok=True)
        for package in scratch.glob("archives/*.deb"):
            call("dpkg-deb", "--extract", package, folder)


def install_arm(folder: Path) -> None:
    """Makes FOLDER/python, which starts Debian's aarch64 Python under QEMU with the runtimes' aarch64 wheels."""
    unpack_debian("amd64", ["qemu-user-static"], folder / "qemu")
    unpack_debian("arm64", [f"python{ARM_PYTHON}", "libstdc++6"], folder / "root")
    wheels = ["--python-version", ARM_PYTHON, "--no-deps", *(f"--platform={name}" for name in ARM_PLATFORMS)]
    pip_into(folder / "packages", *wheels, "-r", HERE / "requirements/arm.txt")
    # Debian 12's QEMU shows the host's file, on which ONNX Runtime crashes, unless the guest's root has its own.
    (folder / "root/proc").mkdir(exist_ok=True)
    cores = range(os.cpu_count() or 1)
    (folder / "root/proc/cpuinfo").write_text("".join(ARM_CPUINFO.format(number=number) for number in cores))
    place = shlex.quote(str(folder.resolve()))
    (folder / "python").write_text(
        f"#!/bin/sh\nexport PYTHONHOME={place}/root/usr PYTHONPATH={place}/packages\n"
        f"exec {place}/qemu/usr/bin/qemu-aarch64-static -cpu {ARM_CORE} -L {place}/root "
        f'{place}/root/usr/bin/python{ARM_PYTHON} "$@"\n'
    )
    (folder / "python").chmod(0o755)
