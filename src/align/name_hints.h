#pragma once

#include <string>

// What the names in a dump or a table suggest, where there is no model to ask.

namespace whydiff::align {

/// Such as "logits" or "head2".
bool is_named_as_end(const std::string& name);
/// Labels and images are often saved among the tensors.
bool lies_beside_dumps(const std::string& name);

/// The last word that names a common operator, such as "conv", or "".
std::string operator_word(const std::string& text);
/// The last word such as "layer" or "block", or "".
std::string stage_word(const std::string& text);

bool names_a_networks_values(const std::string& text);
bool names_time(const std::string& heading);

/// Whether an operator of that type in Ascend's table is one of the model's inputs.
bool is_ascend_input(const std::string& op_type);

}  // namespace whydiff::align
