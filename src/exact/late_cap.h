#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace whydiff::traits {

struct ChangedInput {
  std::size_t position = 0;
  Tensor values;
};

/// The mask with which an attention gives what a kernel does that caps its scores after masking them, and so lets the
/// masked keys in. Nothing if the node has no cap or no mask.
std::optional<ChangedInput> mask_for_late_cap(const Model& model, const Node& node, const std::vector<Tensor>& inputs);

}  // namespace whydiff::traits
