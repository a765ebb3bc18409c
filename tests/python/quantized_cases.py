"""Uses of ONNX Runtime's quantized operators, each with its result by NumPy in float64."""

from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist

import ml_dtypes
import numpy as np
from graph_builder import GraphBuilder
from numpy.lib.stride_tricks import sliding_window_view

F32 = np.float32


@dataclass
class Case:
    op_type: str
    # The first is fed, the others are weights, and None is left out.
    inputs: list
    expected: np.ndarray
    attributes: dict = field(default_factory=dict)
    # Whether ONNX Runtime has a kernel for it on the CPU.
    on_ort: bool = True
    more_outputs: int = 0

    def add_to(self, graph, name):
        """Gives the array to feed. The input is `name`_x, and the node is named after its result, `name`."""
        x, *weights = (None if it is None else np.asarray(it) for it in self.inputs)
        names = ["" if it is None else graph.weight(it, it.dtype) for it in weights]
        fed = graph.input(f"{name}_x", x.shape, x.dtype)
        if self.op_type == "GatherBlockQuantized":
            fed, names[0] = names[0], fed
        graph.node(self.op_type, fed, *names, out=name, domain="com.microsoft", **self.attributes)
        graph.nodes[-1].output.extend(f"{name}_{number}" for number in range(self.more_outputs))
        return x


def save_cases(path, cases):
    """One model with every case side by side, and its inputs."""
    graph = GraphBuilder(21)
    feed = {f"{name}_x": case.add_to(graph, name) for name, case in cases.items()}
    np.savez(path.with_suffix(".npz"), **feed)
    return graph.save(path, *cases), path.with_suffix(".npz")


