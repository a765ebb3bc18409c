#pragma once

#include <string>

#include "ir/edges.h"

namespace whydiff {

/// Puts the nodes in an order that can be executed, moving as few as it can, and gives each one's former position.
/// Throws, naming `path`, on a cycle or a tensor that is computed twice.
NodeList sort_nodes(std::vector<Node>& nodes, const std::string& path);

}  // namespace whydiff
