"""Judges each call as it is made, and keeps no tensor. That is all that a healthy model needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._budget import describe
from ._calls import Call
from ._leeway import evaluator_for
from ._places import Place
from ._tensors import on_host
from ._trace import Setting, Trace
from ._watcher import Watcher


@dataclass(frozen=True)
class Doubt:
    number: int
    place: Place
    is_wrong: bool


def operands_of(call: Call, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [on_host(tensors[slot.position], copy=bool(call.written)) for slot in call.read]


class Screener(Watcher):
    """Stops judging at the first doubt, which only the whole run's graph can settle."""

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.healthy = 0
        self.doubt: Doubt | None = None
        self._setting = setting
        self._trace = Trace(setting)

    def before(self, call: Call, tensors: Sequence[torch.Tensor]) -> Any:
        return None if self.doubt else operands_of(call, tensors)

    def after(self, call: Call, noted: Any, results: Sequence[torch.Tensor]) -> None:
        if self.doubt:
            return
        got = [on_host(result) for result in results]
        try:
            evaluate = evaluator_for(call, noted, got)
            due = evaluate(noted)
        except Exception as error:
            return self.leave_unchecked(call, error)
        description = describe(call, noted, got, results[0].device.type)
        pairs = zip(due, got, strict=True)
        if all(self._trace.ask("is_clearly_right", description, {"due": a, "got": b}) for a, b in pairs):
            self.healthy += 1
            return
        step = Trace(self._setting)
        inputs = {f"input {i}": operand for i, operand in enumerate(noted)}
        step.add("input", inputs)
        step.add("expected", {f"result {i}": one for i, one in enumerate(due)})
        step.add_call(description | {"inputs": list(inputs)}, {f"result {i}": x for i, x in enumerate(got)}, evaluate)
        outcome = step.ask("check_call")
        if outcome == "healthy":
            self.healthy += 1
        else:
            self.doubt = Doubt(self.count, self.place(call), outcome == "wrong")
