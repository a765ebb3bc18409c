#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// Follows failing tensors back from each goal along the graph's edges, to where the error starts. It needs no replay,
/// so it serves where operators could not be checked, and it blames no side.
std::vector<Finding> trace_errors(const ReplayedSide& replayed, const Names& goals);

}  // namespace whydiff
