"""A runner for IREE on the CPU: whydiff run model.onnx --target python:examples/iree_runner.py"""

import sys
from importlib.metadata import version

import iree.runtime
import numpy as np
from conversion import Arrays, Converted, Infer, Job, choice, refuse_others
from iree.compiler.tools.binaries import find_tool

# The importer knows few operators in their older forms.
LEAST_OPSET = 17
TARGET = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]


def load(model_path: str, options: dict[str, str]) -> Converted:
    precision = choice(options, "precision", "f32", "f16")
    refuse_others(options)
    flags = [*TARGET, "--iree-llvmcpu-target-cpu=host"]
    if precision == "f16":
        flags.append("--iree-input-demote-f32-to-f16")

    def convert(job: Job) -> Infer:
        job.model.graph.name, outputs = "main", job.outputs
        is_old = any(opset.domain == "" and opset.version < LEAST_OPSET for opset in job.model.opset_import)
        upgrade = [f"--opset-version={LEAST_OPSET}"] if is_old else []
        job.run(sys.executable, "-m", "iree.compiler.tools.import_onnx", job.save(), "-o", "model.mlir", *upgrade)
        job.run(find_tool("iree-compile"), "model.mlir", "-o", "model.vmfb", *flags)
        module = iree.runtime.load_vm_flatbuffer((job.folder / "model.vmfb").read_bytes(), driver="local-sync")

        def infer(feed: Arrays) -> Arrays:
            is_demoted = precision == "f16"
            results = module.main(
                *(a.astype(np.float16) if is_demoted and a.dtype == np.float32 else a for a in feed.values())
            )
            results = results if len(outputs) > 1 else [results]
            return {name: result.to_host() for name, result in zip(outputs, results, strict=True)}

        return infer

    identity = {"runtime": "IREE", "version": version("iree-base-runtime"), "device": "CPU", "precision": precision}
    return Converted(model_path, convert, identity)
