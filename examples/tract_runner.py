"""A runner for tract (pip install tract): whydiff soak model.onnx --target python:examples/tract_runner.py"""

from importlib.metadata import version
from typing import Any

import onnx
import tract


class Request:
    """One inference at a time. Each request has its own working state."""

    def __init__(self, plan: Any, inputs: list[str], outputs: list[str]) -> None:
        self.plan, self.inputs, self.outputs = plan, inputs, outputs
        self.state = plan.spawn_state()
        self.identity = {"runtime": "tract", "version": version("tract"), "device": "CPU"}

    def __call__(self, inputs: dict[str, Any]) -> dict[str, Any]:
        results = self.state.run([inputs[name] for name in self.inputs])
        return {name: result.to_numpy() for name, result in zip(self.outputs, results, strict=True)}

    def new_request(self) -> "Request":
        return Request(self.plan, self.inputs, self.outputs)


def load(model_path: str, options: dict[str, str]) -> Request:
    # tract keeps the order of a model's outputs, but not their names.
    outputs = [output.name for output in onnx.load(model_path, load_external_data=False).graph.output]
    model = tract.onnx().load(model_path).into_model()
    inputs = [model.input_name(i) for i in range(model.input_count())]
    return Request(model.into_runnable(), inputs, outputs)
