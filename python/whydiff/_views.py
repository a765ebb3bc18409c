"""Finds where an array's elements lie, through the buffer protocol or DLPack."""

import ctypes
import math
import sys
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_ssize_t, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

from ._error import Error

# By the letters of the struct module, and by DLPack's codes.
_BUFFER_KINDS = {**dict.fromkeys("bhilqn", "i"), **dict.fromkeys("BHILQN", "u"), **dict.fromkeys("efdg", "f")}
_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 4: "bf"}
_DLPACK_TYPES = {6: "bool", 10: "f8e4m3fn", 11: "f8e4m3fnuz", 12: "f8e5m2", 13: "f8e5m2fnuz", 14: "f8e8m0"}
_TYPES = {"f16", "f32", "f64", "bf16", *_DLPACK_TYPES.values()} | {
    kind + bits for kind in "iu" for bits in ("8", "16", "32", "64")
}
# The CPU's memory, and that which CUDA and ROCm pin there.
_HOST_DEVICES = {1, 3, 11}
# In a versioned capsule the tensor follows the version, two pointers and the flags.
_CAPSULE_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}
_WITH_STRIDES = 0x18


@dataclass(frozen=True)
class View:
    dtype: str
    shape: list[int]
    strides: list[int]
    """In elements."""
    address: int
    owner: object
    """Keeps the elements where they are."""


class _Buffer(ctypes.Structure):
    _fields_ = (("address", c_void_p), ("rest", c_ssize_t * 10))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32),
        ("device_number", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    )


def _of_python(name: str, result: Any, *parameters: Any) -> Any:
    # Setting the types on ctypes.pythonapi itself would change them for every other package.
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_get_buffer = _of_python("PyObject_GetBuffer", c_int, ctypes.py_object, POINTER(_Buffer), c_int)
_release_buffer = _of_python("PyBuffer_Release", None, POINTER(_Buffer))
_capsule_name = _of_python("PyCapsule_GetName", c_char_p, ctypes.py_object)
_capsule_pointer = _of_python("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)


def _from_buffer(value: Any) -> View | None:
    try:
        memory = memoryview(value)
    except (TypeError, ValueError, BufferError):
        return None
    letter = memory.format.lstrip("@=<" if sys.byteorder == "little" else "@=>!")
    strides = memory.strides or ()
    if letter[:1] != "Z" and letter != "?" and letter not in _BUFFER_KINDS:
        return None
    if memory.suboffsets or any(stride % memory.itemsize for stride in strides):
        return None
    buffer = _Buffer()
    _get_buffer(memory, buffer, _WITH_STRIDES)
    address = buffer.address
    _release_buffer(buffer)
    dtype = "bool" if letter == "?" else f"{_BUFFER_KINDS.get(letter)}{8 * memory.itemsize}"
    return View(dtype, list(memory.shape or ()), [stride // memory.itemsize for stride in strides], address, memory)


def _from_dlpack(value: Any, origin: str) -> View | None:
    try:
        try:
            capsule = value.__dlpack__(max_version=(1, 1))
        except TypeError:
            capsule = value.__dlpack__()
        name = _capsule_name(capsule)
        tensor = _Tensor.from_address(_capsule_pointer(capsule, name) + _CAPSULE_OFFSETS[name])
    except Exception:
        # Each library has exceptions of its own for what it cannot export.
        return None
    if tensor.device not in _HOST_DEVICES:
        raise Error(f"{origin} is in a device's memory. Copy it to the CPU.")
    dtype = _DLPACK_TYPES.get(tensor.code, f"{_DLPACK_KINDS.get(tensor.code)}{tensor.bits}")
    shape = tensor.shape[: tensor.rank]
    dense = [math.prod(shape[axis + 1 :]) for axis in range(tensor.rank)]
    strides = tensor.strides[: tensor.rank] if tensor.strides else dense
    return View(dtype if tensor.lanes == 1 else "", shape, strides, (tensor.data or 0) + tensor.offset, capsule)


def view_of(value: Any, origin: str) -> View:
    """`origin` names it in messages."""
    view = _from_buffer(value) or _from_dlpack(value, origin)
    if view is None and hasattr(value, "dtype"):
        raise TypeError(
            f"{origin} holds {value.dtype}, which cannot be read through the buffer protocol or DLPack. "
            "Convert it to a dense array of numbers on the CPU."
        )
    if view is None:
        raise TypeError(
            f"{origin} has the type {type(value).__name__}, which is no array. Give one, such as numpy.array() makes."
        )
    if view.dtype not in _TYPES:
        raise Error(f"{origin} has a type that whydiff does not compare, such as a complex one. Convert it.")
    return view
