#pragma once

#include "commands/pytorch/trace.h"

namespace whydiff::pytorch {

/// The position of the call that a finding with this tensor and these nodes is about.
std::optional<std::size_t> call_of(const Trace& trace, const Edges& edges, const std::string& tensor,
                                   const Names& nodes);

/// With the sides' names, and nothing else.
Report empty_report(const Trace& trace);

/// The outputs that decide the verdict and miss the requirement against `expected`.
Names failing_outputs(const Trace& trace);

/// A row for each output, and a pass. For a run whose calls were judged as it went.
Report report_on_outputs(const Trace& trace);

/// Replays the trace's calls, and seeks the causes.
Report diagnose(Trace& trace);

}  // namespace whydiff::pytorch
