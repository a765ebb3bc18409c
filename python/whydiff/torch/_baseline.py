"""Holds a run that cannot be watched against float64, with a watched run to show what rounding does."""

from functools import cached_property

from ._graph import Recorder
from ._subject import Outputs, Subject
from ._trace import Setting, Trace

# Each costs a dozen runs in float64.
_MOST_OUTPUTS_CHECKED = 3


class Baseline:
    def __init__(self, subject: Subject, setting: Setting, expected: Outputs, rounded: Outputs) -> None:
        self.subject, self.setting, self.expected, self.rounded = subject, setting, expected, rounded

    def _fill(self, trace: Trace, outputs: Outputs) -> Trace:
        trace.add_outputs({name: output for name, output in outputs.items() if name in self.rounded})
        trace.add("expected", self.expected)
        trace.add("rounded", self.rounded)
        return trace

    def trace_of(self, outputs: Outputs) -> Trace:
        """Without calls."""
        return self._fill(Trace(self.setting), outputs)

    def suspects(self, outputs: Outputs) -> list[str]:
        """Those whose error is far beyond the watched run's, the worst first."""
        return list(self.trace_of(outputs).ask("suspect_outputs"))

    def lost(self, outputs: Outputs) -> list[str]:
        return [name for name in self.rounded if name not in outputs]

    @cached_property
    def _graph(self) -> Trace:
        trace = Trace(self.setting)
        self.subject.run(Recorder(trace))
        return trace

    def first_wrong(self, outputs: Outputs) -> str | None:
        """A suspect that no legal rounding in the calls behind it explains."""
        for name in self.suspects(outputs)[:_MOST_OUTPUTS_CHECKED]:
            outcome = self._fill(self._graph, outputs).search("check_output", name)
            if outcome in ("wrong", "doubtful") or (outcome == "unchecked" and name in self.failing(outputs)):
                return name
        return None

    def failing(self, outputs: Outputs) -> list[str]:
        return list(self.trace_of(outputs).ask("failing_outputs"))
