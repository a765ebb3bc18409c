"""A runner for ncnn on the CPU: whydiff run model.onnx --target python:examples/ncnn_runner.py"""

import re
from importlib.metadata import distribution, version

import ncnn
import numpy as np
from conversion import Arrays, Converted, Infer, Job, choice, narrowed, refuse_others

# Importing pnnx needs PyTorch. Its program does not.
PNNX = str(distribution("pnnx").locate_file("pnnx/pnnx"))


def load(model_path: str, options: dict[str, str]) -> Converted:
    precision = choice(options, "precision", "f32", "bf16")
    weights = choice(options, "weights", "f32", "f16")
    refuse_others(options)

    def convert(job: Job) -> Infer:
        job.run(PNNX, job.save(), f"fp16={int(weights == 'f16')}")
        # ncnn keeps the batch axis apart. Only the script that pnnx writes says which axis that is.
        script = (job.folder / "model_ncnn.py").read_text()
        batch_axis = {name: int(axis) for name, axis in re.findall(r"(\w+)\.numpy\(.*?batch_index=(\d+)", script)}
        outputs = {f"out{i}": name for i, name in enumerate(job.outputs)}
        if set(batch_axis) != {*outputs, *(f"in{i}" for i in range(len(job.inputs)))}:
            raise RuntimeError("pnnx merged or dropped inputs or outputs, so their order no longer tells their names")
        net = ncnn.Net()
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
        net.opt.use_bf16_packed = net.opt.use_bf16_storage = precision == "bf16"
        if net.load_param(str(job.folder / "model.ncnn.param")) or net.load_model(str(job.folder / "model.ncnn.bin")):
            raise RuntimeError("ncnn lacks a layer of the converted model")

        def infer(feed: Arrays) -> Arrays:
            results = {}
            with net.create_extractor() as extractor:
                for i, array in enumerate(feed.values()):
                    data = np.atleast_1d(narrowed(array))
                    extractor.input(f"in{i}", ncnn.Mat(data, batch_index=batch_axis[f"in{i}"]).clone())
                for blob, name in outputs.items():
                    status, mat = extractor.extract(blob)
                    if status != 0:
                        raise RuntimeError(f"ncnn failed with status {status}")
                    results[name] = mat.numpy(batch_index=batch_axis[blob]).copy()
            return results

        return infer

    identity = {"runtime": "ncnn", "version": version("ncnn"), "device": "CPU", "precision": precision}
    return Converted(model_path, convert, identity)
