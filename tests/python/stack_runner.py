"""One of the runners in examples, which the option `stack` names, with a fault put into whatever model it is given."""

import importlib
import os
import sys
from pathlib import Path

import onnx

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))


def load(model_path, options):
    model = onnx.load(model_path)
    for node in model.graph.node:
        if node.op_type == "LeakyRelu":
            node.attribute[0].f = 0.5
    path = Path(os.environ["WHYDIFF_SCRATCH"]) / "planted.onnx"
    onnx.save(model, path)
    return importlib.import_module(options.pop("stack") + "_runner").load(str(path), options)
