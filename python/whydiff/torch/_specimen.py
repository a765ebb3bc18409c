"""A few calls that were cut out of a model, with their inputs as they lay in memory."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from ._calls import Call
from ._leeway import evaluator_for
from ._places import Place
from ._screening import Screener, operands_of
from ._subject import Outputs, Subject, Target
from ._tensors import copy_with_strides, is_plain
from ._trace import Setting
from ._watcher import Watcher


@dataclass(frozen=True)
class Specimen:
    module: torch.fx.GraphModule
    """It returns a tuple of tensors."""
    inputs: Sequence[torch.Tensor]
    target: Target
    places: Sequence[Place]
    backend: Any = None

    def subject(self) -> Subject:
        return Subject(self.module, self.inputs, {}, self.target)

    def with_inputs(self, inputs: Sequence[torch.Tensor]) -> "Specimen":
        return replace(self, inputs=inputs)


@dataclass(frozen=True)
class Sighting:
    """An output of a specimen that is wrong."""

    name: str
    expected: torch.Tensor
    got: torch.Tensor


Observe = Callable[[Specimen], Sighting | None]


def copies_of(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    memory: dict[Any, torch.Tensor] = {}
    return [
        copy_with_strides(tensor, tensor.device, tensor.dtype, memory).data if is_plain(tensor) else tensor.clone()
        for tensor in tensors
    ]


class _Catcher(Watcher):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.caught: tuple[Call, list[torch.Tensor]] | None = None
        self._number = number

    def before(self, call: Call, tensors: Sequence[torch.Tensor]) -> None:
        if self.count == self._number:
            self.caught = call, copies_of(tensors)


class SingleCall:
    def __init__(self, subject: Subject, setting: Setting, number: int, place: Place) -> None:
        """Raises LookupError if the model does not make that call again."""
        catcher = _Catcher(number)
        subject.run(catcher)
        if catcher.caught is None or catcher.caught[0].operator.op_type != place.op_type:
            raise LookupError(place.op_type)
        self.call, tensors = catcher.caught
        self._setting = setting
        self.specimen = Specimen(self._module(), tensors, Target(), [place])

    def _module(self) -> torch.fx.GraphModule:
        call = self.call
        graph = torch.fx.Graph()
        inputs = [graph.placeholder(f"x{slot.position}") for slot in call.slots]
        args, kwargs = call.split(call.arguments_with(inputs) | ({"generator": None} if call.get("generator") else {}))
        result = graph.call_function(call.operator.function, tuple(args), kwargs)
        returns = call.operator.function._schema.returns
        is_several = len(returns) > 1 or any("List" in str(one.type) for one in returns)
        written = [inputs[slot.position] for slot in call.written]
        aliases = sum(one.alias_info is not None for one in returns) if written else 0
        graph.output(
            tuple(
                written[i]
                if i < len(written)
                else graph.call_function(operator.getitem, (result, i - len(written) + aliases))
                if is_several
                else result
                for i in call.judged
            )
        )
        return torch.fx.GraphModule(torch.nn.Module(), graph)

    def is_wrong(self, specimen: Specimen) -> bool:
        screener = Screener(self._setting)
        specimen.subject().run(screener)
        return screener.doubt is not None

    def observe(self, specimen: Specimen) -> Sighting | None:
        """The result that is furthest off, if the call is wrong or leaves its type's range."""
        got: Outputs = specimen.subject().run()
        results = [got[f"output.{i}"] for i in range(len(self.call.judged))]
        operands = operands_of(self.call, specimen.inputs)
        due = evaluator_for(self.call, operands, results)(operands)
        sightings = [Sighting(f"output.{i}", *pair) for i, pair in enumerate(zip(due, results, strict=True))]
        worst = max(sightings, key=relative_error)
        return worst if relative_error(worst) == torch.inf or self.is_wrong(specimen) else None


def largest_error(sighting: Sighting) -> float:
    if sighting.expected.shape != sighting.got.shape:
        return math.inf
    expected, got = sighting.expected.double(), sighting.got.double()
    errors = (got - expected).abs().nan_to_num(torch.inf, torch.inf)
    errors[(got == expected) | (got.isnan() & expected.isnan())] = 0
    return float(errors.max()) if errors.numel() else 0.0


def relative_error(sighting: Sighting) -> float:
    sizes = sighting.expected.double().abs().nan_to_num(0, 0)
    return largest_error(sighting) / ((float(sizes.max()) if sizes.numel() else 0) or 1)
