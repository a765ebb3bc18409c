"""What the runners for converting stacks share. Copy it along with a runner."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

Arrays = dict[str, np.ndarray[Any, Any]]
Infer = Callable[[Arrays], Arrays]

# The shapes of their results depend on their inputs' values.
DATA_DEPENDENT = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}
LONGEST_REASON = 400

# whydiff removes that folder, with whatever a stack leaves in it.
if "WHYDIFF_SCRATCH" in os.environ:
    tempfile.tempdir = os.environ["TMPDIR"] = os.environ["WHYDIFF_SCRATCH"]


@dataclass
class Job:
    """A model to convert. Converters rewrite odd names, so its inputs and outputs have plain ones."""

    model: onnx.ModelProto
    inputs: Arrays
    # For int8, inputs to take the scales from.
    samples: list[Arrays]
    # Goes when the conversion ends.
    folder: Path

    @property
    def outputs(self) -> list[str]:
        return names_of(self.model.graph.output)

    def save(self) -> str:
        onnx.save(self.model, self.folder / "model.onnx")
        return str(self.folder / "model.onnx")

    def run(self, *command: str | Path) -> None:
        """Runs a converter, whose crash or stray files then do no harm."""
        path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        env = {**os.environ, "PATH": path, "TMPDIR": str(self.folder)}
        done = subprocess.run(command, cwd=self.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        words = done.stdout.decode(errors="replace")
        print(words)
        if done.returncode != 0:
            lines = re.sub(r"\x1b\[[\d;]*m", "", words).strip().splitlines()
            reasons = [line for line in lines if re.search(r"Error: |error: |failed", line)] or lines[-1:]
            raise RuntimeError(
                f"the converter ended with status {done.returncode}: {''.join(reasons[:1])[:LONGEST_REASON]}"
            )


class Converted:
    """A runner's `infer`. It calls `convert` on its first inputs, and again when others need another conversion."""

    def __init__(
        self,
        model_path: str,
        convert: Callable[[Job], Infer],
        identity: dict[str, str],
        static: bool = True,
        calibration: list[Arrays] | None = None,
    ) -> None:
        """`static`: the stack needs fixed shapes. `calibration` is for int8: see `read_calibration`."""
        self.model = onnx.load(model_path)
        self.convert, self.identity, self.static = convert, identity, static
        self.plain = plain_names(self.model.graph)
        self.fed = {
            name: self.plain[name] for name in self.plain if self.plain[name] in names_of(self.model.graph.input)
        }
        # A part of the model has other inputs, so it is calibrated on those that it is given.
        self.samples = [self.feed_of(sample) for sample in calibration or [] if self.fed.keys() <= sample.keys()]
        if calibration and not self.samples and not Path(model_path).name.lstrip(".").startswith("whydiff-"):
            raise ValueError(f"each sample of config.calibration must hold the inputs {', '.join(self.fed)}")
        is_data_dependent = any(node.op_type in DATA_DEPENDENT for node in self.model.graph.node)
        self.by_value = (calibration is not None and not self.samples) or (static and is_data_dependent)
        if static:
            drop_folded_outputs(self.model.graph)
        self.key: object = None
        self.lock = threading.Lock()

    def __call__(self, inputs: Arrays) -> Arrays:
        feed = self.feed_of(inputs)
        key = [self.key_of(array) for array in feed.values()]
        with self.lock:
            if key != self.key:
                self.compile(feed)
                self.key = key
            results = self.infer(feed)
            restored = {name: restore(array, self.declared[name]) for name, array in results.items()}
        return inputs | {name: restored[plain] for name, plain in self.plain.items() if plain in restored}

    def feed_of(self, inputs: Arrays) -> Arrays:
        return {plain: inputs[name] for name, plain in self.fed.items()}

    def key_of(self, array: np.ndarray[Any, Any]) -> object:
        may_be_shape = self.static and array.dtype == np.int64 and array.ndim < 2
        return (array.shape if self.static else (), array.tobytes() if self.by_value or may_be_shape else b"")

    def compile(self, feed: Arrays) -> None:
        self.key = None
        model = with_fixed_shapes(self.model, feed) if self.static else onnx.shape_inference.infer_shapes(self.model)
        self.declared = {output.name: onnx.ValueInfoProto(type=output.type) for output in model.graph.output}
        with tempfile.TemporaryDirectory() as folder:
            self.infer = self.convert(Job(model, feed, self.samples or [feed], Path(folder)))


def choice(options: dict[str, str], key: str, *allowed: str) -> str:
    """Takes a setting out of the options. The first that is allowed is the default."""
    value = options.pop(key, allowed[0])
    if value not in allowed:
        raise ValueError(f"config.{key} must be {' or '.join(allowed)}, not {value}")
    return value


