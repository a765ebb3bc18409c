"""The aarch64 half of arm.py. It answers pickled requests: ("load", path), or (a model's number, its inputs)."""

import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

Infer = Callable[[dict[str, Any]], dict[str, Any]]


def load_openvino(path: str) -> Infer:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f16", "INFERENCE_NUM_THREADS": "1"}
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    return lambda inputs: {name: value for port, value in compiled(inputs).items() for name in port.names}


def load_onnxruntime(path: str) -> Infer:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def main() -> None:
    load = {"openvino": load_openvino, "onnxruntime": load_onnxruntime}[sys.argv[1]]
    # What a runtime prints must stay out of the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    models: list[Infer] = []
    while sys.stdin.buffer.peek(1):  # type: ignore[attr-defined, union-attr, unused-ignore]
        what, argument = pickle.load(sys.stdin.buffer)
        try:
            if what == "load":
                models.append(load(argument))
            pickle.dump(("", len(models) - 1 if what == "load" else models[what](argument)), answers)
        except Exception as error:
            pickle.dump((repr(error), None), answers)
        answers.flush()


if __name__ == "__main__":
    main()
