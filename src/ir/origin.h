#pragma once

#include <algorithm>

#include "ir/graph.h"

// A node as the user knows it. Reports use these, since Node::name and Node::op_type may be whydiff's own.

namespace whydiff {

inline const std::string& shown_name(const Node& node) {
  return node.origin.name.empty() ? node.name : node.origin.name;
}

inline const std::string& shown_type(const Node& node) {
  return node.origin.op_type.empty() ? node.op_type : node.origin.op_type;
}

/// Whether the two are one node of a loop's body, in whichever iterations.
inline bool are_repeats(const Node& a, const Node& b) {
  return !a.origin.scope.empty() && a.origin.name == b.origin.name && a.op_type == b.op_type &&
         a.inputs.size() == b.inputs.size() &&
         std::ranges::equal(a.origin.scope, b.origin.scope, {}, &Enclosure::node, &Enclosure::node);
}

}  // namespace whydiff
