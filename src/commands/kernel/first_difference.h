#pragma once

#include "commands/kernel/bench.h"
#include "findings/kernel_results.h"

namespace whydiff::kernel {

/// Rebuilds the sides with other settings until their runs agree bit for bit. `step` is where they first differ.
FirstDifference trace_first_difference(Bench& bench, const Frames& reference_run, const Frames& target_run,
                                       std::int64_t step);

}  // namespace whydiff::kernel
