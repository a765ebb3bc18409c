"""Seeded random uses of the operators that have many attributes."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
import onnx
from onnx import helper

Array = np.ndarray[Any, Any]


@dataclass
class Case:
    op_type: str
    inputs: list[Array | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    opset: int = 22
    output_count: int = 1

    def feeds(self) -> dict[str, Any]:
        return {f"x{i}": value for i, value in enumerate(self.inputs) if value is not None}

    def model(self) -> onnx.ModelProto:
        inputs = ["" if value is None else f"x{i}" for i, value in enumerate(self.inputs)]
        outputs = [f"y{i}" for i in range(self.output_count)]
        graph = helper.make_graph(
            [helper.make_node(self.op_type, inputs, outputs, **self.attributes)],
            "case",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
                for name, value in self.feeds().items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def __str__(self) -> str:
        inputs = [x if x is None else x.tolist() if x.ndim < 2 and x.size < 9 else x.shape for x in self.inputs]
        return f"{self.op_type}-{self.opset} {self.attributes} {inputs}"


class Draw(Random):
    def ints(self, count: int, low: int, high: int) -> list[int]:
        return [self.randint(low, high) for _ in range(count)]

    def floats(self, *shape: int) -> Array:
        return np.asarray(np.random.default_rng(self.getrandbits(32)).standard_normal(shape), np.float32)

    def integers(self, dtype: type, *shape: int) -> Array:
        limits: Any = np.iinfo(dtype)
        return np.random.default_rng(self.getrandbits(32)).integers(limits.min, limits.max, shape).astype(dtype)

    def flag(self) -> int:
        return self.randint(0, 1)

    def maybe(self, value: Array) -> Array | None:
        return value if self.flag() else None

    def axes(self, rank: int) -> list[int]:
        return [axis - rank * self.flag() for axis in self.sample(range(rank), self.randint(1, rank))]

    def broadcastable(self, shape: list[int]) -> list[int]:
        return [self.choice([1, extent]) for extent in shape[self.randint(0, len(shape)) :]]

    def window(self, kernel: list[int], dilated: bool = True) -> dict[str, Any]:
        attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": self.ints(len(kernel), 1, 3)}
        if self.random() < 0.3:
            return attributes | {"auto_pad": self.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
        attributes["pads"] = [self.randrange(extent) for extent in kernel * 2]
        return attributes | ({"dilations": self.ints(len(kernel), 1, 2)} if dilated else {})


def conv(draw: Draw) -> Case:
    rank, group, channels, filters = draw.ints(4, 1, 3)
    kernel = draw.ints(rank, 1, 3)
    x = draw.floats(draw.randint(1, 2), group * channels, *draw.ints(rank, 5, 14 if rank < 3 else 6))
    inputs = [x, draw.floats(group * filters, channels, *kernel), draw.maybe(draw.floats(group * filters))]
    return Case("Conv", inputs, draw.window(kernel) | {"group": group}, draw.choice([9, 11, 22]))


def conv_transpose(draw: Draw) -> Case:
    rank, group, channels, filters = draw.ints(4, 1, 3)
    kernel = draw.ints(rank, 2, 4)
    image = draw.ints(rank, 4, 14 if rank < 3 else 5)
    attributes: dict[str, Any] = {**draw.window(kernel), "group": group}
    attributes["output_padding"] = [draw.randrange(stride) for stride in attributes["strides"]]
    if draw.random() < 0.3:
        attributes.pop("pads", None)
        attributes["output_shape"] = [
            (n - 1) * s + draw.randint(1, 2) for n, s in zip(image, attributes["strides"], strict=True)
        ]
    x = draw.floats(draw.randint(1, 2), group * channels, *image)
    inputs = [x, draw.floats(group * channels, filters, *kernel), draw.maybe(draw.floats(group * filters))]
    return Case("ConvTranspose", inputs, attributes, draw.choice([9, 11, 22]))


def pool(draw: Draw) -> Case:
    op_type = draw.choice(["MaxPool", "AveragePool", "LpPool"])
    rank = draw.randint(1, 3)
    attributes = draw.window(draw.ints(rank, 2, 3)) | {"ceil_mode": draw.flag()}
    own = {"MaxPool": "storage_order", "AveragePool": "count_include_pad", "LpPool": "p"}[op_type]
    attributes[own] = draw.randint(1, 3) if own == "p" else draw.flag()
    x = draw.floats(2, 2, *draw.ints(rank, 5, 20 if rank < 3 else 6))
    return Case(op_type, [x], attributes, output_count=1 + draw.flag() if op_type == "MaxPool" else 1)


def resize(draw: Draw) -> Case:
    mode = draw.choice(["nearest", "linear", "cubic"])
    transformation = draw.choice(
        [
            "half_pixel",
            "half_pixel_symmetric",
            "pytorch_half_pixel",
            "align_corners",
            "asymmetric",
            "tf_crop_and_resize",
        ]
    )
    attributes: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": transformation, "axes": [2, 3]}
    if mode == "nearest":
        attributes["nearest_mode"] = draw.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    else:
        attributes |= {"antialias": draw.flag(), "cubic_coeff_a": draw.choice([-0.5, -0.75])}
        attributes["exclude_outside"] = draw.flag() if mode == "cubic" else 0
    x = draw.floats(1, 2, *draw.ints(2, 7, 12))
    roi = None
    if transformation == "tf_crop_and_resize":
        roi = np.array([draw.uniform(low, low + 0.5) for low in (-0.2, -0.2, 0.7, 0.7)], np.float32)
        attributes["extrapolation_value"] = 9.0
    elif draw.flag():
        scales = np.array(draw.choices([0.3, 0.5, 0.6, 0.75, 1, 1.5, 1.7, 2, 3], k=2), np.float32)
        return Case("Resize", [x, None, scales], attributes, 19)
    attributes["keep_aspect_ratio_policy"] = draw.choice(["stretch", "stretch", "not_larger", "not_smaller"])
    return Case("Resize", [x, roi, None, np.array(draw.ints(2, 2, 16))], attributes, 19)


def old_resize(draw: Draw) -> Case:
    op_type, opset = draw.choice([("Upsample", 9), ("Resize", 10)])
    choices = [1, 1.5, 2, 2.5, 3] + ([0.5, 0.6, 0.75] if op_type == "Resize" else [])
    inputs: list[Array | None] = [
        draw.floats(1, 2, *draw.ints(2, 3, 9)),
        np.array([1, 1, *draw.choices(choices, k=2)], np.float32),
    ]
    return Case(op_type, inputs, {"mode": draw.choice(["nearest", "linear"])}, opset)


def grid_sample(draw: Draw) -> Case:
    mode = draw.choice(["nearest", "linear", "cubic"])
    rank = 2 if mode == "cubic" else draw.randint(2, 3)
    attributes = {
        "mode": mode,
        "padding_mode": draw.choice(["zeros", "border", "reflection"]),
        "align_corners": draw.flag(),
    }
    return Case(
        "GridSample",
        [draw.floats(2, 2, *draw.ints(rank, 2, 6)), draw.floats(2, *draw.ints(rank, 1, 3), rank)],
        attributes,
    )


def roi_align(draw: Draw) -> Case:
    corners = draw.floats(3, 2) * 3 + 2
    regions = np.concatenate([corners, corners + abs(draw.floats(3, 2)) * 5], axis=1)
    attributes: dict[str, Any] = dict(zip(["output_height", "output_width"], draw.ints(2, 1, 3), strict=True))
    attributes |= {"sampling_ratio": draw.randint(0, 2), "spatial_scale": draw.choice([0.5, 1.0])}
    return Case(
        "RoiAlign", [draw.floats(2, 2, 6, 7), regions, np.array(draw.ints(3, 0, 1))], attributes, draw.choice([10, 16])
    )


def pad(draw: Draw) -> Case:
    rank = draw.randint(1, 4)
    axes = draw.axes(rank)
    mode = draw.choice(["constant", "reflect", "edge", "wrap"])
    pads = np.array(draw.ints(2 * len(axes), -1 if mode in ("constant", "edge") else 0, 5))
    return Case(
        "Pad", [draw.floats(*draw.ints(rank, 3, 5)), pads, draw.maybe(draw.floats()), np.array(axes)], {"mode": mode}
    )


def slice_(draw: Draw) -> Case:
    rank = draw.randint(1, 4)
    axes = draw.axes(rank)
    starts, ends = (np.array(draw.ints(len(axes), -7, 7)) for _ in range(2))
    steps = np.array(draw.choices([-3, -2, -1, 1, 2, 9], k=len(axes)))
    return Case("Slice", [draw.floats(*draw.ints(rank, 1, 6)), starts, ends, np.array(axes), draw.maybe(steps)])


def recurrent(draw: Draw) -> Case:
    op_type, gates, activations = draw.choice([("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)])
    time, batch, features, size = draw.ints(4, 1, 4)
    direction = draw.choice(["forward", "reverse", "bidirectional"])
    sides = 2 if direction == "bidirectional" else 1
    attributes: dict[str, Any] = {"direction": direction, "hidden_size": size}
    if draw.flag():
        attributes["activations"] = draw.choices(["Sigmoid", "Tanh", "Softsign"], k=activations * sides)
    if draw.flag():
        attributes["clip"] = 1.5
    if op_type == "GRU":
        attributes["linear_before_reset"] = draw.flag()
    inputs = [
        draw.floats(time, batch, features),
        draw.floats(sides, gates * size, features),
        draw.floats(sides, gates * size, size),
        draw.maybe(draw.floats(sides, 2 * gates * size)),
        draw.maybe(np.array(draw.ints(batch, 1, time), np.int32)),
        draw.maybe(draw.floats(sides, batch, size)),
    ]
    if op_type == "LSTM":
        inputs += [draw.maybe(draw.floats(sides, batch, size)), draw.maybe(draw.floats(sides, 3 * size))]
    return Case(op_type, inputs, attributes, draw.choice([9, 14]), 3 if op_type == "LSTM" else 2)


def broadcast(draw: Draw) -> Case:
    op_type = draw.choice(["Add", "Sub", "Div", "Max", "Less", "Where", "Mod"])
    shape = draw.ints(draw.randint(0, 5), 0 if draw.random() < 0.1 else 1, 4)
    a, b, c = (draw.floats(*draw.broadcastable(shape)) for _ in range(3))
    if op_type == "Mod" or draw.flag():
        a, b = (np.asarray(np.asarray(x * 50).astype(np.int32) | 1) for x in (a, b))
    return Case(op_type, [np.asarray(c > 0), a, b] if op_type == "Where" else [a, b])


def reduce(draw: Draw) -> Case:
    op_type = "Reduce" + draw.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare"])
    x = draw.floats(*draw.ints(draw.randint(1, 4), 1, 4))
    if draw.flag():
        return Case(op_type, [x], {"keepdims": draw.flag(), "axes": draw.axes(x.ndim)}, 11)
    return Case(
        op_type,
        [x, draw.maybe(np.array(draw.axes(x.ndim)))],
        {"keepdims": draw.flag(), "noop_with_empty_axes": draw.flag()},
    )


def along_an_axis(draw: Draw) -> Case:
    op_type = draw.choice(
        ["Softmax", "LogSoftmax", "Hardmax", "ArgMax", "TopK", "Unique", "LpNormalization", "Flatten"]
    )
    # Whole numbers, so that there are ties.
    x = np.rint(draw.floats(*draw.ints(draw.randint(1, 4), 2, 4))) + np.float32(0)
    attributes = {"axis": draw.axes(x.ndim)[0]}
    if op_type == "TopK":
        return Case(op_type, [x, np.array([2])], attributes | {"largest": draw.flag()}, 11, 2)
    if op_type == "Unique":
        return Case(op_type, [x], attributes | {"sorted": draw.flag()}, 11, 4)
    return Case(op_type, [x], attributes, draw.choice([11, 13]))


def matmul(draw: Draw) -> Case:
    batch = draw.ints(draw.randint(0, 3), 1, 3)
    rows, depth, columns = draw.ints(3, 1, 5)
    left = draw.choice([[depth], [*draw.broadcastable(batch), rows, depth]])
    right = draw.choice([[depth], [*draw.broadcastable(batch), depth, columns]])
    return Case("MatMul", [draw.floats(*left), draw.floats(*right)])


def einsum(draw: Draw) -> Case:
    extents = dict(zip("abcD", draw.ints(4, 2, 4), strict=True))
    terms = ["".join(draw.choices(list(extents), k=draw.randint(1, 3))) for _ in range(draw.randint(1, 3))]
    dots, batch = draw.choice([("", []), ("...", [2, 3])])
    letters = sorted(set("".join(terms)))
    output = draw.choice(["", "->" + dots + "".join(draw.sample(letters, draw.randint(0, len(letters))))])
    inputs: list[Array | None] = [
        draw.floats(*[draw.choice([1, n]) for n in batch], *(extents[c] for c in term)) for term in terms
    ]
    return Case("Einsum", inputs, {"equation": ",".join(dots + term for term in terms) + output})


def quantized(draw: Draw) -> Case:
    op_type = draw.choice(["QuantizeLinear", "DequantizeLinear"])
    shape = draw.ints(draw.randint(2, 3), 2, 7)
    axis, block = draw.randrange(len(shape)), draw.randint(0, 3)
    scale_shape = (
        [-(-n // block) if i == axis else n for i, n in enumerate(shape)] if block else draw.choice([[], [shape[axis]]])
    )
    dtype = draw.choice([np.uint8, np.int8, np.int16])
    x = draw.floats(*shape) * 50 if op_type == "QuantizeLinear" else draw.integers(dtype, *shape)
    scale = np.asarray(abs(draw.floats(*scale_shape)) + np.float32(0.1))
    return Case(
        op_type, [x, scale, np.asarray(draw.integers(dtype, *scale_shape))], {"axis": axis, "block_size": block}, 21
    )


def integer_product(draw: Draw) -> Case:
    zero = np.asarray(draw.integers(np.uint8))
    if draw.flag():
        weight_zero = np.asarray(draw.integers(np.uint8, *draw.choice([[], [4]])))
        return Case(
            "MatMulInteger", [draw.integers(np.uint8, 2, 3, 5), draw.integers(np.uint8, 5, 4), zero, weight_zero]
        )
    kernel = draw.ints(2, 1, 3)
    x, weights = draw.integers(np.uint8, 1, 4, 6, 7), draw.integers(np.uint8, 6, 2, *kernel)
    if draw.flag():
        return Case("ConvInteger", [x, weights, zero, zero], draw.window(kernel) | {"group": 2})
    scales, bias = abs(draw.floats(6)) / 500, draw.integers(np.int16, 6).astype(np.int32)
    one = np.asarray(1, np.float32)
    return Case(
        "QLinearConv", [x, one, zero, weights, scales, zero, one, zero, bias], draw.window(kernel) | {"group": 2}
    )


def fourier(draw: Draw) -> Case:
    inverse, onesided = draw.flag(), draw.flag()
    x = draw.floats(2, *draw.ints(2, 3, 8), 1 + (inverse if onesided else draw.flag()))
    if draw.random() < 0.3:
        length = draw.randint(2, 8)
        inputs: list[Array | None] = [
            draw.floats(2, 20, 1),
            np.array(draw.randint(1, 5)),
            draw.floats(length),
            np.array(length),
        ]
        return Case("STFT", inputs, {"onesided": onesided})
    attributes = {"inverse": inverse, "onesided": onesided, "axis": draw.choice([1, 2, -2])}
    return Case("DFT", [x, draw.maybe(np.array(draw.randint(2, 10)))], attributes, 17)


GENERATORS = [
    along_an_axis, broadcast, conv, conv_transpose, einsum, fourier, grid_sample, integer_product, matmul, old_resize,
    pad, pool, quantized, recurrent, reduce, resize, roi_align, slice_,
]  # fmt: skip
