"""Runs a model under `torch.compile`, and finds the stage, the subgraph and the pass that make it wrong."""

import copy
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from ._baseline import Baseline
from ._compiler_settings import (
    STAGES,
    Switch,
    decomposition_switches,
    fresh_compiler,
    inductor_switches,
    no_cached_graphs,
)
from ._graph import Names
from ._reference import run_wide
from ._reproducer import add_reproducer
from ._specimen import Sighting, Specimen
from ._subgraph import CapturedGraph, smallest
from ._subject import Model, Outputs, Subject
from ._trace import Trace
from ._watcher import Watcher


def name_of(backend: Any) -> str:
    return backend if isinstance(backend, str) else getattr(backend, "__name__", type(backend).__name__)


def run_compiled(subject: Subject, backend: Any, draws: bool = False) -> tuple[Outputs, int]:
    """Also gives the number of graphs that were compiled."""
    import torch._dynamo
    import torch._inductor.config

    statistics = torch._dynamo.utils.counters["stats"]
    before = statistics["unique_graphs"]
    with fresh_compiler(), ExitStack() as stack:
        if draws:
            stack.enter_context(torch._inductor.config.patch(fallback_random=True))
        outputs = subject.run(wrap=partial(torch.compile, backend=backend))
        return outputs, statistics["unique_graphs"] - before


def _compiled_directly(backend: Any, module: Model) -> Model:
    """Without Dynamo, which would trace the nodes anew and forget where they came from."""

    def run(*inputs: torch.Tensor) -> Any:
        return torch._dynamo.lookup_backend(backend)(copy.deepcopy(module), list(inputs))(*inputs)

    return run


class CompilerSearch:
    def __init__(self, baseline: Baseline, backend: Any, output: str) -> None:
        self._baseline, self._backend, self._output = baseline, backend, output
        self._subject = baseline.subject
        self._deadline = time.monotonic() + baseline.setting.options.timeout

    def _model_is_wrong(self, backend: Any) -> bool | None:
        """None if it cannot be compiled so."""
        try:
            outputs = run_compiled(self._subject, backend)[0]
        except Exception:
            return None
        return self._baseline.first_wrong(outputs) is not None

    def _earlier_backends(self) -> list[str]:
        """Another backend gets Dynamo's graph, and may do without the rest."""
        names = list(STAGES)
        if self._backend in names:
            return names[: names.index(self._backend)]
        return names if self._backend == "inductor" else names[:1]

    def _graphs(self) -> list[CapturedGraph]:
        graphs: list[CapturedGraph] = []

        def capture(module: torch.fx.GraphModule, _examples: Sequence[Any]) -> Model:
            def run(*inputs: Any) -> Any:
                if module not in seen:
                    seen.add(module)
                    graphs.append(CapturedGraph(self._subject, module, inputs))
                return module(*inputs)

            return run

        seen: set[torch.fx.GraphModule] = set()
        run_compiled(self._subject, capture)
        return graphs

    def _observe(self, specimen: Specimen, *, is_thorough: bool = True) -> Sighting | None:
        try:
            subject = specimen.subject()
            rounded = subject.run(Watcher())
            baseline = Baseline(subject, self._baseline.setting, run_wide(subject), rounded)
            with fresh_compiler():
                outputs = subject.run(wrap=partial(_compiled_directly, specimen.backend))
        except Exception:
            # Not every subset of a graph can run.
            return None
        name = baseline.first_wrong(outputs) if is_thorough else next(iter(baseline.suspects(outputs)), None)
        return None if name is None else Sighting(name, baseline.expected[name], outputs[name])

    def _smallest_specimen(self, backend: Any) -> tuple[Specimen | None, bool]:
        for graph in self._graphs():

            def is_wrong(calls: Sequence[torch.fx.Node], is_thorough: bool, graph: CapturedGraph = graph) -> bool:
                return self._observe(graph.specimen(calls, backend), is_thorough=is_thorough) is not None

            if not is_wrong(graph.calls, True):
                continue
            # The quick test may follow a subgraph that only rounds differently.
            for is_thorough in (False, True):
                calls, was_cut_short = smallest(graph.calls, partial(is_wrong, is_thorough=is_thorough), self._deadline)
                if is_wrong(calls, True):
                    return graph.specimen(calls, backend), was_cut_short
        return None, False

    def _switches(self, backend: Any, specimen: Specimen) -> Iterator[Switch]:
        if backend == "inductor":
            yield from inductor_switches()
        if backend in ("inductor", "aot_eager_decomp_partition"):
            yield from decomposition_switches(partial(self._observe, specimen, is_thorough=False))

    def _is_right(self, specimen: Specimen) -> bool:
        subject = specimen.subject()
        try:
            with fresh_compiler():
                subject.run(wrap=partial(_compiled_directly, specimen.backend))
        except Exception:
            return False
        return self._observe(specimen) is None

    def _cure(self, backend: Any, specimen: Specimen | None) -> tuple[str, str]:
        """The pass without which the subgraph is right, and a setting with which the whole model is."""
        found = ""
        for switch in self._switches(backend, specimen) if specimen else ():
            if specimen is None or time.monotonic() > self._deadline:
                break
            with switch.turned():
                if not self._is_right(specimen):
                    continue
                found = found or switch.name
                if self._model_is_wrong(self._backend) is False:
                    return switch.name, switch.code
        return found, ""

    def add_finding(self, trace: Trace) -> None:
        with no_cached_graphs(), warnings.catch_warnings():
            # The user has had them from the first run.
            warnings.simplefilter("ignore")
            backend, last_right = self._backend, None
            for earlier in self._earlier_backends():
                is_wrong = self._model_is_wrong(earlier)
                if is_wrong:
                    backend = earlier
                    break
                last_right = earlier if is_wrong is False and earlier != list(STAGES)[-1] else last_right
            specimen, was_cut_short = self._smallest_specimen(backend)
            switch, setting = self._cure(backend, specimen)
            places = list(specimen.places) if specimen else []
            names = Names()
            request = {
                "backend": name_of(self._backend),
                "output": self._output,
                "stage": STAGES.get(name_of(backend), name_of(backend)),
                "pass": switch,
                "nodes": [names.of(place) for place in places],
                "places": [place.fields() for place in places],
                "was_cut_short": was_cut_short,
                "setting": setting or (f'torch.compile(backend="{last_right}")' if last_right else ""),
            }
            trace.ask("miscompiled", request)
            options = self._baseline.setting.options
            if specimen and options.repro is not None:
                add_reproducer(trace, specimen, self._observe, options.timeout)
