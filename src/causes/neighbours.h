#pragma once

#include <optional>

#include "causes/pattern.h"

namespace whydiff {

/// Seeks a small change to the scenario under which the tensor is right: integer products that saturate, another value
/// of an attribute, an input left out, or a related operator.
std::optional<cause_facts::Pattern> find_neighbour(Truth& truth, const Expectation& expectation, const Tensor& got,
                                                   const PatternTest& is_wanted);

}  // namespace whydiff
