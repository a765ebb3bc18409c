"""Writes the files of docs/guides/int8.md: a small convolutional model, and inputs for it."""

from pathlib import Path

import numpy as np

from examples.graph_builder import GraphBuilder

rng = np.random.default_rng(0)
first, second, third = (rng.normal(size=(16, depth, 3, 3)) / np.sqrt(4.5 * depth) for depth in (3, 16, 16))

# One filter of the second layer is far larger than the others, as folding a batch norm can leave it.
second[5] = -100 * abs(second[5])

graph = GraphBuilder()
x = graph.input("image", [1, 3, 16, 16])
for number, filters in enumerate([first, second, third], 1):
    x = graph.node("Conv", x, graph.weight(filters, name=f"filters{number}"), out=f"conv{number}")
    x = graph.node("Relu", x, out=f"relu{number}")
graph.save(Path("model.onnx"), graph.node("Conv", x, graph.weight(rng.normal(size=(4, 16, 1, 1))), out="heatmap"))

Path("samples").mkdir(exist_ok=True)
for number in range(16):
    np.savez(f"samples/{number:02}.npz", image=rng.uniform(size=(1, 3, 16, 16)).astype(np.float32))
print("Wrote model.onnx and 16 inputs in samples/")
