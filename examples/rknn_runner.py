"""A runner for Rockchip's NPU simulator: whydiff run model.onnx --target python:examples/rknn_runner.py"""

import contextlib
from importlib.metadata import version

import numpy as np
from conversion import Arrays, Converted, Infer, Job, choice, read_calibration, refuse_others
from rknn.api import RKNN


def load(model_path: str, options: dict[str, str]) -> Converted:
    precision = choice(options, "precision", "f16", "int8")
    platform = options.pop("platform", "rk3588")
    calibration = read_calibration(options, precision)
    refuse_others(options)

    def convert(job: Job) -> Infer:
        rknn, outputs = RKNN(), job.outputs
        for i, sample in enumerate(job.samples):
            for name, array in sample.items():
                np.save(job.folder / f"{name}_{i}", array)
        lines = (" ".join(f"{name}_{i}.npy" for name in job.inputs) for i in range(len(job.samples)))
        (job.folder / "dataset.txt").write_text("\n".join(lines))
        with contextlib.chdir(job.folder):
            check(rknn.config(target_platform=platform), "config")
            check(rknn.load_onnx(job.save()), "load_onnx")
            check(rknn.build(do_quantization=precision == "int8", dataset="dataset.txt"), "build")
            check(rknn.init_runtime(), "init_runtime")

        def infer(feed: Arrays) -> Arrays:
            results = rknn.inference(list(feed.values()), data_format=["nchw"] * len(feed))
            return dict(zip(outputs, results, strict=True))

        return infer

    identity = {"runtime": "RKNN Toolkit", "version": version("rknn-toolkit2"), "device": f"simulated {platform}"}
    return Converted(model_path, convert, identity | {"precision": precision}, calibration=calibration)


def check(status: int, step: str) -> None:
    if status != 0:
        raise RuntimeError(f"RKNN's {step} failed with status {status}")
