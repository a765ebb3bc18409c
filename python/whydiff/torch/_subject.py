"""The model with its arguments. Every run starts from the same state, and leaves that state as it was."""

import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch

from .._error import Error
from ._places import Places, enter_model
from ._state import Loan, Role, has_own_fields, same_random_state
from ._tensors import TYPE_NAMES, aside, copy_with_strides, dense, is_plain, members, on_host, storage_of, wide_type
from ._trace import GRADIENT

Model = Callable[..., Any]
Outputs = dict[str, torch.Tensor]

# A cache holds its tensors two objects down.
_DEEPEST_OBJECT = 2


@dataclass(frozen=True)
class Target:
    device: torch.device | None = None
    dtype: torch.dtype | None = None
    autocast: torch.dtype | None = None
    backward: bool = False


@dataclass(frozen=True)
class Leaf:
    """One of the user's tensors, and what stands for it in a run."""

    name: str
    role: Role
    original: torch.Tensor
    lent: torch.Tensor


def tensors_in(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, (int, float)) and depth == 0:
        yield name, torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else torch.int64, device="cpu")
    elif (parts := members(value)) is not None:
        for key, part in parts:
            yield from tensors_in(part, f"{name}.{key}", depth)
    elif type(value).__module__ == "numpy" and value.dtype.kind in "biufc":
        yield name, torch.tensor(value, device="cpu")
    elif depth < _DEEPEST_OBJECT and has_own_fields(value) and not isinstance(value, torch.nn.Module):
        for key, part in vars(value).items():
            yield from tensors_in(part, f"{name}.{key}", depth + 1)


def cotangent(name: str, output: torch.Tensor) -> torch.Tensor:
    """Of unit length, and in digits that every type holds. A plain sum would hide a softmax's or a norm's gradient."""
    if output.numel() == 1:
        return torch.ones_like(output)
    generator = torch.Generator().manual_seed(zlib.crc32(name.encode(errors="replace")))
    values = torch.randn(output.shape, generator=generator, device="cpu") / max(output.numel(), 1) ** 0.5
    return values.bfloat16().to(output.device, output.dtype)


def _reenters_autograd(losses: Sequence[torch.Tensor]) -> bool:
    """As a checkpoint with `use_reentrant` does."""
    seen: set[Any] = {None}
    pending = [loss.grad_fn for loss in losses]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += [earlier for earlier, _number in node.next_functions]
    return any("Checkpoint" in type(node).__name__ for node in seen)


def _gradients_of(
    losses: list[torch.Tensor], leaves: list[torch.Tensor], seeds: list[torch.Tensor]
) -> Sequence[torch.Tensor | None]:
    if not _reenters_autograd(losses):
        found: Sequence[torch.Tensor | None] = torch.autograd.grad(losses, leaves, seeds, allow_unused=True)
        return found
    torch.autograd.backward(losses, seeds)
    return [leaf.grad for leaf in leaves]