def read_calibration(options: dict[str, str], precision: str) -> list[Arrays] | None:
    """For int8, the samples of config.calibration: an npz or a folder of them. With none, each input is its own."""
    if precision != "int8":
        return None
    if "calibration" not in options:
        return []
    path = Path(options.pop("calibration"))
    if not (files := [path] if path.is_file() else sorted(path.glob("*.npz"))):
        raise ValueError("config.calibration must be an npz file, or a folder of them")
    return [dict(np.load(file)) for file in files]


def refuse_others(options: dict[str, str]) -> None:
    if options:
        raise ValueError(f"this runner has no use for config.{min(options)}")


def narrowed(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """For a stack that has only 32-bit types."""
    if array.dtype.kind not in "iub":
        return array.astype(np.float32, order="C")
    if not np.array_equal(array.astype(np.int32), array):
        raise OverflowError("an input does not fit in int32, which is all that this stack has")
    return array.astype(np.int32, order="C")


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def plain_names(graph: onnx.GraphProto) -> dict[str, str]:
    """Renames the inputs and outputs, and gives the new names by the old. Leaves no input that is not read."""
    weights = {weight.name for weight in graph.initializer}
    plain = {value.name: f"port_out{i}" for i, value in enumerate(graph.output)}
    fed = {value.name: f"port_in{i}" for i, value in enumerate(graph.input) if value.name not in weights}
    plain = {name: new for name, new in plain.items() if name not in fed} | fed
    read = set()
    for part in graphs_in(graph):
        for value in (*part.input, *part.output, *part.value_info, *part.initializer):
            value.name = plain.get(value.name, value.name)
        for node in part.node:
            node.input[:] = [plain.get(name, name) for name in node.input]
            node.output[:] = [plain.get(name, name) for name in node.output]
            read.update(node.input)
    keep_only(graph.input, lambda name: name in read and name in fed.values())
    keep_only(graph.output, lambda name: name not in fed.values())
    return plain


def varying_tensors(graph: onnx.GraphProto) -> set[str]:
    """Those that do not follow from shapes and weights alone."""
    varying = {value.name for value in graph.input}
    for node in graph.node:
        has_body = any(attribute.HasField("g") for attribute in node.attribute)
        if has_body or (node.op_type not in ("Shape", "Size") and varying.intersection(node.input)):
            varying.update(name for name in node.output if name)
    return varying


def drop_folded_outputs(graph: onnx.GraphProto) -> None:
    """A converter folds the other inner tensors away, so the stack never holds them."""
    varying = varying_tensors(graph)
    read = {name for node in graph.node for name in node.input}
    keep_only(graph.output, lambda name: name in varying or name not in read)


def names_of(values: Any) -> list[str]:
    return [value.name for value in values]


def keep_only(values: Any, is_kept: Callable[[str], bool]) -> None:
    for i in reversed(range(len(values))):
        if not is_kept(values[i].name):
            del values[i]


def shape_of(value: onnx.ValueInfoProto) -> list[int] | None:
    tensor = value.type.tensor_type
    is_fixed = tensor.HasField("shape") and all(axis.HasField("dim_value") for axis in tensor.shape.dim)
    return [axis.dim_value for axis in tensor.shape.dim] if is_fixed else None


def declare(value: onnx.ValueInfoProto, array: np.ndarray[Any, Any]) -> None:
    value.type.CopyFrom(
        onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
    )


def with_fixed_shapes(original: onnx.ModelProto, feed: Arrays) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.CopyFrom(original)
    del model.graph.value_info[:]
    for value in model.graph.input:
        declare(value, feed[value.name])
    for value in model.graph.output:
        value.ClearField("type")
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    if unknown := [value for value in model.graph.output if shape_of(value) is None]:
        # Only the shapes and types of its results are used.
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        for value in unknown:
            value.ClearField("type")
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        for value, array in zip(unknown, session.run([value.name for value in unknown], feed), strict=True):
            declare(value, array)
        del model.graph.value_info[:]
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    return model


def restore(array: np.ndarray[Any, Any], declared: onnx.ValueInfoProto) -> np.ndarray[Any, Any]:
    """A copy in ONNX's type, with its axes of length 1. Any other difference in shape is left for whydiff to report."""
    shape, number = shape_of(declared), declared.type.tensor_type.elem_type
    if shape is not None and [n for n in shape if n != 1] == [n for n in array.shape if n != 1]:
        array = array.reshape(shape)
    return array.astype(onnx.helper.tensor_dtype_to_np_dtype(number) if number else array.dtype)
