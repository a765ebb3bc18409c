"""The benchmark's cases, by section. A case's name says what it is, and its tensors are made only when it runs."""

import itertools
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx

from .device import TRUE_VALUES, Device, pick, random_device
from .formats import Array
from .kernels import ARITHMETIC
from .simulator import Fault, Subject, Tensors, attributes, is_float, run
from .subjects import EXTREMES, LONE, NETWORKS, build

# The least share of a result's RMS that whydiff aims to see, in results of at least so many values.
SMALL = {"bf16": 0.005, "f16": 0.001}
ENOUGH_VALUES = 1000
# Larger values are masks, whose RMS says nothing about the other values.
LARGEST_ORDINARY = 5000
# A fault that moves a block's true result by less than bf16's rounding is taken as none. A norm cancels some gains.
LEAST_EFFECT = 2.0**-8
# Twice the relative error that whydiff allows an output.
RUINOUS = 0.1


@dataclass
class Trial:
    """What whydiff is given, and the truth about it."""

    subject: Subject
    device: Device
    dump: Tensors
    wrong_nodes: list[str] = field(default_factory=list)
    remark: str = ""
    # Of the first finding, for a healthy device that ruins the output.
    cause: str = ""


@dataclass(frozen=True)
class Case:
    section: str
    number: int
    seed: int
    # The rows of the table that it counts in.
    groups: tuple[str, ...]
    description: str
    # Gives None if the fault has no place in the model that was drawn.
    attempt: Callable[[np.random.Generator], Trial | None]

    @property
    def label(self) -> str:
        return f"{self.section}-{self.number:03d}"

    @property
    def name(self) -> str:
        return f"{self.label}:{self.description}"

    def trial(self) -> Trial:
        rng = np.random.default_rng([self.seed, zlib.crc32(self.label.encode())])
        for _ in range(500):
            if trial := self.attempt(rng):
                return trial
        raise RuntimeError(f"{self.name} has no place for its fault")


Source = Callable[[np.random.Generator], Subject]
Draft = tuple[tuple[str, ...], str, Callable[[np.random.Generator], Trial | None]]


def rms(x: Array) -> float:
    return float(np.sqrt(np.mean(np.square(x, dtype=float))))


def gain(share: float) -> Fault:
    return lambda right, inputs: right * (1 + share)


def offset(share: float) -> Fault:
    return lambda right, inputs: right + share * rms(right)


