#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"

/// What a faulty kernel might compute in place of a node.
namespace whydiff::traits {

/// The values that it might mistake the attributes for. A real attribute comes once, with its own or a typical value.
/// `rank` is that of the node's result.
std::vector<std::pair<std::string, Attribute>> attribute_choices(const Node& node, std::size_t rank);

/// Whether a real attribute keeps a divisor from zero. It is then never negative, and may be of any order of magnitude.
bool is_guard(std::string_view attribute);

/// The node as each operator that its own is mistaken for, the likeliest first.
std::vector<Node> lookalikes(const Node& node);

/// The node of a kernel that ignores this input. It is malformed if the input cannot be done without.
Node without_input(const Node& node, std::size_t input);

}  // namespace whydiff::traits
