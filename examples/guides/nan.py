"""Writes the files of docs/guides/nan.md: a small model whose layer norm overflows in f16, and inputs for it."""

from pathlib import Path

import numpy as np

from examples.graph_builder import GraphBuilder

rng = np.random.default_rng(0)

# One channel is far larger than the rest, as some are in trained transformers. It fits f16, but its square does not.
bias = np.zeros(64)
bias[7] = 400

graph = GraphBuilder()
dense = graph.node("MatMul", graph.input("x", [4, 64]), graph.weight(rng.normal(size=(64, 64))), out="dense")
normed = graph.layer_norm(graph.node("Add", dense, graph.weight(bias), out="hidden"))
head = graph.node("MatMul", normed, graph.weight(rng.normal(size=(64, 10))), out="head")
length = graph.node("ReduceL2", head, out="length", axes=[-1])
graph.save(Path("layernorm.onnx"), graph.node("Div", head, length, out="embedding"))

Path("samples").mkdir(exist_ok=True)
for number in range(8):
    np.savez(f"samples/{number}.npz", x=rng.normal(size=(4, 64)).astype(np.float32))
print("Wrote layernorm.onnx and 8 inputs in samples/")
