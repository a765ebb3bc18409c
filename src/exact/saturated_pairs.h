#pragma once

#include "exact/evaluate.h"
#include "ir/edges.h"

namespace whydiff::exact {

/// Adds `Sums::saturates_pairs` to these hooks, and extends it to a float product of two dequantized tensors, which
/// runtimes give to the same integer kernel. `known` has the integers of those that the run does not dequantize itself.
Hooks with_saturated_pairs(Hooks hooks, const Model& model, const Edges& edges, Lookup known);

}  // namespace whydiff::exact
