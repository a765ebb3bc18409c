"""Records a run as a graph in which each tensor is written once, for the judge to replay and experiment on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ._budget import describe
from ._calls import Call, Unreplayable
from ._leeway import evaluator_for
from ._memory import Memory, Operand
from ._places import Place
from ._screening import operands_of
from ._subject import Leaf, output_on_host
from ._tensors import is_plain, on_host, real_view
from ._trace import Evaluator, Trace, first_line
from ._watcher import Watcher

# A view of less than this share of its tensor is a tensor of its own, or each reader would replay all of the rest.
_SMALL_VIEW = 1 / 4


class Names:
    """Gives each call a name of its own, such as layer1.conv/convolution."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def unique(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else self.unique(f"{name}#{self._uses[name]}")

    def of(self, place: Place) -> str:
        own = place.op_type.rpartition(".")[2] + ("(backward)" if place.is_backward else "")
        return self.unique(f"{place.module}/{own}" if place.module else own)


def _assembled(operand: Operand, values: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [operand.assemble(values)]


def _on_views(operands: Sequence[Operand], evaluate: Evaluator, values: Sequence[torch.Tensor]) -> Any:
    return evaluate([operand.assemble([value]) for operand, value in zip(operands, values, strict=True)])


def _refuse(reason: str, _values: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    raise Unreplayable(reason)


class Recorder(Watcher):
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.calls: list[tuple[int | None, Place]] = []
        """For each node of the graph, the number of its call if PyTorch made one."""
        self._trace = trace
        self._memory = Memory()
        self._names = Names()
        self._makers: dict[str, Place] = {}

    def _add_node(
        self, name: str, place: Place, inputs: Sequence[str], result: torch.Tensor, evaluate: Evaluator, kind: str
    ) -> None:
        """One that PyTorch did not call."""
        description = {"name": name, "place": place.fields(), "inputs": inputs, "kind": kind, "is_added": True}
        self._trace.add_call(description, {name: result}, evaluate)
        self.calls.append((None, place))
        self._makers[name] = place

    def _add_leaf(self, leaf: Leaf) -> None:
        name = self._names.unique(leaf.name)
        is_weight = leaf.role == "parameter"
        self._trace.add("weight" if is_weight else "input", {name: on_host(real_view(leaf.original))})
        if leaf.lent.dtype != leaf.original.dtype:
            owner = leaf.name.rpartition(".")[0] if leaf.role != "argument" else ""
            cast = self._names.unique(f"{leaf.name} (cast)")
            self._add_node(cast, Place("aten._to_copy", owner), [name], on_host(real_view(leaf.lent)), list, "cast")
            name = cast
        self._memory.put(name, leaf.lent, is_steady=is_weight)

    def _operand(self, tensor: torch.Tensor) -> Operand:
        if not self._memory.knows(tensor):
            for leaf in self.run.leaves_in(tensor):
                self._add_leaf(leaf)
        while (operand := self._memory.read(tensor)) is None:
            name = self._names.unique("given")
            self._trace.add("input", {name: on_host(real_view(tensor))})
            self._memory.put(name, tensor, beneath=True)
        return operand

    def _add_view(self, name: str, operand: Operand, tensor: torch.Tensor) -> None:
        """If it is wrong, the last call that wrote there went outside its own tensor."""
        inputs = [piece.name for piece in operand.pieces]
        place = self._makers.get(inputs[-1], Place("aten.alias"))
        self._add_node(name, place, inputs, tensor, partial(_assembled, operand), "move")

    def _of_one_piece(self, tensor: torch.Tensor) -> Operand:
        operand = self._operand(tensor)
        if len(operand.pieces) == 1 and operand.geometry.size >= _SMALL_VIEW * operand.pieces[0].geometry.size:
            return operand
        name = self._names.unique(f"{operand.pieces[-1].name} (view)")
        self._add_view(name, replace(operand, is_conjugated=False, is_negated=False), on_host(real_view(tensor)))
        if len(operand.pieces) > 1:
            self._memory.put(name, tensor)
        return replace(operand, pieces=(replace(operand.pieces[0], name=name, geometry=operand.geometry),))

    def before(self, call: Call, tensors: Sequence[torch.Tensor]) -> Any:
        for slot in call.written:
            # What it leaves alone must be known too.
            if self._memory.knows(tensors[slot.position]) or self.run.leaves_in(tensors[slot.position]):
                self._operand(tensors[slot.position])
        return [self._of_one_piece(tensors[slot.position]) for slot in call.read], operands_of(call, tensors)

    def after(self, call: Call, noted: Any, results: Sequence[torch.Tensor]) -> None:
        operands, values = noted
        got = [on_host(result) for result in results]
        place = self.place(call)
        name = self._names.of(place)
        try:
            evaluate = evaluator_for(call, values, got)
        except Exception as error:
            evaluate = partial(_refuse, first_line(error))
        names = [name, *(self._names.unique(f"{name}:{i}") for i in range(1, len(got)))]
        description = describe(call, values, got, results[0].device.type)
        description |= {"name": name, "place": place.fields(), "inputs": [one.pieces[0].name for one in operands]}
        self._trace.add_call(description, dict(zip(names, got, strict=True)), partial(_on_views, operands, evaluate))
        self.calls.append((self.count, place))
        for own, result in zip(names, results, strict=True):
            self._makers[own] = place
            self._memory.put(own, result)

    def finish(self) -> None:
        for name, output in self.run.outputs.items():
            if is_plain(output):
                self._add_view(name, self._operand(output), on_host(output))
            else:
                self._trace.add("input", {name: output_on_host(output)})
