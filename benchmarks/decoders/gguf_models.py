"""Tiny seeded GGUF models that llama.cpp loads, and ggml's own quantizers and decoders."""

import ctypes
import dataclasses
import functools
import math
import string
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Edit = Callable[[str, Floats], Floats]

LOGIT_SPREAD = 3.0


class _TypeTraits(ctypes.Structure):
    _fields_ = (
        ("type_name", ctypes.c_char_p),
        ("block_size", ctypes.c_int64),
        ("block_size_interleave", ctypes.c_int64),
        ("type_size", ctypes.c_size_t),
        ("is_quantized", ctypes.c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)),
    )


class _InitParams(ctypes.Structure):
    _fields_ = (("mem_size", ctypes.c_size_t), ("mem_buffer", ctypes.c_void_p), ("no_alloc", ctypes.c_bool))


@functools.cache
def _ggml(library_folder: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(library_folder / "libggml-base.so"))
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    library.ggml_quantize_chunk.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    library.ggml_quantize_chunk.restype = ctypes.c_size_t
    library.ggml_get_type_traits.restype = ctypes.POINTER(_TypeTraits)
    # Older builds decode f16 by a table, which the first context fills.
    library.ggml_init.restype = pointer
    library.ggml_free(pointer(library.ggml_init(_InitParams(1024, None, True))))
    return library


