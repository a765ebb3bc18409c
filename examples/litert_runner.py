"""A runner for LiteRT on the CPU: whydiff run model.onnx --target python:examples/litert_runner.py"""

import sys
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from conversion import Arrays, Converted, Infer, Job, choice, narrowed, read_calibration, refuse_others, shape_of


def flatten_outputs(graph: onnx.GraphProto) -> None:
    """onnx2tf may give an output with its channels last, and does not say so. A flat one has only one order."""
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([-1], np.int64), "port_flat"))
    for output in graph.output:
        graph.value_info.append(output)
        flat = output.name + "_flat"
        graph.node.append(onnx.helper.make_node("Reshape", [output.name, "port_flat"], [flat]))
        size = int(np.prod(shape_of(output) or []))
        output.CopyFrom(onnx.helper.make_tensor_value_info(flat, output.type.tensor_type.elem_type, [size]))


def quantized(content: bytes, samples: list[Arrays]) -> bytes:
    """Operators that have no int8 kernel stay in f32."""
    from ai_edge_quantizer import qtyping, quantizer, recipe

    tool = quantizer.Quantizer(bytearray(content), recipe.static_wi8_ai8())
    # The quantizer fails on the padding that onnx2tf puts before a MaxPool.
    tool.update_quantization_recipe(".*", qtyping.TFLOperationName.PADV2, algorithm_key="no_quantize")
    # With the recipe's scale for each channel, this kernel gives zeros.
    tool.add_static_config(".*", qtyping.TFLOperationName.BATCH_MATMUL, 8, 8, qtyping.QuantGranularity.TENSORWISE)
    (signature,) = Interpreter(model_content=content).get_signature_list()
    return bytes(tool.quantize(tool.calibrate({signature: samples})).quantized_model)


def write(interpreter: Interpreter, port: dict[str, Any], array: np.ndarray[Any, Any]) -> None:
    scale, zero = port["quantization"]
    values = np.clip(np.rint(array / scale) + zero, -128, 127) if scale else array
    interpreter.set_tensor(
        port["index"], narrowed(values) if port["dtype"] == np.int32 else values.astype(port["dtype"])
    )


def read(interpreter: Interpreter, port: dict[str, Any]) -> Any:
    scale, zero = port["quantization"]
    values = interpreter.get_tensor(port["index"])
    return (values.astype(np.float32) - zero) * scale if scale else values


def load(model_path: str, options: dict[str, str]) -> Converted:
    precision = choice(options, "precision", "f32", "int8")
    calibration = read_calibration(options, precision)
    refuse_others(options)

    def convert(job: Job) -> Infer:
        shapes = {output.name: shape_of(output) or [] for output in job.model.graph.output}
        flatten_outputs(job.model.graph)
        flags = ["--not_use_onnxsim", "--keep_shape_absolutely_input_names", *job.inputs]
        job.run(sys.executable, "-m", "onnx2tf", "-i", job.save(), "-o", ".", *flags)
        content = (job.folder / "model_float32.tflite").read_bytes()
        interpreter = Interpreter(model_content=quantized(content, job.samples) if precision == "int8" else content)
        interpreter.allocate_tensors()
        signature = interpreter.get_signature_runner()
        ports = signature.get_input_details() | signature.get_output_details()
        # It would keep the interpreter from running.
        del signature

        def infer(feed: Arrays) -> Arrays:
            for name, array in feed.items():
                write(interpreter, ports[name], array)
            interpreter.invoke()
            return {name: read(interpreter, ports[name + "_flat"]).reshape(shape) for name, shape in shapes.items()}

        return infer

    identity = {"runtime": "LiteRT", "version": version("ai-edge-litert"), "device": "CPU", "precision": precision}
    return Converted(model_path, convert, identity, calibration=calibration)
