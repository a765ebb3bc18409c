"""A runner for LiteRT on the CPU: whydiff run model.onnx --target python:examples/litert_runner.py"""

import sys
from importlib.metadata import version

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from conversion import Arrays, Converted, Infer, Job, choice, refuse_others, shape_of


def flatten_outputs(graph: onnx.GraphProto) -> None:
    """onnx2tf may give an output with its channels last, and does not say so. A flat one has only one order."""
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([-1], np.int64), "port_flat"))
    for output in graph.output:
        graph.value_info.append(output)
        flat = output.name + "_flat"
        graph.node.append(onnx.helper.make_node("Reshape", [output.name, "port_flat"], [flat]))
        size = int(np.prod(shape_of(output) or []))
        output.CopyFrom(onnx.helper.make_tensor_value_info(flat, output.type.tensor_type.elem_type, [size]))


def load(model_path: str, options: dict[str, str]) -> Converted:
    precision = choice(options, "precision", "f32")
    refuse_others(options)

    def convert(job: Job) -> Infer:
        shapes = {output.name: shape_of(output) or [] for output in job.model.graph.output}
        flatten_outputs(job.model.graph)
        job.run(sys.executable, "-m", "onnx2tf", "-i", job.save(), "-o", ".", "-kat", *job.inputs)
        interpreter = Interpreter(model_content=(job.folder / "model_float32.tflite").read_bytes())
        interpreter.allocate_tensors()
        ports = {port["name"]: port for port in interpreter.get_input_details() + interpreter.get_output_details()}

        def infer(feed: Arrays) -> Arrays:
            for name, array in feed.items():
                interpreter.set_tensor(ports[name]["index"], array.astype(ports[name]["dtype"]))
            interpreter.invoke()
            return {
                name: interpreter.get_tensor(ports[name + "_flat"]["index"]).reshape(shape)
                for name, shape in shapes.items()
            }

        return infer

    identity = {"runtime": "LiteRT", "version": version("ai-edge-litert"), "device": "CPU", "precision": precision}
    return Converted(model_path, convert, identity)
