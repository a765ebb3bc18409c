#pragma once

#include "causes/replayed_side.h"

// Faults that exposing the tensors hides, and that the search for fused groups has left open.

namespace whydiff {

/// Searches for why these goals fail in the untouched model and pass in the exposed one. Nothing if there is no such
/// goal, or if neither a place nor a cure is found.
std::optional<Finding> find_untouched_fault(ReplayedSide& replayed, const Names& goals);

/// Tries the runtime's settings against the `graph-rewrite` findings that turning the optimiser off does not cure.
void add_other_remedies(ReplayedSide& replayed, std::vector<Finding>& findings);

}  // namespace whydiff
