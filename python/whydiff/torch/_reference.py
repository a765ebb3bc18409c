"""Runs the model's own code in float64 on the CPU, whatever types and devices that code asks for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .._error import Error
from ._calls import Unreplayable, leaves, mapped, require_wide, wide_setting
from ._operators import Operator
from ._products import product, takes_narrow
from ._state import Role
from ._subject import Outputs, Subject
from ._tensors import wide_type
from ._watcher import Mode

_SMALL_ROLES: tuple[Role, ...] = ("buffer", "attribute", "argument")
_ALL_ROLES: tuple[Role, ...] = (*_SMALL_ROLES, "parameter")
_LOOKUPS = {"embedding", "index_select", "index", "gather"}


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to("cpu", wide_type(tensor.dtype))


def _widened_result(tensor: torch.Tensor) -> torch.Tensor:
    """A cast to 8 bits is part of what the model means."""
    return tensor if tensor.dtype.itemsize == 1 else _widened(tensor)


class Promoter(Mode):
    """Widens each weight as it is used, so that there is never a second copy of the model."""

    def __init__(self, declared: torch.dtype) -> None:
        super().__init__()
        self._declared = declared

    def dispatch_nested(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return function(*(mapped(arg, torch.Tensor, _widened) for arg in args), **kwargs)

    def dispatch(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        function = operator.function
        if function is torch.ops.aten.view.dtype and (args[0].is_floating_point() or args[1].is_floating_point):
            raise Unreplayable("it reads the bits of a float")
        if operator.only_reshapes_in_place or (function.is_view and operator.name != "lift_fresh"):
            return function(*args, **kwargs)
        given = dict(zip(operator.parameters, args, strict=False)) | kwargs
        if takes_narrow(function, "mat2", given.get("mat2")):
            others = {name: mapped(value, torch.Tensor, _widened) for name, value in given.items() if name != "mat2"}
            return product(given | others)
        wide = {
            name: value if operator.name in _LOOKUPS and not operator.written else mapped(value, torch.Tensor, _widened)
            for name, value in given.items()
        }
        for name, value in wide.items():
            if name != "generator":
                wide[name] = wide_setting(operator, name, value, self._declared)
        result = function(*(wide[name] for name in operator.parameters[: len(args)]), **{n: wide[n] for n in kwargs})
        require_wide(operator, leaves(result))
        if operator.only_allocates:
            result.zero_()
        for name in operator.written & given.keys():
            for own, copy in zip(leaves(given[name]), leaves(wide[name]), strict=True):
                if own is not copy:
                    own.copy_(copy)
        if operator.written:
            return result
        widened = mapped(result, torch.Tensor, _widened_result)
        return tuple(widened) if isinstance(result, tuple) else widened


@contextmanager
def _limits_of(dtype: torch.dtype) -> Iterator[None]:
    """Code that asks for its type's epsilon or lowest value means those of the type that it was written for."""
    own = torch.finfo

    def finfo(asked: torch.dtype = dtype) -> Any:
        return own(dtype if asked == torch.float64 else asked)

    with patch.object(torch, "finfo", finfo):
        yield


def run_wide(
    subject: Subject, promoter: Callable[[torch.dtype], Promoter] = Promoter, *, is_lazy: bool = True
) -> Outputs:
    """Raises what the model does."""
    declared = torch.float64 if subject.narrowest == torch.float64 else torch.float32
    with _disable_current_modes(), _limits_of(declared), torch.autocast("cpu", enabled=False):
        # Autograd, and some code in Python, insist that weights have the type of their inputs.
        if is_lazy and not subject.needs_autograd:
            try:
                return subject.run(promoter(declared), wide_roles=_SMALL_ROLES)
            except (Unreplayable, Error):
                raise
            except Exception:
                pass
        return subject.run(promoter(declared), wide_roles=_ALL_ROLES)
