"""SmolLM2 with 4-bit weights, in the operators that ONNX Runtime's language models are shipped in."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import deserialize
from tokenizers import Tokenizer

from deployed.row import Inputs, Row

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "<|im_start|>user\nWhy is the sky blue?"
BLOCK = 32
POSITIONS = 64

Array = NDArray[Any]


def in_pairs(levels: Array) -> Array:
    """Two 4-bit values to a byte along the last axis, the low half first."""
    even = np.pad(levels, [(0, 0), (0, levels.shape[1] % 2)]).astype(np.uint8)
    return even[:, 0::2] | even[:, 1::2] << 4


def quantize(weights: Array) -> tuple[Array, Array, Array]:
    """The packed levels, scales and packed zero points of an [outputs, inputs] matrix, rounded to nearest."""
    blocks = weights.astype(np.float32).reshape(len(weights), -1, BLOCK)
    low, high = np.minimum(blocks.min(2), 0), np.maximum(blocks.max(2), 0)
    scales = np.where(high > low, (high - low) / 15, 1)
    zeros = np.rint(-low / scales)
    levels = np.clip(np.rint(blocks / scales[..., None]) + zeros[..., None], 0, 15)
    return in_pairs(levels.reshape(weights.shape)), scales, in_pairs(zeros)


class Decoder:
    """A Llama's graph for a prompt, from its configuration and its weights under their usual names."""

    def __init__(self, config: dict[str, Any], weights: dict[str, Array], level: int) -> None:
        self.config, self.weights, self.level = config, weights, level
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}

    def constant(self, name: str, values: Array) -> str:
        self.constants[name] = values
        return name

    def node(self, op_type: str, name: str, inputs: list[str], more: tuple[str, ...] = (), **attributes: Any) -> str:
        is_standard = onnx.defs.has(op_type) or op_type == "SimplifiedLayerNormalization"
        domain = "" if is_standard else "com.microsoft"
        self.nodes.append(
            helper.make_node(op_type, inputs, [name, *more], f"{name}/{op_type}", domain=domain, **attributes)
        )
        return name

    def quantized(self, name: str, module: str, shape: tuple[int, ...]) -> list[str]:
        levels, scales, zeros = quantize(self.weights[f"{module}.weight"])
        parts = {"levels": levels.reshape(len(levels), *shape), "scales": scales, "zeros": zeros}
        return [self.constant(f"{name}.{part}", values) for part, values in parts.items()]

    def linear(self, x: str, name: str, module: str = "") -> str:
        outputs, inputs = self.weights[f"{module or name}.weight"].shape
        weights = self.quantized(name, module or name, (-1, BLOCK // 2))
        sizes = {"K": inputs, "N": outputs, "bits": 4, "block_size": BLOCK, "accuracy_level": self.level}
        return self.node("MatMulNBits", name, [x, *weights], (), **sizes)

    def norm(self, name: str, stream: str, update: str) -> tuple[str, str]:
        """The normalized stream, and the stream with the update added."""
        gain = self.constant(f"{name}.weight", self.weights[f"{name}.weight"].astype(np.float32))
        epsilon = self.config["rms_norm_eps"]
        if not update:
            return self.node("SimplifiedLayerNormalization", name, [stream, gain], epsilon=epsilon), stream
        more = ("", "", f"{name}.sum")
        return self.node("SkipSimplifiedLayerNormalization", name, [stream, update, gain], more, epsilon=epsilon), more[
            2
        ]

    def attention(self, x: str, name: str) -> str:
        q, k, v = (self.linear(x, f"{name}.{part}_proj") for part in "qkv")
        mixed = self.node(
            "GroupQueryAttention",
            name,
            [q, k, v, "", "", "last_positions", "length", "cos", "sin"],
            (f"{name}.keys", f"{name}.values"),
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
            do_rotary=1,
        )
        return self.linear(mixed, f"{name}.o_proj")

    def feed_forward(self, x: str, name: str) -> str:
        gate, up = self.linear(x, f"{name}.gate_proj"), self.linear(x, f"{name}.up_proj")
        opened = self.node("Mul", f"{name}.silu", [gate, self.node("Sigmoid", f"{name}.sigmoid", [gate])])
        return self.linear(self.node("Mul", f"{name}.gated", [opened, up]), f"{name}.down_proj")

    def model(self) -> onnx.ModelProto:
        width = self.config["hidden_size"] // self.config["num_attention_heads"]
        angles = np.outer(np.arange(POSITIONS), self.config["rope_theta"] ** (-np.arange(0, width, 2) / width))
        self.constant("cos", np.cos(angles).astype(np.float32))
        self.constant("sin", np.sin(angles).astype(np.float32))
        levels, *grid = self.quantized("embedding", "model.embed_tokens", (-1,))
        stream = self.node("GatherBlockQuantized", "embedding", [levels, "input_ids", *grid], bits=4, block_size=BLOCK)
        update = ""
        for layer in range(self.config["num_hidden_layers"]):
            name = f"model.layers.{layer}"
            x, stream = self.norm(f"{name}.input_layernorm", stream, update)
            x, stream = self.norm(f"{name}.post_attention_layernorm", stream, self.attention(x, f"{name}.self_attn"))
            update = self.feed_forward(x, f"{name}.mlp")
        self.linear(self.norm("model.norm", stream, update)[0], "logits", "model.embed_tokens")
        inputs = [
            helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"]),
            helper.make_tensor_value_info("last_positions", TensorProto.INT32, [1]),
            helper.make_tensor_value_info("length", TensorProto.INT32, []),
        ]
        outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, "tokens", "vocabulary"])]
        constants = [numpy_helper.from_array(values, name) for name, values in self.constants.items()]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def prompt_inputs(ids: list[int]) -> Inputs:
    return {
        "input_ids": np.array([ids], np.int64),
        "last_positions": np.array([len(ids) - 1], np.int32),
        "length": np.array(len(ids), np.int32),
    }


def smollm2(path: Path) -> Inputs:
    config = json.loads(Path(hf_hub_download(SMOLLM2, "config.json")).read_text())
    stored = deserialize(Path(hf_hub_download(SMOLLM2, "model.safetensors")).read_bytes())
    weights = {name: np.frombuffer(it["data"], ml_dtypes.bfloat16).reshape(it["shape"]) for name, it in stored}
    onnx.save(Decoder(config, weights, level=4).model(), path)
    return prompt_inputs(Tokenizer.from_file(hf_hub_download(SMOLLM2, "tokenizer.json")).encode(PROMPT).ids)


def one_bad_block(source: Path, faulty: Path) -> str:
    """Swaps the halves of each byte in one block of 32 weights, in the middle product."""
    model = onnx.load(source)
    products = [node for node in model.graph.node if node.op_type == "MatMulNBits"]
    node = products[len(products) // 2]
    stored = next(tensor for tensor in model.graph.initializer if tensor.name == node.input[1])
    levels = numpy_helper.to_array(stored).copy()
    levels[5, 1] = levels[5, 1] << 4 | levels[5, 1] >> 4
    stored.CopyFrom(numpy_helper.from_array(levels, stored.name))
    onnx.save(model, faulty)
    return str(node.name)


ROWS = [Row("smollm2-q4.onnx", smollm2, one_bad_block)]
