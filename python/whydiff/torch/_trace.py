"""Hands calls and tensors to the judge. `pytorch_session.cpp` has the other end."""

import ctypes
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any, Literal

import torch

from .. import _core
from .._arguments import Options
from .._library import ArrayView, Call, array_view
from .._report import Report
from .._views import View
from ._tensors import TYPE_NAMES, aside

Role = Literal["weight", "input", "result", "output", "gradient", "expected", "rounded"]
Tensors = Mapping[str, torch.Tensor]
Evaluator = Callable[[Sequence[torch.Tensor]], Sequence[torch.Tensor]]

GRADIENT = "gradient of "

_TYPES = {name.encode(): dtype for dtype, name in TYPE_NAMES.items()}
_Deliver = CFUNCTYPE(None, c_void_p, POINTER(ArrayView), c_size_t, c_char_p)
_Evaluate = CFUNCTYPE(None, c_size_t, POINTER(ArrayView), c_size_t, _Deliver, c_void_p)


@dataclass(frozen=True)
class Setting:
    """What every trace of one diagnosis shares."""

    options: Options
    model: str
    label: str = ""
    device: str = "cpu"
    narrowest: torch.dtype = torch.float32


def first_line(error: BaseException) -> str:
    # Dynamo wraps a backend's exception.
    error = getattr(error, "inner_exception", error)
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)[:300]


def _view(tensor: torch.Tensor) -> View:
    return View(TYPE_NAMES[tensor.dtype], list(tensor.shape), list(tensor.stride()), tensor.data_ptr(), tensor)


def _tensor(view: ArrayView) -> torch.Tensor:
    """It lasts as long as the question does, and must not be written to."""
    if view.dtype is None:
        raise ValueError("it needs all of its inputs")
    dtype, shape = _TYPES[view.dtype], view.shape[: view.rank]
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.frombuffer((ctypes.c_char * size).from_address(view.data), dtype=dtype).view(shape)


def _callback(evaluators: list[Evaluator], interrupts: list[BaseException]) -> Any:
    def answer(position: int, inputs: Any, count: int, deliver: Any, reply: int) -> None:
        try:
            with aside():
                results = evaluators[position]([_tensor(inputs[i]) for i in range(count)])
                views = [array_view("", "", None, TYPE_NAMES[result.dtype], _view(result)) for result in results]
            deliver(reply, (ArrayView * len(views))(*views), len(views), None)
        except Exception as error:
            deliver(reply, None, 0, first_line(error).encode(errors="replace"))
        except BaseException as interrupt:
            # It cannot pass through the library.
            interrupts.append(interrupt)

    return _Evaluate(answer)


class Trace:
    """The calls and tensors of one run, and the report that is drafted from them. Tensors are real, and on the CPU."""

    def __init__(self, setting: Setting) -> None:
        self._evaluators: list[Evaluator] = []
        self._interrupts: list[BaseException] = []
        self._thread = ThreadPoolExecutor(1, "whydiff")
        self._callback = _callback(self._evaluators, self._interrupts)
        call = Call("open_trace")
        _core.add_options(call, setting.options)
        texts = {"model": setting.model, "label": setting.label, "device": setting.device}
        texts |= {"narrowest": TYPE_NAMES[setting.narrowest], "version": str(torch.__version__)}
        texts |= {"library": os.path.dirname(torch.__file__)}
        for key, text in texts.items():
            call.add(key, os.fsencode(text))
        call.add("evaluator", b"%d" % (ctypes.cast(self._callback, c_void_p).value or 0))
        self._outcome = call.make()

    def _call(self, verb: str, request: object, tensors: Iterable[tuple[str, str, torch.Tensor]]) -> Call:
        call = Call(verb, self._outcome)
        call.add("request", json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        for role, name, tensor in tensors:
            call.add_array(role, "", name, TYPE_NAMES[tensor.dtype], _view(tensor))
        return call

    def ask(self, verb: str, request: object = None, tensors: Tensors | None = None, /, **files: bytes) -> Any:
        call = self._call(verb, request, (("", name, tensor) for name, tensor in (tensors or {}).items()))
        for key, content in files.items():
            call.add(key, content)
        outcome = call.make()
        if self._interrupts:
            raise self._interrupts.pop()
        return json.loads(outcome.text())

    def search(self, verb: str, request: object = None) -> Any:
        """For a question that may take long."""
        call = self._call(verb, request, ())
        _core.add_host(call)
        return json.loads(call.make_interruptibly(self._thread).text())

    def add(self, role: Role, tensors: Tensors) -> None:
        self._call("add", None, ((role, name, tensor) for name, tensor in tensors.items())).make()

    def add_outputs(self, outputs: Tensors) -> None:
        for name, tensor in outputs.items():
            self.add("gradient" if name.startswith(GRADIENT) else "output", {name: tensor})

    def add_call(self, description: dict[str, Any], results: Tensors, evaluator: Evaluator) -> None:
        self._evaluators.append(evaluator)
        described = description | {"outputs": list(results)}
        self._call("add", described, (("result", name, tensor) for name, tensor in results.items())).make()

    def finish(self) -> Report:
        return Report(_core.Report(Call("finish", self._outcome)))
