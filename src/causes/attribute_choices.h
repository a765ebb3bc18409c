#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace whydiff {

/// The values that an implementation might mistake a node's attributes for. A real attribute comes once, with its
/// own or a typical value. `rank` is that of the node's result.
std::vector<std::pair<std::string, Attribute>> attribute_choices(const Node& node, std::size_t rank);

}  // namespace whydiff
