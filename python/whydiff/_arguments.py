"""Callers' tensors in the one form that `_core` reads, and that can be sent to another process."""

import array
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from ._error import Error


class _HasDLPack(Protocol):
    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...


class _HasBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


StrPath: TypeAlias = str | os.PathLike[str]
ArrayLike: TypeAlias = _HasDLPack | _HasBuffer | float
Tensors: TypeAlias = StrPath | ArrayLike | Mapping[str, ArrayLike]
Inputs: TypeAlias = Tensors | Mapping[str, StrPath] | Sequence[ArrayLike | Mapping[str, ArrayLike]]
Names: TypeAlias = str | Sequence[str]
Shapes: TypeAlias = Mapping[str, Sequence[int]]
PerChannel: TypeAlias = float | str | Sequence[float | str]

# NumPy exports the types of ml_dtypes through neither protocol, so they go as integers of their width.
_AS_BITS = {"bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"}


@dataclass(frozen=True)
class Array:
    name: str | None
    value: object
    dtype: str | None = None
    """The type that the bits really have."""


@dataclass(frozen=True)
class Arrays:
    label: str
    arrays: list[Array]
    files: list[str]
    """Those that NumPy reads them from, which no output may replace."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords that `whydiff.torch` shares with the commands."""

    min_cosine: float = 0.99
    max_relative_l2: float = 0.05
    max_mismatch: float = 0.0
    atol: float = 0.0
    repro: StrPath | None
    timeout: float
    memory_mib: int


def as_array(name: str | None, value: Any) -> Array:
    """Copies only what DLPack cannot describe, or is on another device. Neither library is imported for this."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and isinstance(value, torch.Tensor):
        return Array(name, value.detach().cpu().resolve_neg())
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        value = numpy.asarray(value)
        if not value.dtype.isnative or any(stride % value.itemsize for stride in value.strides if stride):
            value = value.astype(value.dtype.newbyteorder("="), order="C")
        if value.dtype.name in _AS_BITS:
            return Array(name, value.view(f"u{value.itemsize}"), value.dtype.name)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise Error(f"{name or value} is an integer of more than 64 bits. Give it as a float.")
    if isinstance(value, (int, float)):
        return Array(name, array.array("q" if isinstance(value, int) else "d", [value]))
    return Array(name, value)


def _files_behind(*values: object) -> list[str]:
    """Of memory maps and open npz files."""
    names = (getattr(getattr(value, "zip", value), "filename", None) for value in values)
    return [os.fsdecode(name) for name in names if isinstance(name, (str, os.PathLike))]


def as_tensors(role: str, given: Tensors) -> str | Arrays:
    if isinstance(given, (str, os.PathLike)):
        if not os.fspath(given):
            raise Error(f"{role} is an empty path. Give a file or a folder.")
        return os.fsdecode(given)
    if isinstance(given, bytes):
        raise TypeError(f"{role} is bytes. Give a path as a str, or raw values as a memoryview.")
    if not isinstance(given, Mapping):
        return Arrays(f"<{role}>", [as_array(None, given)], _files_behind(given))
    for name in given:
        if not isinstance(name, str):
            raise TypeError(f"{role} has the key {name!r}. Give each array its name as a str.")
    values = dict(given)
    arrays = [as_array(name, value) for name, value in values.items()]
    return Arrays(f"<{role}>", arrays, _files_behind(given, *values.values()))


def as_inputs(given: Inputs) -> list[str | Arrays]:
    if isinstance(given, dict) and any(isinstance(value, (str, os.PathLike)) for value in given.values()):
        if not all(isinstance(value, (str, os.PathLike)) for value in given.values()):
            raise Error("inputs has both paths and arrays. Give every input as a path, or every input as an array.")
        return [f"{name}={os.fsdecode(path)}" for name, path in given.items()]
    if not isinstance(given, (list, tuple)):
        return [as_tensors("inputs", given)]  # type: ignore[arg-type]
    samples = [as_tensors(f"inputs[{number}]", sample) for number, sample in enumerate(given)]
    if not samples or any(isinstance(sample, str) for sample in samples):
        raise Error(
            "a list of inputs holds one or more samples, each an array or a dict. For files, give their folder."
        )
    return samples
