"""`diagnose`: the runs of a model, and the questions that are put to the judge about them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import torch

from .._arguments import Options, StrPath
from .._error import Error
from .._report import Report
from ._baseline import Baseline
from ._compiled import CompilerSearch, name_of, run_compiled
from ._graph import Names, Recorder
from ._other_code import first_line_of_one_side
from ._overflow import modules_to_keep
from ._places import Place
from ._reference import run_wide
from ._reproducer import add_reproducer
from ._request import autocast_type, check_backend, device_of, subject_of, type_of
from ._screening import Screener
from ._specimen import SingleCall
from ._subject import Model, Outputs, Subject, Target
from ._tensors import Geometry
from ._trace import Setting, Trace, first_line
from ._watcher import Watcher

_OF_ONE_CALL = ("wrong-operator", "non-finite", "overflow")


def _add_coverage(trace: Trace, watcher: Watcher, healthy: int) -> None:
    names = Names()
    unchecked = [[names.of(place), place.op_type, reason] for place, reason in watcher.unchecked]
    trace.ask("coverage", {"healthy": healthy + watcher.views, "unchecked": unchecked})


class _Unsteady(Exception):
    """The model keeps state where it cannot be put back."""


class _Diagnosis:
    def __init__(self, subject: Subject, setting: Setting, backend: Any) -> None:
        self._subject, self._setting, self._backend = subject, setting, backend
        self._screener = Screener(setting)
        self._why_no_reference = "it would draw other random numbers"
        self._has_failure = False

    @cached_property
    def _expected(self) -> Outputs | None:
        try:
            return None if self._screener.draws else run_wide(self._subject)
        except Exception as error:
            self._why_no_reference = first_line(error)
            return None

    def _watch(self) -> Outputs:
        try:
            return self._subject.run(self._screener)
        except RuntimeError as error:
            # The model takes gradients by itself. Otherwise autograd stays off, as it would keep every activation.
            if self._subject.needs_autograd or "grad" not in str(error):
                raise
        self._subject.needs_autograd = True
        self._screener = Screener(self._setting)
        return self._subject.run(self._screener)

    def _report_exception(self, error: Exception, place: Place) -> Trace:
        """If the model raises in float64 too, the mistake is the caller's."""
        self._screener.draws = False
        if isinstance(error, Error) or self._expected is None:
            raise error
        trace = Trace(self._setting)
        trace.ask("raised", {"type": type(error).__name__, "message": first_line(error), "place": place.fields()})
        return trace

    def run(self) -> Report:
        try:
            watched = self._watch()
        except Exception as error:
            return self._report_exception(error, self._screener.raised_at).finish()
        baseline = Baseline(self._subject, self._setting, self._trusted_reference() or watched, watched)
        try:
            trace = self._judge_eager(baseline) if self._backend is None else self._judge_compiled(baseline)
        except _Unsteady:
            trace = self._report_on_outputs(baseline, watched)
            trace.ask("gap", {"reason": "hidden_state"})
        return trace.finish()

    def _require_same_state(self) -> None:
        """Before runs that differ are blamed on the target. Float64 on the CPU gives the same each time."""
        if self._expected is None:
            return
        again = run_wide(self._subject)
        if again.keys() != self._expected.keys() or not all(
            one.shape == again[name].shape and torch.allclose(one.double(), again[name].double(), 1e-9, 1e-12, True)
            for name, one in self._expected.items()
        ):
            raise _Unsteady

    def _trusted_reference(self) -> Outputs | None:
        """A kernel that is wrong in every type is wrong there too."""
        return None if self._screener.doubt and self._backend is None else self._expected

    def _judge_eager(self, baseline: Baseline) -> Trace:
        outputs = self._subject.run()
        watched = baseline.rounded
        is_same = outputs.keys() == watched.keys() and all(_is_same(outputs[name], watched[name]) for name in outputs)
        wrong = None if is_same else baseline.first_wrong(outputs)
        if wrong is None:
            return self._judge(baseline, watched | outputs)
        if self._screener.doubt is None:
            self._require_same_state()
        trace = self._judge(baseline, watched)
        if not self._has_failure:
            trace = self._report_on_outputs(baseline, outputs)
            varies = not _is_same(self._subject.run()[wrong], outputs[wrong])
            trace.ask("wrong_unwatched", {"output": wrong, "varies": varies})
        return trace

    def _judge_compiled(self, baseline: Baseline) -> Trace:
        screener = self._screener
        try:
            outputs, graphs = run_compiled(self._subject, self._backend, screener.draws)
        except Exception as error:
            return self._report_exception(error, Place())
        # A gradient that the compiled run does not give is zero to the optimiser.
        outputs |= {name: torch.zeros_like(baseline.rounded[name]) for name in baseline.lost(outputs)}
        wrong = baseline.first_wrong(outputs)
        is_better = Baseline(self._subject, self._setting, baseline.expected, outputs).suspects(baseline.rounded)
        if wrong is not None:
            self._require_same_state()
            trace = self._report_on_outputs(baseline, outputs)
            if screener.draws:
                trace.ask("gap", {"reason": "random_while_compiled"})
            else:
                CompilerSearch(baseline, self._backend, wrong).add_finding(trace)
        elif screener.doubt and is_better and not baseline.failing(outputs):
            trace = self._report_on_outputs(baseline, outputs)
            trace.ask("wrong_only_in_eager", screener.doubt.place.fields())
        else:
            trace = self._judge(baseline, outputs)
        if graphs == 0:
            trace.ask("gap", {"reason": "nothing_compiled"})
        return trace

    def _report_on_outputs(self, baseline: Baseline, outputs: Outputs, trace: Trace | None = None) -> Trace:
        trace = trace or baseline.trace_of(outputs)
        trace.ask("report_on_outputs")
        _add_coverage(trace, self._screener, self._screener.healthy)
        return trace

    def _judge(self, baseline: Baseline, outputs: Outputs) -> Trace:
        if self._screener.doubt is None and self._expected is not None and self._expected.keys() >= outputs.keys():
            trace = Trace(self._setting)
            trace.add_outputs(outputs)
            trace.add("expected", self._expected)
            if not trace.ask("failing_outputs"):
                return self._report_on_outputs(baseline, outputs, trace)
            self._require_same_state()
        if self._screener.chooses:
            self._expected, self._why_no_reference = None, "it may choose other factors of a matrix"
        return self._judge_graph(outputs)

    def _judge_graph(self, outputs: Outputs) -> Trace:
        trace = Trace(self._setting)
        recorder = Recorder(trace)
        recorded = self._subject.run(recorder)
        trace.add_outputs({name: outputs.get(name, output) for name, output in recorded.items()})
        if self._screener.doubt is None:
            trace.add("expected", self._expected or {})
        findings = trace.search("diagnose")
        _add_coverage(trace, recorder, 0)
        self._has_failure = any(finding["fails"] for finding in findings)
        if self._has_failure:
            self._follow_up(trace, findings, recorder)
        elif (doubt := self._screener.doubt) and doubt.is_wrong and not self._doubts_again(doubt.number):
            trace.ask("wrong_once", doubt.place.fields())
        elif (self._screener.unchecked or recorder.unchecked) and self._expected is None:
            trace.ask("gap", {"reason": "unchecked_calls", "detail": self._why_no_reference})
        return trace

    def _doubts_again(self, number: int) -> bool:
        screener = Screener(self._setting)
        self._subject.run(screener)
        return screener.doubt is not None and screener.doubt.number <= number

    def _follow_up(self, trace: Trace, findings: Sequence[dict[str, Any]], recorder: Recorder) -> None:
        """Tries on the target what the judge cannot: other types, other layouts, and a call by itself."""
        places = {i: recorder.calls[one["call"]] for i, one in enumerate(findings) if one["call"] is not None}
        ranges = [i for i in places if findings[i]["cause"] in ("overflow", "underflow")]
        if ranges:
            timeout = self._setting.options.timeout
            modules, casts_back = modules_to_keep(self._subject, places[ranges[0]][1].module, self._passes, timeout)
            trace.ask("kept_in_f32", {"finding": ranges[0], "modules": modules, "casts_back": casts_back})
        cause = findings[0]["cause"]
        number, place = places.get(0, (None, Place()))
        if number is not None and cause in _OF_ONE_CALL:
            self._try_alone(trace, number, place, cause)
        elif cause == "divergence" and self._expected is not None and (line := first_line_of_one_side(self._subject)):
            trace.ask("other_code", {"finding": 0, **line})

    def _passes(self, outputs: Outputs) -> bool:
        if self._expected is None:
            return all(bool(output.double().isfinite().all()) for output in outputs.values())
        return not Baseline(self._subject, self._setting, self._expected, self._expected).failing(outputs)

    def _try_alone(self, trace: Trace, number: int, place: Place, cause: str) -> None:
        try:
            single = SingleCall(self._subject, self._setting, number, place)
        except LookupError:
            return
        specimen = single.specimen
        strided = [tensor for tensor in specimen.inputs if not tensor.is_contiguous()]
        if strided and cause != "overflow" and single.is_wrong(specimen):
            is_right = not single.is_wrong(specimen.with_inputs([tensor.contiguous() for tensor in specimen.inputs]))
            geometry = Geometry.of(strided[0])
            layout = {"shape": geometry.shape, "strides": geometry.strides, "is_right_when_contiguous": is_right}
            trace.ask("strided", {"finding": 0, **layout})
        if self._setting.options.repro is not None and not single.call.draws:
            add_reproducer(trace, specimen, single.observe, self._setting.options.timeout)


