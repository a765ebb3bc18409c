"""Writes the files of docs/guides/wrong-answer.md: two valid models that ONNX Runtime 1.26 gets wrong, and an input."""

from pathlib import Path

import numpy as np

from examples.graph_builder import GraphBuilder

rng = np.random.default_rng(0)

graph = GraphBuilder()
stem = graph.node("Conv", graph.input("image", [1, 3, 32, 32]), graph.weight(rng.normal(size=(8, 3, 3, 3))), out="stem")
active = graph.node("Tanh", stem, out="active")
padded = graph.node("Pad", active, graph.weight([0, 0, 1, 1, 0, 0, 1, 1], np.int64), out="padded")
pooled = graph.node("MaxPool", padded, out="pooled", kernel_shape=[3, 3], strides=[2, 2])
graph.save(Path("model.onnx"), graph.node("Conv", pooled, graph.weight(rng.normal(size=(4, 8, 1, 1))), out="scores"))
np.save("image.npy", rng.uniform(size=(1, 3, 32, 32)).astype(np.float32))

# An RMS norm, whose last Mul broadcasts one column to four.
graph = GraphBuilder()
x = graph.node("MatMul", graph.input("x", [3, 8]), graph.weight(rng.normal(size=(8, 1))), out="dense")
mean = graph.node("ReduceMean", graph.node("Pow", x, graph.weight(2), out="square"), out="mean", axes=[-1])
root = graph.node("Sqrt", graph.node("Add", mean, graph.weight(1e-5), out="guarded"), out="root")
scaled = graph.node("Mul", graph.weight(rng.normal(size=4)), graph.node("Div", x, root, out="unit"), out="scaled")
graph.save(Path("throws.onnx"), graph.node("Tanh", scaled, out="y"))
print("Wrote model.onnx, image.npy and throws.onnx")