def quantized(array: NDArray[Any], type_name: str, library_folder: Path | str) -> NDArray[np.uint8]:
    """The bytes that ggml makes of `array`. The last axis becomes the bytes of one row."""
    kind = gguf.GGMLQuantizationType[type_name]
    block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    values = np.ascontiguousarray(array, np.float32)
    row = values.shape[-1]
    if row % block:
        raise ValueError(f"{type_name} needs rows that are a multiple of {block} long, not {row}")
    data = np.zeros((*values.shape[:-1], row // block * block_bytes), np.uint8)
    written = _ggml(Path(library_folder)).ggml_quantize_chunk(
        kind, values.ctypes.data, data.ctypes.data, 0, values.size // row, row, None
    )
    assert written == data.size
    return data


def dequantized(data: NDArray[np.uint8], type_name: str, library_folder: Path | str) -> Floats:
    """The values that ggml reads from `data`, whose last axis is the bytes of one row."""
    kind = gguf.GGMLQuantizationType[type_name]
    block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    data = np.ascontiguousarray(data)
    if data.shape[-1] % block_bytes:
        raise ValueError(f"{type_name} has blocks of {block_bytes} bytes, and a row has {data.shape[-1]}")
    if type_name == "F32":  # It has no to_float.
        return data.view(np.float32).copy()
    values = np.empty((*data.shape[:-1], data.shape[-1] // block_bytes * block), np.float32)
    traits = _ggml(Path(library_folder)).ggml_get_type_traits(kind).contents
    traits.to_float(data.ctypes.data, values.ctypes.data, values.size)
    return values


@dataclasses.dataclass(frozen=True)
class Sizes:
    """What `write_tiny` takes as keywords. An architecture ignores those that it has no use for."""

    layers: int = 2
    width: int = 256
    vocabulary: int = 320
    context: int = 4096
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 64
    hidden: int = 512
    experts: int = 4
    experts_used: int = 2
    window: int = 16  # Short, so that a short text already slides it.
    state: int = 32
    groups: int = 2


class _Model:
    """Keys and f32 tensors, with axes in NumPy's order, which is the reverse of ggml's."""

    def __init__(self, name: str, sizes: Sizes, seed: int) -> None:
        self.name, self.sizes, self.seed = name, sizes, seed
        self.keys: dict[str, Any] = {}
        self.tensors: dict[str, Floats] = {}
        self.quantizable: set[str] = set()
        self.blocks = [f"blk.{layer}." for layer in range(sizes.layers)]
        self.key("block_count", sizes.layers)
        self.key("embedding_length", sizes.width)
        self.key("context_length", sizes.context)
        self.key("attention.layer_norm_rms_epsilon", 1e-5)

    def key(self, name: str, value: Any) -> None:
        self.keys[f"{self.name}.{name}"] = value

    def normal(self, name: str, shape: tuple[int, ...], spread: float, mean: float = 0.0) -> None:
        # A stream for each name: changing one size leaves the other tensors as they were.
        generator = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        self.tensors[name] = generator.normal(mean, spread, shape).astype(np.float32)

    def matrix(self, name: str, *shape: int, gain: float = 1.0, bias: bool = False, keep_f32: bool = False) -> None:
        """A matrix that turns inputs of order 1 into outputs of order `gain`."""
        self.normal(f"{name}.weight", shape, gain / math.sqrt(shape[-1]))
        if not keep_f32:
            self.quantizable.add(f"{name}.weight")
        if bias:
            self.normal(f"{name}.bias", shape[:-1], 0.1)

    def norm(self, name: str, *shape: int, gain: float = 1.0, bias: bool = False) -> None:
        self.normal(f"{name}.weight", shape or (self.sizes.width,), 0.1 * gain, gain)
        if bias:
            self.normal(f"{name}.bias", shape or (self.sizes.width,), 0.1)

    def ends(self, bias: bool = False) -> None:
        s = self.sizes
        self.matrix("token_embd", s.vocabulary, s.width, gain=math.sqrt(s.width))
        self.norm("output_norm", bias=bias)
        self.matrix("output", s.vocabulary, s.width, gain=LOGIT_SPREAD)
        self.hush("output.weight")

    def tied_ends(self) -> None:
        """Gemma's: the embedding is also the output, and the graph multiplies it by the root of the width."""
        s = self.sizes
        self.matrix("token_embd", s.vocabulary, s.width)
        self.hush("token_embd.weight")
        self.norm("output_norm", gain=LOGIT_SPREAD)
        # With weights of one sign, each token would predict itself for ever.
        self.tensors["output_norm.weight"][::2] *= -1

    def hush(self, name: str) -> None:
        """Keeps greedy text from choosing the control tokens, which would end it."""
        self.tensors[name][: len(_CONTROLS)] *= 0.25

    def heads(self, kv_heads: int) -> None:
        self.key("attention.head_count", self.sizes.heads)
        self.key("attention.head_count_kv", kv_heads)
        self.key("feed_forward_length", self.sizes.hidden)

    def attention(self, bias: bool = False, output_bias: bool = False, head_norms: bool = False) -> None:
        s = self.sizes
        self.heads(s.kv_heads)
        self.key("attention.key_length", s.head_size)
        self.key("attention.value_length", s.head_size)
        self.key("rope.dimension_count", s.head_size)
        self.key("rope.freq_base", 10000.0)
        for block in self.blocks:
            self.norm(block + "attn_norm")
            # Scores with a spread of 2 favour a few positions, where 1 would nearly average them all.
            self.matrix(block + "attn_q", s.heads * s.head_size, s.width, gain=2.0, bias=bias)
            self.matrix(block + "attn_k", s.kv_heads * s.head_size, s.width, bias=bias)
            self.matrix(block + "attn_v", s.kv_heads * s.head_size, s.width, bias=bias)
            self.matrix(block + "attn_output", s.width, s.heads * s.head_size, bias=output_bias)
            if head_norms:
                self.norm(block + "attn_q_norm", s.head_size, gain=2.0)
                self.norm(block + "attn_k_norm", s.head_size)

    def norms(self, *names: str, bias: bool = False) -> None:
        for block in self.blocks:
            for name in names:
                self.norm(block + name, bias=bias)

    def gated(self, suffix: str = "", stack: tuple[int, ...] = (), bias: bool = False) -> None:
        s = self.sizes
        for block in self.blocks:
            self.matrix(f"{block}ffn_gate{suffix}", *stack, s.hidden, s.width, bias=bias)
            self.matrix(f"{block}ffn_up{suffix}", *stack, s.hidden, s.width, bias=bias)
            self.matrix(f"{block}ffn_down{suffix}", *stack, s.width, s.hidden, bias=bias)

    def experts(self, bias: bool = False) -> None:
        s = self.sizes
        self.key("expert_count", s.experts)
        self.key("expert_used_count", s.experts_used)
        self.key("expert_feed_forward_length", s.hidden)
        self.gated("_exps", (s.experts,), bias)
        for block in self.blocks:
            self.matrix(block + "ffn_gate_inp", s.experts, s.width, gain=1.5, bias=bias, keep_f32=True)

    def state_space(self, steps: int, channels: int, rank: int) -> None:
        """What both Mambas have: `steps` time steps, and a convolution over `channels`."""
        s = self.sizes
        self.ends()
        self.norms("attn_norm")
        self.key("feed_forward_length", 0)
        self.key("attention.head_count", 0)
        self.key("ssm.conv_kernel", 4)
        self.key("ssm.inner_size", 2 * s.width)
        self.key("ssm.state_size", s.state)
        self.key("ssm.time_step_rank", rank)
        for block in self.blocks:
            self.matrix(block + "ssm_conv1d", channels, 4, bias=True, keep_f32=True)
            # Steps near 0.15, so that the state remembers several tokens and weighs as much as the skip path.
            self.normal(block + "ssm_dt.bias", (steps,), 0.5, -2.0)
            self.matrix(block + "ssm_out", s.width, 2 * s.width)

    def decay(self, name: str, *shape: int) -> None:
        self.normal(name, shape, 0.7, -0.5)
        self.tensors[name] = -np.exp(self.tensors[name])


def _decoder(m: _Model, experts: bool = False, bias: bool = False, head_norms: bool = False) -> None:
    m.ends()
    m.attention(bias=bias, head_norms=head_norms)
    m.norms("ffn_norm")
    if experts:
        m.experts()
    else:
        m.gated()


def _qwen2moe(m: _Model) -> None:
    _decoder(m, experts=True, bias=True)
    m.key("expert_shared_feed_forward_length", m.sizes.hidden)
    m.gated("_shexp")
    for block in m.blocks:
        m.matrix(block + "ffn_gate_inp_shexp", m.sizes.width, keep_f32=True)


def _gemma(m: _Model, version: int) -> None:
    m.tied_ends()
    m.attention(head_norms=version == 3)
    m.norms("ffn_norm")
    m.gated()
    if version > 1:
        m.norms("post_attention_norm", "post_ffw_norm")
        m.key("attention.sliding_window", m.sizes.window)
    if version == 2:
        m.key("attn_logit_softcapping", 50.0)
        m.key("final_logit_softcapping", 30.0)


def _gpt_oss(m: _Model) -> None:
    m.ends()
    m.attention(bias=True, output_bias=True)
    m.norms("post_attention_norm")
    m.experts(bias=True)
    m.key("attention.sliding_window", m.sizes.window)
    for block in m.blocks:
        m.normal(block + "attn_sinks.weight", (m.sizes.heads,), 1.0, 2.0)


def _packed_attention(m: _Model, kv_heads: int, bias: bool) -> None:
    s = m.sizes
    m.heads(kv_heads)
    for block in m.blocks:
        m.matrix(block + "attn_qkv", s.width + 2 * kv_heads * (s.width // s.heads), s.width, bias=bias)
        m.tensors[block + "attn_qkv.weight"][: s.width] *= 2
        m.matrix(block + "attn_output", s.width, s.width, bias=bias)


def _gpt2(m: _Model) -> None:
    s = m.sizes
    m.ends(bias=True)
    m.key("attention.layer_norm_epsilon", 1e-5)
    m.normal("position_embd.weight", (s.context, s.width), 0.5)
    m.norms("attn_norm", "ffn_norm", bias=True)
    _packed_attention(m, s.heads, bias=True)
    for block in m.blocks:
        m.matrix(block + "ffn_up", s.hidden, s.width, bias=True)
        m.matrix(block + "ffn_down", s.width, s.hidden, bias=True)


def _phi3(m: _Model) -> None:
    s = m.sizes
    m.ends()
    m.key("rope.dimension_count", s.width // s.heads)
    m.norms("attn_norm", "ffn_norm")
    _packed_attention(m, s.kv_heads, bias=False)
    for block in m.blocks:
        m.matrix(block + "ffn_up", 2 * s.hidden, s.width)
        m.matrix(block + "ffn_down", s.width, s.hidden)


def _mamba(m: _Model) -> None:
    s = m.sizes
    inner, rank = 2 * s.width, math.ceil(s.width / 16)
    m.state_space(inner, inner, rank)
    for block in m.blocks:
        m.matrix(block + "ssm_in", 2 * inner, s.width)
        m.matrix(block + "ssm_x", rank + 2 * s.state, inner, gain=1.5, keep_f32=True)
        m.matrix(block + "ssm_dt", inner, rank, gain=0.5, keep_f32=True)
        m.decay(block + "ssm_a", inner, s.state)
        m.normal(block + "ssm_d", (inner,), 0.1, 1.0)


def _mamba2(m: _Model) -> None:
    s = m.sizes
    inner = 2 * s.width
    heads, channels = inner // s.head_size, inner + 2 * s.groups * s.state
    m.state_space(heads, channels, heads)
    m.key("ssm.group_count", s.groups)
    m.key("attention.head_count", heads)  # Build 9222 sizes ssm_in by this key, and older ones by the rank.
    for block in m.blocks:
        m.matrix(block + "ssm_in", inner + channels + heads, s.width)
        m.decay(block + "ssm_a", heads, 1)
        m.normal(block + "ssm_d", (heads, 1), 0.1, 1.0)
        m.norm(block + "ssm_norm", s.groups, inner // s.groups)


_BUILDERS: dict[str, Callable[[_Model], None]] = {
    "llama": _decoder,
    "moe": functools.partial(_decoder, experts=True),
    "qwen2": functools.partial(_decoder, bias=True),
    "qwen3": functools.partial(_decoder, head_norms=True),
    "qwen2moe": _qwen2moe,
    "qwen3moe": functools.partial(_decoder, experts=True, head_norms=True),
    "gemma": functools.partial(_gemma, version=1),
    "gemma2": functools.partial(_gemma, version=2),
    "gemma3": functools.partial(_gemma, version=3),
    "gpt-oss": _gpt_oss,
    "gpt2": _gpt2,
    "phi3": _phi3,
    "mamba": _mamba,
    "mamba2": _mamba2,
}
ARCHITECTURES = tuple(_BUILDERS)

_CONTROLS = ("<unk>", "<s>", "</s>")


def _add_tokenizer(writer: gguf.GGUFWriter, vocabulary: int) -> None:
    """SentencePiece: the controls, a token for each byte, the space, the letters, and then pairs."""
    single_bytes = [f"<0x{byte:02X}>" for byte in range(256)]
    letters = ["\u2581", *string.ascii_lowercase]
    pieces = letters + [first + second for first in letters for second in string.ascii_lowercase]
    wanted = vocabulary - len(_CONTROLS) - len(single_bytes)
    if wanted < 1:
        raise ValueError(f"a vocabulary of {vocabulary} has no room for the bytes and the space")
    pieces = (pieces + [f"\u2581{number}" for number in range(wanted - len(pieces))])[:wanted]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*_CONTROLS, *single_bytes, *pieces])
    writer.add_token_scores([-float(token) for token in range(vocabulary)])
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256 + [kinds.NORMAL] * wanted)
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(True)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_tiny(
    path: Path | str,
    architecture: str,
    library_folder: Path | str,
    weights: str = "F32",
    seed: int = 0,
    metadata: Mapping[str, Any] | None = None,
    edit: Edit | None = None,
    **sizes: int,
) -> Path:
    """Writes a model whose matrices have the ggml type `weights`; norms, biases and routers stay f32.

    `metadata` adds or replaces keys, and None removes one. llama.cpp checks their types, so a real number must
    be a float. `edit` sees each tensor by name before it is quantized. `sizes` are the fields of `Sizes`.
    """
    if architecture == "gemma3":
        # Only every sixth layer attends to everything, and llama.cpp aborts if no layer does.
        sizes.setdefault("layers", 6)
    model = _Model("llama" if architecture == "moe" else architecture, Sizes(**sizes), seed)
    _BUILDERS[architecture](model)
    writer = gguf.GGUFWriter(path, model.name)
    writer.add_name("tiny")  # llama.cpp expects certain tokens of a model whose name has "phi3" in it.
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_tokenizer(writer, model.sizes.vocabulary)
    for key, value in {**model.keys, **(metadata or {})}.items():
        writer.kv_data[0].pop(key, None)
        if type(value) is int:
            writer.add_uint32(key, value)
        elif value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, values in model.tensors.items():
        values = np.ascontiguousarray(edit(name, values) if edit else values, np.float32)
        if weights != "F32" and name in model.quantizable:
            data = quantized(values, weights, library_folder)
            writer.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType[weights])
        else:
            writer.add_tensor(name, values)
    finish(writer)
    return Path(path)
