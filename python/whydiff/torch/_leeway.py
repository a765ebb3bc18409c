"""Where more than one result is right, the target's own stands if it is one of them."""

import math
import re
from collections.abc import Sequence

import torch

from ._calls import Call
from ._trace import Evaluator

Results = Sequence[torch.Tensor]

# Of two samples of one distribution being taken for two.
_CHANCE = 1e-9
_MOST_DRAWS_TESTED = 1 << 16
_PICKS_ALONG_AXIS = re.compile(r"max|min|sort|topk|(nan)?median|kthvalue|mode")
_POOLS = re.compile(r"(?:adaptive_)?max_pool(\d)d(_with_indices)?")


def _are_like_draws(got: torch.Tensor, drawn: torch.Tensor) -> bool:
    """By Kolmogorov and Smirnov's test."""
    if got.shape != drawn.shape or bool(got.double().isnan().any()):
        return False
    if got.numel() == 0:
        return True
    step = -(-got.numel() // _MOST_DRAWS_TESTED) | 1
    samples = [one.flatten()[::step].to(got.dtype).double().sort().values for one in (got, drawn)]
    below = [torch.searchsorted(sample, torch.cat(samples), right=True) for sample in samples]
    count = len(samples[0])
    # A narrow type draws from a coarse grid.
    grid = 2 * torch.finfo(got.dtype).eps if got.is_floating_point() else 0
    return int((below[0] - below[1]).abs().max()) / count <= math.sqrt(math.log(2 / _CHANCE) / count) + grid


def _with_own_draws(call: Call, operands: Results, got: Results) -> Evaluator:
    state = torch.get_rng_state()
    try:
        torch.default_generator.manual_seed(0)
        drawn = call.evaluate(operands)
    finally:
        torch.set_rng_state(state)
    if call.operator.name == "native_dropout":
        mask = (got if _are_like_draws(got[1], drawn[1]) else drawn)[1].clone()
        scale = 0 if call.get("p") == 1 else 1 / (1 - call.get("p"))
        return lambda inputs: [inputs[0].double() * mask * scale, mask]
    due = [own.clone() if _are_like_draws(own, other) else other for own, other in zip(got, drawn, strict=True)]
    return lambda _inputs: due


def _picked(call: Call, source: torch.Tensor, positions: torch.Tensor) -> torch.Tensor | None:
    """The values at these positions, if none is out of range or taken twice."""
    if pool := _POOLS.fullmatch(call.operator.name):
        axes = int(pool[1])
        source, index, axis = source.flatten(-axes), positions.flatten(-axes), -1
    else:
        axis = call.get("dim")
        index = positions if positions.dim() == source.dim() else positions.unsqueeze(axis)
        if source.dim() and bool((index.sort(axis).values.diff(dim=axis) == 0).any()):
            return None
    if source.dim() == 0 or bool(((index < 0) | (index >= source.size(axis))).any()):
        return None
    return source.gather(axis, index).view(positions.shape)


def _with_own_ties(call: Call, positions: torch.Tensor) -> Evaluator:
    def evaluate(inputs: Results) -> Results:
        values, due = call.evaluate(inputs)
        picked = _picked(call, inputs[0].to(values.dtype), positions) if due.shape == positions.shape else None
        if picked is None:
            return values, due
        pair = picked, values
        if call.get("sorted") is False:
            pair = picked.sort(call.get("dim")).values, values.sort(call.get("dim")).values
        is_same = bool(((pair[0] == pair[1]) | (pair[0].isnan() & pair[1].isnan())).all())
        return (picked, positions) if is_same else (values, due)

    return evaluate


def _beyond(source: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return ~((source > torch.iinfo(dtype).min - 1.0) & (source < torch.iinfo(dtype).max + 1.0))


def _with_own_overflows(call: Call, got: torch.Tensor) -> Evaluator:
    """A float that the integer type cannot hold may become anything."""
    return lambda inputs: [torch.where(_beyond(inputs[0].double(), got.dtype), got, call.evaluate(inputs)[0])]


def evaluator_for(call: Call, operands: Results, got: Results) -> Evaluator:
    name = call.operator.name
    if call.draws:
        return _with_own_draws(call, operands, got)
    may_tie = _POOLS.fullmatch(name) or (_PICKS_ALONG_AXIS.fullmatch(name) and not call.get("stable"))
    if may_tie and len(got) == 2:
        return _with_own_ties(call, got[1].clone())
    truncates = call.operator.kind == "cast" and not got[0].is_floating_point() and got[0].dtype != torch.bool
    if truncates and operands[0].is_floating_point() and bool(_beyond(operands[0].double(), got[0].dtype).any()):
        return _with_own_overflows(call, got[0].clone())
    return call.evaluate