class Run:
    """What a watcher may know of the run that it is in."""

    def __init__(
        self, subject: "Subject", wide_roles: Sequence[Role], kept: Sequence[str], undo: ExitStack, shares_weights: bool
    ) -> None:
        self.leaves: dict[tuple[int, torch.dtype], Leaf] = {}
        self.places = Places(subject.modules, subject.target.backward)
        self.outputs: Outputs = {}
        """Where they lie, once the model has returned."""
        self.autocasts_on_cpu = bool(subject.target.autocast) and subject.device.type == "cpu" and not wide_roles
        self._subject = subject
        self._wide_roles = wide_roles
        self._shares_weights = shares_weights
        self._kept = tuple(f"{name}." for name in kept)
        self._copies: dict[Any, torch.Tensor] = {}
        self._by_storage: dict[int, list[Leaf]] = {}
        self._undo = undo

    def _type_for(self, tensor: torch.Tensor, name: str, role: Role) -> torch.dtype:
        if self._wide_roles:
            # A convolution checks its bias's type before any mode sees it.
            is_wide = role in self._wide_roles or name in self._subject.written or tensor.dim() <= 1
            return wide_type(tensor.dtype) if is_wide and is_plain(tensor) else tensor.dtype
        if not tensor.is_floating_point() or role == "attribute":
            return tensor.dtype
        return torch.float32 if name.startswith(self._kept) else self._subject.target.dtype or tensor.dtype

    def lend(self, tensor: torch.Tensor, name: str, role: Role) -> torch.Tensor:
        dtype = self._type_for(tensor, name, role)
        if (id(tensor), dtype) in self.leaves:
            return self.leaves[id(tensor), dtype].lent
        device = torch.device("cpu") if self._wide_roles else self._subject.target.device or tensor.device
        is_same = (dtype, device) == (tensor.dtype, tensor.device)
        is_shared = role == "parameter" and self._shares_weights
        if not is_plain(tensor):
            lent = tensor if is_same and is_shared else tensor.detach().clone().to(device, dtype)
        elif is_same and is_shared and name not in self._subject.written:
            # Weights are large and seldom written to, so they are copied only then.
            lent = tensor.data
        else:
            is_steady = is_shared and not self._wide_roles and not self._subject.written
            lent = copy_with_strides(tensor, device, dtype, self._subject.weights if is_steady else self._copies).data
        wants_gradient = self._subject.wants_gradient(tensor, role)
        if isinstance(tensor, torch.nn.Parameter) and is_plain(tensor):
            lent = torch.Tensor._make_subclass(type(tensor), lent, wants_gradient)
            vars(lent).update(vars(tensor))
        elif lent is not tensor:
            lent.requires_grad_(wants_gradient)
        leaf = self.leaves[id(tensor), dtype] = Leaf(name, role, tensor, lent)
        if is_plain(lent):
            self._by_storage.setdefault(storage_of(lent), []).append(leaf)
        return lent

    def leaves_in(self, tensor: torch.Tensor) -> list[Leaf]:
        return self._by_storage.get(storage_of(tensor), [])

    def before_writing(self, tensor: torch.Tensor) -> None:
        for leaf in self.leaves_in(tensor):
            if leaf.name in self._subject.written:
                continue
            self._subject.written.add(leaf.name)
            if storage_of(leaf.original) == storage_of(tensor):
                self._undo.callback(leaf.original.data.copy_, leaf.original.detach().clone())

    def gradients(self) -> Outputs:
        losses = {name: output for name, output in self.outputs.items() if output.requires_grad}
        losses = {name: output for name, output in losses.items() if name.endswith(".loss")} or losses
        wanted = [leaf for leaf in self.leaves.values() if leaf.lent.requires_grad]
        if not losses or not wanted:
            raise Error("no output has a gradient, so there is no backward pass. Leave backward=True out.")
        with aside():
            seeds = [cotangent(name, output) for name, output in losses.items()]
        found = _gradients_of(list(losses.values()), [leaf.lent for leaf in wanted], seeds)
        return {GRADIENT + leaf.name: one for leaf, one in zip(wanted, found, strict=True) if one is not None}


def _in_f32(module: torch.nn.Module, device: str, cast_back_to: torch.dtype | None) -> Model:
    def cast(value: Any, dtype: torch.dtype) -> Any:
        with ExitStack() as undo:
            loan = Loan(lambda tensor, _name, _role: tensor.to(dtype) if tensor.is_floating_point() else tensor, undo)
            changed = loan.visit(value, "", "argument", depth=sys.maxsize)
            undo.pop_all()
        return changed

    def forward(*args: Any, own: Model = module.forward, **kwargs: Any) -> Any:
        with torch.autocast(device, enabled=False):
            result = own(*cast(args, torch.float32), **cast(kwargs, torch.float32))
        return cast(result, cast_back_to) if cast_back_to else result

    return forward


