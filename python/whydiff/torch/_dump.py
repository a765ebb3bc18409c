"""Records a PyTorch module's activations as a dump."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from .._arguments import StrPath, as_array
from .._core import DumpWriter, Role
from .._error import Error
from ._tensors import dense, members


def _submodules(module: torch.nn.Module) -> Iterator[tuple[str, torch.nn.Module]]:
    """Under the names that they have with no wrapper for compiling or for several devices."""
    is_parallel = isinstance(module, (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel))
    if is_parallel or hasattr(module, "_orig_mod"):
        yield from _submodules(module.module if is_parallel else module._orig_mod)
        return
    for name, submodule in module.named_modules():
        # A Sequential only passes on its last member's output, and a wrapper that of its module.
        if name and type(submodule) is not torch.nn.Sequential and not hasattr(submodule, "_orig_mod"):
            yield f"{name} (module)" if name in ("input", "output") else name.replace("._orig_mod", ""), submodule


class _Recorder:
    def __init__(self, folder: StrPath) -> None:
        self.writer = DumpWriter(folder)
        self.uses: Counter[str] = Counter()
        self.has_output = False

    def save(self, name: str, value: object, role: Role) -> None:
        if (parts := members(value)) is not None:
            for key, member in parts:
                self.save(f"{name}.{key}", member, role)
        elif isinstance(value, torch.Tensor) or (role == "output" and isinstance(value, (int, float))):
            self.uses[name] += 1
            unique = name if self.uses[name] == 1 else f"{name} (call {self.uses[name]})"
            self.writer.add(as_array(unique, dense(value) if isinstance(value, torch.Tensor) else value), role)
            self.has_output = self.has_output or role == "output"
        elif role == "output" and not isinstance(value, str | None):
            warnings.warn(f"{name} is a {type(value).__name__}, and is left out of the dump.", stacklevel=1)

    def after_forward(self, name: str, _module: torch.nn.Module, _inputs: object, output: object) -> None:
        # At once, since a later operator may change it in place.
        self.save(name, output, "intermediate")


def record(module: torch.nn.Module, folder: StrPath, /, *args: Any, **kwargs: Any) -> Any:
    """Returns `module(*args, **kwargs)`, and saves its inputs, each submodule's output and its own in a new folder.

    Tensors are named as `named_modules` names their modules, and are in execution order. If the module raises, the
    folder keeps what came before.
    """
    recorder = _Recorder(folder)
    with ExitStack() as undo:
        undo.callback(recorder.writer.commit, f"PyTorch {torch.__version__}")
        for name, submodule in _submodules(module):
            undo.callback(submodule.register_forward_hook(partial(recorder.after_forward, name)).remove)
        recorder.save("input", args[0] if len(args) == 1 else args, "input")
        for name, value in kwargs.items():
            recorder.save(name, value, "input")
        output = module(*args, **kwargs)
        recorder.save("output", output, "output")
    if not recorder.has_output:
        raise Error(
            f"the module's result, a {type(output).__name__}, holds no tensor, so the dump has no output. "
            "Wrap the module in one that returns its tensors."
        )
    return output
