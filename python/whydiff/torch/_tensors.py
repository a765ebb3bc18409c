"""Where a tensor's values lie, and how they get to the CPU."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import torch

TYPE_NAMES = {
    getattr(torch, name): short
    for name, short in {
        "float64": "f64",
        "float32": "f32",
        "float16": "f16",
        "bfloat16": "bf16",
        "float8_e4m3fn": "f8e4m3fn",
        "float8_e4m3fnuz": "f8e4m3fnuz",
        "float8_e5m2": "f8e5m2",
        "float8_e5m2fnuz": "f8e5m2fnuz",
        "bool": "bool",
        **{f"{kind}{bits}": f"{kind[0]}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    }.items()
    if hasattr(torch, name)
}
# A view may lie in far more memory than it uses. Below this many elements, copying all of that costs nothing.
_SMALL = 1 << 20


@contextmanager
def aside() -> Iterator[None]:
    """For whydiff's own calls, which no mode of the user's may see or change."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        yield


@contextmanager
def with_autograd() -> Iterator[None]:
    """A mode runs beneath autograd."""
    keys = torch._C.DispatchKey
    with ExitStack() as stack:
        stack.enter_context(torch.enable_grad())
        for key in (keys.AutogradFunctionality, keys.AutogradOther, keys.ADInplaceOrView):
            stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
        yield


@dataclass(frozen=True)
class Geometry:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Geometry":
        return cls(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def end(self) -> int:
        last = sum((extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True))
        return self.offset + (last + 1 if self.size else 0)

    def _fills(self, axes: Iterable[tuple[int, int]]) -> bool:
        step = 1
        for stride, extent in axes:
            if extent != 1 and stride != step:
                return False
            step *= extent
        return True

    @property
    def is_contiguous(self) -> bool:
        return self._fills(zip(self.strides[::-1], self.shape[::-1], strict=True))

    def covers(self, other: "Geometry") -> bool:
        is_within = self.offset <= other.offset and other.end <= self.end
        return self == other or (is_within and self._fills(sorted(zip(self.strides, self.shape, strict=True))))

    def overlaps(self, other: "Geometry") -> bool:
        return self.offset < other.end and other.offset < self.end

    def view(self, memory: torch.Tensor, start: int = 0) -> torch.Tensor:
        """`memory` begins at the element `start` of the storage that this lies in."""
        return memory.as_strided(self.shape, self.strides, int(memory.storage_offset()) + self.offset - start)


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether its values lie in one storage, by strides, in a type that whydiff holds."""
    is_special = tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta or tensor._is_zerotensor()
    is_subclass = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    has_known_type = tensor.dtype in TYPE_NAMES or tensor.dtype in (torch.complex64, torch.complex128)
    return has_known_type and not is_special and not is_subclass


def wide_type(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else dtype


def storage_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def real_view(tensor: torch.Tensor) -> torch.Tensor:
    """Its memory as it is stored: with an axis for the parts of a complex number, and no pending conjugation."""
    tensor = tensor.detach()
    if tensor.is_neg():
        tensor = torch._neg_view(tensor)
    return torch.view_as_real(tensor.conj() if tensor.is_conj() else tensor) if tensor.is_complex() else tensor


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    return real_view(tensor.resolve_conj().resolve_neg())


def copy_with_strides(
    tensor: torch.Tensor, device: torch.device | str, dtype: torch.dtype, copies: dict[Any, torch.Tensor]
) -> torch.Tensor:
    """Tensors that share memory still do, if they are given the same `copies`."""
    geometry = Geometry.of(tensor)
    whole = tensor.untyped_storage().nbytes() // tensor.element_size()
    start, end = (0, whole) if whole <= max(4 * geometry.size, _SMALL) else (geometry.offset, geometry.end)
    key = storage_of(tensor), tensor.dtype, dtype, start, end
    if key not in copies:
        copies[key] = tensor.detach().as_strided((end - start,), (1,), start).to(device, dtype, copy=True)
    return geometry.view(copies[key], start)


def on_host(tensor: torch.Tensor, *, copy: bool = False) -> torch.Tensor:
    """Real numbers on the CPU. Memory is fetched as it lies, since a device's strided copy may be what is wrong."""
    tensor = as_real(tensor)
    if tensor.is_cpu:
        return tensor.clone() if copy else tensor
    geometry = Geometry.of(tensor)
    span = geometry.end - geometry.offset
    if span > max(4 * geometry.size, _SMALL):
        return tensor.cpu()
    return geometry.view(tensor.as_strided((span,), (1,), geometry.offset).cpu(), geometry.offset)


def dense(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach()
    if tensor.is_nested:
        tensor = torch.nested.to_padded_tensor(tensor, 0)
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def members(value: Any) -> Iterable[tuple[object, object]] | None:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, (tuple, list)):
        return enumerate(value)
    return [(field.name, getattr(value, field.name)) for field in fields(value)] if is_dataclass(value) else None
