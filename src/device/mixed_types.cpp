#include "device/mixed_types.h"

#include <algorithm>

#include "exact/traits.h"
#include "ir/edges.h"
#include "ir/operators.h"
#include "ir/revision.h"

namespace whydiff {
namespace {

/// Follows the narrow tensors from where they are declared, until a node computes with one.
class NarrowTensors {
 public:
  explicit NarrowTensors(DType precision) : precision_(precision) {}

  bool is_narrow(std::optional<DType> type) const { return type == DType::f16 || type == precision_; }

  bool are_computed_with(const Graph& graph) {
    for (const ValueInfo& input : graph.inputs) {
      data_.insert(input.name);
      if (is_narrow(input.dtype)) narrow_.insert(input.name);
    }
    for (const auto& [name, tensor] : graph.initializers) {
      if (is_narrow(tensor.dtype())) narrow_.insert(name);
    }
    return std::ranges::any_of(graph.nodes, [&](const Node& node) { return computes_with_one(node); });
  }

 private:
  bool computes_with_one(const Node& node) {
    if (traits::reads_only_shape(node)) return false;
    const bool reads_data = std::ranges::any_of(node.reads(), [&](const auto& name) { return data_.contains(name); });
    if (reads_data) data_.insert(node.outputs.begin(), node.outputs.end());
    if (const std::vector<const Graph*> inner = subgraphs_of(node); !inner.empty()) {
      return std::ranges::any_of(inner, [&](const Graph* graph) { return are_computed_with(*graph); });
    }
    if (!gives_narrow(node)) return false;
    narrow_.insert(node.outputs.begin(), node.outputs.end());
    return reads_data && !traits::only_moves(node) && !traits::is_cast(node) && !traits::fills(node);
  }

  bool gives_narrow(const Node& node) const {
    if (traits::is_cast(node))
      return node.inputs.size() > 1 ? narrow_.contains(node.inputs[1]) : is_narrow(traits::cast_type(node));
    if (const auto* value = node.find<Tensor>("value")) return is_narrow(value->dtype());
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (narrow_.contains(node.inputs[i]) && !traits::is_setting(node, i)) return true;
    }
    return false;
  }

  DType precision_;
  NameSet narrow_;
  NameSet data_;
};

}  // namespace

bool mixes_types(const Model& model, DType precision) {
  if (!is_float(precision) || size_of(precision) >= size_of(DType::f32)) return false;
  NarrowTensors tensors(precision);
  const auto are_narrow = [&](std::vector<ValueInfo> ends) {
    std::erase_if(ends, [](const ValueInfo& end) { return !end.dtype || !is_float(*end.dtype); });
    return !ends.empty() &&
           std::ranges::all_of(ends, [&](const ValueInfo& end) { return tensors.is_narrow(end.dtype); });
  };
  return (are_narrow(model.graph.inputs) && are_narrow(model.graph.outputs)) ||
         tensors.are_computed_with(model.graph) || has_metadata(model, kChosenTypesKey);
}

}  // namespace whydiff
