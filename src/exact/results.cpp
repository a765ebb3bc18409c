#include "exact/results.h"

#include "exact/traits.h"

namespace whydiff::traits {

std::size_t main_output(const Node& node) {
  return node.domain == "ai.onnx.ml" && node.op_type.ends_with("Classifier") && node.outputs.size() > 1 ? 1 : 0;
}

bool blends(const Node& node) {
  return kind_of(node) == Kind::interpolation && node.get<std::string>("mode", "nearest") != "nearest";
}

}  // namespace whydiff::traits
