"""The parts of `torch.compile` that can be turned off, each with the line of Python that does so."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any
from unittest.mock import patch

import torch

# By backend, the stage that it adds to the one before.
STAGES = {"eager": "dynamo", "aot_eager": "aot_autograd", "aot_eager_decomp_partition": "decompositions"}

# The narrower a setting, the earlier it is tried.
_INDUCTOR_SETTINGS: list[tuple[str, Any]] = [
    ("pre_grad_custom_pass", None),
    ("joint_custom_pre_pass", None),
    ("joint_custom_post_pass", None),
    ("post_grad_custom_pre_pass", None),
    ("post_grad_custom_post_pass", None),
    ("pattern_matcher", False),
    ("joint_graph_constant_folding", False),
    ("use_pre_grad_passes", False),
    ("use_joint_graph_passes", False),
    ("use_post_grad_passes", False),
    ("layout_optimization", False),
    ("inplace_buffers", False),
    ("allow_buffer_reuse", False),
    ("constant_and_index_propagation", False),
    ("split_reductions", False),
    ("unroll_reductions_threshold", 1),
    ("epilogue_fusion", False),
    ("max_fusion_size", 1),
    ("cpp.simdlen", 1),
    ("emulate_precision_casts", True),
]


@dataclass(frozen=True)
class Switch:
    name: str
    code: str
    turned: Callable[[], AbstractContextManager[Any]] = nullcontext


def inductor_switches() -> list[Switch]:
    from torch._inductor import config

    def present(name: str) -> Any:
        return reduce(lambda owner, part: getattr(owner, part, Ellipsis), name.split("."), config)

    return [
        Switch(name, f"torch._inductor.config.{name} = {value}", partial(config.patch, {name: value}))
        for name, value in _INDUCTOR_SETTINGS
        if present(name) not in (Ellipsis, value)
    ]


@contextmanager
def _decompositions(change: Callable[[dict[Any, Any]], None]) -> Iterator[None]:
    from torch._inductor import decomposition

    with patch.dict(decomposition.decompositions):
        change(decomposition.decompositions)
        decomposition.fast_random_decomps.cache_clear()
        try:
            yield
        finally:
            decomposition.fast_random_decomps.cache_clear()


def decomposition_switches(compile_once: Callable[[], object]) -> list[Switch]:
    """For the decompositions that are used while it runs."""
    used: dict[Any, None] = {}

    def noting(operator: Any, decompose: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        used[operator] = None
        return decompose(*args, **kwargs)

    with _decompositions(lambda table: table.update({key: partial(noting, key, own) for key, own in table.items()})):
        compile_once()
    return [
        Switch(
            str(operator.overloadpacket),
            f"del torch._inductor.decomposition.decompositions[torch.ops.{operator}]",
            partial(_decompositions, lambda table, operator=operator: table.pop(operator)),  # type: ignore[misc]
        )
        for operator in used
    ]


@contextmanager
def no_cached_graphs() -> Iterator[None]:
    """A cache does not know of every change that is made here."""
    import torch._functorch.config
    import torch._inductor.config

    with ExitStack() as stack:
        stack.enter_context(torch._inductor.config.patch(fx_graph_cache=False))
        stack.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))
        yield


@contextmanager
def fresh_compiler() -> Iterator[None]:
    torch._dynamo.reset()
    try:
        yield
    finally:
        torch._dynamo.reset()
