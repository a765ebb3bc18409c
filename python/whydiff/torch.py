"""Records a PyTorch module's activations as a dump. Only this module needs PyTorch."""

import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from ._arguments import StrPath, as_array
from ._core import DumpWriter, Role

__all__ = ["record"]


class _Recorder:
    def __init__(self, folder: StrPath) -> None:
        self.writer = DumpWriter(folder)
        self.uses: Counter[str] = Counter()

    def save(self, name: str, value: object, role: Role) -> None:
        if isinstance(value, (tuple, list, Mapping)):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                self.save(f"{name}.{key}", item, role)
        elif isinstance(value, torch.Tensor):
            if value.is_complex() or value.is_nested or value.layout != torch.strided:
                warnings.warn(f"{name} is complex, nested or sparse, and is left out of the dump.", stacklevel=1)
                return
            self.uses[name] += 1
            unique = name if self.uses[name] == 1 else f"{name} (call {self.uses[name]})"
            self.writer.add(as_array(unique, value.dequantize() if value.is_quantized else value), role)

    def after_forward(self, name: str, _module: torch.nn.Module, _inputs: object, output: object) -> None:
        # At once, since a later operator may change it in place.
        self.save(name, output, Role.intermediate)


def record(module: torch.nn.Module, folder: StrPath, /, *args: Any, **kwargs: Any) -> Any:
    """Returns `module(*args, **kwargs)`, and saves its inputs, each submodule's output and its own in a new folder.

    Tensors are named as `named_modules` names their modules, and are in execution order. If the module raises, the
    folder keeps what came before.
    """
    recorder = _Recorder(folder)
    with ExitStack() as undo:
        undo.callback(recorder.writer.commit, f"PyTorch {torch.__version__}")
        for name, submodule in module.named_modules():
            # A Sequential only passes on its last member's output.
            if name and type(submodule) is not torch.nn.Sequential:
                undo.callback(submodule.register_forward_hook(partial(recorder.after_forward, name)).remove)
        recorder.save("input", args[0] if len(args) == 1 else args, Role.input)
        for name, value in kwargs.items():
            recorder.save(name, value, Role.input)
        output = module(*args, **kwargs)
        recorder.save("output", output, Role.output)
    return output
