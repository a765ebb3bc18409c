#pragma once

#include "exact/evaluate.h"
#include "graph/edges.h"

namespace whydiff {

/// The tensors that depend on the values of the inputs, not just on their shapes.
NameSet data_tensors(const Graph& graph);

/// The float tensors that only decide shapes and settings. Compilers fold them, so no device stores them.
NameSet folded_tensors(const Graph& graph);

/// Hooks that make exact a device which stores every weight and activation in `precision`, apart from `folded` ones.
/// Each operator computes exactly and is rounded once.
exact::Hooks storing_in(DType precision, NameSet folded);

}  // namespace whydiff
