"""ONNX Runtime, with one buffer spoilt on some calls. Making that tensor an output protects it, as in the report."""

import onnx
import onnxruntime as ort


def load(path, options):
    model = onnx.load(path)
    good = bad = ort.InferenceSession(model.SerializeToString())
    if "act" not in [o.name for o in model.graph.output]:
        for node in model.graph.node:
            if node.output[0] == "act":
                node.op_type = "Abs"
        bad = ort.InferenceSession(model.SerializeToString())
    calls = [0]

    def infer(inputs):
        calls[0] += 1
        session = bad if calls[0] > 1 else good
        return dict(zip([o.name for o in session.get_outputs()], session.run(None, inputs), strict=True))

    return infer
