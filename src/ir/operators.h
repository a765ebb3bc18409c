#pragma once

#include <initializer_list>
#include <string_view>

#include "ir/graph.h"

namespace whydiff {

/// Whether the node is one of these ONNX operators.
bool is_op(const Node& node, std::initializer_list<std::string_view> op_types);

/// Whether the node, or one inside it, is a random operator. Dropout is not counted: that depends on its inputs.
bool draws_random_numbers(const Node& node);

/// Whether this input is a setting, such as a scale or an exponent, which a device does not store in its own precision.
bool is_setting(const Node& node, std::size_t input);

/// The graphs in the node's attributes.
std::vector<const Graph*> subgraphs_of(const Node& node);

}  // namespace whydiff
