"""ONNX Runtime as a Python runner for decoders, with a planted fault. Without options it is healthy.

`fault` is one of NODE_FAULTS, in the first output of the node that `node` names, or one of CACHE_FAULTS. It acts while
the sequence's length, past plus new, is from `start` to `until`, both included. Since whydiff also loads excerpts of
the model, a model without the node is healthy, and in one whose inputs do not tell the length the fault always acts.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Tensors = dict[str, NDArray[Any]]

# The operator and its operand. The last two touch the last element alone, which is the newest token's.
NODE_FAULTS = {"gain": ("Mul", 1.05), "offset": ("Add", 0.5), "one": ("Add", 100.0), "nan": ("Add", math.nan)}
CACHE_FAULTS = ("positions", "stale", "int4_cache")


def spoiling_nodes(fault: str, healthy: str, result: str, opset: int) -> list[onnx.NodeProto]:
    nodes: list[onnx.NodeProto] = []

    def add(op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{result}.planted{len(nodes)}"
        nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def index(value: int) -> str:
        return add("Constant", value=numpy_helper.from_array(np.array([value], np.int64)))

    op_type, amount = NODE_FAULTS[fault]
    operand = add("Constant", value=numpy_helper.from_array(np.array(amount, np.float32)))
    # Older models have no CastLike, so their node must give f32.
    if opset >= 15:
        operand = add("CastLike", operand, healthy)
    if fault in ("gain", "offset"):
        add(op_type, healthy, operand)
    else:
        flat = add("Reshape", healthy, index(-1))
        rest, last = add("Slice", flat, index(0), index(-1)), add("Slice", flat, index(-1), index(2**62))
        error = add("Concat", add("Sub", rest, rest), add(op_type, add("Sub", last, last), operand), axis=0)
        # As a sum, the result keeps the extents that shape inference knows.
        add("Add", healthy, add("Reshape", error, add("Shape", healthy)))
    nodes[-1].output[0] = result
    return nodes


def plant(graph: onnx.GraphProto, name: str, fault: str, opset: int) -> None:
    for position, node in enumerate(graph.node):
        if node.name == name:
            result = node.output[0]
            node.output[0] = f"{result}.healthy"
            for step, added in enumerate(spoiling_nodes(fault, node.output[0], result, opset), 1):
                graph.node.insert(position + step, added)
            return
        for attribute in node.attribute:
            plant(attribute.g, name, fault, opset)


def planted(model_path: str, name: str, fault: str) -> bytes:
    model = onnx.load(model_path)
    opset = max((it.version for it in model.opset_import if it.domain in ("", "ai.onnx")), default=0)
    plant(model.graph, name, fault, opset)
    return bytes(model.SerializeToString())


def new_tokens(inputs: Tensors) -> int:
    """An excerpt may have only activations of [batch, tokens, width] to tell by. Failing those, it is one step."""
    counts = [inputs[name].shape[-1] for name in ("input_ids", "position_ids") if name in inputs]
    counts += [values.shape[1] for values in inputs.values() if values.ndim == 3]
    return int(counts[0]) if counts else 1


def total_length(inputs: Tensors) -> int | None:
    if "attention_mask" in inputs:
        return int(inputs["attention_mask"].shape[-1])
    pasts = [values.shape[-2] for name, values in inputs.items() if name.startswith("past") and values.ndim == 4]
    if not pasts:
        return None
    # A merged model is given a dummy past with its prompt.
    return (int(pasts[0]) if np.all(inputs.get("use_cache_branch", True)) else 0) + new_tokens(inputs)


def shifted(inputs: Tensors, length: int | None) -> Tensors:
    if "position_ids" not in inputs:
        return inputs
    positions = inputs["position_ids"]
    has_past = positions.min() > 0 if length is None else length > positions.shape[-1]
    return inputs | {"position_ids": positions + 1} if has_past else inputs


def stale(present: NDArray[Any]) -> NDArray[Any]:
    spoiled = present.copy()
    spoiled[..., -1:, :] = 0
    return spoiled


def int4_cache(present: NDArray[Any]) -> NDArray[Any]:
    """Each head's entry has its own scale, so rounding the older entries again does not move them further."""
    largest = np.abs(present).max(-1, keepdims=True)
    step = np.where(largest > 0, largest / 7, 1)
    return np.asarray(np.rint(present / step) * step, present.dtype)


def check(options: dict[str, str]) -> None:
    if unknown := set(options) - {"node", "fault", "start", "until"}:
        raise ValueError(f"unknown options: {', '.join(sorted(unknown))}")
    faults = tuple(NODE_FAULTS) if "node" in options else CACHE_FAULTS
    if options and options.get("fault") not in faults:
        raise ValueError(f"{'with' if 'node' in options else 'without'} a node, fault is one of {', '.join(faults)}")


def load(model_path: str, options: dict[str, str]) -> Callable[[Tensors], Tensors]:
    check(options)
    fault, start, until = options.get("fault", ""), int(options.get("start", 0)), float(options.get("until", math.inf))

    @functools.cache
    def session(is_planted: bool) -> onnxruntime.InferenceSession:
        settings = onnxruntime.SessionOptions()
        # The reference runs between this runner's steps, and needs the cores.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = planted(model_path, options["node"], fault) if is_planted else model_path
        return onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])

    names = [output.name for output in session(fault in NODE_FAULTS).get_outputs()]

    def infer(inputs: Tensors) -> Tensors:
        length = total_length(inputs)
        acting = fault if length is None or start <= length <= until else ""
        if acting == "positions":
            inputs = shifted(inputs, length)
        outputs: Tensors = dict(zip(names, session(acting in NODE_FAULTS).run(None, inputs), strict=True))
        if spoil := {"stale": stale, "int4_cache": int4_cache}.get(acting):
            outputs |= {name: spoil(it) for name, it in outputs.items() if name.startswith("present") and it.ndim == 4}
        return outputs

    return infer
