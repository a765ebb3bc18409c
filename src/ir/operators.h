#pragma once

#include <vector>

#include "ir/graph.h"

namespace whydiff {

/// Whether the node, or one inside it, is a random operator. Dropout is not counted: that depends on its inputs.
bool draws_random_numbers(const Node& node);

/// The graphs in the node's attributes.
std::vector<const Graph*> subgraphs_of(const Node& node);

}  // namespace whydiff
