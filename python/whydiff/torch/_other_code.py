"""Finds where a model's own code takes another path on the target than in float64."""

from collections.abc import Sequence
from typing import Any

import torch

from ._operators import Operator
from ._places import Place
from ._reference import Promoter, run_wide
from ._subject import Subject
from ._watcher import Mode, Watcher


def _note(mode: Mode, operator: Operator, lines: list[Place]) -> None:
    """Casts and views come and go with the type."""
    if operator.kind != "cast" and not operator.function.is_view:
        place = mode.run.places.here("")
        if not place.is_backward and place not in lines[-1:]:
            lines.append(place)


def first_line_of_one_side(subject: Subject) -> dict[str, Any] | None:
    """The fields of an `OtherCode`."""
    in_target: list[Place] = []
    in_float64: list[Place] = []

    class OnTarget(Watcher):
        def dispatch(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
            _note(self, operator, in_target)
            return super().dispatch(operator, args, kwargs)

    class InFloat64(Promoter):
        def __init__(self, declared: torch.dtype) -> None:
            super().__init__(declared)
            in_float64.clear()

        def dispatch(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
            _note(self, operator, in_float64)
            return super().dispatch(operator, args, kwargs)

    subject.run(OnTarget())
    run_wide(subject, InFloat64)
    for own, other in ((in_target, set(in_float64)), (in_float64, set(in_target))):
        if place := next((place for place in own if place not in other), None):
            return {"source": place.source, "module": place.module, "is_in_target": own is in_target}
    return None
