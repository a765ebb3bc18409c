"""Cuts Dynamo's graphs down to the fewest nodes that a backend still gets wrong."""

import operator
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ._places import Place, is_users
from ._specimen import Specimen, copies_of
from ._subject import Subject, Target

_FRAME = re.compile(r'File "(.+)", line (\d+)')


def _sets_a_mode(node: Node) -> bool:
    """Such as the nodes that enter and leave autocast. They are in every subgraph."""
    name = getattr(node.target, "__name__", "")
    return node.op == "call_function" and name.startswith(("_enter_", "_exit_", "_set_grad_enabled"))


def _detached(tensors: Sequence[torch.Tensor], keeps_gradients: bool) -> list[torch.Tensor]:
    copies = copies_of(tensors)
    return [
        copy.requires_grad_(keeps_gradients and own.requires_grad) for copy, own in zip(copies, tensors, strict=True)
    ]


class CapturedGraph:
    def __init__(self, subject: Subject, module: GraphModule, inputs: Sequence[Any]) -> None:
        self._subject = subject
        self._module = module
        self._target = Target(autocast=subject.target.autocast, backward=subject.target.backward)
        self._inputs = self._copied(inputs)
        nodes = [node for node in module.graph.nodes if node.op.startswith("call_") and not _sets_a_mode(node)]
        # What unpacks a call's results goes wherever the call goes.
        self._parts = [node for node in nodes if node.target is operator.getitem and self._is_tuple(node.args[0])]
        self.calls = [node for node in nodes if node not in self._parts]

    @staticmethod
    def _is_tuple(node: Any) -> bool:
        return isinstance(node, Node) and isinstance(node.meta.get("example_value"), (tuple, list))

    def _copied(self, values: Sequence[Any]) -> list[Any]:
        tensors = iter(_detached([one for one in values if isinstance(one, torch.Tensor)], self._target.backward))
        return [next(tensors) if isinstance(one, torch.Tensor) else one for one in values]

    def _values_read_by(self, nodes: set[Node]) -> dict[Node, Any]:
        """What they read from the rest of the graph, as it is when it is first read in eager mode."""
        values: dict[Node, Any] = {}
        copied = self._copied

        class Reader(torch.fx.Interpreter):
            def run_node(self, node: Node) -> Any:
                new = [one for one in node.all_input_nodes if node in nodes and one not in nodes and one not in values]
                values.update(zip(new, copied([self.env[one] for one in new]), strict=True))
                return super().run_node(node)

        autocast = self._target.autocast
        with torch.autocast(self._subject.device.type, autocast, enabled=autocast is not None):
            # Leaves may not be written to, though what they stand for was.
            inputs = [
                one.clone() if getattr(one, "requires_grad", False) else one for one in self._copied(self._inputs)
            ]
            Reader(self._module).run(*inputs)
        return values

    def specimen(self, calls: Sequence[Node], backend: Any) -> Specimen:
        chosen = set(calls)
        for node in self._module.graph.nodes:
            if _sets_a_mode(node) or (node in self._parts and node.args[0] in chosen):
                chosen.add(node)
        chosen |= {one for node in chosen for one in node.all_input_nodes if one.op == "get_attr"}
        graph = torch.fx.Graph()
        known: dict[Node, Any] = self._values_read_by(chosen)
        inputs = {node: value for node, value in known.items() if isinstance(value, torch.Tensor)}
        for number, node in enumerate(inputs):
            known[node] = graph.placeholder(f"x{number}")
            known[node].meta = dict(node.meta)
        results = []
        for node in self._module.graph.nodes:
            if node not in chosen:
                continue
            known[node] = graph.node_copy(node, known.__getitem__)
            leaves = not node.users or any(user not in chosen for user in node.users)
            if leaves and isinstance(node.meta.get("example_value"), torch.Tensor):
                results.append(known[node])
        graph.output(tuple(results))
        has_gradients = any(tensor.requires_grad for tensor in inputs.values())
        target = replace(self._target, backward=self._target.backward and has_gradients)
        places = [self._place_of(node) for node in calls]
        return Specimen(GraphModule(self._module, graph), list(inputs.values()), target, places, backend)

    def _place_of(self, node: Node) -> Place:
        name = str(getattr(node.target, "__name__", node.target))
        aten = next((one for one in (name, name.removeprefix("i") + "_") if hasattr(torch.ops.aten, one)), None)
        frames = _FRAME.findall(node.meta.get("stack_trace") or "")
        path, line = next((frame for frame in reversed(frames) if is_users(frame[0])), (frames or [("", "")])[-1])
        stack = [path for path, _kind in node.meta.get("nn_module_stack", {}).values()]
        module = self._module_at(stack[-1]) if stack else self._module_with_line(path, int(line or 0))
        return Place(f"aten.{aten}" if aten else name, module, path and f"{path}:{line}")

    def _module_with_line(self, path: str, line: int) -> str:
        """After a graph break, a submodule's `forward` may be the frame that is compiled."""
        codes = {name: getattr(type(one).forward, "__code__", None) for name, one in self._subject.modules.items()}
        found = [
            name
            for name, code in codes.items()
            if code and code.co_filename == path and any(number == line for *_span, number in code.co_lines())
        ]
        return found[0] if len(found) == 1 else ""

    def _module_at(self, expression: str) -> str:
        """Dynamo names a module by an expression, such as L['self']._modules['blocks'][0], in some frame."""
        words = [word for word in re.findall(r"\w+", expression)[2:] if word not in ("_modules", "_orig_mod")]
        modules = self._subject.modules
        for start in range(len(words)):
            name = ".".join(words[start:])
            # After a graph break, the frame may be a submodule's.
            found = [name] if name in modules else [other for other in modules if other.endswith("." + name)]
            if found:
                return found[0]
        return ""


def smallest(calls: Sequence[Node], is_wrong: Callable[[list[Node]], bool], deadline: float) -> tuple[list[Node], bool]:
    """Drops ever shorter runs of calls, the last first. Also gives whether time ran out."""
    kept = list(calls)
    length = len(kept)
    while length > 1:
        length = -(-min(length, len(kept)) // 2)
        for end in range(len(kept), 0, -length):
            if time.monotonic() > deadline:
                return kept, True
            fewer = kept[: max(end - length, 0)] + kept[end:]
            if fewer and is_wrong(fewer):
                kept = fewer
    return kept, False