def _is_same(a: torch.Tensor, b: torch.Tensor) -> bool:
    """In every bit."""
    bits = [one.new_empty(one.numel()).copy_(one.flatten()).view(torch.uint8) for one in (a, b)]
    return bool(a.shape == b.shape and a.dtype == b.dtype and torch.equal(*bits))


def _label(subject: Subject, backend: Any) -> str:
    compiler = "torch.compile" if backend == "inductor" else f'torch.compile(backend="{name_of(backend)}")'
    autocast = " with autocast" if subject.target.autocast else ""
    return f"{'eager mode' if backend is None else compiler}{autocast} on {subject.device}"


def diagnose(
    model: Model,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: torch.device | str | int | None = None,
    dtype: torch.dtype | str | None = None,
    autocast: torch.dtype | str | bool | None = None,
    compile: Any = False,
    backward: bool = False,
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    repro: StrPath | None = None,
    timeout: float = 300.0,
    memory_mib: int = 1024,
) -> Report:
    """Says why `model(*args, **kwargs)` gives another answer on the target than in float64 on the CPU.

    `model` is a module or a function. `device`, `dtype`, `autocast` and `compile` describe the target; by default the
    model runs as it is. `compile` is True or a backend of `torch.compile`. With `backward`, gradients are judged too.
    The model, the arguments and the random state are left as they were. The other keywords are those of `whydiff.run`.
    """
    backend = "inductor" if compile is True else compile or None
    check_backend(backend)
    model = model if backend is None else getattr(model, "_orig_mod", model)
    subject = subject_of(model, args, kwargs, Target(device_of(device), type_of("dtype", dtype), None, backward))
    if autocast:
        subject.cast_automatically(autocast_type(subject.device, autocast))
    options = Options(
        min_cosine=min_cosine,
        max_relative_l2=max_relative_l2,
        max_mismatch=max_mismatch,
        atol=atol,
        repro=repro,
        timeout=timeout,
        memory_mib=memory_mib,
    )
    name = getattr(model, "__name__", type(model).__name__)
    setting = Setting(options, name, _label(subject, backend), subject.device.type, subject.narrowest)
    return _Diagnosis(subject, setting, backend).run()
