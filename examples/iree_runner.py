"""A runner for IREE on the CPU: whydiff run model.onnx --target python:examples/iree_runner.py"""

import sys
from importlib.metadata import version

import iree.runtime
import onnx
from conversion import Arrays, Converted, Infer, Job, choice, refuse_others
from iree.compiler.tools.binaries import find_tool
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

# The importer knows few operators in their older forms.
LEAST_OPSET = 17
TARGET = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]


def load(model_path: str, options: dict[str, str]) -> Converted:
    precision = choice(options, "precision", "f32", "f16")
    refuse_others(options)

    def convert(job: Job) -> Infer:
        if precision == "f16":
            # IREE's own flag for this leaves the sizes of an imported model's results as they were in f32.
            job.model = convert_float_to_float16(job.model, keep_io_types=False, disable_shape_infer=True)
            # The casts around the operators that stay in f32 are put last.
            OnnxModel.graph_topological_sort(job.model.graph)
        types = [
            onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type) for value in job.model.graph.input
        ]
        job.model.graph.name, outputs = "main", job.outputs
        is_old = any(opset.domain == "" and opset.version < LEAST_OPSET for opset in job.model.opset_import)
        upgrade = [f"--opset-version={LEAST_OPSET}"] if is_old else []
        job.run(sys.executable, "-m", "iree.compiler.tools.import_onnx", job.save(), "-o", "model.mlir", *upgrade)
        job.run(find_tool("iree-compile"), "model.mlir", "-o", "model.vmfb", *TARGET)
        module = iree.runtime.load_vm_flatbuffer((job.folder / "model.vmfb").read_bytes(), driver="local-sync")

        def infer(feed: Arrays) -> Arrays:
            results = module.main(*(array.astype(dtype) for array, dtype in zip(feed.values(), types, strict=True)))
            results = results if len(outputs) > 1 else [results]
            return {name: result.to_host() for name, result in zip(outputs, results, strict=True)}

        return infer

    identity = {"runtime": "IREE", "version": version("iree-base-runtime"), "device": "CPU", "precision": precision}
    return Converted(model_path, convert, identity)
