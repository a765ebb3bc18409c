"""pnnx 20261020 mistranslates a reduction whose axes are an input, as they are from opset 18 on."""

import subprocess
import sys
from importlib.metadata import distribution

import ncnn
import numpy as np
import onnx

MODEL = """<ir_version: 8, opset_import: ["": OPSET]>
model (float[1,3,4] x) => (float[1,3,1] y) <int64[1] last = {-1}> { y = NODE }"""
X = np.arange(12, dtype=np.float32).reshape(1, 3, 4)


def run(opset, node):
    onnx.save(onnx.parser.parse_model(MODEL.replace("OPSET", opset).replace("NODE", node)), "model.onnx")
    subprocess.run([distribution("pnnx").locate_file("pnnx/pnnx"), "model.onnx"], check=True, capture_output=True)
    net = ncnn.Net()
    net.load_param("model.ncnn.param")
    net.load_model("model.ncnn.bin")
    with net.create_extractor() as extractor:
        extractor.input("in0", ncnn.Mat(X).clone())
        return extractor.extract("out0")[1].numpy().ravel().tolist()


assert run("17", "ReduceMean <axes = [-1]> (x)") == [1.5, 5.5, 9.5]
if (got := run("18", "ReduceMean (x, last)")) != [1.5, 5.5, 9.5]:
    sys.exit(f"wrong: expected [1.5, 5.5, 9.5], got {got}")
