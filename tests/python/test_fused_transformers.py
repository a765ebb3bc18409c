"""Tiny forms of the models of `benchmarks/deployed_models.py` that ONNX Runtime's transformer optimiser fuses."""

import numpy as np
import onnx
import pytest
from deployed.fused import fuse
from deployed.gpt2 import Gpt2
from deployed.row import Row, gain_in, judge
from graph_builder import GraphBuilder

WORDS, LENGTH, HEADS, WIDTH = 40, 6, 2, 16


def bert(path):
    rng, graph = np.random.default_rng(0), GraphBuilder()
    node, number = graph.node, graph.weight

    def random(*shape):
        return graph.weight(rng.normal(size=shape) / 3)

    def linear(x, inputs=WIDTH, outputs=WIDTH):
        return node("Add", node("MatMul", x, random(inputs, outputs)), random(outputs))

    def norm(x):
        return node("LayerNormalization", x, random(WIDTH), random(WIDTH), epsilon=1e-12)

    def by_head(x, order):
        return node("Transpose", node("Reshape", linear(x), number([0, 0, HEADS, WIDTH // HEADS], "i8")), perm=order)

    ids, kinds, mask = (graph.input(name, [2, LENGTH], "i8") for name in ("ids", "kinds", "mask"))
    x = node("Add", node("Gather", random(WORDS, WIDTH), ids), node("Gather", random(2, WIDTH), kinds))
    x = norm(node("Add", x, node("Gather", random(LENGTH, WIDTH), number([range(LENGTH)], "i8"))))
    kept = node("Cast", node("Unsqueeze", node("Unsqueeze", mask, number([1], "i8")), number([2], "i8")), to=1)
    penalty = node("Mul", node("Sub", number(1), kept), number(-1e4))
    for _ in range(2):
        scores = node("Div", node("MatMul", by_head(x, [0, 2, 1, 3]), by_head(x, [0, 2, 3, 1])), number(8**0.5))
        mixed = node("MatMul", node("Softmax", node("Add", scores, penalty), axis=3), by_head(x, [0, 2, 1, 3]))
        merged = node("Reshape", node("Transpose", mixed, perm=[0, 2, 1, 3]), number([0, 0, WIDTH], "i8"))
        x = norm(node("Add", linear(merged), x))
        inner = linear(x, outputs=32)
        gate = node("Add", node("Erf", node("Div", inner, number(2**0.5))), number(1))
        x = norm(node("Add", linear(node("Mul", node("Mul", inner, gate), number(0.5)), inputs=32), x))
    fuse(onnx.shape_inference.infer_shapes(graph.model(x)), path, "bert", HEADS, WIDTH)
    lengths = np.array([[LENGTH], [3]])
    return {
        "ids": rng.integers(0, WORDS, (2, LENGTH)),
        "kinds": rng.integers(0, 2, (2, LENGTH)),
        "mask": (np.arange(LENGTH) < lengths).astype("i8"),
    }


def gpt2(path):
    rng = np.random.default_rng(0)
    layers = {"ln_f": [WIDTH]}
    for block in ("h.0", "h.1"):
        layers |= {
            f"{block}.ln_1": [WIDTH],
            f"{block}.attn.c_attn": [WIDTH, 3 * WIDTH],
            f"{block}.attn.c_proj": [WIDTH, WIDTH],
        }
        layers |= {f"{block}.ln_2": [WIDTH], f"{block}.mlp.c_fc": [WIDTH, 32], f"{block}.mlp.c_proj": [32, WIDTH]}
    shapes = {"wte.weight": [WORDS, WIDTH], "wpe.weight": [LENGTH, WIDTH]}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    weights = {name: rng.normal(size=shape) / 3 for name, shape in shapes.items()}
    fuse(Gpt2(weights, HEADS, LENGTH).model(), path, "gpt2", HEADS, WIDTH)
    return {"input_ids": rng.integers(0, WORDS, (1, LENGTH))}


@pytest.mark.parametrize(("make", "activation"), [(bert, "BiasGelu"), (gpt2, "FastGelu")])
def test_a_fused_model_passes_and_a_planted_fault_is_named(tmp_path, make, activation):
    outcome = judge(Row("model.onnx", make, gain_in("Attention")), tmp_path)
    operators = {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}
    assert {"Attention", "SkipLayerNormalization", activation} <= operators
    assert outcome.is_right, outcome
