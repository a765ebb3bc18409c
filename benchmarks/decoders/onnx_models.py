"""Llama decoders in the forms that exporters write, from a Hugging Face configuration and weights."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from deployed.four_bit import BLOCK, SMOLLM2, Array, quantize  # Also puts graph_builder on the path.
from graph_builder import GraphBuilder
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors import deserialize
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

Config = dict[str, Any]
Weights = dict[str, Array]

FORMS = ("optimum", "merged", "plain", "genai")
MICROSOFT = "com.microsoft"
TINY: Config = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 256,
    "max_position_embeddings": 4096,
    "rope_theta": 10000.0,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
}


def head_size(config: Config) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def tiny_llama(seed: int = 0, **config_overrides: Any) -> tuple[Config, Weights]:
    """Random weights, scaled so that attention is sharp and the next token depends on the whole context."""
    config = TINY | config_overrides
    random = np.random.default_rng(seed)
    width, inner, vocabulary = config["hidden_size"], config["intermediate_size"], config["vocab_size"]
    queries, keys = (config[heads] * head_size(config) for heads in ("num_attention_heads", "num_key_value_heads"))

    def matrix(outputs: int, inputs: int, gain: float) -> Array:
        return np.asarray(random.normal(0, gain / np.sqrt(inputs), (outputs, inputs)), np.float32)

    def gains() -> Array:
        return np.asarray(random.normal(1, 0.1, width), np.float32)

    # Tied embeddings are the head too, and so take its scale.
    is_tied = config["tie_word_embeddings"]
    weights = {"model.embed_tokens": matrix(vocabulary, width, 3 if is_tied else np.sqrt(width)), "model.norm": gains()}
    if not is_tied:
        weights["lm_head"] = matrix(vocabulary, width, 3)
    for layer in range(config["num_hidden_layers"]):
        modules = {
            "input_layernorm": gains(),
            "self_attn.q_proj": matrix(queries, width, 1.6),
            "self_attn.k_proj": matrix(keys, width, 1.6),
            "self_attn.v_proj": matrix(keys, width, 1),
            "self_attn.o_proj": matrix(width, queries, 1.2),
            "post_attention_layernorm": gains(),
            "mlp.gate_proj": matrix(inner, width, 1),
            "mlp.up_proj": matrix(inner, width, 1),
            "mlp.down_proj": matrix(width, inner, 1),
        }
        weights |= {f"model.layers.{layer}.{module}": values for module, values in modules.items()}
    return config, {f"{module}.weight": values for module, values in weights.items()}


class Llama(GraphBuilder):
    """What the forms share. `scope` starts each computed tensor's name, which keeps an If's branches apart."""

    def __init__(self, config: Config, weights: Weights, scope: str = "") -> None:
        super().__init__()
        if config.get("rope_scaling") or any(name.endswith(".bias") for name in weights):
            raise ValueError("scaled rotary angles and biases are not supported")
        self.config, self.stored, self.scope = config, weights, scope
        self.heads, self.kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        self.head = head_size(config)
        self.inv_freq = config["rope_theta"] ** (-np.arange(0, self.head, 2) / self.head)
        self.constants: Weights = {}

    def op(self, op_type: str, name: str, *inputs: str, **attributes: Any) -> str:
        return self.node(op_type, *inputs, out=self.scope + name, **attributes)

    def floats(self, name: str, values: Any) -> str:
        self.constants[name] = np.asarray(values, np.float32)
        return name

    def integer(self, value: int) -> str:
        self.constants[f"scalar({value})"] = np.array(value, np.int64)
        return f"scalar({value})"

    def integers(self, *values: int) -> str:
        name = f"list({','.join(map(str, values))})"
        self.constants[name] = np.array(values, np.int64)
        return name

    def parameter(self, module: str) -> str:
        return self.floats(f"{module}.weight", self.stored[f"{module}.weight"])

    def linear(self, name: str, x: str, *modules: str) -> str:
        """A product with the weights of the module `name`, or of `modules` side by side."""
        matrix = np.concatenate([self.stored[f"{module}.weight"] for module in modules or [name]])
        return self.op("MatMul", name, x, self.floats(f"{name}.weight", matrix.T))

    def length(self, name: str, x: str) -> str:
        return self.op("Gather", f"{name}.length", self.op("Shape", f"{name}.shape", x), self.integer(1))

    def feed_forward(self, name: str, x: str) -> str:
        gate, up = self.linear(f"{name}.gate_proj", x), self.linear(f"{name}.up_proj", x)
        silu = self.op("Mul", f"{name}.silu", gate, self.op("Sigmoid", f"{name}.sigmoid", gate))
        return self.linear(f"{name}.down_proj", self.op("Mul", f"{name}.gated", silu, up))

    def norm(self, name: str, stream: str, update: str) -> tuple[str, str]:
        """The normalized stream, and the stream with the update added."""
        raise NotImplementedError

    def attention(self, name: str, x: str, layer: int) -> str:
        raise NotImplementedError

    def stack(self) -> None:
        stream = self.op("Gather", "model.embed_tokens", self.parameter("model.embed_tokens"), "input_ids")
        update = ""
        for layer in range(self.config["num_hidden_layers"]):
            name = f"model.layers.{layer}"
            x, stream = self.norm(f"{name}.input_layernorm", stream, update)
            update = self.linear(f"{name}.self_attn.o_proj", self.attention(f"{name}.self_attn", x, layer))
            x, stream = self.norm(f"{name}.post_attention_layernorm", stream, update)
            update = self.feed_forward(f"{name}.mlp", x)
        head = "lm_head" if "lm_head.weight" in self.stored else "model.embed_tokens"
        self.linear("lm_head", self.norm("model.norm", stream, update)[0], head)
        self.nodes[-1].output[0] = f"{self.scope}logits"


class SpelledOut(Llama):
    """In ONNX's own operators."""

    def __init__(self, config: Config, weights: Weights, scope: str = "", *, past: bool, present: bool) -> None:
        super().__init__(config, weights, scope)
        self.past, self.present = past, present
        self.cos, self.sin = self.rotary_angles()
        self.bias = self.mask()
        self.stack()

    def rotary_angles(self) -> tuple[str, str]:
        positions = self.op("Cast", "rotary.positions", "position_ids", to=TensorProto.FLOAT)
        column = self.op("Unsqueeze", "rotary.column", positions, self.integers(1, 3))
        half = self.op("Mul", "rotary.half_angles", column, self.floats("rotary.inv_freq", self.inv_freq))
        angles = self.op("Concat", "rotary.angles", half, half, axis=-1)
        return self.op("Cos", "rotary.cos", angles), self.op("Sin", "rotary.sin", angles)

    def mask(self) -> str:
        """What is added to the scores, to hide later tokens and padding."""
        total, one = self.length("mask.total", "attention_mask"), self.integer(1)
        first = self.op("Sub", "mask.first", total, self.length("mask.new", "input_ids"))
        keys = self.op("Range", "mask.keys", self.integer(0), total, one)
        queries = self.op("Range", "mask.queries", first, total, one)
        causal = self.op(
            "LessOrEqual", "mask.causal", keys, self.op("Unsqueeze", "mask.rows", queries, self.integers(1))
        )
        real = self.op("Cast", "mask.real", "attention_mask", to=TensorProto.BOOL)
        seen = self.op("And", "mask.seen", causal, self.op("Unsqueeze", "mask.columns", real, self.integers(1, 2)))
        hidden = self.floats("mask.lowest", np.finfo(np.float32).min)
        return self.op("Where", "mask.bias", seen, self.floats("mask.zero", 0), hidden)

    def norm(self, name: str, stream: str, update: str) -> tuple[str, str]:
        if update:
            stream = self.op("Add", f"{name}.sum", stream, update)
        square = self.op("Pow", f"{name}.square", stream, self.floats("two", 2))
        mean = self.op("ReduceMean", f"{name}.mean", square, axes=[-1])
        guarded = self.op("Add", f"{name}.guarded", mean, self.floats("epsilon", self.config["rms_norm_eps"]))
        normed = self.op("Div", f"{name}.normed", stream, self.op("Sqrt", f"{name}.root", guarded))
        return self.op("Mul", name, normed, self.parameter(name)), stream

    def project(self, name: str, x: str, heads: int) -> str:
        split = self.op("Reshape", f"{name}.split", self.linear(name, x), self.integers(0, 0, heads, self.head))
        return self.op("Transpose", f"{name}.heads", split, perm=[0, 2, 1, 3])

    def rotate(self, name: str, x: str) -> str:
        start, middle, end, axis = (self.integers(it) for it in (0, self.head // 2, self.head, 3))
        low = self.op("Slice", f"{name}.low", x, start, middle, axis)
        high = self.op("Slice", f"{name}.high", x, middle, end, axis)
        turned = self.op("Concat", f"{name}.turned", self.op("Neg", f"{name}.negated", high), low, axis=-1)
        along, across = self.op("Mul", f"{name}.along", x, self.cos), self.op("Mul", f"{name}.across", turned, self.sin)
        return self.op("Add", name, along, across)

    def cached(self, name: str, x: str, entry: str) -> str:
        """All keys or values so far, repeated for each head that shares them."""
        if self.past:
            x = self.op("Concat", f"present.{entry}", f"past_key_values.{entry}", x, axis=2)
        elif self.present:
            x = self.op("Identity", f"present.{entry}", x)
        grouped = self.op("Unsqueeze", f"{name}.grouped", x, self.integers(2))
        copies = self.op("Expand", f"{name}.copies", grouped, self.integers(1, 1, self.heads // self.kv_heads, 1, 1))
        return self.op("Reshape", name, copies, self.integers(0, self.heads, -1, self.head))

    def attention(self, name: str, x: str, layer: int) -> str:
        q = self.rotate(f"{name}.q_rotary", self.project(f"{name}.q_proj", x, self.heads))
        k = self.rotate(f"{name}.k_rotary", self.project(f"{name}.k_proj", x, self.kv_heads))
        keys = self.cached(f"{name}.keys", k, f"{layer}.key")
        values = self.cached(f"{name}.values", self.project(f"{name}.v_proj", x, self.kv_heads), f"{layer}.value")
        columns = self.op("Transpose", f"{name}.key_columns", keys, perm=[0, 1, 3, 2])
        scores = self.op("MatMul", f"{name}.scores", q, columns)
        scaled = self.op("Mul", f"{name}.scaled", scores, self.floats("score_scale", self.head**-0.5))
        shares = self.op("Softmax", f"{name}.shares", self.op("Add", f"{name}.masked", scaled, self.bias), axis=-1)
        mixed = self.op("MatMul", f"{name}.mixed", shares, values)
        tokens = self.op("Transpose", f"{name}.by_token", mixed, perm=[0, 2, 1, 3])
        return self.op("Reshape", f"{name}.joined", tokens, self.integers(0, 0, self.heads * self.head))


class Fused(Llama):
    """In ONNX Runtime's operators. The mask's length stands in for positions."""

    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__(config, weights)
        # The angles are rounded to f32 as the other forms' are, or far positions would differ.
        angles = np.outer(np.arange(config["max_position_embeddings"], dtype=np.float32), np.float32(self.inv_freq))
        self.tables = self.floats("cos_cache", np.cos(angles)), self.floats("sin_cache", np.sin(angles))
        count = self.op("ReduceSum", "mask.count", "attention_mask", self.integers(1), keepdims=0)
        last = self.op("Sub", "mask.last", count, self.integers(1))
        self.lengths = (
            self.op("Cast", "seqlens_k", last, to=TensorProto.INT32),
            self.op("Cast", "total_length", self.length("mask.total", "attention_mask"), to=TensorProto.INT32),
        )
        self.stack()

    def norm(self, name: str, stream: str, update: str) -> tuple[str, str]:
        gain, epsilon = self.parameter(name), self.config["rms_norm_eps"]
        if not update:
            return self.op("SimplifiedLayerNormalization", name, stream, gain, epsilon=epsilon, axis=-1), stream
        self.op("SkipSimplifiedLayerNormalization", name, stream, update, gain, domain=MICROSOFT, epsilon=epsilon)
        if name != "model.norm":
            self.nodes[-1].output.extend(["", "", f"{name}.sum"])
        return name, f"{name}.sum"

    def attention(self, name: str, x: str, layer: int) -> str:
        packed = self.linear(f"{name}.qkv_proj", x, *(f"{name}.{part}_proj" for part in "qkv"))
        past = [f"past_key_values.{layer}.{part}" for part in ("key", "value")]
        inputs = [packed, "", "", *past, *self.lengths, *self.tables]
        sizes = {"num_heads": self.heads, "kv_num_heads": self.kv_heads, "scale": self.head**-0.5}
        self.op("GroupQueryAttention", name, *inputs, domain=MICROSOFT, do_rotary=1, rotary_interleaved=0, **sizes)
        self.nodes[-1].output.extend([f"present.{layer}.key", f"present.{layer}.value"])
        return name


def cache_tensors(config: Config, prefix: str, length: str) -> list[onnx.ValueInfoProto]:
    shape = ["batch_size", config["num_key_value_heads"], length, head_size(config)]
    return [
        helper.make_tensor_value_info(f"{prefix}.{layer}.{part}", TensorProto.FLOAT, shape)
        for layer in range(config["num_hidden_layers"])
        for part in ("key", "value")
    ]


def results(config: Config, scope: str = "") -> list[onnx.ValueInfoProto]:
    shape = ["batch_size", "sequence_length", config["vocab_size"]]
    logits = helper.make_tensor_value_info(f"{scope}logits", TensorProto.FLOAT, shape)
    return [logits, *cache_tensors(config, f"{scope}present", "total_sequence_length")]


def merged(config: Config, weights: Weights) -> Llama:
    """The branches share the outer graph's weights, and the one for the prompt ignores the past."""
    outer, branches = Llama(config, weights), {}
    for attribute, scope, past in (("then_branch", "with_past/", True), ("else_branch", "no_past/", False)):
        branch = SpelledOut(config, weights, scope, past=past, present=True)
        branches[attribute] = helper.make_graph(branch.nodes, scope[:-1], [], results(config, scope))
        outer.constants |= branch.constants
    outputs = [it.name for it in results(config)]
    outer.nodes.append(helper.make_node("If", ["use_cache_branch"], outputs, "cache_If", None, None, **branches))
    return outer


def write_decoder(path: Path, config: Config, weights: Weights, form: str) -> Path:
    if form not in FORMS:
        raise ValueError(f"the form {form!r} is not one of {FORMS}")
    has_cache = form != "plain"
    if form == "merged":
        graph = merged(config, weights)
    elif form == "genai":
        graph = Fused(config, weights)
    else:
        graph = SpelledOut(config, weights, past=has_cache, present=has_cache)
    graph.input("input_ids", ["batch_size", "sequence_length"], np.int64)
    graph.input("attention_mask", ["batch_size", "total_sequence_length" if has_cache else "sequence_length"], np.int64)
    if form != "genai":
        graph.input("position_ids", ["batch_size", "sequence_length"], np.int64)
    if has_cache:
        graph.inputs += cache_tensors(config, "past_key_values", "past_sequence_length")
    if form == "merged":
        graph.input("use_cache_branch", [1], np.bool_)
    for name, values in graph.constants.items():
        graph.weight(values, values.dtype, name)
    model = graph.model()
    model.graph.output.extend(results(config) if has_cache else results(config)[:1])
    onnx.save(model, path)
    return path


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def four_bit(source: Path, path: Path, accuracy_level: int = 0) -> Path:
    """A twin with MatMulNBits for products with weights. Nodes and computed tensors keep their names.

    Level 4 rounds activations to int8 too. ONNX Runtime's quantizer would need the package onnx-ir.
    """
    model = onnx.load(source)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in all_nodes(model.graph):
        matrix = stored.get(node.input[1]) if node.op_type == "MatMul" else None
        if matrix is None or len(matrix.dims) != 2 or matrix.dims[0] % BLOCK:
            continue
        inputs, outputs = matrix.dims
        names = [f"{matrix.name}.{part}" for part in ("levels", "scales", "zeros")]
        # An If's branches share their weights.
        if names[0] not in stored:
            levels, scales, zeros = quantize(numpy_helper.to_array(matrix).T)
            for name, values in zip(names, (levels.reshape(outputs, -1, BLOCK // 2), scales, zeros), strict=True):
                stored[name] = numpy_helper.from_array(values, name)
                model.graph.initializer.append(stored[name])
        sizes = {"K": inputs, "N": outputs, "bits": 4, "block_size": BLOCK, "accuracy_level": accuracy_level}
        node.op_type, node.domain = "MatMulNBits", MICROSOFT
        node.input[1:] = names
        node.attribute.extend(helper.make_attribute(key, value) for key, value in sizes.items())
    used = {name for node in all_nodes(model.graph) for name in node.input}
    for index in reversed(range(len(model.graph.initializer))):
        if model.graph.initializer[index].name not in used:
            del model.graph.initializer[index]
    if all(opset.domain != MICROSOFT for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    onnx.save(model, path)
    return path


def write_tokenizer(folder: Path) -> Path:
    """A tokenizer.json in which each byte is a token, and its value is the token's number."""
    # Printable bytes stand for themselves, and the others take the characters from 256 on, in order.
    alphabet = set(pre_tokenizers.ByteLevel.alphabet())
    spare = iter(sorted(character for character in alphabet if ord(character) > 255))
    vocabulary = {chr(byte) if chr(byte) in alphabet else next(spare): byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def smollm(folder: Path) -> dict[str, Path]:
    """SmolLM2 as "optimum", "optimum-q4" and "genai-q4", with its tokenizer.json and config.json beside them."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in ("tokenizer.json", "config.json"):
        shutil.copyfile(hf_hub_download(SMOLLM2, file), folder / file)
    config = json.loads((folder / "config.json").read_text())
    stored = deserialize(Path(hf_hub_download(SMOLLM2, "model.safetensors")).read_bytes())
    weights = {name: np.frombuffer(it["data"], ml_dtypes.bfloat16).reshape(it["shape"]) for name, it in stored}
    paths = {name: folder / f"smollm2-{name}.onnx" for name in ("optimum", "optimum-q4", "genai-q4")}
    four_bit(write_decoder(paths["optimum"], config, weights, "optimum"), paths["optimum-q4"])
    four_bit(write_decoder(paths["genai-q4"], config, weights, "genai"), paths["genai-q4"])
    return paths
