"""A runner for MNN on the CPU: whydiff run model.onnx --target python:examples/mnn_runner.py"""

import sys

import MNN
import numpy as np
from conversion import Arrays, Converted, Infer, Job, choice, narrowed, refuse_others

# The `mnnconvert` command installs a logging client with pip and uploads a record of each call. This is its core.
CONVERTER = "import sys, _tools; _tools.mnnconvert(sys.argv)"
TYPES = {"float32": MNN.expr.float, "int32": MNN.expr.int, "uint8": MNN.expr.uint8, "int8": MNN.expr.int8}


def load(model_path: str, options: dict[str, str]) -> Converted:
    # On x86-64 MNN computes in f32 whatever is asked. Only its weights can be narrower.
    precision = choice(options, "precision", "f32")
    weights = choice(options, "weights", "f32", "f16", "int8")
    refuse_others(options)
    flags = {"f32": [], "f16": ["--fp16"], "int8": ["--weightQuantBits", "8"]}[weights]

    def convert(job: Job) -> Infer:
        path, inputs, outputs = job.folder / "model.mnn", list(job.inputs), job.outputs
        job.run(sys.executable, "-c", CONVERTER, "-f", "ONNX", "--modelFile", job.save(), "--MNNModel", path, *flags)
        module = MNN.nn.load_module_from_file(str(path), inputs, outputs)

        def infer(feed: Arrays) -> Arrays:
            arrays = [array if array.dtype in (np.uint8, np.int8) else narrowed(array) for array in feed.values()]
            given = [MNN.expr.const(array, array.shape, MNN.expr.NCHW, TYPES[array.dtype.name]) for array in arrays]
            results = module.forward(given)
            if len(results) != len(outputs):
                raise RuntimeError("MNN could not run the model")
            # Convolutions leave their results with channels in packs of four.
            plain = [MNN.expr.convert(v, MNN.expr.NCHW) if v.data_format == MNN.expr.NC4HW4 else v for v in results]
            return {name: variable.read().copy() for name, variable in zip(outputs, plain, strict=True)}

        return infer

    identity = {"runtime": "MNN", "version": MNN.version(), "device": "CPU", "precision": precision}
    return Converted(model_path, convert, identity, static=False)
