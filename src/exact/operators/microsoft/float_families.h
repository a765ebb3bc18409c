#pragma once

// ONNX Runtime's operators on floats, and what their files share.

#include <string>

#include "exact/registry.h"
#include "exact/standard.h"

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

/// Nothing if it is left out.
std::optional<Value> optional_input(const Call& call, Index position);
/// Adds an input that has a value for each place of the last axis, unless it is left out.
Value plus_bias(const Call& call, const Value& x, Index position);

/// For counting terms: 1 if the node lacks the input or the axis, which may count from the end.
double extent(const terms::Use& use, std::size_t input, Index axis);
/// Likewise for an attribute that counts something.
double count_in(const terms::Use& use, const std::string& attribute);

}  // namespace whydiff::exact::microsoft
