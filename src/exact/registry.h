#pragma once

#include <span>
#include <string_view>

#include "exact/call.h"
#include "exact/description.h"

namespace whydiff::exact {

/// What an operator gives. Entries that the node does not ask for may be left out.
struct Outputs {
  Outputs(Value only) : values{std::move(only)} {}
  Outputs(std::initializer_list<Value> several) : values(several.begin(), several.end()) {}
  Outputs(Values several) : values(std::move(several)) {}
  Outputs(const std::vector<Value>& several) : values(several.begin(), several.end()) {}

  Values values;
};

constexpr Index kAnyNumber = INT64_MAX;

struct Operator {
  std::string_view op_type;
  /// Null for one that is only described.
  Outputs (*run)(const Call&);
  Description description;
  Index max_inputs = 1;
  /// Those that `run` understands, split by spaces. A node with any other is refused. One that kernels get wrong
  /// has, after a colon, the values worth trying: `flag`, `axis`, `real`, `count`, or words split by bars.
  std::string_view attributes;
};

using Family = std::span<const Operator>;

Family activation_operators();
Family arithmetic_operators();
Family attention_operators();
Family cast_operators();
Family control_operators();
Family convolution_operators();
Family detection_operators();
Family einsum_operators();
Family generator_operators();
Family grid_operators();
Family indexing_operators();
Family logic_operators();
Family matrix_operators();
Family normalization_operators();
Family pooling_operators();
Family quantization_operators();
Family ranking_operators();
Family recurrent_operators();
Family reduction_operators();
Family resize_operators();
Family sequence_operators();
Family shape_operators();
Family signal_operators();
Family slicing_operators();
Family softmax_operators();
Family unary_operators();

Family microsoft_operators();

/// Null for an operator that whydiff knows nothing about.
const Operator* row_of(const Node& node);

/// Throws Unsupported unless the operator, and all of the node's inputs and attributes, are understood in that opset.
const Operator& operator_for(const Node& node, Index opset);

}  // namespace whydiff::exact
