"""Rounds float64 arrays to narrower types. The results stay float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Format:
    digits: int
    largest_exponent: int

    @property
    def largest(self) -> float:
        return (2 - 2.0 ** (1 - self.digits)) * 2.0**self.largest_exponent

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.largest_exponent)


FORMATS = {"f32": Format(24, 127), "tf32": Format(11, 127), "f16": Format(11, 15), "bf16": Format(8, 127)}

TO_WHOLE: dict[str, Any] = {
    "nearest": np.rint,
    "ties-away": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "toward-zero": np.trunc,
}


def rounded(x: Array, name: str, rounding: str = "nearest", flush: bool = False, saturate: bool = False) -> Array:
    if name == "f64":
        return x
    kind = FORMATS[name]
    if (name, rounding) == ("f32", "nearest"):
        y = np.asarray(x, np.float32).astype(float)
    else:
        step = np.maximum(np.frexp(x)[1], 2 - kind.largest_exponent) - kind.digits
        y = np.ldexp(TO_WHOLE[rounding](np.ldexp(x, -step)), step)
    size = np.abs(y)
    if (size > kind.largest).any():
        y = np.where(size > kind.largest, np.copysign(kind.largest if saturate else np.inf, y), y)
    return np.asarray(np.where(size < kind.smallest_normal, 0.0, y) if flush else y)


def on_grid(x: Array, calibration: Array, symmetric: bool) -> Array:
    """Quantized to the int8 grid that spans the calibration values and zero, and dequantized."""
    low, high = min(float(calibration.min()), 0), max(float(calibration.max()), 0)
    scale = float(np.float32(max(high, -low) / 127 if symmetric else (high - low) / 255)) or 1.0
    lowest = -128 if symmetric else round(low / scale)
    return rounded(np.clip(np.rint(x / scale), lowest, lowest + 255) * scale, "f32")


def on_channel_grids(weight: Array, axis: int) -> Array:
    others = tuple(other for other in range(weight.ndim) if other != axis % weight.ndim)
    scale = np.maximum(np.abs(weight).max(others, keepdims=True), 1e-30) / 127
    return np.asarray(np.rint(weight / scale) * scale)
