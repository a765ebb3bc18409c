"""Seeded convolutional and transformer models with random weights."""

import sys
from pathlib import Path

import numpy as np
import onnx

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from graph_builder import GraphBuilder


def unet(seed: int = 0, side: int = 32) -> onnx.ModelProto:
    """An encoder and a decoder with residual and skip connections."""
    rng = np.random.default_rng(seed)
    graph = GraphBuilder()

    def convolve(x: str, before: int, after: int) -> str:
        kernel = graph.weight(rng.normal(size=(after, before, 3, 3)) * (1.5 / (9 * before)) ** 0.5)
        return graph.node("Conv", x, kernel, graph.weight(rng.normal(size=after) * 0.3), pads=[1, 1, 1, 1])

    def block(x: str, before: int, after: int) -> str:
        first = graph.node("LeakyRelu", convolve(x, before, after), alpha=0.1)
        scale, shift, mean, variance = (graph.weight(rng.uniform(0.5, 1.5, after) - offset) for offset in (0, 1, 1, 0))
        second = graph.node("BatchNormalization", convolve(first, after, after), scale, shift, mean, variance)
        return graph.node("Relu", graph.node("Add", first, second))

    def enlarge(x: str, skip: str) -> str:
        doubled = graph.node("Resize", x, "", graph.weight([1, 1, 2, 2]), mode="linear")
        return graph.node("Concat", doubled, skip, axis=1)

    top = block(graph.input("image", [1, 3, side, side]), 3, 16)
    middle = block(graph.node("MaxPool", top, kernel_shape=[2, 2], strides=[2, 2]), 16, 32)
    pooled = graph.node("AveragePool", middle, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    bottom = block(pooled, 32, 32)
    decoded = block(enlarge(block(enlarge(bottom, middle), 64, 16), top), 32, 16)
    return graph.model(graph.node("Sigmoid", convolve(decoded, 16, 2), out="mask"))


def transformer(seed: int = 0, layers: int = 2, width: int = 64, tokens: int = 16, batch: int = 1) -> onnx.ModelProto:
    """A pre-norm encoder with 40 nodes in each layer."""
    rng = np.random.default_rng(seed)
    graph = GraphBuilder()
    heads = 4

    def dense(x: str, before: int, after: int) -> str:
        product = graph.node("MatMul", x, graph.weight(rng.normal(size=(before, after)) / before**0.5))
        return graph.node("Add", product, graph.weight(rng.normal(size=after) * 0.3))

    def normalise(x: str) -> str:
        unit = graph.layer_norm(x, prefix=f"norm{len(graph.nodes)}_")
        return graph.node("Mul", unit, graph.weight(rng.uniform(0.5, 1.5, width)))

    def split_heads(x: str, order: list[int]) -> str:
        shape = graph.weight([batch, tokens, heads, width // heads], np.int64)
        return graph.node("Transpose", graph.node("Reshape", dense(x, width, width), shape), perm=order)

    x = graph.input("embeddings", [batch, tokens, width])
    for _ in range(layers):
        normed = normalise(x)
        scores = graph.node("MatMul", split_heads(normed, [0, 2, 1, 3]), split_heads(normed, [0, 2, 3, 1]))
        weights = graph.node("Softmax", graph.node("Mul", scores, graph.weight((heads / width) ** 0.5)), axis=-1)
        mixed = graph.node(
            "Transpose", graph.node("MatMul", weights, split_heads(normed, [0, 2, 1, 3])), perm=[0, 2, 1, 3]
        )
        joined = graph.node("Reshape", mixed, graph.weight([batch, tokens, width], np.int64))
        x = graph.node("Add", x, dense(joined, width, width))
        gain, shift = graph.weight(rng.uniform(0.5, 1.5, width)), graph.weight(rng.normal(size=width) * 0.3)
        hidden = dense(graph.node("LayerNormalization", x, gain, shift), width, 4 * width)
        gate = graph.node("Add", graph.node("Erf", graph.node("Mul", hidden, graph.weight(0.5**0.5))), graph.weight(1))
        activated = graph.node("Mul", graph.node("Mul", hidden, gate), graph.weight(0.5))
        x = graph.node("Add", x, dense(activated, 4 * width, width))
    return graph.model(graph.node("Identity", x, out="encoded"))
