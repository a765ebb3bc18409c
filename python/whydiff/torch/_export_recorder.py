"""Records a module's run in float64, with every view, for lining it up with an ONNX file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ._calls import Call
from ._graph import Names
from ._operators import Operator
from ._places import Place, is_users, model_frames
from ._reference import Promoter
from ._tensors import Geometry, as_real, aside, is_plain, storage_of
from ._trace import Trace


@dataclass(frozen=True)
class Reach:
    """The lines of a function up to the one that is running."""

    path: str
    first: int
    last: int


def _reaches() -> list[Reach]:
    frames = [frame for frame in model_frames() if is_users(frame.f_code.co_filename)]
    return [Reach(frame.f_code.co_filename, frame.f_code.co_firstlineno, frame.f_lineno) for frame in frames]


class Decider(Promoter):
    """Notes where Python takes a value out of a tensor, and can turn one such decision round."""

    def __init__(self, declared: torch.dtype, turned: int | None = None) -> None:
        super().__init__(declared)
        self.decisions: list[Place] = []
        self._turned = turned

    def dispatch(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        result = super().dispatch(operator, args, kwargs)
        if not isinstance(result, (bool, int, float)):
            return result
        self.decisions.append(self.run.places.here(operator.op_type))
        if len(self.decisions) - 1 != self._turned:
            return result
        return -result if isinstance(result, float) else type(result)(not result)


class ExportRecorder(Decider):
    def __init__(self, declared: torch.dtype, trace: Trace) -> None:
        super().__init__(declared)
        self.reaches: list[list[Reach]] = []
        """For each call of the trace, the innermost first."""
        self._trace = trace
        self._names = Names()
        # By storage: what keeps its address from being used again, and the name of each view since the last write.
        self._views: dict[int, tuple[StorageWeakRef, dict[Geometry, str]]] = {}
        self._weights: set[str] = set()
        self._products: dict[str, tuple[torch.Tensor, torch.Tensor | None]] = {}

    def _remember(self, tensor: torch.Tensor, name: str, is_written: bool) -> None:
        if is_written or storage_of(tensor) not in self._views:
            self._views[storage_of(tensor)] = StorageWeakRef(tensor.untyped_storage()), {}
        self._views[storage_of(tensor)][1][Geometry.of(tensor)] = name

    def _name_of(self, tensor: torch.Tensor) -> str | None:
        if storage_of(tensor) not in self._views:
            for leaf in self.run.leaves_in(tensor):
                name = self._names.unique(leaf.name)
                self._trace.add("input" if leaf.role == "argument" else "weight", {name: as_real(leaf.lent)})
                self._weights |= set() if leaf.role == "argument" else {name}
                self._remember(leaf.lent, name, False)
        views = self._views.get(storage_of(tensor), (None, {}))[1]
        return views.get(Geometry.of(tensor), next(iter(views.values()), None))

    def _add(
        self, name: str, place: Place, inputs: Sequence[str], results: Sequence[torch.Tensor], **more: Any
    ) -> None:
        names = [name, *(self._names.unique(f"{name}:{i}") for i in range(1, len(results)))]
        description = {"name": name, "place": place.fields(), "inputs": inputs, **more}
        self._trace.add_call(description, {own: as_real(one) for own, one in zip(names, results, strict=True)}, list)
        self.reaches.append(_reaches())
        for own, result in zip(names, results, strict=True):
            self._remember(result, own, more.get("writes", False))

    def _folded(self, place: Place, source: str, given: dict[str, Any]) -> list[str]:
        """The weight and the bias that an exporter makes of a convolution and the norm that follows it."""
        if source not in self._products or given.get("training") or given.get("running_var") is None:
            return []
        weight, bias = self._products.pop(source)
        scale = (given["running_var"].double() + given["eps"]).rsqrt()
        scale = scale if given["weight"] is None else scale * given["weight"]
        shift = ((0 if bias is None else bias) - given["running_mean"]) * scale
        folded = {
            f"{source.rpartition('/')[0]}.weight with {place.module} folded in": weight
            * scale.view(-1, *[1] * (weight.dim() - 1)),
            f"{place.module}.bias with its statistics folded in": shift
            if given["bias"] is None
            else shift + given["bias"],
        }
        folded = {self._names.unique(name): values.detach() for name, values in folded.items()}
        self._trace.add("weight", folded)
        return list(folded)

    def _record(self, call: Call, tensors: list[torch.Tensor], inputs: list[str], returned: Any) -> None:
        operator = call.operator
        results = call.choose_judged(call.results_of(tensors, returned))
        if not results or not all(is_plain(result) for result in results) or isinstance(returned, (bool, float)):
            return
        is_view = operator.function.is_view or operator.name == "_unsafe_view"
        if is_view and inputs and inputs[0] in self._weights:
            return
        place = self.run.places.here(operator.op_type)
        name = self._names.of(place)
        given = operator.defaults | call.arguments_with(tensors)
        if operator.name == "convolution" and not given["transposed"]:
            self._products[name] = given["weight"], given["bias"]
        folded = self._folded(place, inputs[0], given) if "batch_norm" in operator.name and inputs else []
        if folded or "batch_norm" in operator.name:
            results = results[len(call.written) :][:1]
        kind = "move" if is_view else operator.kind
        self._add(name, place, inputs, results, kind=kind, folded=folded, writes=bool(call.written))

    def dispatch(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        tensors: list[torch.Tensor] = []
        call = Call(operator, args, kwargs, tensors)
        # What a write to a part leaves alone is read too.
        read = [tensors[slot.position] for slot in (*call.read, *call.written) if is_plain(tensors[slot.position])]
        inputs = list(dict.fromkeys(name for tensor in read if (name := self._name_of(tensor))))
        returned = super().dispatch(operator, args, kwargs)
        with aside():
            self._record(call, tensors, inputs, returned)
        return returned

    def finish(self) -> None:
        for name, output in self.run.outputs.items():
            source = self._name_of(output) if is_plain(output) else None
            if source is not None:
                self._add(name, Place("aten.alias"), [source], [output], kind="move", is_added=True)
