"""Multiplies by a large weight in float64 a block at a time, since a whole wide copy costs more than the product."""

from collections.abc import Mapping
from typing import Any

import torch

from ._tensors import is_plain

aten = torch.ops.aten

# In elements. A block stays in the cache between its widening and its use.
_BLOCK = 1 << 18
# Fewer of a weight's rows than this make slow products.
_FEWEST_ROWS = 128


def takes_narrow(function: Any, parameter: str, value: Any) -> bool:
    """Whether `product` widens this argument by itself."""
    if parameter != "mat2" or function not in (aten.mm.default, aten.addmm.default):
        return False
    is_narrow = is_plain(value) and value.dtype in (torch.float32, torch.float16, torch.bfloat16)
    return is_narrow and value.is_cpu and value.dim() == 2 and value.numel() > _BLOCK


def _multiplied(left: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    is_turned = weight.stride(0) < weight.stride(1)
    stored = weight.t() if is_turned else weight
    rows = min(max(_BLOCK // stored.size(1), _FEWEST_ROWS), stored.size(0))
    room = left.new_empty(rows, stored.size(1))
    result = left.new_zeros(left.size(0), weight.size(1))
    parts = (result if is_turned else left).split(rows, 1)
    for narrow, part in zip(stored.split(rows), parts, strict=True):
        block = room[: narrow.size(0)].copy_(narrow)
        if is_turned:
            part.addmm_(left, block.t())
        else:
            result.addmm_(part, block)
    return result


def product(arguments: Mapping[str, Any]) -> torch.Tensor:
    """`mm` or `addmm`, with all arguments but the weight in float64."""
    if "mat1" not in arguments:
        return _multiplied(arguments["self"], arguments["mat2"])
    result = _multiplied(arguments["mat1"], arguments["mat2"])
    if arguments.get("alpha", 1) != 1:
        result.mul_(arguments["alpha"])
    # A factor of zero also drops NaN.
    return result if arguments.get("beta") == 0 else result.add_(arguments["self"], alpha=arguments.get("beta", 1))
