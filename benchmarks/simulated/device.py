"""A device's habits, and the arithmetic that follows from them."""

import math
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from .formats import FORMATS, Array, rounded

T = TypeVar("T")

# 2^f = 1 + f·P(f) for |f| <= 1/2. The relative errors are at most 7e-6 and 2e-4.
POWERS_OF_TWO = {
    name: Chebyshev.interpolate(lambda f: np.expm1(f * math.log(2)) / f, degree, (-0.5, 0.5 + 1e-9))
    for name, degree in (("fine", 3), ("coarse", 2))
}


@dataclass(frozen=True)
class Device:
    """The defaults describe an ordinary CPU."""

    storage: str = "f32"  # or f16, bf16, i8; f64 for true values
    grid: str = "asymmetric"  # or symmetric; for i8
    weights: str = "stored"  # rounded to the nearest; or truncated, wide, f16
    operands: str = "stored"  # of products; or tf32, f16, bf16
    operand_rounding: str = "nearest"  # or ties-away, toward-zero
    accumulator: str = "f32"  # of products; or f16
    inner: str = "f32"  # or f16: of other sums, and of the steps inside a kernel such as Softmax
    order: str = "blas"  # of sums; or serial, pairwise, or a number of lanes
    products: str = "fused"  # or rounded before they are added
    rounding: str = "nearest"  # or toward-zero
    subnormals: str = "kept"  # or flushed
    overflow: str = "inf"  # or saturates
    masks: str = "plain"  # or constants too large for the storage become its largest value, or 1e4
    functions: str = "exact"  # or fine, coarse
    fusion: str = "none"  # or wide, hidden, folded; see simulator.py
    dump: str = "f32"  # or f16
    dumped_inputs: str = "stored"  # or given

    def __str__(self) -> str:
        habits = ((field.name, getattr(self, field.name), field.default) for field in fields(self)[1:])
        return ",".join([self.storage, *(f"{name}={value}" for name, value, usual in habits if value != usual)])

    def round(self, x: Array, name: str) -> Array:
        if self.storage == "f64":
            return x
        return rounded(x, name, self.rounding, self.subnormals == "flushed", self.overflow == "saturates")

    def store(self, x: Array) -> Array:
        """An integer device's grids are the simulator's business, since each tensor has its own."""
        return self.round(x, "f32" if self.storage == "i8" else self.storage)

    def step(self, x: Array) -> Array:
        """A value between two steps of one kernel."""
        return self.round(x, self.inner)

    def constant(self, x: Array) -> Array:
        """A weight, as the converter on the host leaves it and the device reads it."""
        if self.storage in ("f64", "i8"):
            return x
        if self.masks != "plain":
            largest = FORMATS[self.storage].largest
            x = np.where(np.abs(x) > largest, np.copysign(largest if self.masks == "largest" else 1e4, x), x)
        if self.weights == "f16":
            # Compression leaves scalars alone, and so the masks.
            return rounded(x, "f16" if x.size > 1 else "f32")
        name = "f32" if self.weights == "wide" else self.storage
        rounding = "toward-zero" if self.weights == "truncated" else "nearest"
        return rounded(x, name, rounding, self.subnormals == "flushed", self.overflow == "saturates")

    def add_up(self, terms: Array, name: str) -> Array:
        """Sums along the first axis, rounding each partial sum to the named type."""
        if self.order == "blas":
            return self.round(terms.sum(0), name)
        if self.order != "pairwise":
            lanes = 1 if self.order == "serial" else int(self.order)
            totals = np.zeros((lanes, *terms.shape[1:]))
            for start in range(0, len(terms), lanes):
                part = terms[start : start + lanes]
                totals[: len(part)] = self.round(totals[: len(part)] + part, name)
            terms = totals
        while len(terms) > 1:
            even = len(terms) // 2 * 2
            terms = np.concatenate([self.round(terms[0:even:2] + terms[1:even:2], name), terms[even:]])
        return np.asarray(terms[0])

    def sum(self, x: Array, axes: tuple[int, ...]) -> Array:
        """Keeps the axes, with length 1."""
        moved = np.moveaxis(x, axes, range(len(axes)))
        return np.expand_dims(self.add_up(moved.reshape(-1, *moved.shape[len(axes) :]), self.inner), axes)

    def mean(self, x: Array, axes: tuple[int, ...]) -> Array:
        return self.sum(x, axes) / math.prod(x.shape[axis] for axis in axes)

    def matmul(self, a: Array, b: Array, bias: Array | None = None) -> Array:
        if self.operands != "stored":
            flush, saturate = self.subnormals == "flushed", self.overflow == "saturates"
            a, b = (rounded(x, self.operands, self.operand_rounding, flush, saturate) for x in (a, b))
        if self.order == "blas":
            kind = float if self.storage in ("f64", "i8") else np.float32
            total = (a.astype(kind) @ b.astype(kind)).astype(float)
        else:
            terms = np.einsum("...mk,...kn->k...mn", a, b, order="C")
            if self.products == "rounded":
                terms = self.round(terms, self.accumulator)
            if bias is not None and self.order == "serial":
                terms, bias = np.concatenate([np.broadcast_to(bias, terms[:1].shape), terms]), None
            total = self.add_up(terms, self.accumulator)
        return total if bias is None else self.round(total + bias, self.accumulator)

    def exp(self, x: Array) -> Array:
        if self.functions == "exact":
            return np.asarray(np.exp(x))
        power = np.clip(x, -700, 700) / math.log(2)
        whole = np.rint(power)
        return np.asarray(np.exp2(whole) * (1 + (power - whole) * POWERS_OF_TWO[self.functions](power - whole)))

    def tanh(self, x: Array) -> Array:
        if self.functions == "exact":
            return np.asarray(np.tanh(x))
        small = rounded(self.exp(-2 * np.abs(x)), "f32")
        return np.asarray(np.sign(x) * (1 - small) / (1 + small))

    def sigmoid(self, x: Array) -> Array:
        small = self.step(self.exp(-np.abs(x)))
        return np.asarray(np.where(x < 0, small, 1) / self.step(1 + small))

    def erf(self, x: Array) -> Array:
        if self.functions == "exact":
            return np.asarray(np.vectorize(math.erf, otypes=[float])(x))
        if self.functions == "coarse":
            # What GELU's tanh formula amounts to. It is off by up to 4e-4.
            return self.tanh(2 / math.sqrt(math.pi) * (x + 2 * 0.044715 * x**3))
        # Abramowitz and Stegun's 7.1.26, which is off by up to 1.5e-7.
        series = Polynomial([0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
        return np.asarray(np.sign(x) * (1 - series(1 / (1 + 0.3275911 * np.abs(x))) * np.exp(-x * x)))


TRUE_VALUES = Device(storage="f64")


def pick(rng: np.random.Generator, *choices: T) -> T:
    """A choice that is repeated is likelier."""
    return choices[rng.integers(len(choices))]


def random_device(rng: np.random.Generator, storage: str) -> Device:
    """Habits that can go together. Each is drawn on its own, with the usual one the likeliest."""
    device = Device(
        storage,
        fusion=pick(rng, "none", "none", "none", "wide", "hidden", "folded"),
        dumped_inputs=pick(rng, "stored", "stored", "given"),
    )
    if storage == "i8":
        return replace(device, grid=pick(rng, "asymmetric", "symmetric"), fusion=device.fusion.replace("wide", "none"))
    rounding = pick(rng, "nearest", "nearest", "nearest", "nearest", "toward-zero")
    device = replace(
        device,
        order=pick(rng, "serial", "serial", "4", "8", "16", "pairwise"),
        products=pick(rng, "fused", "fused", "rounded"),
        rounding=rounding,
        subnormals=pick(rng, "kept", "kept", "flushed"),
        # Rounding toward zero never reaches Inf.
        overflow=pick(rng, "inf", "inf", "saturates") if rounding == "nearest" else "saturates",
        functions=pick(rng, "exact", "exact", "fine", "fine" if storage == "f32" else "coarse"),
    )
    if storage == "f32":
        operands = pick(rng, "stored", "stored", "stored", "tf32", "tf32", "tf32", "f16", "bf16")
        narrowing = "nearest" if operands == "stored" else rounding
        return replace(
            device,
            weights=pick(rng, "stored", "stored", "stored", "f16"),
            operands=operands,
            operand_rounding=pick(rng, "nearest", "ties-away", "toward-zero") if operands == "tf32" else narrowing,
            accumulator=pick(rng, "f32", "f32", "f16") if operands == "f16" else "f32",
        )
    device = replace(
        device,
        weights=pick(rng, "stored", "stored", "wide", "stored" if rounding == "nearest" else "truncated"),
        masks=pick(rng, "plain", "largest", "1e4" if storage == "f16" else "largest"),
    )
    if storage == "bf16":
        return device
    accumulator, inner = pick(rng, ("f32", "f32"), ("f32", "f32"), ("f32", "f32"), ("f16", "f32"), ("f16", "f16"))
    dump = pick(rng, "f32", "f16") if device.dumped_inputs == "stored" else "f32"
    return replace(device, accumulator=accumulator, inner=inner, dump=dump)
