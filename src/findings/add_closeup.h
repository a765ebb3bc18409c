#pragma once

#include "findings/rows.h"
#include "ir/graph.h"

namespace whydiff {

/// If the options ask for it, adds the closeup of a finished report's root cause, or else of its worst output.
/// `tensors_of` opens one of its rows. `graph` may be null.
void add_closeup(const std::function<EntryPair(std::size_t)>& tensors_of, const Graph* graph, const Options& options,
                 Report& report);

}  // namespace whydiff
