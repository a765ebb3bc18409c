#include "ir/onnx/nodes.h"

#include <algorithm>

#include "ir/operators.h"

namespace whydiff {

// This is no trait, because Edges needs it to tell which tensors are constant.
bool draws_random_numbers(const Node& node) {
  constexpr std::string_view kRandom[] = {"RandomNormal",      "RandomNormalLike", "RandomUniform",
                                          "RandomUniformLike", "Bernoulli",        "Multinomial"};
  return (node.domain.empty() && std::ranges::count(kRandom, node.op_type) > 0) ||
         std::ranges::any_of(subgraphs_of(node), [](const Graph* graph) {
           return std::ranges::any_of(graph->nodes, draws_random_numbers);
         });
}

Node cast_node(const std::string& name, const std::string& from, const std::string& to, DType type) {
  return {name, "Cast", "", {from}, {to}, {}, {{"to", static_cast<std::int64_t>(type)}}};
}

Node identity_node(const std::string& name, const std::string& from, const std::string& to) {
  return {name, "Identity", "", {from}, {to}};
}

Node matrix_product_node(const std::string& name, const std::string& left, const std::string& right,
                         const std::string& product) {
  return {name, "MatMul", "", {left, right}, {product}};
}

}  // namespace whydiff
