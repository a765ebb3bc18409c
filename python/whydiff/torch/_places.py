"""Finds the module and the line of the user's code that a call is made from."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from types import FrameType
from typing import Any

import torch

_FRAMEWORKS = tuple(os.path.dirname(path) + os.sep for path in (torch.__file__, __file__))
_LAYERS = os.path.join(os.path.dirname(torch.__file__), "nn", "modules") + os.sep
# A mode or a subclass passes calls on, and makes none of its own.
_RELAYS = {"__torch_dispatch__", "__torch_function__"}


@dataclass(frozen=True)
class Place:
    op_type: str = ""
    module: str = ""
    source: str = ""
    is_backward: bool = False

    def fields(self) -> dict[str, Any]:
        return asdict(self)


def enter_model(model: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Frames outside this one are not the model's."""
    return model(*args, **kwargs)


@cache
def is_users(path: str) -> bool:
    return not path.startswith(_FRAMEWORKS) and not path.endswith(os.sep + "contextlib.py")


def model_frames() -> Iterator[FrameType]:
    """The innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not enter_model.__code__:
        if frame.f_code.co_name not in _RELAYS:
            yield frame
        frame = frame.f_back


class Places:
    def __init__(self, modules: Mapping[str, torch.nn.Module], follows_gradients: bool) -> None:
        self._names = {id(module): name for name, module in reversed(list(modules.items()))}
        self._forward: dict[int, Place] | None = {} if follows_gradients else None

    def _on_stack(self, op_type: str) -> Place:
        module = source = layer = None
        for frame in model_frames():
            code = frame.f_code
            if source is None and is_users(code.co_filename):
                source = f"{code.co_filename}:{frame.f_lineno}"
            if layer is None and code.co_filename.startswith(_LAYERS):
                layer = f"{code.co_filename}:{frame.f_lineno}"
            if module is None and code.co_varnames[:1] == ("self",):
                module = self._names.get(id(frame.f_locals.get("self")))
            if source is not None and module is not None:
                break
        # A model may be made of PyTorch's own layers alone.
        return Place(op_type, module or "", source or layer or "")

    def note_forward(self) -> None:
        """Autograd makes its node just before the call, and numbers the nodes in order."""
        if self._forward is None or torch._C._current_autograd_node() is not None:
            return
        number = torch.autograd._get_sequence_nr() - 1
        if number not in self._forward:
            self._forward[number] = self._on_stack("")

    def here(self, op_type: str) -> Place:
        node = torch._C._current_autograd_node()
        if node is None or self._forward is None:
            return self._on_stack(op_type)
        return replace(self._forward.get(node._sequence_nr(), Place()), op_type=op_type, is_backward=True)