def saturating_pairs(right: Array, inputs: list[Array]) -> Array:
    """An integer product by x86's `pmaddubsw`, which adds each two neighbouring terms in 16 bits."""
    a, b = (x.astype(np.int32) for x in inputs[:2])
    pairs = np.einsum("mpk,pkn->mpn", a.reshape(len(a), -1, 2), b.reshape(len(b) // 2, 2, -1))
    return np.asarray(right + (np.clip(pairs, -(2**15), 2**15 - 1) - pairs).sum(1), np.int32)


def healthy_trial(source: Source, device: Device, rng: np.random.Generator) -> Trial:
    subject = source(rng)
    return Trial(subject, device, run(subject, device))


def sites(subject: Subject, device: Device) -> list[onnx.NodeProto]:
    """The nodes that compute a large, ordinary result, which the device dumps and has not already ruined."""
    right, got = run(subject, Device()), run(subject, device)

    def suits(name: str) -> bool:
        if name not in got or not is_float(got[name]) or got[name].size < ENOUGH_VALUES:
            return False
        return bool(np.abs(right[name]).max() < LARGEST_ORDINARY) and rms(got[name] - right[name]) < rms(got[name]) / 10

    return [node for node in subject.nodes if node.op_type in ARITHMETIC and suits(node.output[0])]


def losable(subject: Subject, node: onnx.NodeProto, kind: str, rng: np.random.Generator) -> tuple[str, Array] | None:
    """A weight that only this node reads, and which of its values make one term of the sum, or the bias."""
    biases = {"Conv": 2, "Gemm": 2, "LayerNormalization": 2, "InstanceNormalization": 2, "BatchNormalization": 2}
    position = ({"MatMul": 1, "Gemm": 1, "Conv": 1} if kind == "lost-term" else biases | {"Add": 1}).get(node.op_type)
    if position is None or position >= len(node.input):
        return None
    name = node.input[position]
    readers = sum(name in other.input for other in subject.nodes)
    if readers > 1 or not any(weight.name == name and weight.dims for weight in subject.model.graph.initializer):
        return None
    lost: Array = np.full(subject.weights[name].shape, kind == "lost-bias")
    by_output: Array = (
        lost.reshape(len(lost), -1) if node.op_type == "Conv" or attributes(node).get("transB") else lost.T
    )
    by_output[..., rng.integers(by_output.shape[-1])] = True
    return name, lost


def plant_loss(
    subject: Subject, node: onnx.NodeProto, name: str, lost: Array, share: float
) -> tuple[Subject, Subject] | None:
    """A model in which the lost values make that share of the node's result, and the same without them."""
    weight, output = subject.weights[name], node.output[0]
    without = subject.with_weight(name, np.where(lost, 0, weight))
    rest = run(without, TRUE_VALUES)[output]
    effect = rms(run(subject, TRUE_VALUES)[output] - rest)
    # A dead channel makes no term.
    if effect < 1e-6 * rms(rest):
        return None
    return subject.with_weight(name, np.where(lost, weight * abs(share) * rms(rest) / effect, weight)), without


def small_trial(source: Source, device: Device, kind: str, share: float, rng: np.random.Generator) -> Trial | None:
    subject = source(rng)
    nodes = sites(subject, device)
    for node in (nodes[position] for position in rng.permutation(len(nodes))):
        if kind in ("gain", "offset"):
            fault = gain(share) if kind == "gain" else offset(share)
            return Trial(subject, device, run(subject, device, {node.name: fault}), [node.name])
        if (place := losable(subject, node, kind, rng)) and (models := plant_loss(subject, node, *place, share)):
            whole, without = models
            return Trial(whole, device, run(without, device), [node.name])
    return None


def block_trial(device: Device, share: float, rng: np.random.Generator) -> Trial | None:
    subject = build("three-blocks", rng)
    node = pick(rng, *(node for node in subject.nodes if node.op_type in ARITHMETIC))
    faults = {node.name: gain(share)}
    right, wrong = run(subject, TRUE_VALUES), run(subject, TRUE_VALUES, faults)
    later = itertools.dropwhile(lambda name: name != node.output[0], right)
    end = next(name for name in later if name.startswith("block"))
    effect = rms(wrong[end] - right[end]) / rms(right[end])
    if effect < LEAST_EFFECT:
        return None
    dump = {name: x for name, x in run(subject, device, faults).items() if name.startswith(("input", "block"))}
    return Trial(subject, device, dump, [node.name], f"it moves {end} by {effect:.1%}")


def sparse_trial(device: Device, rng: np.random.Generator) -> Trial:
    subject = build("three-blocks", rng)
    dump = run(subject, device)
    return Trial(subject, device, {name: x for name, x in dump.items() if name.startswith(("input", "block"))})


def kernel_trial(model: str, op_type: str, device: Device, fault: Fault, rng: np.random.Generator) -> Trial | None:
    subject = build(model, rng)
    nodes = [node.name for node in subject.nodes if node.op_type == op_type]
    if len(nodes) < 2:
        return None
    return Trial(subject, device, run(subject, device, dict.fromkeys(nodes, fault)), nodes)


def ruined_trial(model: str, device: Device, cause: str, rng: np.random.Generator) -> Trial | None:
    subject = build(model, rng)
    output = subject.model.graph.output[0].name
    right, dump = run(subject, Device())[output], run(subject, device)
    return None if rms(dump[output] - right) < RUINOUS * rms(right) else Trial(subject, device, dump, cause=cause)


def habits(device: Device) -> tuple[str, ...]:
    """The rows that a device counts in: its storage, and each habit that shapes its errors."""
    shaping = ("weights", "operands", "accumulator", "rounding", "subnormals", "functions", "fusion")
    return (device.storage, *(habit for habit in str(device).split(",") if habit.partition("=")[0] in shaping))


def healthy(rng: np.random.Generator) -> Iterator[Draft]:
    models = [*LONE, *EXTREMES, *[*NETWORKS] * 3, "matmul", "conv", "masked-transformer"]
    for _, model in itertools.product(range(15), models):
        storages = ["f32", "f32", "f16", "f16", "f16", "bf16", "bf16", *["i8"] * (model not in EXTREMES)]
        device = random_device(rng, pick(rng, *storages))
        yield habits(device), f"{model}:{device}", partial(healthy_trial, partial(build, model), device)
    # The controls for `blocks`.
    for _ in range(15):
        device = replace(random_device(rng, "bf16"), fusion="none")
        yield (*habits(device), "a tensor for each block"), f"three-blocks:{device}", partial(sparse_trial, device)


def small(rng: np.random.Generator) -> Iterator[Draft]:
    places = {
        "gain": [*(model for model in LONE if model != "global-pool"), *[*NETWORKS] * 6, "matmul", "conv"],
        "lost-term": ["matmul", "gemm", "conv", *NETWORKS],
        "lost-bias": ["gemm", "conv", "layer-norm", "batch-norm", *NETWORKS],
    }
    kinds = ("gain", "offset", "lost-term", "lost-bias")
    for times, _, storage, kind in itertools.product((1, 1, 1, 2, 4), range(10), SMALL, kinds):
        model, device = pick(rng, *places.get(kind, places["gain"])), random_device(rng, storage)
        # Fusion would hide most of the nodes that have a term or a bias to lose.
        if kind.startswith("lost") and model in NETWORKS and device.fusion != "wide":
            device = replace(device, fusion="none")
        share = times * SMALL[storage] * (1 if kind.startswith("lost") else pick(rng, 1, -1))
        groups = (f"x{times}", *(f"x1, {group}" for group in (kind, *habits(device)) if times == 1))
        attempt = partial(small_trial, partial(build, model), device, kind, share)
        yield groups, f"x{times}:{kind}{share:+.1%}:{model}:{device}", attempt


def blocks(rng: np.random.Generator) -> Iterator[Draft]:
    for _ in range(40):
        device, share = replace(random_device(rng, "bf16"), fusion="none"), pick(rng, 0.1, -0.1)
        yield (device.rounding,), f"gain{share:+.0%}:{device}", partial(block_trial, device, share)


def kernels(rng: np.random.Generator) -> Iterator[Draft]:
    places = [("three-blocks", op_type) for op_type in ("MatMul", "Softmax", "LayerNormalization")]
    places += [("cnn", "Conv"), ("cnn", "BatchNormalization")]
    for storage, (model, op_type), kind in itertools.product(("f32", "f16", "bf16"), places, (gain, offset)):
        device = replace(random_device(rng, storage), fusion="none")
        attempt = partial(kernel_trial, model, op_type, device, kind(0.05))
        yield (op_type,), f"{kind.__name__}+5%:{op_type}:{device}", attempt
    for _ in range(3):
        attempt = partial(kernel_trial, "integer-mlp", "MatMulInteger", Device(), saturating_pairs)
        yield ("MatMulInteger",), "saturating-pairs:MatMulInteger:f32", attempt


def causes(rng: np.random.Generator) -> Iterator[Draft]:
    sums = [("large-mean", order) for order in ("serial", "8", "pairwise")]
    sums += [("cancelling-product", order) for order in ("serial", "pairwise")]
    for (model, order), overflow in itertools.product(sums, ("inf", "saturates")):
        device = Device("f16", accumulator="f16", inner="f16", order=order, overflow=overflow)
        yield ("a sum overflows",), f"{model}:{device}", partial(ruined_trial, model, device, "overflow")
    for _, operands in itertools.product(range(5), ("tf32", "bf16")):
        device = Device(operands=operands, order=pick(rng, "serial", "8", "pairwise"))
        attempt = partial(ruined_trial, "quantized-logits", device, "quantization")
        yield ("a rounding tips a quantizer",), f"quantized-logits:{device}", attempt


@cache
def load(path: Path) -> Subject:
    return Subject(onnx.load(path), dict(np.load(path.with_suffix(".inputs.npz"))))


def trained(folder: Path, rng: np.random.Generator) -> Iterator[Draft]:
    """Their sums go through BLAS in f32, since any other order would take hours."""
    for model, storage in itertools.product(("resnet18", "minilm", "t5-small"), SMALL):
        device = Device(storage, masks="largest")

        def source(rng: np.random.Generator, path: Path = folder / f"{model}.onnx") -> Subject:
            return load(path)

        yield (f"{model}, healthy",), f"{model}:healthy:{device}", partial(healthy_trial, source, device)
        for kind in ("gain", "offset", "lost-term"):
            share = SMALL[storage] * (1 if kind == "lost-term" else pick(rng, 1, -1))
            attempt = partial(small_trial, source, device, kind, share)
            yield (f"{model}, faulty",), f"{model}:{kind}{share:+.1%}:{device}", attempt


def cases(section: str, seed: int = 0, models: Path = Path("build/models")) -> list[Case]:
    sections: dict[str, Callable[[np.random.Generator], Iterator[Draft]]] = {
        "healthy": healthy,
        "small": small,
        "blocks": blocks,
        "kernels": kernels,
        "causes": causes,
        "trained": partial(trained, models),
    }
    drafts = sections[section](np.random.default_rng([seed, zlib.crc32(section.encode())]))
    return [Case(section, number, seed, *draft) for number, draft in enumerate(drafts)]
