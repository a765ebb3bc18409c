#pragma once

#include "commands/generate/gguf/recorded_run.h"

namespace whydiff::generation {

/// If the options ask for one, stages the kernel of the report's first finding, with a script that builds it on ggml.
/// If that cannot be done, a note says why.
void add_graph_reproducer(const RecordedRun& run, const Spec& spec, const Options& options, Report& report);

}  // namespace whydiff::generation
