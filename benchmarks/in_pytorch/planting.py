"""Makes one ATen call of a module go wrong, beneath whatever watches it."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode


def _one_value(result: torch.Tensor, value: float) -> torch.Tensor:
    changed = result.clone()
    changed[tuple(extent // 3 for extent in result.shape)] += value
    return changed


def _size(result: torch.Tensor) -> float:
    return float(result.float().square().mean().sqrt())


FAULTS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "gain": lambda result: result * 1.05,
    "offset": lambda result: result + 0.05 * _size(result),
    "one": lambda result: _one_value(result, 2 * _size(result)),
    "nan": lambda result: _one_value(result, torch.nan),
    "shifted": lambda result: torch.empty_like(result).copy_(result.roll(1, -1)),
}


@dataclass(frozen=True)
class Site:
    module: str
    source: str
    op_type: str


class Planter(TorchDispatchMode):
    """Lists the calls that compute floats. Those at `site` get the fault."""

    def __init__(self, model: torch.nn.Module, site: Site | None = None, fault: str = "gain") -> None:
        super().__init__()
        self.sites: dict[Site, None] = {}
        self._site, self._fault = site, FAULTS[fault]
        self._open: list[str] = []
        self._model = model

    def __enter__(self) -> "Planter":
        self._hooks = []
        for name, module in self._model.named_modules():
            self._hooks.append(module.register_forward_pre_hook(lambda *_, name=name: self._open.append(name)))
            self._hooks.append(module.register_forward_hook(self._close, always_call=True))
        super().__enter__()
        return self

    def _close(self, *_: object) -> None:
        self._open.pop()

    def __exit__(self, *details: Any) -> None:
        for hook in self._hooks:
            hook.remove()
        super().__exit__(*details)

    @staticmethod
    def _source() -> str:
        frame: FrameType | None = sys._getframe(2)
        while frame and f"{os.sep}torch{os.sep}" in frame.f_code.co_filename:
            frame = frame.f_back
        return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        returned = func(*args, **kwargs or {})
        result = returned[0] if isinstance(returned, tuple) else returned
        computes = isinstance(result, torch.Tensor) and result.is_floating_point() and result.numel() > 1
        if not computes or not self._open or func.is_view or "view" in func.__name__:
            return returned
        site = Site(self._open[-1], self._source(), func._schema.name.replace("::", "."))
        if site == self._site:
            result.copy_(self._fault(result))
        elif self._site is None and 0 < _size(result) < 1e4 and bool((result != result.roll(1, -1)).any()):
            self.sites[site] = None
        return returned
