#pragma once

#include <cstddef>

#include "ir/graph.h"

/// Traits of an operator's results.
namespace whydiff::traits {

/// The output that holds what it computes: a classifier's scores come after its labels.
std::size_t main_output(const Node& node);
/// Whether it interpolates between values, so that an integer result may legally be either neighbour of the true one.
bool blends(const Node& node);

}  // namespace whydiff::traits
