"""One ATen call: its arguments apart from its tensors, its results, and the same call in float64 on the CPU."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._operators import Operator
from ._products import product, takes_narrow
from ._stand_ins import is_table, stand_in_for
from ._tensors import TYPE_NAMES, as_real, wide_type

_WIDENED = {torch.float16, torch.bfloat16, torch.float32, torch.complex32, torch.complex64}
# Each of their results has many right answers, such as either sign of an eigenvector.
_NOT_UNIQUE = re.compile(r"_?linalg_(svd|eigh?|qr|lu\w*|ldl\w*)|geqrf")


class Unreplayable(Exception):
    pass


@dataclass(frozen=True)
class Slot:
    """The place of a tensor among the arguments."""

    position: int
    parameter: str
    shape: tuple[int, ...]
    dtype: torch.dtype


def mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    return [mapped(item, kind, change) for item in value] if isinstance(value, (list, tuple)) else value


def leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, (list, tuple)) else [value]


def wide_setting(operator: Operator, parameter: str, value: Any, declared: torch.dtype) -> Any:
    """An argument that is no tensor, as the call in float64 takes it."""
    if isinstance(value, torch.dtype):
        return wide_type(value) if value in _WIDENED else value
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if isinstance(value, float) and operator.is_exact and parameter in operator.scalars:
        # x == 0.1 compares with the 0.1 of x's type.
        held = torch.tensor(value, dtype=torch.float64, device="cpu").to(declared).item()
        return held if math.isfinite(held) else value
    return {"half_to_float": False, "pin_memory": None, "generator": None}.get(parameter, value)


def require_wide(operator: Operator, results: Sequence[Any]) -> None:
    """Another library's operator may cast its inputs back, and would then be held against itself."""
    if not operator.is_builtin and any(getattr(result, "dtype", None) in _WIDENED for result in results):
        raise Unreplayable(f"{operator.op_type} does not compute in float64")


