"""Small models with random weights, and inputs with the regularities that real activations have."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from graph_builder import GraphBuilder
from onnx import TensorProto

from .device import pick
from .formats import Array
from .simulator import Subject, Tensors


class Builder(GraphBuilder):
    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.rng = rng
        self.feeds: Tensors = {}

    def feed(self, values: Array) -> str:
        name = f"input{len(self.feeds)}"
        self.feeds[name] = values.astype(np.float32)
        return self.input(name, values.shape)

    def activations(self, *shape: int) -> str:
        """The last axis holds the channels, and the one before it the rows."""
        x = self.rng.normal(size=shape)
        kind = pick(self.rng, "plain", "shifted", "outliers", "rectified", "padded", "small")
        if kind == "shifted":
            x += self.rng.normal(2, 1, shape[-1])
        elif kind == "outliers":
            x[..., self.rng.integers(shape[-1], size=2)] += self.rng.normal(15, 3, (*shape[:-1], 2))
        elif kind == "rectified":
            x = np.maximum(x, 0)
        elif kind == "padded":
            x[..., shape[-2] // 3 :, :] = x[..., -1:, :]
        elif kind == "small":
            x *= 0.02
        return self.feed(x)

    def image(self, channels: int, side: int) -> str:
        """Smooth, with 256 levels, and perhaps between grey bars."""
        field = self.rng.normal(size=(1, channels, side, side)).cumsum(2).cumsum(3) / side
        pixels = np.rint(np.clip(120 + 60 * field + self.rng.normal(0, 12, field.shape), 0, 255))
        if pick(self.rng, True, False):
            pixels[:, :, : side // 4] = pixels[:, :, -side // 4 :] = 114
        return self.feed(pick(self.rng, pixels / 255, (pixels / 255 - 0.45) / 0.225))

    def matrix(self, terms: int, *shape: int) -> str:
        """Weights for sums of that many terms. Trained ones have heavier tails than a normal distribution."""
        values = self.rng.standard_t(pick(self.rng, 5, 50), shape) + pick(self.rng, 0, 0, 0.1)
        return self.weight(values / terms**0.5)

    def bias(self, *shape: int) -> str:
        return self.weight(self.rng.normal(0, 0.3, shape))

    def gain(self, width: int) -> str:
        return self.weight(self.rng.uniform(0.5, 1.5, width))

    def dense(self, x: str, before: int, after: int) -> str:
        return self.node("Add", self.node("MatMul", x, self.matrix(before, before, after)), self.bias(after))

    def gemm(self, x: str, before: int, after: int) -> str:
        turned = pick(self.rng, 0, 1)
        weight = self.matrix(before, *((after, before) if turned else (before, after)))
        return self.node("Gemm", x, weight, self.bias(after), transB=turned)

    def conv(self, x: str, before: int, after: int, size: int = 3, stride: int = 1, group: int = 1) -> str:
        kernel = self.matrix(before // group * size**2, after, before // group, size, size)
        return self.node("Conv", x, kernel, self.bias(after), pads=[size // 2] * 4, strides=[stride] * 2, group=group)

    def batch_norm(self, x: str, width: int) -> str:
        variance = self.weight(self.rng.lognormal(0, 0.7, width))
        return self.node("BatchNormalization", x, self.gain(width), self.bias(width), self.bias(width), variance)

    def gelu(self, x: str) -> str:
        gate = self.node("Add", self.node("Erf", self.node("Div", x, self.weight(2**0.5))), self.weight(1))
        return self.node("Mul", self.node("Mul", x, gate), self.weight(0.5))

    def silu(self, x: str) -> str:
        return self.node("Mul", x, self.node("Sigmoid", x))

    def activation(self, x: str) -> str:
        return self.activate(x, pick(self.rng, "gelu", "silu", "Relu", "Tanh"))

    def activate(self, x: str, kind: str) -> str:
        if kind == "LeakyRelu":
            return self.node(kind, x, alpha=0.1)
        return self.gelu(x) if kind == "gelu" else self.silu(x) if kind == "silu" else self.node(kind, x)


def matmul(graph: Builder) -> str:
    terms = pick(graph.rng, 16, 64, 100, 256, 512)
    return graph.node("MatMul", graph.activations(24, terms), graph.matrix(terms, terms, 48))


def gemm(graph: Builder) -> str:
    terms = pick(graph.rng, 32, 128, 384)
    return graph.gemm(graph.activations(16, terms), terms, 64)


def conv(graph: Builder) -> str:
    channels, size = pick(graph.rng, (3, 3), (3, 5), (16, 3), (32, 1))
    return graph.conv(graph.image(channels, 12), channels, 8, size)


def einsum(graph: Builder) -> str:
    if pick(graph.rng, True, False):
        return graph.node("Einsum", graph.activations(2, 16, 64), graph.matrix(64, 64, 40), equation="bsd,de->bse")
    queries, keys = graph.activations(1, 20, 3, 32), graph.activations(1, 20, 3, 32)
    return graph.node("Einsum", queries, keys, equation="bqhd,bkhd->bhqk")


def attention(graph: Builder) -> str:
    graph.opset = 23
    operands = [graph.activations(1, 2, 24, 32) for _ in "qkv"]
    return graph.node("Attention", *operands, is_causal=pick(graph.rng, 0, 1))


def lstm(graph: Builder) -> str:
    weights = graph.matrix(24, 1, 128, 24), graph.matrix(32, 1, 128, 32), graph.bias(1, 256)
    return graph.node("LSTM", graph.activations(8, 4, 24), *weights, hidden_size=32)


def reduction(op_type: str, graph: Builder) -> str:
    graph.opset = 18
    shape, axis = pick(graph.rng, ((1024, 24), 1), ((40, 1024), 0), ((32, 768), 1), ((4, 4096), 1))
    return graph.node(op_type, graph.activations(*shape), graph.weight([axis], np.int64))


def softmax(op_type: str, graph: Builder) -> str:
    return graph.node(op_type, graph.activations(*pick(graph.rng, (64, 16), (16, 128), (2, 1000))), axis=-1)


def row_norm(op_type: str, graph: Builder) -> str:
    graph.opset = 23
    width = pick(graph.rng, 64, 384)
    shift = [graph.bias(width)] if op_type == "LayerNormalization" else []
    return graph.node(op_type, graph.activations(16, width), graph.gain(width), *shift)


def unary(op_type: str, graph: Builder) -> str:
    graph.opset = 20
    return graph.node(op_type, graph.activations(32, 64))


def binary(graph: Builder) -> str:
    op_type = pick(graph.rng, "Add", "Sub", "Mul", "Div")
    others: list[Callable[[], str]] = [
        lambda: graph.weight(pick(graph.rng, 0.1, 1 / 3, 2**0.5, 255)),
        lambda: graph.gain(64),
        lambda: graph.gain(64) if op_type == "Div" else graph.activations(32, 64),
    ]
    return graph.node(op_type, graph.activations(32, 64), pick(graph.rng, *others)())


def pool(op_type: str, graph: Builder, **attributes: Any) -> str:
    return graph.node(op_type, graph.image(16, 16), **attributes)


def mlp(graph: Builder) -> str:
    x, layer = graph.activations(16, 48), pick(graph.rng, graph.dense, graph.gemm)
    for before, after in ((48, 96), (96, 64)):
        x = graph.activation(layer(x, before, after))
    return graph.node("Softmax", layer(x, 64, 10), axis=-1)


def cnn(graph: Builder) -> str:
    def unit(x: str, before: int, after: int, **options: int) -> str:
        return graph.batch_norm(graph.conv(x, before, after, **options), after)

    activate = partial(graph.activate, kind=pick(graph.rng, "Relu", "LeakyRelu", "silu"))
    x = graph.node("MaxPool", activate(unit(graph.image(3, 20), 3, 12)), kernel_shape=[2, 2], strides=[2, 2])
    inner = activate(unit(x, 12, 12, group=pick(graph.rng, 1, 12)))
    x = activate(graph.node("Add", x, unit(inner, 12, 12, size=pick(graph.rng, 1, 3))))
    pooled = graph.node("Reshape", graph.node("GlobalAveragePool", x), graph.weight([1, 12], np.int64))
    return graph.gemm(pooled, 12, 10)


def transformer(graph: Builder, blocks: int = 1, masked: bool = False) -> str:
    """The blocks' results are named `block0`, `block1` and so on."""
    tokens, width, heads = 24, 48, 2
    norm_first, spelled_out = pick(graph.rng, True, False), pick(graph.rng, True, False)

    def normalise(x: str) -> str:
        if not spelled_out:
            return graph.node("LayerNormalization", x, graph.gain(width), graph.bias(width))
        unit = graph.layer_norm(x, pick(graph.rng, 1e-5, 1e-12), f"norm{len(graph.nodes)}_")
        return graph.node("Add", graph.node("Mul", unit, graph.gain(width)), graph.bias(width))

    def split_heads(x: str, order: list[int]) -> str:
        shape = graph.weight([1, tokens, heads, width // heads], np.int64)
        return graph.node("Transpose", graph.node("Reshape", graph.dense(x, width, width), shape), perm=order)

    def attend(x: str) -> str:
        scores = graph.node("MatMul", split_heads(x, [0, 2, 1, 3]), split_heads(x, [0, 2, 3, 1]))
        scores = graph.node("Div", scores, graph.weight((width / heads) ** 0.5))
        weights = graph.node("Softmax", graph.node("Add", scores, mask) if masked else scores, axis=-1)
        mixed = graph.node("Transpose", graph.node("MatMul", weights, split_heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return graph.dense(graph.node("Reshape", mixed, graph.weight([1, tokens, width], np.int64)), width, width)

    def expand(x: str) -> str:
        return graph.dense(graph.activation(graph.dense(x, width, 2 * width)), 2 * width, width)

    x = graph.activations(1, tokens, width)
    if masked:
        padding = graph.node("Sub", graph.weight(1), graph.feed(np.arange(tokens).reshape(1, 1, 1, -1) < 15))
        mask = graph.node("Mul", padding, graph.weight(pick(graph.rng, -1e4, -1e9, float(np.finfo(np.float32).min))))
    for block in range(blocks):
        for layer in (attend, expand):
            x = graph.node("Add", x, layer(normalise(x))) if norm_first else normalise(graph.node("Add", x, layer(x)))
        x = graph.nodes[-1].output[0] = f"block{block}"
    return x


def spelled_sigmoid(graph: Builder) -> str:
    """Its Exp overflows f16, which does no harm."""
    logits = graph.node("Mul", graph.gemm(graph.feed(graph.rng.normal(size=(16, 64))), 64, 64), graph.weight(-6))
    return graph.node("Reciprocal", graph.node("Add", graph.node("Exp", logits), graph.weight(1)))


def faint_product(graph: Builder) -> str:
    """Many operands and results are subnormal in f16."""
    return graph.node("MatMul", graph.feed(graph.rng.normal(0, 4e-4, (24, 64))), graph.matrix(64, 64, 48))


def large_mean(graph: Builder) -> str:
    """Its sum overflows f16, though its result fits."""
    return graph.node("GlobalAveragePool", graph.feed(graph.rng.uniform(0, 255, (1, 8, 32, 32))))


def cancelling_product(graph: Builder) -> str:
    """Its partial sums overflow f16, though its terms and its results fit."""
    signs = np.where(np.arange(256) < 128, 1, -1)[:, None]
    weight = graph.weight(signs * graph.rng.uniform(8, 12, (256, 48)))
    return graph.node("MatMul", graph.feed(graph.rng.uniform(80, 120, (24, 256))), weight)


def quantized_logits(graph: Builder) -> str:
    """One step of its grid changes a probability severalfold."""
    graph.opset = 19
    grid = graph.weight(1.5), graph.weight(0, np.int8)
    logits = graph.node("Mul", graph.gemm(graph.feed(graph.rng.normal(size=(16, 64))), 64, 16), graph.weight(4))
    return graph.node("Softmax", graph.node("DequantizeLinear", graph.node("QuantizeLinear", logits, *grid), *grid))


def integer_mlp(graph: Builder) -> str:
    """Unsigned activations times signed weights, both over their whole range."""
    x = graph.feed(graph.rng.normal(size=(16, 64)))
    for _ in range(4):
        levels = graph.node("QuantizeLinear", x, graph.weight(1 / 40), zero := graph.weight(128, np.uint8))
        sums = graph.node("MatMulInteger", levels, graph.weight(graph.rng.integers(-127, 128, (64, 64)), np.int8), zero)
        x = graph.node("Mul", graph.node("Cast", sums, to=TensorProto.FLOAT), graph.weight(1 / (40 * 73 * 8)))
    return x


Recipe = Callable[[Builder], str]

LONE: dict[str, Recipe] = {
    "matmul": matmul,
    "gemm": gemm,
    "conv": conv,
    "depthwise": lambda graph: graph.conv(graph.image(16, 12), 16, 16, group=16),
    "einsum": einsum,
    "attention": attention,
    "lstm": lstm,
    "sum": partial(reduction, "ReduceSum"),
    "mean": partial(reduction, "ReduceMean"),
    "l2": partial(reduction, "ReduceL2"),
    "average-pool": partial(pool, "AveragePool", kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
    "global-pool": partial(pool, "GlobalAveragePool"),
    "softmax": partial(softmax, "Softmax"),
    "log-softmax": partial(softmax, "LogSoftmax"),
    "layer-norm": partial(row_norm, "LayerNormalization"),
    "rms-norm": partial(row_norm, "RMSNormalization"),
    "instance-norm": lambda graph: graph.node(
        "InstanceNormalization", graph.image(8, 12), graph.gain(8), graph.bias(8)
    ),
    "batch-norm": lambda graph: graph.batch_norm(graph.image(8, 12), 8),
    "tanh": partial(unary, "Tanh"),
    "sigmoid": partial(unary, "Sigmoid"),
    "gelu": partial(unary, "Gelu"),
    "binary": binary,
}
NETWORKS: dict[str, Recipe] = {"mlp": mlp, "cnn": cnn, "transformer": transformer}
# These reach the ends of a float type's range. No one would run them on an int8 grid.
EXTREMES: dict[str, Recipe] = {
    "masked-transformer": partial(transformer, masked=True),
    "exp": partial(unary, "Exp"),
    "spelled-sigmoid": spelled_sigmoid,
    "faint-product": faint_product,
    "large-mean": large_mean,
}
SPECIAL: dict[str, Recipe] = {
    "three-blocks": partial(transformer, blocks=3),
    "cancelling-product": cancelling_product,
    "quantized-logits": quantized_logits,
    "integer-mlp": integer_mlp,
}
RECIPES = LONE | NETWORKS | EXTREMES | SPECIAL


def build(name: str, rng: np.random.Generator) -> Subject:
    graph = Builder(rng)
    return Subject(graph.model(RECIPES[name](graph)), graph.feeds)
