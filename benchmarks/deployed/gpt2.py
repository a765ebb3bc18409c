"""GPT-2 as the exporters wrote it for which ONNX Runtime's optimiser was made. It fuses no attention of today's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from graph_builder import GraphBuilder
from numpy.typing import NDArray
from onnx import helper


class Gpt2:
    """From weights with the names that Hugging Face gives them, for one sequence of a fixed length."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], heads: int, length: int) -> None:
        self.graph = GraphBuilder()
        self.weights = weights
        self.heads = heads
        self.length = length

    def weight(self, name: str) -> str:
        return self.graph.weight(self.weights[name], name=name)

    def integers(self, values: Any) -> str:
        return self.graph.weight(values, np.int64)

    def reshape(self, x: str, *shape: int) -> str:
        return self.graph.node("Reshape", x, self.integers(shape))

    def norm(self, x: str, name: str) -> str:
        return self.graph.node(
            "LayerNormalization", x, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"), epsilon=1e-5
        )

    def linear(self, x: str, name: str) -> str:
        inputs, outputs = self.weights[f"{name}.weight"].shape
        y = self.graph.node(
            "Gemm", self.reshape(x, -1, inputs), self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        )
        return self.reshape(y, 1, self.length, outputs)

    def causal_mask(self, scores: str) -> str:
        node, first = self.graph.node, self.integers([0])

        def extent(axis: int) -> str:
            return node(
                "Squeeze", node("Slice", node("Shape", scores), self.integers([axis]), self.integers([axis + 1])), first
            )

        triangle = self.graph.weight(np.tri(self.length)[None, None], np.bool_)
        start, end = node("Unsqueeze", node("Sub", extent(3), extent(2)), first), node("Unsqueeze", extent(3), first)
        return node("Slice", node("Slice", triangle, start, end, self.integers([2])), first, end, self.integers([3]))

    def attention(self, x: str, name: str) -> str:
        node, width = self.graph.node, self.weights["wte.weight"].shape[1]
        parts = [f"{name}.{part}" for part in "qkv"]
        projected = self.linear(x, f"{name}.c_attn")
        self.graph.nodes.append(helper.make_node("Split", [projected], parts, f"{name}.split", axis=2))
        q, k, v = (
            node("Transpose", self.reshape(part, 1, self.length, self.heads, width // self.heads), perm=order)
            for part, order in zip(parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        scores = node("Div", node("MatMul", q, k), self.graph.weight(np.sqrt(width / self.heads)))
        shares = node("Softmax", node("Where", self.causal_mask(scores), scores, self.graph.weight(-1e4)), axis=3)
        merged = node("Transpose", node("MatMul", shares, v), perm=[0, 2, 1, 3])
        return self.linear(self.reshape(merged, 1, self.length, width), f"{name}.c_proj")

    def gelu(self, x: str) -> str:
        node, number = self.graph.node, self.graph.weight
        cubic = node("Add", x, node("Mul", node("Pow", x, number(3)), number(0.044715)))
        gate = node("Add", node("Tanh", node("Mul", cubic, number(np.sqrt(2 / np.pi)))), number(1))
        return node("Mul", node("Mul", x, number(0.5)), gate)

    def model(self) -> onnx.ModelProto:
        node = self.graph.node
        words = node("Gather", self.weight("wte.weight"), self.graph.input("input_ids", [1, self.length], np.int64))
        x = node("Add", words, node("Gather", self.weight("wpe.weight"), self.integers([range(self.length)])))
        for layer in range(sum(name.endswith("ln_1.weight") for name in self.weights)):
            block = f"h.{layer}"
            x = node("Add", self.attention(self.norm(x, f"{block}.ln_1"), f"{block}.attn"), x)
            inner = self.gelu(self.linear(self.norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc"))
            x = node("Add", x, self.linear(inner, f"{block}.mlp.c_proj"))
        logits = node("MatMul", self.norm(x, "ln_f"), self.graph.weight(self.weights["wte.weight"].T), out="logits")
        return onnx.shape_inference.infer_shapes(self.graph.model(logits))