def packed(levels, bits):
    """Each row in whole bytes, low bits first."""
    digits = np.unpackbits(levels.astype("u1")[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(digits.reshape(*levels.shape[:-1], -1), axis=-1, bitorder="little")


def normal(rng, *shape):
    return rng.normal(size=shape).astype(F32)


def scales_of(rng, *shape):
    return rng.uniform(0.01, 0.03, shape).astype(F32)


def levels_of(rng, dtype, *shape):
    """Signed ones keep to 7 bits, so that no processor's pairs of products saturate."""
    return rng.integers(*((0, 256) if dtype == "u1" else (-64, 64)), shape).astype(dtype)


def n_bits(rng, bits=4, zeros=None, depth=96, block=32, groups=False, bias=False, columns=53, **attributes):
    blocks = -(-depth // block)
    levels, scales = rng.integers(0, 2**bits, (columns, blocks * block)), scales_of(rng, columns, blocks)
    offsets = rng.integers(0, 2**bits, scales.shape) if zeros else np.full(scales.shape, 2 ** (bits - 1))
    offsets = (offsets + 0.25).astype(F32) if zeros == "float" else offsets
    group = np.arange(depth) // block
    group = rng.permutation(group) if groups else group
    x, shift = normal(rng, 2, 3, depth), normal(rng, columns)
    weights = (levels[:, :depth] - offsets[:, group].astype("f8")) * scales[:, group]
    inputs = [x, packed(levels, bits).reshape(columns, blocks, -1), scales]
    inputs += [{None: None, "float": offsets, "packed": packed(offsets, bits)}[zeros]]
    inputs += [group.astype("i4") if groups else None, shift if bias else None]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return Case("MatMulNBits", inputs, x @ weights.T + shift * bias, sizes | attributes)


def bnb4(rng, kind, turned=1):
    # NF4's values are evenly spaced quantiles of the normal distribution, with one more above zero than below.
    quantiles = [[NormalDist().inv_cdf(p) for p in np.linspace(0.9677083, 0.5, count)] for count in (8, 9)]
    nf4 = np.array([*-np.array(quantiles[0]), *quantiles[1][-2::-1]]) / quantiles[1][0]
    fp4 = np.outer([1, -1], [0, 0.0625, 8, 12, 4, 6, 2, 3]).ravel() / 12
    codes, peaks = rng.integers(0, 16, 10 * 24), scales_of(rng, 15)
    weights = ([fp4, nf4][kind][codes] * np.repeat(peaks, 16)).reshape(10, 24)
    x = normal(rng, 3, 24 if turned else 10)
    attributes = {"K": 24, "N": 10, "block_size": 16, "quant_type": kind, "transB": turned}
    pairs = (codes[::2] << 4 | codes[1::2]).astype("u1")
    return Case(
        "MatMulBnb4", [x, pairs, peaks], x @ (weights.T if turned else weights), attributes, on_ort=bool(turned)
    )


def gather(rng, dtype, bits=4, zeros=True, gather_axis=0, axis=1, blocks=4):
    low = -8 if dtype == ml_dtypes.int4 else 0
    shape = [16 * blocks] * 2
    levels = rng.integers(low, low + 2**bits, shape)
    shape[axis] = blocks
    scales = scales_of(rng, *shape)
    offsets = rng.integers(low, low + 2**bits, shape) if zeros else np.full(shape, 2 ** (bits - 1) * (dtype == "u1"))
    table = (levels - np.repeat(offsets, 16, axis)) * np.repeat(scales, 16, axis).astype("f8")
    store = partial(packed, bits=bits) if dtype == "u1" else lambda values: values.astype(dtype)
    picks = np.array([[5, -1, 47], [0, 17, 5]])
    attributes = {"bits": bits, "block_size": 16, "gather_axis": gather_axis, "quantize_axis": axis}
    inputs = [picks, store(levels), scales, store(offsets) if zeros else None]
    return Case("GatherBlockQuantized", inputs, np.take(table, picks, gather_axis), attributes)


@dataclass
class Quantized:
    levels: np.ndarray
    scale: np.ndarray
    zero: np.ndarray

    def __iter__(self):
        return iter((self.levels, self.scale, self.zero))

    @property
    def real(self):
        return (self.levels.astype("f8") - self.zero) * self.scale


def quantized(rng, dtype, *shape, per=()):
    return Quantized(levels_of(rng, dtype, *shape), scales_of(rng, *per), levels_of(rng, dtype, *per))


def on_grid(values, dtype, scale=None, zero=None):
    """With a grid that clips a few of the values."""
    scale = F32(np.abs(values).max() / 140 if scale is None else scale)
    zero = np.array((117 if dtype == "u1" else -9) if zero is None else zero, dtype)
    limits = np.iinfo(dtype)
    return Quantized(np.clip(np.rint(values / scale) + zero, limits.min, limits.max).astype(dtype), scale, zero)


def dynamically(x):
    low, high = min(x.min(), 0), max(x.max(), 0)
    scale = F32(F32(high - low) / 255) or F32(1)
    return on_grid(x.astype(F32), "u1", scale, np.rint(-low / scale)).real


def dynamic_matmul(rng, dtype, per):
    x, b, bias = normal(rng, 2, 3, 40), quantized(rng, dtype, 40, 9, per=per), normal(rng, 9)
    return Case("DynamicQuantizeMatMul", [x, *b, bias], dynamically(x) @ b.real + bias)


def integer_to_float(rng):
    a, b, bias = quantized(rng, "u1", 2, 3, 40), quantized(rng, "i1", 40, 9, per=(9,)), normal(rng, 9)
    inputs = [a.levels, b.levels, a.scale, b.scale, a.zero, b.zero, bias]
    return Case("MatMulIntegerToFloat", inputs, a.real @ b.real + bias)


def integer16(rng):
    a, b = (rng.integers(-9000, 9000, shape).astype("i2") for shape in ((3, 8), (8, 5)))
    return Case("MatMulInteger16", [a, b], a.astype("i8") @ b)


def gemm(rng, to_floats):
    a, b = quantized(rng, "u1", 40, 6), quantized(rng, "i1", 40, 9, per=(9,))
    c = rng.integers(-9000, 9000, 9).astype("i4")
    y = 0.5 * (a.real.T @ b.real + c * a.scale.astype("f8") * b.scale)
    inputs, attributes = [*a, b.levels.T, b.scale, b.zero, c], {"transA": 1, "transB": 1, "alpha": 0.5}
    levels, *grid = on_grid(y, "u1")
    return Case("QGemm", inputs + grid * (not to_floats), y if to_floats else levels, attributes)


def requantizing(op_type, function, *shapes, dtype="u1", grid=(), on_ort=True, **attributes):
    def make(rng):
        operands = [quantized(rng, dtype, *shape) for shape in shapes]
        levels, *result_grid = on_grid(function(*(it.real for it in operands)), dtype, *grid)
        return Case(op_type, [part for it in operands for part in it] + result_grid, levels, attributes, on_ort)

    return make


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def windows(x, axes):
    return sliding_window_view(x, (2, 2), axes)


def concat(rng):
    a, b = quantized(rng, "u1", 4, 5), quantized(rng, "u1", 4, 7)
    levels, *grid = on_grid(np.concatenate([a.real, b.real], 1), "u1")
    return Case("QLinearConcat", [*grid, *a, *b], levels, {"axis": -1})


def where(rng):
    choice, a, b = rng.random((4, 9)) < 0.5, quantized(rng, "i1", 4, 9), quantized(rng, "i1", 9)
    levels, *grid = on_grid(np.where(choice, a.real, b.real), "i1")
    return Case("QLinearWhere", [choice, *a, *b, *grid], levels)


def conv_with_channels_last(rng):
    x, w = quantized(rng, "u1", 1, 5, 6, 3), quantized(rng, "i1", 4, 3, 2, 2)
    bias = rng.integers(-900, 900, 4).astype("i4")
    y = np.einsum("nhwcij,mcij->nhwm", windows(x.real, (1, 2)), w.real) + bias * x.scale.astype("f8") * w.scale
    levels, *grid = on_grid(y, "u1")
    return Case("QLinearConv", [*x, *w, *grid, bias], levels, {"channels_last": 1})


def conv_transpose(rng):
    x, w = quantized(rng, "u1", 1, 3, 4, 4), quantized(rng, "u1", 3, 2, 2, 2)
    bias = rng.integers(-900, 900, 2).astype("i4")
    y = np.einsum("nchw,cmij->nmhiwj", x.real, w.real).reshape(1, 2, 8, 8)
    levels, *grid = on_grid(y + bias[:, None, None] * x.scale.astype("f8") * w.scale, "u1")
    return Case("QLinearConvTranspose", [*x, *w, *grid, bias], levels, {"strides": [2, 2]}, on_ort=False)


def max_pool(rng):
    x = levels_of(rng, "i1", 1, 5, 6, 3)
    return Case("NhwcMaxPool", [x], windows(x, (1, 2)).max((-1, -2)), {"kernel_shape": [2, 2]})


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(rng):
    size, length = 6, 4
    x, bias, first = normal(rng, 5, 1, 8), normal(rng, 2, 8 * size), normal(rng, 2, 1, size)
    w, r = (quantized(rng, "i1", 2, rows, 4 * size, per=(2, 1, 4 * size)) for rows in (8, size))
    for it in (w, r):
        it.zero[:], it.scale = 0, it.scale / 2
    y, fed = np.zeros((5, 2, 1, size)), dynamically(x[:length])
    for way, times in enumerate((range(length), range(length)[::-1])):
        h, c = first[way], 0
        for time in times:
            sums = fed[time] @ w.real[way] + dynamically(h) @ r.real[way] + bias[way].reshape(2, -1).sum(0, "f8")
            i, o, f, candidate = np.split(sums, 4, 1)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(candidate)
            y[time, way] = h = sigmoid(o) * np.tanh(c)
    grids = [part[:, 0] for it in (w, r) for part in (it.scale, it.zero)]
    inputs = [x, w.levels, r.levels, bias, np.array([length], "i4"), first, None, None, *grids]
    return Case("DynamicQuantizeLSTM", inputs, y, {"hidden_size": size, "direction": "bidirectional"})


def attention(rng):
    x, w, bias = quantized(rng, "u1", 2, 5, 16), quantized(rng, "i1", 16, 48, per=(48,)), normal(rng, 48)
    w.scale /= 8
    lengths = np.array([5, 3], "i4")
    q, k, v = (x.real @ w.real + bias).reshape(2, 5, 3, 2, 8).transpose(2, 0, 3, 1, 4)
    mask = np.where(np.arange(5) < lengths[:, None, None, None], 0, -np.inf)
    y = (softmax(q @ k.swapaxes(2, 3) / 8**0.5 + mask, -1) @ v).swapaxes(1, 2).reshape(2, 5, 16)
    inputs = [x.levels, w.levels, bias, x.scale, w.scale, lengths, x.zero, w.zero]
    return Case("QAttention", inputs, y, {"num_heads": 2})


def embedding(rng):
    parts = [quantized(rng, "u1", *shape) for shape in ((30, 16), (8, 16), (2, 16), (16,), (16,))]
    words, positions, segments, gain, shift = (it.real for it in parts)
    ids, kinds = rng.integers(0, 30, (2, 5), "i4"), rng.integers(0, 2, (2, 5), "i4")
    total = words[ids] + positions[:5] + segments[kinds]
    y = (total - total.mean(2, keepdims=True)) / np.sqrt(total.var(2, keepdims=True) + 1e-3) * gain + shift
    levels, scales, zeros = zip(*parts, strict=True)
    inputs = [ids, kinds, *levels, np.ones_like(ids), *scales, *zeros]
    return Case("QEmbedLayerNormalization", inputs, y, {"epsilon": 1e-3}, more_outputs=1)


def experts(rng, bits, block):
    def layer(outputs, inputs):
        levels = rng.integers(0, 2**bits, (3, outputs, inputs))
        scales = scales_of(rng, 3, outputs, inputs // (block or inputs)) * F32(2 ** (5 - bits))
        zeros = rng.integers(0, 2**bits, scales.shape) if block else np.full(scales.shape, 2 ** (bits - 1))
        real = (levels - np.repeat(zeros, block or inputs, 2)) * np.repeat(scales, block or inputs, 2).astype("f8")
        return real, [packed(levels, bits), scales if block else scales[..., 0], None], packed(zeros, bits)

    (up, first, first_zeros), (down, second, second_zeros) = layer(64, 32), layer(32, 32)
    x, scores = normal(rng, 4, 32), normal(rng, 4, 3)
    inner = np.einsum("ti,eoi->teo", x, up)
    results = np.einsum("tei,eoi->teo", inner[..., ::2] * sigmoid(inner[..., ::2]) * inner[..., 1::2], down)
    shares = softmax(np.where(scores > scores.min(1, keepdims=True), scores.astype("f8"), -np.inf), 1)
    attributes = {"k": 2, "normalize_routing_weights": 1, "activation_type": "swiglu", "swiglu_fusion": 1}
    attributes |= {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    inputs = [x, scores, *first, *second] + [None, None, None, first_zeros, second_zeros] * bool(block)
    return Case("QMoE", inputs, np.einsum("te,teo->to", shares, results), attributes)


CASES = {
    "nbits": n_bits,
    "nbits_2": partial(n_bits, bits=2, zeros="packed"),
    "nbits_8": partial(n_bits, bits=8, zeros="packed", bias=True),
    "nbits_ragged": partial(n_bits, zeros="packed", depth=77, block=16),
    "nbits_float_zeros": partial(n_bits, zeros="float"),
    "nbits_groups": partial(n_bits, zeros="float", groups=True),
    "nbits_packed_groups": partial(n_bits, zeros="packed", groups=True),
    "fp4": partial(bnb4, kind=0),
    "nf4": partial(bnb4, kind=1),
    "nf4_unturned": partial(bnb4, kind=1, turned=0),
    "gather_i4": partial(gather, dtype=ml_dtypes.int4, gather_axis=1, axis=0),
    "gather_u4": partial(gather, dtype=ml_dtypes.uint4, axis=0),
    "gather_pairs": partial(gather, dtype="u1"),
    "gather_odd_blocks": partial(gather, dtype="u1", blocks=3),
    "gather_symmetric": partial(gather, dtype="u1", zeros=False),
    "gather_bytes": partial(gather, dtype="u1", bits=8),
    "dynamic": partial(dynamic_matmul, dtype="u1", per=()),
    "dynamic_columns": partial(dynamic_matmul, dtype="i1", per=(9,)),
    "to_float": integer_to_float,
    "integer16": integer16,
    "gemm": partial(gemm, to_floats=False),
    "gemm_floats": partial(gemm, to_floats=True),
    "add": requantizing("QLinearAdd", np.add, (4, 9), (9,)),
    "mul": requantizing("QLinearMul", np.multiply, (4, 1), (4, 9), dtype="i1"),
    "sigmoid": requantizing("QLinearSigmoid", sigmoid, (40,)),
    "leaky": requantizing("QLinearLeakyRelu", lambda x: np.maximum(x, x / 4), (40,), alpha=0.25),
    "softmax": requantizing("QLinearSoftmax", partial(softmax, axis=1), (2, 5, 4), grid=(2**-8, 0), axis=1, opset=13),
    "old_softmax": requantizing(
        "QLinearSoftmax", partial(softmax, axis=(1, 2)), (2, 5, 4), grid=(2**-8, 0), axis=1, opset=11
    ),
    "pool": requantizing(
        "QLinearAveragePool", lambda x: windows(x, (2, 3)).mean((-1, -2)), (1, 3, 5, 6), kernel_shape=[2, 2]
    ),
    "global_pool": requantizing(
        "QLinearGlobalAveragePool", lambda x: x.mean((1, 2), keepdims=True), (2, 3, 3, 16), channels_last=1
    ),
    "mean": requantizing("QLinearReduceMean", lambda x: x.mean(1), (4, 5, 6), on_ort=False, axes=[1], keepdims=0),
    "concat": concat,
    "where": where,
    "conv": conv_with_channels_last,
    "conv_transpose": conv_transpose,
    "max_pool": max_pool,
    "lstm": lstm,
    "attention": attention,
    "embedding": embedding,
    "experts": partial(experts, bits=8, block=0),
    "experts_in_blocks": partial(experts, bits=4, block=16),
}
