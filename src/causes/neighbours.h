#pragma once

#include <optional>

#include "causes/pattern.h"

namespace whydiff {

/// Seeks a small change to one of the scenario's nodes under which the tensor is right: another value of an attribute,
/// an input left out, or a related operator.
std::optional<Pattern> find_neighbour(Truth& truth, const Expectation& expectation, const Tensor& got);

}  // namespace whydiff
