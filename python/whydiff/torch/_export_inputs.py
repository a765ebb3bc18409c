"""Finds the argument that each input of an ONNX file stands for."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch

from .._error import Error
from ._subject import Outputs, Subject, output_on_host


def _flattened(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (torch.Tensor, int, float)):
        yield name, value
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from _flattened(part, str(key) if name == "kwargs" else f"{name}_{key}")
    elif isinstance(value, (tuple, list)):
        for number, part in enumerate(value):
            yield from _flattened(part, f"{name}_{number}")


def _arguments(subject: Subject) -> dict[str, Any]:
    """In the order of the function's parameters, and under the names that an exporter makes up."""
    given: Mapping[str, Any] = {"args": subject.args, "kwargs": subject.kwargs}
    # A function that is not written in Python has no signature.
    with suppress(TypeError, ValueError):
        signature = inspect.signature(getattr(subject.model, "forward", subject.model))
        given = signature.bind_partial(*subject.args, **subject.kwargs).arguments
    return {name: leaf for parameter, value in given.items() for name, leaf in _flattened(value, parameter)}


def _fits(declared: Mapping[str, Any], tensor: torch.Tensor) -> bool:
    return declared["is_float"] in (None, tensor.is_floating_point()) and declared["rank"] in (None, tensor.dim())


def feed_for(inputs: Sequence[Mapping[str, Any]], subject: Subject, path: str) -> Outputs:
    """By name, and else in order. An exporter drops the arguments that are not used, and may keep plain numbers."""
    given = _arguments(subject)
    tensors = {name: value for name, value in given.items() if isinstance(value, torch.Tensor)}
    if len(tensors) < len(inputs):
        tensors = {name: torch.as_tensor(value) for name, value in given.items()}
    left = {name: output_on_host(tensor) for name, tensor in tensors.items()}
    named = [one["name"] for one in inputs if one["name"] in left]
    # With `input_names`, a name may be another argument's by chance. Exporters keep the order.
    if len(inputs) == len(left) > len(named) and all(map(_fits, inputs, left.values())):
        return {one["name"]: tensor for one, tensor in zip(inputs, left.values(), strict=True)}
    feed = {name: left.pop(name) for name in named}
    unnamed = [one for one in inputs if one["name"] not in feed]
    for number, declared in enumerate(unnamed):
        names = list(left)
        spare = len(names) - (len(unnamed) - number)
        # The tracing exporter numbers an input that it has no name for.
        hint = declared["name"].rpartition("_")[2]
        fitting = [name for name in names[: max(spare, 0) + 1] if _fits(declared, left[name])]
        fitting.sort(key=lambda name: str(list(tensors).index(name)) != hint)
        if not fitting:
            raise Error(f'no argument fits the input "{declared["name"]}" of {path}. Give those of the export.')
        feed[declared["name"]] = left[fitting[0]]
        left = {name: left[name] for name in names[names.index(fitting[0]) + 1 :]}
    return feed
