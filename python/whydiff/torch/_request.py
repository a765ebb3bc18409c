"""Checks what the caller asked for, before anything runs."""

from collections.abc import Mapping
from typing import Any

import torch

from .._error import Error
from ._subject import Subject, Target
from ._tensors import TYPE_NAMES
from ._trace import first_line

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def subject_of(model: Any, args: Any, kwargs: Any, target: Target) -> Subject:
    if not callable(model):
        raise TypeError(f"model is a {type(model).__name__}. Give a module or a function.")
    if not isinstance(args, (tuple, list, torch.Tensor)):
        raise TypeError(f"args is a {type(args).__name__}. Give a tuple, and give named arguments as kwargs.")
    if not isinstance(kwargs, Mapping | None):
        raise TypeError(f"kwargs is a {type(kwargs).__name__}. Give a dict, or None.")
    return Subject(model, (args,) if isinstance(args, torch.Tensor) else args, kwargs or {}, target)


def device_of(given: Any) -> torch.device | None:
    if given is None:
        return None
    try:
        # This also gives it its number.
        probe = torch.zeros(1, device=given)
        probe.cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise Error(f"the device {given} cannot be used: {first_line(error)}") from error
    return probe.device


def type_of(keyword: str, given: Any) -> torch.dtype | None:
    by_name = {name: dtype for dtype in _FLOATS for name in (TYPE_NAMES[dtype], str(dtype).removeprefix("torch."))}
    dtype = by_name.get(given, given) if isinstance(given, str) else given
    if dtype is not None and dtype not in _FLOATS:
        raise Error(f"{keyword} is {given!r}. Give a float type, such as torch.float16 or torch.bfloat16.")
    return dtype


def autocast_type(device: torch.device, given: Any) -> torch.dtype:
    if not torch.amp.is_autocast_available(device.type):
        raise Error(f"PyTorch has no autocast for {device.type}. Give dtype instead.")
    dtype = torch.get_autocast_dtype(device.type) if given is True else type_of("autocast", given)
    if dtype is None or dtype.itemsize != 2:
        raise Error(f"autocast is {given!r}. Give torch.float16, torch.bfloat16 or True.")
    return dtype


def check_backend(backend: Any) -> None:
    if isinstance(backend, str) and backend not in torch.compiler.list_backends(exclude_tags=()):
        raise Error(f'torch.compile has no backend "{backend}". It has {", ".join(torch.compiler.list_backends())}.')
    if backend is not None and not isinstance(backend, str) and not callable(backend):
        raise TypeError(f"compile is a {type(backend).__name__}. Give True, or a backend of torch.compile.")
