"""Lends a model other tensors for one run, and puts back whatever the run changes."""

import random
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any, Literal

import torch

Role = Literal["parameter", "buffer", "attribute", "argument"]
Lend = Callable[[torch.Tensor, str, Role], torch.Tensor]

_ATOMS = (str, bytes, int, float, type(None), type, ModuleType, torch.dtype, torch.device)
_OF_EVERY_MODULE = frozenset(vars(torch.nn.Module()))
# Caches and batches hold their tensors this near. Further on lies the rest of the program.
_DEEPEST_OBJECT = 3


def _is_standard(kind: type) -> bool:
    package = kind.__module__.partition(".")[0]
    return package in sys.stdlib_module_names and package != "__main__"


def has_own_fields(value: object) -> bool:
    return hasattr(value, "__dict__") and (not _is_standard(type(value)) or isinstance(value, SimpleNamespace))


def _slots_of(value: object) -> list[str]:
    kinds = [kind for kind in type(value).__mro__ if not _is_standard(kind) and "__slots__" in vars(kind)]
    names = [name for kind in kinds for name, member in vars(kind).items() if isinstance(member, MemberDescriptorType)]
    return [name for name in names if hasattr(value, name)]


def _restore_items(items: deque[Any] | set[Any], before: list[Any]) -> None:
    items.clear()
    items.extend(before) if isinstance(items, deque) else items.update(before)


def _join(name: str, key: object) -> str:
    return name if key == "_orig_mod" else f"{name}.{key}" if name else str(key)


def _restore_entries(entries: dict[Any, Any], before: dict[Any, Any]) -> None:
    if len(entries) == len(before) and all(entries.get(key, entries) is value for key, value in before.items()):
        return
    # A subclass may forbid deleting, as a model's output does.
    for key in [key for key in entries if key not in before]:
        with suppress(Exception):
            del entries[key]
    for key, value in before.items():
        entries[key] = value


class Loan:
    """Replaces the tensors in whatever holds them, and never their memory. `undo` puts all entries back."""

    def __init__(self, lend: Lend, undo: ExitStack) -> None:
        self.modules: dict[str, torch.nn.Module] = {}
        self._lend = lend
        self._undo = undo
        self._seen: set[int] = set()

    def visit(self, value: Any, name: str, role: Role, depth: int = 0) -> Any:
        """Gives what should stand in its place."""
        if isinstance(value, _ATOMS):
            return value
        if isinstance(value, torch.Tensor):
            return self._lend(value, name, "parameter" if isinstance(value, torch.nn.Parameter) else role)
        if isinstance(value, tuple):
            items = [self.visit(item, _join(name, i), role, depth) for i, item in enumerate(value)]
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
        if isinstance(value, partial):
            given = self.visit((value.func, value.args, dict(value.keywords)), name, role, depth)
            return partial(given[0], *given[1], **given[2])
        if id(value) not in self._seen:
            self._seen.add(id(value))
            # Kept alive, so that its number is not given to another.
            self._undo.callback(id, value)
            self._visit_inside(value, name, role, depth)
        return value

    def _visit_inside(self, value: Any, name: str, role: Role, depth: int) -> None:
        if isinstance(value, torch.nn.Module):
            self._visit_module(value, name)
        elif isinstance(value, dict):
            self._visit_entries(value, name, role, depth)
        elif isinstance(value, list):
            self._undo.callback(value.__setitem__, slice(None), list(value))
            value[:] = [self.visit(item, _join(name, i), role, depth) for i, item in enumerate(value)]
        elif isinstance(value, torch.Generator):
            self._undo.callback(value.set_state, value.get_state())
        elif isinstance(value, (deque, set)):
            self._undo.callback(_restore_items, value, list(value))
            if isinstance(value, deque):
                _restore_items(value, [self.visit(item, _join(name, i), role, depth) for i, item in enumerate(value)])
        elif type(value) is random.Random:
            self._undo.callback(value.setstate, value.getstate())
        elif type(value).__module__.startswith("numpy.random") and hasattr(value, "bit_generator"):
            self._undo.callback(setattr, value.bit_generator, "state", value.bit_generator.state)
        elif type(value).__module__.startswith("numpy.random") and hasattr(value, "get_state"):
            self._undo.callback(value.set_state, value.get_state())
        elif isinstance(value, MethodType):
            self.visit(value.__self__, name, role, depth)
        elif depth < _DEEPEST_OBJECT and isinstance(value, FunctionType):
            self._visit_function(value, role, depth + 1)
        elif depth < _DEEPEST_OBJECT:
            self._visit_fields(value, name, role, depth + 1)

    def _visit_fields(self, value: Any, name: str, role: Role, depth: int) -> None:
        if has_own_fields(value):
            self._visit_entries(vars(value), name, role, depth)
        for slot in _slots_of(value):
            # A frozen dataclass refuses `setattr`.
            self._undo.callback(object.__setattr__, value, slot, getattr(value, slot))
            object.__setattr__(value, slot, self.visit(getattr(value, slot), _join(name, slot), role, depth))

    def _visit_entries(
        self, entries: dict[Any, Any], name: str, role: Role, depth: int, skipped: frozenset[str] = frozenset()
    ) -> None:
        before = dict(entries)
        self._undo.callback(_restore_entries, entries, before)
        for key, value in before.items():
            if key not in skipped and (new := self.visit(value, _join(name, key), role, depth)) is not value:
                entries[key] = new

    def _visit_module(self, module: torch.nn.Module, name: str) -> None:
        self.modules[name] = module
        groups: list[tuple[Any, Role]] = [(module._parameters, "parameter"), (module._buffers, "buffer")]
        for entries, role in groups:
            if isinstance(entries, dict):
                self._visit_entries(entries, name, role, 0)
                continue
            # TorchScript keeps them in C++.
            for key, tensor in list(entries.items()):
                self._undo.callback(entries.__setitem__, key, tensor)
                entries[key] = self.visit(tensor, _join(name, key), role)
        for key, child in module._modules.items():
            self.visit(child, _join(name, key), "attribute")
        self._visit_entries(vars(module), name, "attribute", 1, _OF_EVERY_MODULE)

    def _visit_function(self, function: FunctionType, role: Role, depth: int) -> None:
        """What it closes over, and the global variables that it names."""
        if function.__module__ and function.__module__.partition(".")[0] == "torch":
            return
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            # A variable that is not bound yet has no contents.
            with suppress(ValueError):
                self._undo.callback(setattr, cell, "cell_contents", cell.cell_contents)
                cell.cell_contents = self.visit(cell.cell_contents, name, role, depth)
        variables = function.__globals__
        for name in [name for name in function.__code__.co_names if name in variables]:
            self._undo.callback(variables.__setitem__, name, variables[name])
            variables[name] = self.visit(variables[name], name, role, depth)
        if function.__defaults__:
            self._undo.callback(setattr, function, "__defaults__", function.__defaults__)
            function.__defaults__ = self.visit(function.__defaults__, function.__name__, role, depth)


@contextmanager
def same_random_state(device: torch.device) -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        if numpy := sys.modules.get("numpy"):
            undo.callback(numpy.random.set_state, numpy.random.get_state())
        library = getattr(torch, device.type, None)
        if device.type != "cpu" and library is not None and hasattr(library, "get_rng_state"):
            undo.callback(library.set_rng_state, library.get_rng_state(device), device)
        yield
