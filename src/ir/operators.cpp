#include "ir/operators.h"

#include <algorithm>

namespace whydiff {

// TRANSITIONAL: exact/traits.h replaces it.
bool is_op(const Node& node, std::initializer_list<std::string_view> op_types) {
  // Before ONNX had 16-bit quantization, ONNX Runtime gave it to copies of these two.
  const bool is_copy =
      node.domain == "com.microsoft" && (node.op_type == "QuantizeLinear" || node.op_type == "DequantizeLinear");
  return (node.domain.empty() || is_copy) && std::ranges::find(op_types, node.op_type) != op_types.end();
}

std::vector<const Graph*> subgraphs_of(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) graphs.push_back(graph->get());
  }
  return graphs;
}

// TRANSITIONAL: traits::is_setting replaces it.
bool is_setting(const Node& node, std::size_t input) {
  if (is_op(node, {"Range", "MelWeightMatrix"})) return true;
  if (is_op(node, {"Resize", "Upsample", "Pow", "Dropout", "QuantizeLinear", "DequantizeLinear"})) return input >= 1;
  if (is_op(node, {"NonMaxSuppression"})) return input >= 2;
  if (is_op(node, {"OneHot"})) return input <= 1;
  // The only float inputs of these are quantization scales.
  return node.op_type.starts_with("QLinear") || node.op_type == "QGemm";
}

}  // namespace whydiff
