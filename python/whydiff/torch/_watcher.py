"""Sees every ATen call of a run, and sorts out those that compute nothing."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ._calls import Call, leaves, mapped
from ._operators import Operator, operator_of
from ._places import Place
from ._subject import Run
from ._tensors import Geometry, aside, is_plain, storage_of
from ._trace import first_line

# These give Python a value or a property, or only guard and measure.
_ASKS = {"_local_scalar_dense", "is_same_size", "is_pinned", "_assert_async", "_assert_tensor_metadata"}
_WHOLE_LAYERS = {"_transformer_encoder_layer_fwd", "_native_multi_head_attention"}


class Mode(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled under it, and importing Dynamo takes seconds."""
        return False

    @contextmanager
    def __call__(self, run: Run) -> Iterator[None]:
        self.run = run
        with ExitStack() as stack:
            if "torch._dynamo" in sys.modules:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            with self:
                yield
        self.finish()
        # It holds the model's copies.
        del self.run

    def finish(self) -> None:
        """`run` has its outputs now."""

    def dispatch(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def dispatch_nested(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """For an operator that runs a function of the user's, such as `torch.cond`."""
        return function(*args, **kwargs)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # A subclass goes first, and its own calls come here.
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented
        if not isinstance(func, torch._ops.OpOverload):
            return self.dispatch_nested(func, args, kwargs or {})
        if func.namespace in ("profiler", "prim"):
            return func(*args, **kwargs or {})
        operator = operator_of(func)
        if operator.is_composite:
            # Inference mode skips autograd, which would have taken it apart.
            with self:
                return func.decompose(*args, **kwargs or {})
        if operator.name in _WHOLE_LAYERS and self.run.autocasts_on_cpu and is_plain(args[0]):
            # Autocast acts on the calls that such a kernel makes.
            keys = torch._C.DispatchKey
            with self, torch._C._SetExcludeDispatchKeyGuard(keys.AutocastCPU, False):
                return func._op_dk(keys.CPU, *args, **kwargs or {})
        if operator.name == "_euclidean_dist" and is_plain(args[0]):
            # It expands the square, and only the calls of that formula show the digits that it may lose.
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs or {})
        return self.dispatch(operator, args, kwargs or {})


def _is_right_view(call: Call, tensors: Sequence[torch.Tensor], results: Sequence[torch.Tensor]) -> bool:
    source = tensors[0]
    if not all(is_plain(one) and storage_of(one) == storage_of(source) for one in results):
        return False
    if not call.operator.is_builtin or call.operator.name in ("detach", "alias", "lift_fresh") or len(tensors) > 1:
        return True
    size = source.untyped_storage().nbytes() // source.element_size()
    shell = Geometry.of(source).view(torch.empty(size, dtype=source.dtype, device="meta"))
    args, kwargs = call.split(call.arguments_with([shell]))
    due = leaves(call.operator.function(*args, **kwargs))

    def outline(tensor: torch.Tensor) -> object:
        steps = [stride for stride, extent in zip(tensor.stride(), tensor.shape, strict=True) if extent > 1]
        return tensor.shape, tensor.numel() and (steps, tensor.storage_offset())

    return [outline(one) for one in due] == [outline(one) for one in results]


class Watcher(Mode):
    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        """Of the calls so far. The same model makes the same calls under any watcher."""
        self.views = 0
        self.draws = False
        self.chooses = False
        """Whether a call chose one of many right answers."""
        self.unchecked: list[tuple[Place, str]] = []
        self.raised_at = Place()

    def before(self, call: Call, tensors: Sequence[torch.Tensor]) -> Any:
        """Of a call that writes to its arguments, before it does. Of any other, just ahead of `after`."""

    def after(self, call: Call, noted: Any, results: Sequence[torch.Tensor]) -> None:
        """`noted` is what `before` gave."""

    def place(self, call: Call) -> Place:
        return self.run.places.here(call.operator.op_type)

    def leave_unchecked(self, call: Call, error: Exception) -> None:
        self.unchecked.append((self.place(call), first_line(error)))

    def dispatch_nested(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        self.unchecked.append((self.run.places.here(function.name()), "it runs a function whose calls cannot be seen"))
        return function(*args, **kwargs)

    def _invoke(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        try:
            return operator.function(*args, **kwargs)
        except Exception:
            self.raised_at = self.run.places.here(operator.op_type)
            raise

    def dispatch(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        self.count += 1
        self.run.places.note_forward()
        if operator.only_reshapes_in_place or operator.name in _ASKS:
            self.views += 1
            return self._invoke(operator, args, kwargs)
        tensors: list[torch.Tensor] = []
        with aside():
            call = Call(operator, args, kwargs, tensors)
            is_replayable = all(is_plain(tensor) for tensor in tensors)
            for slot in call.written if is_replayable else ():
                self.run.before_writing(tensors[slot.position])
            noted = self.before(call, tensors) if call.written and is_replayable else None
        returned = self._invoke(operator, args, kwargs)
        self.draws = self.draws or call.draws
        self.chooses = self.chooses or call.has_many_answers
        with aside():
            if operator.only_allocates:
                # Garbage would differ from run to run, and could hide behind its own NaN.
                mapped(returned, torch.Tensor, torch.Tensor.zero_)
            results = call.choose_judged(call.results_of(tensors, returned))
            if not is_replayable or not all(is_plain(result) for result in results):
                self.leave_unchecked(call, ValueError("one of its tensors is sparse, nested or quantized"))
            elif not results or (tensors and not call.written and _is_right_view(call, tensors, results)):
                self.views += 1
            else:
                self.after(call, noted if call.written else self.before(call, tensors), results)
        return returned
