"""ONNX Runtime's QNN plugin 2.7.0 gets a layer norm wrong after the first batch item, if a broadcast Add feeds it."""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxruntime_qnn as qnn

MODEL = """<ir_version: 8, opset_import: ["": 11]>
model (float[2,16,384] words, float[1,16,384] positions) => (float[2,16,384] y)
<float two = {2}, float epsilon = {0.00001}> {
  x = Add (words, positions)
  mean = ReduceMean <axes = [-1]> (x)
  centred = Sub (x, mean)
  square = Pow (centred, two)
  variance = ReduceMean <axes = [-1]> (square)
  guarded = Add (variance, epsilon)
  deviation = Sqrt (guarded)
  normed = Div (centred, deviation)
  scaled = Mul (normed, scale)
  y = Add (scaled, bias)
}"""
rng = np.random.default_rng(0)
FEED = {"words": rng.normal(size=(2, 16, 384)).astype("f4"), "positions": rng.normal(size=(1, 16, 384)).astype("f4")}
model = onnx.parser.parse_model(MODEL)
for name in ("scale", "bias"):
    model.graph.initializer.append(onnx.numpy_helper.from_array(rng.normal(size=384).astype(np.float32), name))

onnxruntime.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
options = onnxruntime.SessionOptions()
devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == qnn.get_ep_name()]
options.add_provider_for_devices(devices, {"backend_path": qnn.get_qnn_htp_path(), "soc_model": "57"})
on_cpu, on_htp = (
    onnxruntime.InferenceSession(model.SerializeToString(), settings).run(None, FEED)[0] for settings in (None, options)
)
first, second = np.abs(on_htp - on_cpu).max(axis=(1, 2))
assert first < 0.05
if second > 0.05:
    sys.exit(f"wrong: the second batch item is off by {second:.2f}")
