"""Uses of ONNX Runtime's float operators, each with its outputs worked out by NumPy in float64.

NaN in an expected output stands for a place where any value is legal.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from graph_builder import GraphBuilder
from onnx import helper

RNG = np.random.default_rng(0)
CASES = {}


@dataclass
class Case:
    op_type: str
    inputs: list
    outputs: list
    attributes: dict = field(default_factory=dict)
    # The runtimes whose CPU kernels run this use and get it right.
    runs_on: str = "ort"

    def add_to(self, graph, name):
        """Gives the feeds, and the expected outputs by name."""
        names, feeds = [], {}
        for place, given in enumerate(self.inputs):
            names.append("" if given is None else f"{name}.x{place}")
            if given is None:
                continue
            value = given.astype("f4") if given.dtype.kind == "f" else given
            feeds[graph.input(names[-1], value.shape, value.dtype)] = value
        outputs = ["" if value is None else f"{name}.y{place}" for place, value in enumerate(self.outputs)]
        domain = "" if self.op_type in ("SimplifiedLayerNormalization", "LayerNormalization") else "com.microsoft"
        graph.nodes.append(helper.make_node(self.op_type, names, outputs, name, domain=domain, **self.attributes))
        return feeds, {output: value for output, value in zip(outputs, self.outputs, strict=True) if output}


def save(folder, cases):
    """One model with a node for each of the named cases. Gives its path, its feeds and its expected outputs."""
    graph, feeds, expected = GraphBuilder(opset=14), {}, {}
    for name, one in cases.items():
        own_feeds, own_outputs = one.add_to(graph, name)
        feeds |= own_feeds
        expected |= own_outputs
    np.savez(folder / "inputs.npz", **feeds)
    return graph.save(folder / "model.onnx", *expected), feeds, expected


def case(name, op_type, inputs, outputs, runs_on="ort", **attributes):
    outputs = outputs if isinstance(outputs, list) else [outputs]
    CASES[name] = Case(op_type, inputs, outputs, attributes, runs_on)


def normal(*shape, scale=1.0):
    return (scale * RNG.normal(size=shape)).astype("f4").astype("f8")


def i32(*values):
    return np.array(values, np.int32)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def gelu_by_tanh(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def standardized(x, epsilon, axes=-1):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def inverse_rms(x, epsilon, axes=-1):
    return 1 / np.sqrt((x * x).mean(axes, keepdims=True) + epsilon)


def by_head(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def merged(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def attention_weights(q, k, seen=True, bias=0, scale=None, cap=None, sinks=None):
    scores = q @ np.repeat(k, q.shape[1] // k.shape[1], 1).swapaxes(2, 3) * (scale or q.shape[3] ** -0.5)
    scores = cap * np.tanh(scores / cap) if cap else scores
    powers = np.exp(scores + bias) * seen
    with np.errstate(invalid="ignore"):
        return powers / (powers.sum(3, keepdims=True) + (0 if sinks is None else np.exp(sinks)[:, None, None]))


def attended(q, k, v, *arguments, **options):
    return merged(attention_weights(q, k, *arguments, **options) @ np.repeat(v, q.shape[1] // v.shape[1], 1))


def causal(queries, keys):
    return np.tri(queries, keys, keys - queries, dtype=bool)


def tables(positions, pairs):
    angles = np.arange(positions)[:, None] / 10000 ** (np.arange(pairs) / pairs)
    return np.cos(angles).astype("f4").astype("f8"), np.sin(angles).astype("f4").astype("f8")


def turned(x, cos, sin, positions, interleaved=False):
    """As a product of complex numbers. `positions` is [batch, sequence]."""
    pairs = cos.shape[1]
    real, imaginary = (
        (np.s_[: 2 * pairs : 2], np.s_[1 : 2 * pairs : 2]) if interleaved else (np.s_[:pairs], np.s_[pairs : 2 * pairs])
    )
    product = (x[..., real] + 1j * x[..., imaginary]) * (cos + 1j * sin)[positions][:, None]
    y = x.copy()
    y[..., real], y[..., imaginary] = product.real, product.imag
    return y


def padded(x, length, axis=-2):
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, length - x.shape[axis])
    return np.pad(x, widths, constant_values=np.nan)


def attention_cases():
    x, w, b = normal(2, 5, 12), normal(12, 48, scale=0.3), normal(48)
    q, k, v = (by_head(part, 2) for part in np.split(x @ w + b, 3, -1))

    def add(name, more, outputs, runs_on="ort openvino", **attributes):
        case(f"attention-{name}", "Attention", [x, w, b, *more], outputs, runs_on, num_heads=2, **attributes)

    keys = np.arange(5)
    add("plain", [], attended(q, k, v))
    add("scale", [], attended(q, k, v, scale=0.125), "ort", scale=0.125)
    add("ends", [i32(5, 3)], attended(q, k, v, (keys < [[5], [3]])[:, None, None]))
    add("starts", [i32(5, 4, 2, 1)], attended(q, k, v, ((keys < [[5], [4]]) & (keys >= [[2], [1]]))[:, None, None]))
    add("offsets", [i32(5, 3, 0, 5, 10, 0, 5, 10)], attended(q, k, v, (keys < [[5], [3]])[:, None, None]), "")
    mask = i32([0, 0, 1, 1, 1], [1, 1, 0, 1, 0])
    add("mask", [mask], attended(q, k, v, mask[:, None, None]))
    add("filter", [mask], attended(q, k, v, bias=-2.0 * (1 - mask[:, None, None])), "ort", mask_filter_value=-2.0)
    add("left-pad", [mask], attended(q, k, v, mask[:, None, None] * causal(5, 5)), unidirectional=1)
    square = (RNG.random((2, 7, 7)) < 0.5).astype("i4") | np.eye(7, dtype="i4")
    add("square", [square[:, :5, :5]], attended(q, k, v, square[:, None, :5, :5]))
    add("megatron", [square[:, None]], attended(q, k, v, square[:, None, :5, :5]), "")
    bias = normal(1, 2, 5, 5)
    add("bias", [None, None, bias], attended(q, k, v, bias=bias))
    past = normal(2, 2, 2, 3, 8)
    present = np.concatenate([past, [k, v]], 3)
    y = attended(q, *present, causal(5, 8))
    add("past", [None, past], [y, present], unidirectional=1)
    buffer = np.concatenate([past, normal(2, 2, 2, 7, 8)], 3)
    add(
        "buffer",
        [None, buffer, None, i32(3)],
        [y, padded(present, 10)],
        "",
        unidirectional=1,
        past_present_share_buffer=1,
    )
    at = (*tables(5, 4), np.tile(keys, (2, 1)))
    add("rotary", [], attended(turned(q, *at), turned(k, *at), v), "", do_rotary=1)
    parts = (by_head(part, 2) for part in np.split(x @ w + b, [12, 24], -1))
    add("widths", [], attended(*parts), qkv_hidden_sizes=[12, 12, 24])


def multi_head_cases():
    flat = normal(2, 3, 16), normal(2, 4, 16), normal(2, 4, 16)
    q, k, v = (by_head(x, 2) for x in flat)

    def add(name, inputs, outputs, runs_on="ort openvino", **attributes):
        case(f"mha-{name}", "MultiHeadAttention", inputs, outputs, runs_on, num_heads=2, **attributes)

    add("plain", flat, attended(q, k, v))
    b = normal(48)
    biased = [by_head(x + part, 2) for x, part in zip(flat, np.split(b, 3), strict=True)]
    add("bias", [*flat, b], attended(*biased))
    add("cached", [flat[0], k, v, b], attended(biased[0], k, v), "ort")
    add("lengths", [*flat, None, i32(4, 2)], attended(q, k, v, (np.arange(4) < [[4], [2]])[:, None, None]))
    mask, bias = i32([0, 0, 0, 0], [1, 0, 1, 1]), normal(2, 1, 3, 4)
    add("empty-sample", [*flat, None, mask], attended(q, k, v, mask[:, None, None]))
    add("attention-bias", [*flat, None, None, bias], attended(q, k, v, bias=bias))
    add("packed-kv", [flat[0], np.stack([k, v], 3).swapaxes(1, 2)], attended(q, k, v), "openvino")
    k, v, flat = k[:, :, :3], v[:, :, :3], [x[:, :3] for x in flat]
    add(
        "packed-qkv",
        [np.stack([q, k, v], 3).swapaxes(1, 2), None, None, b],
        attended(*(x[:, :, :3] for x in biased)),
        "",
    )
    past = normal(2, 2, 2, 2, 8)
    present = np.concatenate([past, [k, v]], 3)
    y = attended(q, *present, causal(3, 5))
    add("past", [*flat, None, None, None, *past], [y, *present], unidirectional=1)
    scores = q @ present[0].swapaxes(2, 3) / math.sqrt(8)
    add("scores", [*flat, None, None, None, *past], [attended(q, *present), *present, scores], "openvino")
    buffers = np.concatenate([past, normal(2, 2, 2, 5, 8)], 3)
    add("buffer", [*flat, None, None, None, *buffers, i32(2)], [y, *padded(present, 7)], "", unidirectional=1)


def grouped_cases():
    flat = normal(2, 6, 64), normal(2, 6, 32), normal(2, 6, 32)
    q, k, v = by_head(flat[0], 4), by_head(flat[1], 2), by_head(flat[2], 2)
    seen, total = causal(6, 6), np.array(6, "i4")
    prompt = [*flat, None, None, i32(5, 5), total]

    def add(name, inputs, outputs, runs_on="ort", **attributes):
        case(f"gqa-{name}", "GroupQueryAttention", inputs, outputs, runs_on, num_heads=4, kv_num_heads=2, **attributes)

    add("prompt", prompt, [attended(q, k, v, seen), k, v])
    add("packed", [np.concatenate(flat, 2), None, None, *prompt[3:]], [attended(q, k, v, seen), k, v])
    add("window", prompt, [attended(q, k, v, seen & ~np.tri(6, 6, -3, dtype=bool)), k, v], local_window_size=3)
    add("smooth", prompt, [attended(q, k, v, seen, sinks=np.zeros(4)), k, v], smooth_softmax=1)
    bias, sinks = normal(2, 1, 6, 6), normal(4)
    add(
        "capped",
        [*prompt, None, None, None, bias],
        [attended(q, k, v, seen, bias, 0.5, 2), k, v],
        softcap=2.0,
        scale=0.5,
    )
    add("sinks", [*prompt, None, None, None, None, sinks], [attended(q, k, v, seen, sinks=sinks), k, v])
    add("weights", prompt, [attended(q, k, v, seen), k, v, attention_weights(q, k, seen)], qk_output=2)
    scores = np.where(seen, q @ np.repeat(k, 2, 1).swapaxes(2, 3) / 4, np.nan)
    add("scores", prompt, [attended(q, k, v, seen), k, v, scores], qk_output=1)
    real = np.where(np.arange(6) < [[6], [4]], 1, np.nan)[..., None]
    add(
        "padded",
        [*prompt[:5], i32(5, 3), total],
        [attended(q, k, v, seen) * real, k * real[:, None], v * real[:, None]],
    )
    cos, sin = tables(16, 8)
    for name, first, interleaved in [("rotary", 0, 0), ("interleaved", 0, 1), ("positions", 3, 0)]:
        at = np.tile(np.arange(6) + first, (2, 1))
        rq, rk = (turned(x, cos, sin, at, interleaved) for x in (q, k))
        inputs = [*prompt, cos, sin, at if first else None]
        add(name, inputs, [attended(rq, rk, v, seen), rk, v], do_rotary=1, rotary_interleaved=interleaved)

    # One more token for samples that have 5 and 2, in buffers with room for 8.
    past, at = normal(2, 2, 2, 8, 16), np.array([[5], [2]])
    rq, rk = (turned(x[:, :, :1], cos, sin, at) for x in (q, k))
    present = past.copy()
    for sample, (place,) in enumerate(at):
        present[:, sample, :, place] = rk[sample, :, 0], v[sample, :, 0]
    used = (np.arange(8) <= at)[:, None, None]
    outputs = [attended(rq, *present, used), *np.where(used.swapaxes(2, 3), present, np.nan)]
    add("decode", [*(x[:, :1] for x in flat), *past, i32(5, 2), total, cos, sin], outputs, do_rotary=1)
    present = np.concatenate([past[:, :1], [k[:1], v[:1]]], 3)
    inputs = [*(x[:1] for x in flat), *past[:, :1], i32(13), np.array(14, "i4")]
    add("second-prompt", inputs, [attended(q[:1], *present, causal(6, 14)), *present])


def position_cases():
    x, at, (cos, sin) = normal(2, 3, 4, 8), RNG.integers(0, 9, (2, 4)), tables(9, 4)
    case("rotary", "RotaryEmbedding", [x, at, cos, sin], turned(x, cos, sin, at))
    case("rotary-interleaved", "RotaryEmbedding", [x, at, cos, sin], turned(x, cos, sin, at, True), interleaved=1)
    y = merged(turned(x, cos, sin, np.tile(np.arange(2, 6), (2, 1))))
    case("rotary-offset", "RotaryEmbedding", [merged(x), np.array([2]), cos, sin], y)
    cos, sin = tables(9, 2)
    y = merged(turned(x, cos, sin, at))
    case("rotary-part", "RotaryEmbedding", [merged(x), at, cos, sin], y, num_heads=3, rotary_embedding_dim=4)
    angles, parts = normal(2, 4, 8), normal(4, 2, 3, 4, 8)
    outputs = list(parts[::2] * np.cos(angles)[:, None] + parts[1::2] * np.sin(angles)[:, None])
    case("gemma", "GemmaRotaryEmbedding", [angles, *parts], outputs, "")

    # T5 with 8 buckets each way up to 16: distances from 4 on share buckets that start at 4, 5.7, 8 and 11.3.
    table, ahead = normal(2, 16), np.arange(20) - np.arange(20)[:, None]
    bucket = np.digitize(np.abs(ahead), [1, 2, 3, 4, 6, 8, 12])
    for name, own, buckets in [("both", table, bucket + 8 * (ahead > 0)), ("back", table[:, :8], bucket * (ahead < 0))]:
        inputs = [own.reshape(-1, 2), np.array(20), np.array(20)]
        attributes = {"max_distance": 16, "is_bidirectional": int(name == "both")}
        case(f"relative-{name}", "RelativePositionBias", inputs, own[None, :, buckets], "", **attributes)
    x, b, relative, w, c, slopes = (
        normal(2, 3, 8),
        normal(8),
        normal(1, 2, 3, 3),
        normal(4, 6),
        normal(6),
        normal(1, 2, 1, 1),
    )
    u, r = np.split(sigmoid((by_head(x + b, 2) @ w + c).reshape(2, 2, 3, 2, 3).sum(-1)), 2, -1)
    y = (u * (r * slopes - 1) + 2) * relative
    case("gated", "GatedRelativePositionBias", [x, b, relative, w, c, slopes], y, "", num_heads=2)


def packing_cases():
    x, real = normal(3, 4, 8), np.arange(4) < [[1], [2], [4]]
    offsets, starts = i32(0, 4, 5, 8, 9, 10, 11, 1, 2, 3, 6, 7).reshape(3, 4), i32(0, 1, 3, 7)
    case("remove", "RemovePadding", [x, i32(1, 2, 4)], [x[real], offsets, starts, i32(4)], "")
    case("restore", "RestorePadding", [x[real], offsets], x * real[..., None], "")
    w, b, bias = normal(8, 24, scale=0.3), normal(24), normal(3, 2, 4, 4)
    y = attended(*(by_head(part, 2) for part in np.split(x @ w + b, 3, -1)), real[:, None, None], bias)[real]
    case("packed", "PackedAttention", [x[real], w, b, offsets, starts, bias], y, "", num_heads=2)
    parts = np.split(x[real] @ w, 3, -1)
    case("packed-mha", "PackedMultiHeadAttention", [*parts, b, offsets, starts, bias], y, "", num_heads=2)
    together = np.stack([part.reshape(7, 2, 4) for part in parts], 2)
    case("packed-qkv", "PackedMultiHeadAttention", [together, None, None, b, offsets, starts, bias], y, "", num_heads=2)


def normalization_cases():
    x, skip, (gamma, beta, bias) = normal(2, 3, 16), normal(2, 3, 16), normal(3, 16)
    total, both = x + skip + bias, "ort openvino"
    y = standardized(total, 0.25) * gamma + beta
    case("skip", "SkipLayerNormalization", [x, skip, gamma, beta, bias], y, both, epsilon=0.25)
    case("skip-sum", "SkipLayerNormalization", [x, skip, gamma, beta, bias], [y, None, None, total], epsilon=0.25)
    statistics = [total.mean(-1, keepdims=True), 1 / np.sqrt(total.var(-1, keepdims=True) + 0.25)]
    case("skip-statistics", "SkipLayerNormalization", [x, skip, gamma, beta, bias], [y, *statistics], "", epsilon=0.25)
    case("skip-shared", "SkipLayerNormalization", [x, skip[0], gamma], standardized(x + skip[0], 1e-12) * gamma)
    outputs = [total * inverse_rms(total, 0.25) * gamma, None, None, total]
    case("skip-rms", "SkipSimplifiedLayerNormalization", [x, skip, gamma, bias], outputs, epsilon=0.25)
    case("rms", "SimplifiedLayerNormalization", [x, gamma], x * inverse_rms(x, 1e-5) * gamma)
    inverse = inverse_rms(x, 1e-5, (1, 2))
    case("rms-axis", "SimplifiedLayerNormalization", [x, skip[0]], [x * inverse * skip[0], inverse], axis=1)
    case("early-layer-norm", "LayerNormalization", [x, gamma, beta], standardized(x, 1e-5) * gamma + beta)

    words, places, segments = normal(9, 16), normal(6, 16), normal(2, 16)
    ids, kinds, at = i32([1, 8, 3], [0, 2, 2]), i32([0, 1, 1], [0, 0, 1]), i32([5, 0, 2])
    total = words[ids] + places[:3] + segments[kinds]
    inputs = [ids, kinds, words, places, segments, gamma, beta, i32([1, 1, 1], [1, 0, 0])]
    case("embed", "EmbedLayerNormalization", inputs, [standardized(total, 1e-12) * gamma + beta, i32(3, 1)])
    total = words[ids] + places[at]
    outputs = [standardized(total, 1e-12) * gamma + beta, np.full(2, np.nan), total]
    case("embed-positions", "EmbedLayerNormalization", [ids, None, words, places, None, gamma, beta, None, at], outputs)

    def in_groups(x):
        return standardized(x.reshape(2, -1, 4, 4), 1e-5, (1, 3)).reshape(x.shape) * gamma + beta

    images, shift = normal(2, 3, 5, 16), normal(2, 16)
    y, first = in_groups(images), (0, 3, 1, 2)
    case("group", "GroupNorm", [images, gamma, beta], y * sigmoid(y), "", groups=4, activation=1)
    inputs = [images.transpose(first), gamma, beta]
    case("group-nchw", "GroupNorm", inputs, y.transpose(first), "", groups=4, activation=0, channels_last=0)
    total = images + shift[:, None, None] + bias
    case(
        "group-skip",
        "SkipGroupNorm",
        [images, gamma, beta, shift, bias],
        [in_groups(total), total],
        "",
        groups=4,
        activation=0,
    )
    case("softmax-inner", "BiasSoftmax", [x, skip[:, :1]], softmax(x + skip[:, :1]), "", axis=2, is_inner_broadcast=1)
    case("softmax-outer", "BiasSoftmax", [x, skip[:1]], softmax(x + skip[:1]), "", axis=2, is_inner_broadcast=0)


def activation_cases():
    x, skip, b = normal(2, 5, 16, scale=2), normal(2, 5, 16), normal(16)
    case("gelu", "Gelu", [x], gelu(x), "ort openvino")
    case("bias-gelu", "BiasGelu", [x, b], gelu(x + b), "ort openvino")
    case("fast-gelu", "FastGelu", [x, b], gelu_by_tanh(x + b), "ort openvino")
    case("quick-gelu", "QuickGelu", [x], x * sigmoid(1.702 * x), "ort openvino")
    case("split-gelu", "BiasSplitGelu", [x, b], (x + b)[..., :8] * gelu(x + b)[..., 8:], "")
    case("bias-add", "BiasAdd", [x, b, skip], x + b + skip, "openvino")


def product_cases():
    x, w, b, z = normal(1, 3, 6, 6), normal(4, 3, 3, 3, scale=0.3), normal(4), normal(1, 4, 4, 4)
    y = (
        np.einsum("nchwij,mcij->nmhw", np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3)), w)
        + b[:, None, None]
    )
    case("conv-sum", "FusedConv", [x, w, b, z], np.maximum(y + z, 0), "ort openvino", activation="Relu")
    case(
        "conv-tanh",
        "FusedConv",
        [x, w, b],
        np.tanh(y)[..., ::2, ::2],
        "ort openvino",
        activation="Tanh",
        strides=[2, 2],
    )
    for activation, parameters, expected in [
        ("Clip", [-0.5, 1.0], np.clip(y, -0.5, 1)),
        ("LeakyRelu", [0.25], np.maximum(y, y / 4)),
        ("HardSigmoid", [0.25, 0.5], np.clip(y / 4 + 0.5, 0, 1)),
    ]:
        case(
            f"conv-{activation}", "FusedConv", [x, w, b], expected, activation=activation, activation_params=parameters
        )
    last = (0, 2, 3, 1)
    case("conv-nhwc", "NhwcConv", [x.transpose(last), w.transpose(last), b], y.transpose(last), "")
    signal, taps = normal(1, 1, 6), normal(1, 1, 3)
    y = np.convolve(signal[0, 0], taps[0, 0])[None, None, 1:]
    case("conv-pads", "ConvTransposeWithDynamicPads", [signal, taps, np.array([1, 0])], y)

    a, w, c = normal(5, 8), normal(6, 8), normal(6)
    y = 0.5 * a @ w.T + 2 * c
    attributes = {"transB": 1, "alpha": 0.5, "beta": 2.0, "activation": "LeakyRelu", "activation_alpha": 0.25}
    case("gemm", "FusedGemm", [a, w, c], np.maximum(y, y / 4), "ort openvino", **attributes)
    case("gemm-sigmoid", "FusedGemm", [a, w.T], sigmoid(a @ w.T), activation="Sigmoid")
    case("gemm-gelu", "GemmFastGelu", [a, w.T, c], gelu_by_tanh(a @ w.T + c), "")
    a, w = normal(2, 3, 4, 5), normal(2, 3, 6, 5)
    y = a @ w.swapaxes(2, 3)
    case("matmul", "FusedMatMul", [a, w], y / 2, "ort openvino", transB=1, alpha=0.5)
    case("matmul-old", "TransposeMatMul", [a.swapaxes(2, 3), w], y, transA=1, transB=1)
    case(
        "matmul-batch",
        "FusedMatMul",
        [np.moveaxis(a, 2, 0), np.moveaxis(w, 2, 0)],
        y,
        transBatchA=1,
        transBatchB=1,
        transB=1,
    )
    case("matmul-relu", "FusedMatMulActivation", [a, w], np.maximum(y, 0), "", transB=1, activation="Relu")


def expert_cases():
    x, logits = normal(6, 8), normal(6, 4)
    w1, b1, w2, b2, w3 = (
        normal(4, 12, 8, scale=0.4),
        normal(4, 12),
        normal(4, 8, 12, scale=0.4),
        normal(4, 8),
        normal(4, 12, 8),
    )
    first = np.einsum("th,eih->tei", x, w1) + b1

    def mixed(inner, k, normalize=False):
        shares = softmax(logits) * (logits >= np.sort(logits)[:, [-k]])
        shares /= shares.sum(1, keepdims=True) if normalize else 1
        return np.einsum("te,teh->th", shares, np.einsum("tei,ehi->teh", inner, w2[..., : inner.shape[2]]) + b2)

    inputs = [x, logits, w1, b1, w2, b2]
    case("moe", "MoE", inputs, mixed(np.maximum(first, 0), 1), k=1, activation_type="relu")
    case(
        "moe-gelu",
        "MoE",
        inputs,
        mixed(gelu_by_tanh(first), 2, True),
        k=2,
        activation_type="gelu",
        normalize_routing_weights=1,
    )
    inner = first * sigmoid(first) * np.einsum("th,eih->tei", x, w3)
    case("moe-gated", "MoE", [*inputs, w3], mixed(inner, 2), "", k=2, activation_type="silu")
    attributes = {
        "k": 2,
        "activation_type": "swiglu",
        "activation_alpha": 1.5,
        "activation_beta": 1.0,
        "swiglu_limit": 2.0,
    }
    for fusion, gate, linear in [(1, first[..., ::2], first[..., 1::2]), (2, first[..., :6], first[..., 6:])]:
        inner = np.minimum(gate, 2) * sigmoid(1.5 * np.minimum(gate, 2)) * (np.clip(linear, -2, 2) + 1)
        inputs = [x, logits, w1, b1, w2[..., :6], b2]
        case(
            f"moe-swiglu{fusion}",
            "MoE",
            inputs,
            mixed(inner, 2),
            "ort" * (fusion == 1),
            swiglu_fusion=fusion,
            **attributes,
        )


def copied_cases():
    x, points = normal(2, 4, 4), normal(5, 4)
    case("trilu", "Trilu", [x, np.array(1)], np.tril(x, 1), upper=0)
    case(
        "pad",
        "Pad",
        [x, np.array([[0, 1, 0, 0, 0, 2]]), np.array([3.0])],
        np.pad(x, [(0, 0), (1, 0), (0, 2)], constant_values=3),
    )
    case("gather", "GatherND", [x, i32([1, 2], [0, 3])], x[[1, 0], [2, 3]])
    case("expand", "ExpandDims", [x, np.array(-2, "i4")], x[:, :, None])
    case("range", "Range", [np.array([0.5]), np.array([8.0])], np.arange(0.5, 8))
    case("inverse", "Inverse", [x], np.linalg.inv(x))
    case("distances", "CDist", [x[0], points], np.linalg.norm(x[0, :, None] - points, axis=2), metric="euclidean")
    y = np.lib.stride_tricks.sliding_window_view(points, 3, 0)[::2]
    case("unfold", "UnfoldTensor", [points], y, dim=0, size=3, step=2)
    # Midway between neighbouring pixels.
    grid = np.stack(np.meshgrid([-0.5, 0, 0.5], [-0.75, -0.25, 0.25, 0.75]), -1)[None]
    case("grid", "GridSample", [x[None], grid], (x[None, ..., 1:] + x[None, ..., :-1]) / 2, mode="bilinear")
    taps, history = normal(4, 1, 2), np.pad(x, [(0, 0), (0, 0), (1, 0)])
    y = history[..., :-1] * taps[:, :, 0] + history[..., 1:] * taps[:, :, 1]
    case("causal-conv", "CausalConvWithState", [x, taps], [y, x[..., -1:]], ndim=1)
    q, k, v = normal(3, 1, 5, 4)
    outputs = [np.tril(q @ k.swapaxes(1, 2)) @ v / 2, (k.swapaxes(1, 2) @ v)[None]]
    case("linear", "LinearAttention", [q, k, v], outputs, q_num_heads=1, kv_num_heads=1, update_rule="linear")


attention_cases()
multi_head_cases()
grouped_cases()
position_cases()
packing_cases()
normalization_cases()
activation_cases()
product_cases()
expert_cases()
copied_cases()
