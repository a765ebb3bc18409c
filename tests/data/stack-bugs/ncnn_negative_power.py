"""ncnn 1.0.20261020 raises a negative number to a whole power through its logarithm."""

import sys

import ncnn
import numpy as np

# Operation 6 is the power, here with the constant exponent 3.
LAYERS = "7767517\n2 2\nInput x 0 1 x\nBinaryOp cube 1 1 x y 0=6 1=1 2=3.0\n"


def cube(value):
    net = ncnn.Net()
    net.opt.use_fp16_storage = net.opt.use_bf16_storage = False
    net.load_param_mem(LAYERS)
    net.load_model(ncnn.DataReaderFromEmpty())
    with net.create_extractor() as extractor:
        extractor.input("x", ncnn.Mat(np.full(16, value, np.float32)).clone())
        return float(extractor.extract("y")[1].numpy()[0])


assert np.isclose(cube(2), 8)
if not np.isclose(got := cube(-2), -8):
    sys.exit(f"wrong: expected -8, got {got}")
