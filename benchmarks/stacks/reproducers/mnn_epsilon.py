"""Shows with MNN alone that it takes another epsilon than ONNX's default for BatchNormalization. Exits with 3 if so."""

import subprocess
import sys
import tempfile
from pathlib import Path

import MNN
import numpy as np
import onnx
from onnx import helper, numpy_helper

DEFAULT_EPSILON = 1e-5
VARIANCE = 1e-4
SHAPE = [1, 4, 2, 2]


def main() -> None:
    values = {"scale": 1.0, "bias": 0.0, "mean": 0.0, "variance": VARIANCE}
    weights = [numpy_helper.from_array(np.full(SHAPE[1], value, np.float32), name) for name, value in values.items()]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, SHAPE) for name in "xy")
    graph = helper.make_graph([helper.make_node("BatchNormalization", ["x", *values], ["y"])], "g", [x], [y], weights)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)]), Path(folder, "model.onnx"))
        # The `mnnconvert` command would also upload a record of the call.
        converter = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)", "-f", "ONNX"]
        subprocess.run([*converter, "--modelFile", "model.onnx", "--MNNModel", "model.mnn"], cwd=folder, check=True)
        module = MNN.nn.load_module_from_file(str(Path(folder, "model.mnn")), ["x"], ["y"])
    result = module.forward([MNN.expr.const(np.ones(SHAPE, np.float32), SHAPE, MNN.expr.NCHW)])[0]
    plain = MNN.expr.convert(result, MNN.expr.NCHW)
    got, expected = float(plain.read().flat[0]), (VARIANCE + DEFAULT_EPSILON) ** -0.5
    print(f"expected {expected:.4f}, got {got:.4f}")
    sys.exit(0 if np.isclose(got, expected, rtol=1e-3) else 3)


if __name__ == "__main__":
    main()
