"""ONNX Runtime as a Python runner."""

import onnxruntime


def load(model_path, options):
    session = onnxruntime.InferenceSession(model_path)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))
