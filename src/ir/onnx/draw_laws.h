#pragma once

#include <functional>
#include <optional>

#include "core/draw_flaw.h"
#include "ir/graph.h"

namespace whydiff {

/// Gives a tensor of one run, if it is known.
using DrawnTensors = std::function<std::optional<Tensor>(const std::string& name)>;

/// Whether `flaw_in_draws` knows what this node may give.
bool has_known_law(const Node& node);

/// Nothing if the node may have given these results. `is_coarse` allows for quantized or roughly printed values.
std::optional<DrawFlaw> flaw_in_draws(const Node& node, const DrawnTensors& tensors, bool is_coarse);

}  // namespace whydiff
