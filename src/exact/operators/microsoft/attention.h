#pragma once

#include <array>
#include <optional>

#include "exact/registry.h"

namespace whydiff::exact::microsoft {

/// Where a relative of com.microsoft.Attention has its optional inputs.
struct AttentionInputs {
  Index mask;
  Index past;
  std::optional<Index> attention_bias;
  std::optional<Index> past_length;
};

/// Cuts the last axis into queries, keys and values, as `qkv_hidden_sizes` says or else in thirds.
std::array<Tensor, 3> queries_keys_values(const Call& call, const Tensor& projected);

/// All that Attention does after it has projected its input to [batch, sequence, queries + keys + values], bias
/// included. Reads Attention's attributes from the call, and gives the output and the present state in that type.
Outputs attend_to_projection(const Call& call, const Tensor& projected, DType type, const AttentionInputs& inputs);

}  // namespace whydiff::exact::microsoft
