#pragma once

#include "exact/evaluate.h"
#include "ir/edges.h"

namespace whydiff {

/// The tensors that depend on the values of the inputs, not just on their shapes.
NameSet data_tensors(const Graph& graph);

/// The float tensors that only decide shapes and settings. Compilers fold them, so no device stores them.
NameSet folded_tensors(const Graph& graph);

/// The type in which a device of this `precision` stores a float tensor. See mixes_types for `is_mixed`.
DType emulated_type(DType declared, DType precision, bool is_mixed);

/// Hooks that make exact a device which stores the model's weights and activations in their emulated types, apart from
/// the folded ones. Each operator computes exactly and is rounded once.
exact::Hooks storing_in(DType precision, const Model& model);

}  // namespace whydiff