class Subject:
    def __init__(self, model: Model, args: Sequence[Any], kwargs: Mapping[str, Any], target: Target) -> None:
        self.model, self.args, self.kwargs, self.target = model, tuple(args), dict(kwargs), target
        self.written: set[str] = set()
        """The user's tensors that the model writes to, as far as a watcher has seen."""
        self.weights: dict[Any, torch.Tensor] = {}
        """Their memory on the target, which runs share while nothing is written to."""
        self.needs_autograd = target.backward
        found: list[torch.Tensor] = []

        def note(tensor: torch.Tensor, name: str, _role: Role) -> torch.Tensor:
            if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
                raise Error(f"{name} has no values yet. Load the weights, or run a lazy module once.")
            found.append(tensor)
            return tensor

        with ExitStack() as undo:
            loan = Loan(note, undo)
            self._borrow(loan)
        self.modules = _without_sole_root(loan.modules)
        self._root = next(iter(loan.modules), "") if "" in self.modules else ""
        self._has_trainable = any(tensor.requires_grad for tensor in found)
        devices = [tensor.device for tensor in found if not tensor.is_cpu]
        self.device = target.device or next(iter(devices), torch.device("cpu"))
        types = [target.autocast, target.dtype, *(tensor.dtype for tensor in found if not target.dtype)]
        floats = [dtype for dtype in TYPE_NAMES if dtype in types and dtype.is_floating_point and dtype.itemsize > 1]
        self.narrowest = min(floats, key=lambda dtype: dtype.itemsize, default=torch.float32)

    def cast_automatically(self, dtype: torch.dtype) -> None:
        self.target, self.narrowest = replace(self.target, autocast=dtype), dtype

    def wants_gradient(self, tensor: torch.Tensor, role: Role) -> bool:
        is_all_there_is = self.target.backward and not self._has_trainable and role == "argument"
        is_float = tensor.is_floating_point() or tensor.is_complex()
        return self.needs_autograd and (tensor.requires_grad or (is_all_there_is and is_float))

    def _borrow(self, loan: Loan) -> tuple[Model, tuple[Any, ...], dict[str, Any]]:
        model = loan.visit(self.model, "", "buffer")
        return model, loan.visit(self.args, "args", "argument"), loan.visit(dict(self.kwargs), "", "argument")

    @contextmanager
    def _running(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(same_random_state(self.device))
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(self.needs_autograd))
            yield

    def run(
        self,
        watch: Callable[[Run], AbstractContextManager[Any]] | None = None,
        *,
        wide_roles: Sequence[Role] = (),
        wrap: Callable[[Model], Model] | None = None,
        kept: Sequence[str] = (),
        casts_back: bool = False,
    ) -> Outputs:
        """On the target, or with `wide_roles` on the CPU with those tensors in float64. `kept` modules run in f32."""
        with self._running(), ExitStack() as undo:
            names = [f"{self._root}.{name}".lstrip(".") for name in kept]
            # A compiler may write to the weights, as when it folds a norm into them, and no watcher sees that.
            run = Run(self, wide_roles, names, undo, shares_weights=wrap is None)
            with aside():
                model, args, kwargs = self._borrow(Loan(run.lend, undo))
            for name in kept:
                module = self.modules[name]
                vars(module)["forward"] = _in_f32(module, self.device.type, self.narrowest if casts_back else None)
            with ExitStack() as watching:
                if watch is not None:
                    watching.enter_context(watch(run))
                with ExitStack() as casting:
                    if self.target.autocast and not wide_roles:
                        casting.enter_context(torch.autocast(self.device.type, self.target.autocast))
                    result = enter_model(wrap(model) if wrap else model, args, kwargs)
                with aside():
                    run.outputs = dict(tensors_in(result, "output"))
                if self.target.backward:
                    run.outputs |= run.gradients()
                changed = [leaf for leaf in run.leaves.values() if leaf.name in self.written]
                run.outputs |= {f"{leaf.name} afterwards": leaf.lent for leaf in changed}
            if not run.outputs:
                raise Error(f"the model's result, a {type(result).__name__}, holds no tensor. Return its tensors.")
            return {name: output_on_host(output) for name, output in run.outputs.items()}


def output_on_host(output: torch.Tensor) -> torch.Tensor:
    output = output if is_plain(output) else dense(output)
    with aside():
        return on_host(output, copy=True)


def _without_sole_root(modules: dict[str, torch.nn.Module]) -> dict[str, torch.nn.Module]:
    """A function that calls one module names its parts as that module does."""
    root = next(iter(modules), "")
    if not root or not all(name == root or name.startswith(root + ".") for name in modules):
        return modules
    return {name[len(root) + 1 :]: module for name, module in modules.items()}
