"""Seeks the modules to keep in f32, by running the model so."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._calls import Call
from ._subject import Outputs, Subject
from ._watcher import Watcher

_MOST_TRIALS = 96


def _is_finite(tensor: torch.Tensor) -> bool:
    return not tensor.is_floating_point() or tensor.element_size() == 1 or bool(tensor.isfinite().all())


class _Overflows(Watcher):
    """Finds the modules in which finite numbers give Inf or NaN."""

    def __init__(self) -> None:
        super().__init__()
        self.modules: list[str] = []

    def before(self, call: Call, tensors: Sequence[torch.Tensor]) -> Any:
        return call.operator.kind != "fill" and all(_is_finite(tensors[slot.position]) for slot in call.read)

    def after(self, call: Call, noted: Any, results: Sequence[torch.Tensor]) -> None:
        is_exact = call.operator.is_exact and call.operator.kind != "cast"
        if noted and not is_exact and not all(_is_finite(result) for result in results):
            self.modules.append(self.place(call).module)


def _is_within(module: str, others: Sequence[str]) -> bool:
    return any(module == other or module.startswith(other + ".") for other in others)


class _Search:
    def __init__(self, subject: Subject, passes: Callable[[Outputs], bool], seconds: float) -> None:
        self._subject = subject
        self._passes = passes
        self._trials = 0
        self._deadline = time.monotonic() + seconds

    def _may_go_on(self) -> bool:
        return self._trials < _MOST_TRIALS and time.monotonic() < self._deadline

    def _try(self, kept: Sequence[str], casts_back: bool) -> tuple[bool, list[str]]:
        """Whether the outputs pass, and the other modules that overflow."""
        self._trials += 1
        overflows = _Overflows()
        try:
            passes = self._passes(self._subject.run(overflows, kept=kept, casts_back=casts_back))
        except RuntimeError:
            # An f32 result may reach weights that are not.
            return False, []
        return passes, [one for one in dict.fromkeys(overflows.modules) if one and not _is_within(one, kept)]

    def _parent(self, module: str) -> str:
        """A list of modules is never called."""
        parent = module.rpartition(".")[0]
        is_called = not isinstance(self._subject.modules.get(parent), torch.nn.ModuleList | torch.nn.ModuleDict | None)
        return parent if is_called or not parent else self._parent(parent)

    def _pruned(self, kept: list[str], casts_back: bool) -> list[str]:
        for module in list(kept):
            others = [other for other in kept if other != module]
            if others and self._may_go_on() and self._try(others, casts_back)[0]:
                kept = others
        return kept

    def run(self, first: str) -> tuple[list[str], bool]:
        kept = [first]
        while kept[-1] and self._may_go_on():
            further: list[str] = []
            for casts_back in (True, False):
                passes, others = self._try(kept, casts_back)
                if passes:
                    return self._pruned(kept, casts_back), casts_back
                further = further or others
            # If nothing else overflows, the last module's result is itself too large for what reads it.
            added = further[:1] or [self._parent(kept[-1])]
            kept = [module for module in kept if not _is_within(module, added)] + added
        return [], False


def modules_to_keep(
    subject: Subject, first: str, passes: Callable[[Outputs], bool], seconds: float
) -> tuple[list[str], bool]:
    """Those with which the outputs pass, if any, and whether their results were cast back."""
    return _Search(subject, passes, seconds).run(first if first in subject.modules else "")
