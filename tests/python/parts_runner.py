"""A runner for y = x * gain + shift, with both in parts.npz, that can spoil the values marked `small` there."""

import itertools

import numpy as np


def load(model_path, options):
    gain, shift, small = (np.load("parts.npz")[name] for name in ("gain", "shift", "small"))
    random = np.random.default_rng(1)
    calls = itertools.count(1)

    def infer(inputs):
        call, x = next(calls), inputs["x"]
        if call >= int(options.get("from", 10**9)) and call <= int(options.get("to", 10**9)):
            x = np.where(small, x * 0.5, x)
        if "unsteady" in options:
            x = x * (1 + float(options["unsteady"]) * random.standard_normal(x.shape))
        y = x * gain + shift
        if "hum" in options:
            y = y + float(options["hum"]) * random.standard_normal(y.shape)
        if "half" in options and call > int(options["half"]):
            y = y.astype(np.float16)
        return {"y": y.astype(np.float32)}

    return infer