class Call:
    """It keeps no tensor."""

    def __init__(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any], tensors: list[torch.Tensor]):
        """Appends the tensors among the arguments to `tensors`, in the order of `slots`."""
        self.operator = operator
        self.slots: list[Slot] = []
        self._positional = len(args)

        def slot(parameter: str, tensor: torch.Tensor) -> Slot:
            shape = () if tensor.is_nested else tuple(tensor.shape)
            self.slots.append(Slot(len(tensors), parameter, shape, tensor.dtype))
            tensors.append(tensor)
            return self.slots[-1]

        self.arguments = {
            name: mapped(value, torch.Tensor, lambda tensor, name=name: slot(name, tensor))  # type: ignore[misc]
            for name, value in (*zip(operator.parameters, args, strict=False), *kwargs.items())
        }
        written = operator.written
        # Their schemas do not admit it.
        if "batch_norm" in operator.name and self.get("training") and "no_training" not in operator.name:
            written |= {"running_mean", "running_var"}
        self.written = [slot for slot in self.slots if slot.parameter in written]
        self.read = [slot for slot in self.slots if slot.parameter not in operator.unread]
        self.judged: list[int] = []
        """The positions among `results_of` that are held against float64."""
        self.result_types: list[torch.dtype] = []

    def get(self, parameter: str) -> Any:
        return self.arguments.get(parameter, self.operator.defaults.get(parameter))

    @property
    def draws(self) -> bool:
        is_off = any(self.get(name) in (0, False) for name in ("dropout_p", "dropout", "train", "training"))
        return self.operator.is_seeded and not is_off

    @property
    def has_many_answers(self) -> bool:
        return bool(_NOT_UNIQUE.fullmatch(self.operator.name))

    def split(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        names = list(arguments)
        return [arguments[n] for n in names[: self._positional]], {n: arguments[n] for n in names[self._positional :]}

    def arguments_with(self, tensors: Sequence[Any]) -> dict[str, Any]:
        return {
            name: mapped(value, Slot, lambda slot: tensors[slot.position]) for name, value in self.arguments.items()
        }

    def results_of(self, tensors: Sequence[torch.Tensor], returned: Any) -> list[torch.Tensor | None]:
        """What it wrote, and then what else it returned."""
        written: list[torch.Tensor | None] = [tensors[slot.position] for slot in self.written]
        others = [one for one in leaves(returned) if not any(one is tensor for tensor in written)]
        if isinstance(returned, (bool, float)):
            others = [torch.tensor(returned, dtype=torch.bool if isinstance(returned, bool) else torch.float64)]
        return written + [one if isinstance(one, torch.Tensor) else None for one in others]

    def choose_judged(self, results: Sequence[torch.Tensor | None]) -> list[torch.Tensor]:
        count = self.operator.kept_results
        # In evaluation, only some devices give a norm's statistics.
        if re.search(r"batch_norm(?!.*backward)", self.operator.name):
            count = 3 if self.written else 1
        last = len(results) if count is None else len(self.written) + count
        mask = self.get("output_mask") or [True] * last
        kept = {i: one for i, one in enumerate(results[:last]) if one is not None and (self.written or mask[i])}
        self.judged, self.result_types = list(kept), [one.dtype for one in kept.values()]
        return list(kept.values())

    def _wide_operands(self, operands: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        operator = self.operator
        floats = {operand.dtype for operand in operands if operand.is_floating_point()}
        makes_floats = not floats and operator.kind in ("arithmetic", "function") and self._makes_floats
        given = dict(zip(self.read, operands, strict=True))
        tensors = []
        for slot in self.slots:
            if slot not in given:
                shape = (0,) if slot.parameter in operator.outs else slot.shape
                dtype = wide_setting(operator, slot.parameter, slot.dtype, slot.dtype)
                tensors.append(torch.zeros(shape, dtype=dtype, device="cpu"))
                continue
            tensor = given[slot]
            # Backward kernels trust their shapes, and would write out of bounds.
            if tensor.shape[: tensor.dim() - slot.dtype.is_complex] != slot.shape:
                raise Unreplayable("its inputs have other shapes in float64")
            if takes_narrow(operator.function, slot.parameter, tensor) or is_table(operator.name, slot.parameter):
                tensors.append(tensor)
                continue
            dtype = torch.float64 if makes_floats else wide_type(tensor.dtype)
            # Kernels go wrong on other layouts, but turning a weight costs more than multiplying by it.
            is_turned = slot.parameter in operator.factors and tensor.dim() == 2 and tensor.t().is_contiguous()
            layout = torch.preserve_format if is_turned and not slot.dtype.is_complex else torch.contiguous_format
            tensor = tensor.to(dtype, copy=slot in self.written, memory_format=layout)
            tensor = tensor if is_turned else tensor.contiguous()
            tensors.append(torch.view_as_complex(tensor.contiguous().clone()) if slot.dtype.is_complex else tensor)
        return tensors

    @property
    def _makes_floats(self) -> bool:
        return any(dtype.is_floating_point for dtype in self.result_types)

    def _invoke(self, arguments: dict[str, Any]) -> Any:
        operator = self.operator
        if stand_in := stand_in_for(operator.name):
            return stand_in(operator.defaults | arguments)
        if takes_narrow(operator.function, "mat2", arguments.get("mat2")):
            return product(arguments)
        args, kwargs = self.split(arguments)
        try:
            return operator.function(*args, **kwargs)
        except NotImplementedError:
            from torch._decomp import decomposition_table

            if operator.function not in decomposition_table:
                raise Unreplayable(f"{operator.op_type} has no kernel for float64 on the CPU") from None
            return decomposition_table[operator.function](*args, **kwargs)

    def evaluate(self, operands: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """The judged results for these tensors in the places of `read`, as real numbers."""
        operator = self.operator
        if self.has_many_answers:
            raise Unreplayable("more than one result is right")
        if self.draws and operator.kind == "product":
            raise Unreplayable("it draws random numbers inside")
        floats = [one for one in (*(slot.dtype for slot in self.read), *self.result_types) if one.is_floating_point]
        declared = floats[0] if floats else torch.float32
        tensors = self._wide_operands(operands)
        arguments = self.arguments_with(tensors)
        for name, value in arguments.items():
            arguments[name] = wide_setting(operator, name, value, declared)
        is_by_name = "dtype" not in operator.parameters and not operator.outs
        if not self.read and is_by_name and "dtype" in operator.defaults and self.result_types[0] in _WIDENED:
            arguments["dtype"] = wide_type(self.result_types[0])
        results = self.results_of(tensors, self._invoke(arguments))
        require_wide(operator, results)
        due = [results[position] for position in self.judged]
        if any(one is None or as_real(one).dtype not in TYPE_NAMES for one in due):
            raise Unreplayable("the CPU does not give all of its results")
        return [as_real(one.zero_() if operator.only_allocates else one) for one in due if one is not None]
