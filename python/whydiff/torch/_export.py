"""`check_export`: holds an ONNX file against its module, and tries on the module what may have set them apart."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import torch

from .._arguments import Options, StrPath
from .._report import Report
from ._calls import Call
from ._export_inputs import feed_for
from ._export_recorder import Decider, ExportRecorder, Reach
from ._places import Place
from ._reference import Promoter, run_wide
from ._request import subject_of
from ._subject import Model, Subject, Target, tensors_in
from ._trace import Setting, Trace
from ._watcher import Watcher

# Each is a run of the module.
_MOST_DECISIONS_TURNED = 8


@contextmanager
def _in_mode(subject: Subject, trains: bool) -> Iterator[None]:
    before = {module: module.training for module in subject.modules.values()}
    try:
        for module in before:
            module.training = trains
        yield
    finally:
        for module, trained in before.items():
            module.training = trained


class _Calls(Watcher):
    def __init__(self) -> None:
        super().__init__()
        self.made: list[tuple[Place, object]] = []

    def after(self, call: Call, noted: Any, results: Sequence[torch.Tensor]) -> None:
        if results[0].is_floating_point():
            self.made.append((self.place(call), call.get("training")))


def _first_call_of_training(subject: Subject) -> Place:
    """The first that the module makes only in training mode."""
    in_training, in_evaluation = _Calls(), _Calls()
    for calls in (in_training, in_evaluation):
        with _in_mode(subject, calls is in_training), suppress(Exception):
            subject.run(calls)
    shared = set(in_evaluation.made)
    own = [place for place, trains in in_training.made if (place, trains) not in shared]
    return next((place for place in own if "empty" not in place.op_type), Place())


def _lines_frozen_by_tracing(subject: Subject) -> list[tuple[str, int, bool]]:
    """With whether it is a size that is frozen there. Sizes reach Python by no ATen call, but the tracer sees them."""

    def traced(model: Model) -> Model:
        def run(*args: Any, **kwargs: Any) -> Any:
            given = [*args, *kwargs.values()]
            places = [i for i, value in enumerate(given) if isinstance(value, torch.Tensor)]

            def flat(*tensors: torch.Tensor) -> Any:
                values = [tensors[places.index(i)] if i in places else value for i, value in enumerate(given)]
                result = model(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))
                return tuple(tensor for _name, tensor in tensors_in(result, ""))

            return torch.jit.trace(flat, tuple(given[i] for i in places), check_trace=False)

        return run

    with warnings.catch_warnings(record=True) as caught, suppress(Exception):
        warnings.simplefilter("always")
        subject.run(wrap=traced)
    frozen = [one for one in caught if issubclass(one.category, torch.jit.TracerWarning)]
    words = ("Python integer", "len to get", "Iterating over", "Python index")
    return [
        (one.filename, one.lineno, any(word in str(one.message) for word in words))
        for one in frozen
        if "constants in the trace" not in str(one.message)
    ]


class _ExportCheck:
    def __init__(self, subject: Subject, setting: Setting) -> None:
        self._subject = subject
        self._trace = Trace(setting)
        self._path = setting.model
        self._watcher = Watcher()
        self._recorder: ExportRecorder | None = None

    def _agrees(self, promoter: Callable[[torch.dtype], Promoter] = Promoter) -> bool:
        try:
            outputs = run_wide(self._subject, promoter)
        except Exception:
            # The other branch may not take these inputs.
            return False
        return bool(self._trace.ask("export_agrees_with", None, outputs))

    def _record(self, declared: torch.dtype) -> ExportRecorder:
        self._recorder = ExportRecorder(declared, self._trace)
        return self._recorder

    def _blame_training_mode(self, file_draws: bool) -> bool:
        modes = {module.training for module in self._subject.modules.values()}
        for trains in (mode for mode in (False, True) if modes - {mode}):
            with _in_mode(self._subject, trains):
                if self._agrees():
                    return self._report_training_mode(confirmed=True, file_trains=trains)
        if file_draws != self._watcher.draws and (file_draws or True in modes):
            return self._report_training_mode(confirmed=False, file_trains=file_draws)
        return False

    def _report_training_mode(self, **facts: bool) -> bool:
        self._trace.ask("training_mode", {"place": _first_call_of_training(self._subject).fields(), **facts})
        return True

    def _blame_branch(self, recorder: ExportRecorder, reaches: Sequence[Reach]) -> bool:
        def is_on_the_way(number: int) -> bool:
            path, _, line = recorder.decisions[number].source.rpartition(":")
            return any(path == reach.path and reach.first <= int(line) <= reach.last for reach in reaches)

        numbers = sorted(range(len(recorder.decisions)), key=lambda number: not is_on_the_way(number))
        for number in numbers[:_MOST_DECISIONS_TURNED]:
            if self._agrees(partial(Decider, turned=number)):
                self._trace.ask("frozen_branch", {"confirmed": True, "source": recorder.decisions[number].source})
                return True
        return False

    def _suspect_frozen_line(self, reaches: Sequence[Reach]) -> None:
        frozen = _lines_frozen_by_tracing(self._subject)
        for reach in reaches:
            lines = [one for one in frozen if one[0] == reach.path and reach.first <= one[1] <= reach.last]
            if lines:
                path, line, is_size = max(lines)
                request = {"confirmed": False, "source": f"{path}:{line}"}
                self._trace.ask("frozen_size" if is_size else "frozen_branch", request)
                return

    def _explain(self, parting: Mapping[str, Any], recorder: ExportRecorder) -> None:
        reaches = [] if parting["call"] is None else recorder.reaches[parting["call"]]
        is_explained = self._blame_training_mode(parting["file_draws"]) or self._blame_branch(recorder, reaches)
        if not is_explained and not parting["is_explained"]:
            self._suspect_frozen_line(reaches)

    def run(self, target: str) -> Report:
        subject, trace = self._subject, self._trace
        trace.add("input", feed_for(trace.search("open_export"), subject, self._path))
        rounded = subject.run(self._watcher)
        expected = run_wide(subject)
        names = [name for name in expected if name.startswith("output") and name in rounded]
        trace.add("expected", expected)
        # With draws, the two runs differ by more than rounding.
        trace.add("rounded", {n: expected[n].to(rounded[n].dtype) for n in names} if self._watcher.draws else rounded)
        if not trace.search("run_export", names):
            run_wide(subject, self._record, is_lazy=False)
        parting = trace.search("report_on_export", self._watcher.draws)
        if parting is not None and self._recorder is not None:
            self._explain(parting, self._recorder)
        if target != "exact":
            trace.search("add_runtime", target)
        return trace.finish()


def check_export(
    model: Model,
    args: Sequence[Any],
    path: StrPath,
    kwargs: Mapping[str, Any] | None = None,
    *,
    target: str = "exact",
    repro: StrPath | None = None,
    timeout: float = 300.0,
    memory_mib: int = 1024,
) -> Report:
    """Says where and why the ONNX file at `path` gives another answer than `model(*args, **kwargs)`.

    Both are evaluated in float64, so a difference is the export's. With a SPEC as `target`, such as "ort", that runtime
    is diagnosed on the file too, as by `whydiff.run`. The model, the arguments and the random state stay as they were.
    """
    if not isinstance(target, str):
        raise TypeError(f'target is a {type(target).__name__}. Give a SPEC, such as "ort".')
    subject = subject_of(model, args, kwargs, Target())
    setting = Setting(Options(repro=repro, timeout=timeout, memory_mib=memory_mib), os.fsdecode(path))
    return _ExportCheck(subject, setting).run(target)
