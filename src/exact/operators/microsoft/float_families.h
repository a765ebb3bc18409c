#pragma once

// ONNX Runtime's operators on floats, and what their files share.

#include <map>
#include <string>

#include "exact/registry.h"

namespace whydiff::exact::microsoft {

Family activation_operators();
Family attention_operators();
Family copied_operators();
Family expert_operators();
Family fused_product_operators();
Family grouped_attention_operators();
Family normalization_operators();
Family packing_operators();
Family position_operators();
/// Those that ONNX Runtime puts in ONNX's domain.
Family misplaced_operators();

using Attributes = std::map<std::string, Attribute>;

/// The first result of one of ONNX's own operators, as a step of the call's.
Value standard(const Call& call, const std::string& op_type, const Values& inputs, Attributes attributes = {});
/// Those of the call's attributes that have one of these names.
Attributes attributes_among(const Call& call, std::initializer_list<std::string_view> names);
/// Nothing if it is left out.
std::optional<Value> optional_input(const Call& call, Index position);
/// Adds an input that has a value for each place of the last axis, unless it is left out.
Value plus_bias(const Call& call, const Value& x, Index position);

/// For counting terms: 1 if the node lacks the input or the axis, which may count from the end.
double extent(const terms::Use& use, std::size_t input, Index axis);
/// Likewise for an attribute that counts something.
double count_in(const terms::Use& use, const std::string& attribute);

}  // namespace whydiff::exact::microsoft
