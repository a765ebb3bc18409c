"""ONNX operators in a device's arithmetic. Each takes the device, the inputs and the attributes, and gives its result
before that is stored. They cover what the benchmark's models use, and an attribute that one lacks is an error."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .device import Device
from .formats import Array

Kernel = Callable[..., Any]
Ints = Sequence[int]


def per_channel(values: Array, like: Array) -> Array:
    return values.reshape(-1, *[1] * (like.ndim - 2))


def windows(x: Array, kernel: Ints, strides: Ints, pads: Ints, filling: float) -> Array:
    """Of shape (batch, channels, height, width, *kernel)."""
    padded = np.pad(x, [(0, 0), (0, 0), (pads[0], pads[2]), (pads[1], pads[3])], constant_values=filling)
    return sliding_window_view(padded, tuple(kernel), (2, 3))[:, :, :: strides[0], :: strides[1]]


def conv(
    device: Device,
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    strides: Ints = (1, 1),
    pads: Ints = (0, 0, 0, 0),
    group: int = 1,
) -> Array:
    patches = windows(x, w.shape[2:], strides, pads, 0)
    batch, _, height, width = patches.shape[:4]
    columns = patches.transpose(0, 1, 4, 5, 2, 3).reshape(batch, group, -1, height * width)
    rows = w.reshape(group, len(w) // group, -1)
    total = device.matmul(rows, columns, None if bias is None else bias.reshape(group, -1, 1))
    return total.reshape(batch, -1, height, width)


def gemm(device: Device, a: Array, b: Array, c: Array | None = None, *, transB: int = 0) -> Array:
    return device.matmul(a, b.T if transB else b, c)


def einsum(device: Device, a: Array, b: Array, *, equation: bytes) -> Array:
    left, right, result = equation.decode().replace("->", ",").split(",")
    size = dict(zip(left + right, a.shape + b.shape, strict=True))

    def axes(wanted: tuple[bool, bool, bool]) -> str:
        return "".join(axis for axis in size if (axis in left, axis in right, axis in result) == wanted)

    def matrices(x: Array, own: str, *groups: str) -> Array:
        shape = [math.prod(size[axis] for axis in group) for group in groups]
        return np.asarray(np.einsum(f"{own}->{''.join(groups)}", x)).reshape(shape)

    batch, rows = axes((True, True, True)), axes((True, False, True))
    summed, columns = axes((True, True, False)), axes((False, True, True))
    total = device.matmul(matrices(a, left, batch, rows, summed), matrices(b, right, batch, summed, columns))
    order = batch + rows + columns
    return np.asarray(np.einsum(f"{order}->{result}", total.reshape([size[axis] for axis in order])))


def softmax(device: Device, x: Array, *, axis: int = -1) -> Array:
    powers = device.step(device.exp(device.step(x - x.max(axis, keepdims=True))))
    return np.asarray(powers / device.sum(powers, (axis,)))


def log_softmax(device: Device, x: Array, *, axis: int = -1) -> Array:
    shifted = device.step(x - x.max(axis, keepdims=True))
    return np.asarray(shifted - device.step(np.log(device.sum(device.step(device.exp(shifted)), (axis,)))))


def attention(device: Device, q: Array, k: Array, v: Array, mask: Array | None = None, *, is_causal: int = 0) -> Array:
    scores = device.step(device.matmul(q, k.swapaxes(-1, -2)) / math.sqrt(q.shape[-1]))
    if mask is not None:
        scores = device.step(scores + mask)
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=np.bool_), scores, -np.inf)
    return device.matmul(device.store(softmax(device, scores)), v)


def lstm(device: Device, x: Array, w: Array, r: Array, bias: Array, *, hidden_size: int) -> Array:
    hidden = cell = np.zeros((x.shape[1], hidden_size))
    states = []
    for driven in device.matmul(x, w[0].T, bias[0, : 4 * hidden_size]):
        gates = device.step(driven + device.matmul(hidden, r[0].T, bias[0, 4 * hidden_size :]))
        *opened, candidate = np.split(gates, 4, -1)
        enter, leave, keep = (device.step(device.sigmoid(gate)) for gate in opened)
        cell = device.step(keep * cell + device.step(enter * device.step(device.tanh(candidate))))
        hidden = device.store(leave * device.step(device.tanh(cell)))
        states.append(hidden)
    return np.stack(states)[:, None]


def to_unit_rms(device: Device, x: Array, axes: tuple[int, ...], epsilon: float) -> Array:
    mean_square = device.step(device.mean(device.step(x * x), axes))
    return device.step(x * device.step(1 / np.sqrt(device.step(mean_square + epsilon))))


def standardised(device: Device, x: Array, axes: tuple[int, ...], epsilon: float) -> Array:
    return to_unit_rms(device, device.step(x - device.step(device.mean(x, axes))), axes, epsilon)


def layer_norm(device: Device, x: Array, gain: Array, shift: Array, *, epsilon: float = 1e-5) -> Array:
    return np.asarray(standardised(device, x, (-1,), epsilon) * gain + shift)


def instance_norm(device: Device, x: Array, gain: Array, shift: Array, *, epsilon: float = 1e-5) -> Array:
    return np.asarray(standardised(device, x, (2, 3), epsilon) * per_channel(gain, x) + per_channel(shift, x))


def batch_norm(device: Device, x: Array, gain: Array, shift: Array, mean: Array, variance: Array) -> Array:
    factor = device.step(gain / np.sqrt(variance + 1e-5))
    return np.asarray(x * per_channel(factor, x) + per_channel(device.step(shift - mean * factor), x))


def reduction(reduce: Callable[[Device, Array, tuple[int, ...]], Array]) -> Kernel:
    def kernel(device: Device, x: Array, axes: Ints, *, keepdims: int = 1) -> Array:
        result = reduce(device, x, tuple(axes))
        return result if keepdims else result.squeeze(tuple(axes))

    return kernel


def average_pool(device: Device, x: Array, *, kernel_shape: Ints, strides: Ints, pads: Ints = (0, 0, 0, 0)) -> Array:
    counts = windows(np.ones_like(x), kernel_shape, strides, pads, 0).sum((4, 5))
    return np.asarray(device.sum(windows(x, kernel_shape, strides, pads, 0), (4, 5))[..., 0, 0] / counts)


def max_pool(device: Device, x: Array, *, kernel_shape: Ints, strides: Ints, pads: Ints = (0, 0, 0, 0)) -> Array:
    return np.asarray(windows(x, kernel_shape, strides, pads, -np.inf).max((4, 5)))


def reshape(device: Device, x: Array, shape: Array, *, allowzero: int = 0) -> Array:
    return x.reshape([length if length or allowzero else x.shape[axis] for axis, length in enumerate(shape)])


PRODUCTS: dict[str, Kernel] = {
    "MatMul": Device.matmul,
    "Gemm": gemm,
    "Conv": conv,
    "Einsum": einsum,
    "Attention": attention,
    "LSTM": lstm,
}
SUMS: dict[str, Kernel] = {
    "ReduceSum": reduction(Device.sum),
    "ReduceMean": reduction(Device.mean),
    "ReduceL2": reduction(lambda device, x, axes: np.sqrt(device.sum(device.step(x * x), axes))),
    "GlobalAveragePool": lambda device, x: device.mean(x, (2, 3)),
    "AveragePool": average_pool,
    "Softmax": softmax,
    "LogSoftmax": log_softmax,
    "LayerNormalization": layer_norm,
    "InstanceNormalization": instance_norm,
    "RMSNormalization": lambda device, x, gain, epsilon=1e-5: to_unit_rms(device, x, (-1,), epsilon) * gain,
}
ELEMENTWISE: dict[str, Kernel] = {
    "Add": lambda device, a, b: a + b,
    "Sub": lambda device, a, b: a - b,
    "Mul": lambda device, a, b: a * b,
    "Div": lambda device, a, b: a / b,
    "Pow": lambda device, a, b: a**b,
    "Neg": lambda device, x: -x,
    "Sqrt": lambda device, x: np.sqrt(x),
    "Reciprocal": lambda device, x: 1 / x,
    "Log": lambda device, x: np.log(x),
    "Relu": lambda device, x: np.maximum(x, 0),
    "LeakyRelu": lambda device, x, alpha: np.where(x < 0, x * device.step(np.array(alpha)), x),
    "Exp": Device.exp,
    "Tanh": Device.tanh,
    "Sigmoid": Device.sigmoid,
    "Erf": Device.erf,
    "Gelu": lambda device, x: x / 2 * device.step(1 + device.step(device.erf(device.step(x / math.sqrt(2))))),
    "BatchNormalization": batch_norm,
}
# These compute no new values.
MOVES: dict[str, Kernel] = {
    "Reshape": reshape,
    "Transpose": lambda device, x, perm: x.transpose(perm),
    "MaxPool": max_pool,
}
ARITHMETIC = PRODUCTS | SUMS | ELEMENTWISE
KERNELS = ARITHMETIC | MOVES

# Exporters spell out attributes that have their default values.
DEFAULTS = {
    "auto_pad": b"NOTSET",
    "dilations": [1, 1],
    "ceil_mode": 0,
    "storage_order": 0,
    "noop_with_empty_axes": 0,
    "transA": 0,
    "alpha": 1,
    "beta": 1,
}
