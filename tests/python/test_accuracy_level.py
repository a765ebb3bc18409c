"""Roundings that a model asks for are no fault, and excuse nothing else."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from deployed.four_bit import Decoder, one_bad_block, prompt_inputs
from graph_builder import GraphBuilder
from quantized_cases import packed
from support import causes, dump, report, root, save_dump, save_inputs

DEPTH, COLUMNS, BLOCK = 256, 48, 32
RNG = np.random.default_rng(0)
X = RNG.normal(size=(8, DEPTH)).astype("f4")
LEVELS = RNG.integers(0, 16, (COLUMNS, DEPTH))
SCALES = RNG.uniform(0.01, 0.03, (COLUMNS, DEPTH // BLOCK)).astype("f4")


def product(folder, level, levels=LEVELS):
    """With no level, in ONNX's own operators."""
    graph = GraphBuilder(21)
    x = graph.input("x", X.shape)
    if level is None:
        stored = graph.weight(levels.T - 8, ml_dtypes.int4), graph.weight(SCALES.T)
        graph.node("MatMul", x, graph.node("DequantizeLinear", *stored, axis=0, block_size=BLOCK), out="y")
    else:
        stored = graph.weight(packed(levels, 4).reshape(COLUMNS, -1, BLOCK // 2), "u1"), graph.weight(SCALES)
        sizes = {"K": DEPTH, "N": COLUMNS, "bits": 4, "block_size": BLOCK, "accuracy_level": level}
        graph.node("MatMulNBits", x, *stored, out="y", domain="com.microsoft", **sizes)
    return graph.save(folder / "model.onnx", "y")


def in_blocks(x, block=BLOCK):
    blocks = x.reshape(-1, block).astype("f8")
    steps = np.abs(blocks).max(1, keepdims=True) / 127
    return (np.rint(blocks / steps) * steps).reshape(x.shape)


def times(x, levels=LEVELS, zero=8):
    return x.astype("f8") @ ((levels - zero) * np.repeat(SCALES, BLOCK, 1).astype("f8")).T


def on_device(folder, level, y, x=X):
    model = product(folder, level)
    reference = save_dump(folder / "cpu", {"x": x, "y": times(x).astype("f4")}, "CPU")
    return report("compare", reference, save_dump(folder / "npu", {"x": x, "y": y.astype("f4")}), "--model", model)


def names_the_level(result):
    return any("accuracy_level" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("level", "target", "rounds"),
    [
        (4, "ort", True),
        (None, "ort", True),
        (1, "ort", False),
        (None, "ort,opt=basic", False),
        (None, "ort,config.session.qdq_matmulnbits_accuracy_level=1", False),
        (4, "emulate:f32", False),
    ],
)
def test_a_healthy_runtime_passes_and_the_report_says_what_it_rounded(tmp_path, level, target, rounds):
    result = report(
        "run", product(tmp_path, level), "--target", target, "--input", save_inputs(tmp_path / "x.npz", x=X)
    )
    assert (result["verdict"], result["unchecked"], result["weakly_checked"]) == ("pass", [], [])
    assert (names_the_level(result), result["target"]["arithmetic"].get("operands") == "i8") == (rounds, rounds)


@pytest.mark.parametrize(
    ("level", "x"),
    [
        (4, in_blocks(X)),
        (4, in_blocks(X, 128)),
        (4, X.astype("f2")),
        (4, X),
        (3, X.astype(ml_dtypes.bfloat16)),
        (2, X.astype("f2")),
        (None, in_blocks(X)),
    ],
)
def test_a_device_may_use_the_permission_in_its_own_way_or_not_at_all(tmp_path, level, x):
    assert on_device(tmp_path, level, times(x))["verdict"] == "pass"


def changed(levels, columns, rows):
    """With the halves of each byte swapped there."""
    result = levels.copy()
    result[columns, rows] = levels[:, np.arange(DEPTH) ^ 1][columns, rows]
    return result


ONE_LEVEL_OFF = LEVELS + (np.arange(LEVELS.size) == 1000).reshape(LEVELS.shape)
FAULTS = {
    "zero point": (4, times(in_blocks(X), zero=7)),
    "nibble order": (4, times(in_blocks(X), changed(LEVELS, slice(None), slice(None)))),
    "one block": (4, times(in_blocks(X), changed(LEVELS, 5, slice(32, 64)))),
    "one block, rounding in its own way": (4, times(in_blocks(X, 128), changed(LEVELS, 5, slice(32, 64)))),
    "one block, of dequantized weights": (None, times(in_blocks(X), changed(LEVELS, 5, slice(32, 64)))),
    "one weight by one level": (4, times(in_blocks(X), ONE_LEVEL_OFF)),
    "one weight, without rounding": (4, times(X, ONE_LEVEL_OFF)),
    "gain": (4, 1.01 * times(in_blocks(X))),
    "four-bit activations": (4, times(np.rint(X * 3) / 3)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_permission_excuses_no_fault(tmp_path, fault):
    result = on_device(tmp_path, *FAULTS[fault])
    assert (causes(result), root(result)["tensor"]) == (["wrong-operator"], "y")


@pytest.mark.parametrize("level", [4, None])
def test_an_outlier_that_ruins_the_output_is_the_models_quantization(tmp_path, level):
    x, levels = X.copy(), LEVELS.copy()
    x[:, 40], levels[:, 40] = 900, 8
    model = product(tmp_path, level, levels)
    result = report("run", model, "--target", "ort", "--input", save_inputs(tmp_path / "x.npz", x=x))
    assert (causes(result), root(result)["tensor"], root(result)["confirmed"]) == (["quantization"], "y", True)
    assert "accuracy_level=1" in root(result)["advice"]


def small_llama(path):
    config = {"hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 2}
    shapes = {"self_attn.q_proj": (64, 64), "self_attn.k_proj": (32, 64), "self_attn.v_proj": (32, 64)}
    shapes |= {"self_attn.o_proj": (64, 64), "mlp.gate_proj": (96, 64), "mlp.up_proj": (96, 64)}
    shapes |= {"mlp.down_proj": (64, 96), "input_layernorm": (64,), "post_attention_layernorm": (64,)}
    shapes = {f"layers.{layer}.{name}": shape for layer in range(2) for name, shape in shapes.items()}
    shapes |= {"embed_tokens": (100, 64), "norm": (64,)}
    rng = np.random.default_rng(0)
    weights = {f"model.{name}.weight": rng.normal(len(it) == 1, 0.08, it) for name, it in shapes.items()}
    onnx.save(Decoder(config | {"rms_norm_eps": 1e-5, "rope_theta": 1e5}, weights, level=4).model(), path)
    return path


def test_a_four_bit_language_model_passes_and_a_bad_block_is_named(tmp_path):
    model = small_llama(tmp_path / "model.onnx")
    inputs = ["--input", save_inputs(tmp_path / "x.npz", **prompt_inputs([1, 40, 7, 99, 23]))]
    result = report("run", model, "--target", "ort", *inputs)
    assert (result["verdict"], result["unchecked"], result["weakly_checked"]) == ("pass", [], [])

    planted = one_bad_block(model, tmp_path / "faulty.onnx")
    dump(model, tmp_path / "exact", "exact", *inputs)
    dump(tmp_path / "faulty.onnx", tmp_path / "device", "ort", *inputs)
    result = report("compare", tmp_path / "exact", tmp_path / "device", "--model", model)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], [planted])
