"""Plants several faults in one copy of a model. ONNX Runtime's CPU, and not whydiff, decides what is a fault."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from faults import PORTABLE_FAULTS, Array, Fault, quantizer_of, stored

from .graphs import label, operators, part_of, settled_result

Tensors = dict[str, Array]

FAULTS_IN_A_COPY = 4
# In floats, a fault moves its node's result by this share of its norm. Adding 4,608 terms in f16, as ResNet's
# longest sums do, legally costs about a third of that.
LEAST_CHANGE = 0.03
# In 8 bits, it moves the result by this many steps in RMS, or some of the values by many steps. Rounding the weights
# and the result legally costs about half a step.
LEAST_STEPS = 2
SOME_VALUES, MANY_STEPS = 0.005, 8
# No later tensor's RMS may grow or shrink by more than this, so that later operators still get sensible inputs.
LARGEST_DRIFT = 4
# A handful of values could be anything, and very large ones are masks.
FEWEST_VALUES = 32
LARGEST_VALUE = 1000
TRIES_OF_A_KIND = 12


@dataclass(frozen=True)
class Planted:
    kind: str
    node: str
    op_type: str
    # The relative L2 change of the node's result.
    size: float


def evaluate(model: onnx.ModelProto, outputs: list[str], given: Tensors) -> Tensors:
    """Runs only the nodes that these tensors need, as they are written."""
    graph = part_of(model.graph, outputs, given)
    feed = {name: given[name] for node in graph.node for name in node.input if name in given}
    for name, value in feed.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, element, value.shape))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    part = onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    session = onnxruntime.InferenceSession(part.SerializeToString(), options, ["CPUExecutionProvider"])
    return dict(zip(outputs, session.run(outputs, feed), strict=True))


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def is_ordinary(values: Array) -> bool:
    return values.dtype.kind == "f" and values.size >= FEWEST_VALUES and 0 < np.abs(values).max() < LARGEST_VALUE


def is_sensible(healthy: Tensors, faulty: Tensors) -> bool:
    drifts = (rms(faulty[name]) / rms(values) for name, values in healthy.items() if is_ordinary(values))
    return all(1 / LARGEST_DRIFT < drift < LARGEST_DRIFT for drift in drifts)


def is_fault(right: Array, wrong: Array, step: float | None) -> bool:
    change = wrong.astype(float) - right
    if step is None:
        return rms(change) >= LEAST_CHANGE * rms(right)
    return bool(rms(change) >= LEAST_STEPS * step or np.mean(np.abs(change) >= MANY_STEPS * step) >= SOME_VALUES)


def step_of(model: onnx.ModelProto, node: onnx.NodeProto, right: Array) -> float:
    """Of the model's own grid, or else of the one that a converter would choose."""
    quantizer = quantizer_of(model, node)
    scale = stored(model, quantizer.input[1]) if quantizer else None
    return float(max(right.max(), 0) - min(right.min(), 0)) / 255 if scale is None else float(scale.max())


def broken(model: onnx.ModelProto, output: str, fault: Fault, right: Array, seed: int) -> onnx.ModelProto | None:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    node = next(node for node in copy.graph.node if node.output[0] == output)
    return copy if fault(copy, node, right, np.random.default_rng(seed)) else None


def attempts(
    model: onnx.ModelProto,
    tensors: Tensors,
    nodes: list[onnx.NodeProto],
    fault: Fault,
    in_integers: bool,
    rng: np.random.Generator,
) -> Iterator[tuple[onnx.ModelProto, Planted]]:
    """Copies in which one of these nodes has this fault, large enough. Each is first tried on the node alone."""
    tried = 0
    for node in (nodes[number] for number in rng.permutation(len(nodes))):
        result, seed = settled_result(model.graph, node), int(rng.integers(2**32))
        right, given = tensors[result], {name: values for name, values in tensors.items() if name != result}
        alone = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
        alone.graph.CopyFrom(part_of(model.graph, [result], given))
        if not (trial := broken(alone, node.output[0], fault, right, seed)):
            continue
        wrong = evaluate(trial, [result], given)[result]
        step = step_of(model, node, right) if in_integers else None
        if is_fault(right, wrong, step) and (copy := broken(model, node.output[0], fault, right, seed)):
            size = rms(wrong.astype(float) - right) / rms(right)
            yield copy, Planted(fault.__name__, label(node), node.op_type, size)
        if (tried := tried + 1) == TRIES_OF_A_KIND:
            return


def plant(
    model: onnx.ModelProto, inputs: Tensors, in_integers: bool, seed: int, copy: int
) -> tuple[onnx.ModelProto, list[Planted]]:
    """Each stretch of the model gets one fault, away from its start. The kinds take turns, from copy to copy too."""
    kinds = [PORTABLE_FAULTS[number] for number in np.random.default_rng(seed).permutation(len(PORTABLE_FAULTS))]
    rng = np.random.default_rng([seed, copy])
    results = {node.output[0]: settled_result(model.graph, node) for node in operators(model.graph)}
    exposed = list(results.values())
    tensors = healthy = evaluate(model, exposed, inputs)
    outputs = [output for output, result in results.items() if is_ordinary(healthy[result])]
    planted = []
    for number, stretch in enumerate(np.array_split(np.array(outputs), FAULTS_IN_A_COPY)):
        chosen = set(stretch[len(stretch) // 4 if number else 0 :])
        nodes = [node for node in model.graph.node if node.output[0] in chosen]
        turn = (copy * FAULTS_IN_A_COPY + number) % len(kinds)
        given = tensors | inputs
        found = (
            one for kind in kinds[turn:] + kinds[:turn] for one in attempts(model, given, nodes, kind, in_integers, rng)
        )
        for candidate, fault in found:
            faulty = evaluate(candidate, exposed, inputs)
            if is_sensible(healthy, faulty):
                model, tensors = candidate, faulty
                planted.append(fault)
                break
    return without_unused(model), planted


def without_unused(model: onnx.ModelProto) -> onnx.ModelProto:
    """Drops the weights that faults replaced."""
    used = part_of(model.graph, [output.name for output in model.graph.output])
    made = {name for node in used.node for name in node.output}
    used.input.extend(model.graph.input)
    used.output.extend(model.graph.output)
    used.value_info.extend(value for value in model.graph.value_info if value.name in made)
    return onnx.helper.make_model(used, opset_imports=model.opset_import, ir_version=model.ir_version)
