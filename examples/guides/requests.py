"""Writes the model for docs/guides/requests.md."""

from pathlib import Path

import numpy as np

from examples.graph_builder import GraphBuilder

graph = GraphBuilder()
weights = graph.weight(np.random.default_rng(0).normal(size=(64, 10)))
graph.save(Path("model.onnx"), graph.node("MatMul", graph.input("frame", [1, 64]), weights, out="scores"))
print("Wrote model.onnx")
