"""A runner for Rockchip's NPU simulator: whydiff run model.onnx --target python:examples/rknn_runner.py"""

import contextlib
from importlib.metadata import version
from pathlib import Path

import numpy as np
from conversion import Arrays, Converted, Infer, Job, choice, refuse_others
from rknn.api import RKNN


def load(model_path: str, options: dict[str, str]) -> Converted:
    precision = choice(options, "precision", "f16", "int8")
    platform = options.pop("platform", "rk3588")
    calibration = options.pop("calibration", None)
    refuse_others(options)

    def convert(job: Job) -> Infer:
        rknn, outputs = RKNN(), job.outputs
        for name, array in job.inputs.items():
            np.save(job.folder / name, array)
        (job.folder / "dataset.txt").write_text(" ".join(f"{name}.npy" for name in job.inputs))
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
    return Converted(model_path, convert, identity | {"precision": precision}, calibrates=precision == "int8")


def check(status: int, step: str) -> None:
    if status != 0:
        raise RuntimeError(f"RKNN's {step} failed with status {status}")
