"""Describes a call to the judge: how long its sums are, and what PyTorch's settings let it round."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ._calls import Call
from ._tensors import TYPE_NAMES

# Where windows overlap, as in the gradient of a pool.
_OVERLAPPING_TERMS = 16


def _shape(call: Call, *parameters: str) -> tuple[int, ...]:
    return next((slot.shape for name in parameters for slot in call.slots if slot.parameter == name), ())


def _product_terms(call: Call) -> int:
    name = call.operator.name
    if "convolution" in name:
        weight = _shape(call, "weight")
        terms = max(weight[:2]) * math.prod(weight[2:]) if call.get("transposed") else math.prod(weight[1:])
        if "backward" not in name:
            return terms
        gradient = _shape(call, "grad_output")
        return max(weight[0] * math.prod(weight[2:]), math.prod(gradient) // max(gradient[1], 1))
    if name.startswith("_scaled_dot_product"):
        return max(*_shape(call, "key")[-2:], _shape(call, "query")[-2])
    return (_shape(call, "mat1", "batch1", "mat", "self", "input", "query", "src") or (1,))[-1]


def _collisions(call: Call, operands: Sequence[torch.Tensor]) -> int:
    for slot, operand in zip(call.read, operands, strict=True):
        if slot.parameter in ("index", "indices") and operand.numel() and "pool" not in call.operator.name:
            return int(operand.unique(return_counts=True)[1].max())
    return _OVERLAPPING_TERMS


def _terms(call: Call, operands: Sequence[torch.Tensor], results: Sequence[torch.Tensor]) -> int:
    operator = call.operator
    if operator.is_exact or operator.kind in ("arithmetic", "function", "generator") or not call.read:
        return 0
    if operator.kind == "product":
        return _product_terms(call)
    largest = max((slot.shape for slot in call.read), key=math.prod) or (1,)
    if operator.kind == "interpolation":
        # A coordinate's rounding moves the result as much as a sum of its axis's length squared would.
        return max(*largest[-2:], *results[0].shape[-2:]) ** 2
    axis = call.get("dim")
    if isinstance(axis, int) and ("softmax" in operator.name or operator.name.startswith("cum")):
        return largest[axis]
    if operator.adds_in_place:
        return _collisions(call, operands)
    shared = math.prod(largest) // max(min(result.numel() for result in results), 1)
    return shared if operator.name in ("sum", "mean") else max(shared, largest[-1])


def _f32_precision(call: Call, device: str) -> str:
    """What the settings allow in place of the f32 factors of this product."""
    name = call.operator.name
    family = "conv" if "convolution" in name else "rnn" if "rnn" in name else "matmul"
    backends: Any = torch.backends
    if device != "cuda":
        return str(getattr(getattr(backends.mkldnn, family, None), "fp32_precision", "")) if device == "cpu" else ""
    library = backends.cuda.matmul if family == "matmul" else getattr(backends.cudnn, family, backends.cudnn)
    if hasattr(backends, "fp32_precision"):
        return str(library.fp32_precision)
    return "tf32" if library.allow_tf32 else ""


def _arithmetic(call: Call, device: str) -> dict[str, str]:
    dtype = call.result_types[0]
    # The CPU's kernel adds up the rows of its weights' gradients in their own type.
    adds_rows = device == "cpu" and call.operator.name == "native_layer_norm_backward"
    if (call.operator.adds_in_place or adds_rows) and dtype in (torch.float16, torch.bfloat16):
        return {"accumulator": TYPE_NAMES[dtype]}
    if call.operator.kind != "product":
        return {}
    if dtype == torch.float32 and (precision := _f32_precision(call, device)) in ("tf32", "bf16"):
        return {"operands": precision}
    sums_in_f16 = device == "cuda" and getattr(torch.backends.cuda.matmul, "allow_fp16_accumulation", False)
    return {"accumulator": "f16"} if dtype == torch.float16 and sums_in_f16 else {}


def describe(
    call: Call, operands: Sequence[torch.Tensor], results: Sequence[torch.Tensor], device: str
) -> dict[str, Any]:
    """The fields of a `CallDescription`, but for its names."""
    operator = call.operator
    truncates = operator.kind == "cast" and not call.result_types[0].is_floating_point
    has_steps = truncates or call.get("rounding_mode") is not None
    return {
        "kind": operator.kind,
        "properties": [*operator.properties, *(["steps"] if has_steps else [])],
        "factors": [i for i, slot in enumerate(call.read) if slot.parameter in operator.factors],
        "terms": _terms(call, operands, results),
        "arithmetic": _arithmetic(call, device),
        "draws": call.draws,
    }
