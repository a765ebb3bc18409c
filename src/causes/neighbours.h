#pragma once

#include <optional>

#include "causes/pattern.h"

namespace whydiff {

/// Seeks a small change to the scenario under which the tensor is right: integer products that saturate, another value
/// of an attribute, an attribute or an input left out, a related operator, or another way to round.
std::optional<cause_facts::Pattern> find_neighbour(Truth& truth, const Expectation& expectation, const Tensor& got,
                                                   const PatternTest& is_wanted);

/// The same for an input that is read in another layout or at another stride. It takes many more trials.
std::optional<cause_facts::Pattern> find_misread_input(Truth& truth, const Expectation& expectation, const Tensor& got,
                                                       const PatternTest& is_wanted);

}  // namespace whydiff
