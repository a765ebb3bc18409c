#include "twins/twin.h"

#include <algorithm>

#include "core/error.h"
#include "exact/traits.h"
#include "trace/truth.h"

namespace whydiff {
namespace {

/// The position in `twin` of each of `original`: by name if all are there, else by position.
std::vector<std::pair<std::string, std::string>> match_ends(const std::vector<ValueInfo>& original,
                                                            const std::vector<ValueInfo>& twin) {
  const Names twin_names = names_of(twin);
  const bool by_name = std::ranges::is_permutation(names_of(original), twin_names);
  std::vector<std::pair<std::string, std::string>> matches;
  matches.reserve(original.size());
  for (std::size_t i = 0; i < original.size(); ++i)
    matches.emplace_back(original[i].name, by_name ? original[i].name : twin_names[i]);
  return matches;
}

}  // namespace

Twin::Twin(const Graph& original, const Graph& twin) : graph_(&twin), edges_(twin) {
  if (original.outputs.size() != twin.outputs.size() ||
      !std::ranges::is_permutation(names_of(original.inputs), names_of(twin.inputs))) {
    throw Error(
        "--target-model must have the model's inputs ({}) and as many outputs. Give a conversion of the same model.",
        listed(names_of(original.inputs)));
  }
  NameSet claimed;
  const auto claim = [&](const std::string& name, const std::string& twin_name) {
    if (counterparts_.contains(name) || claimed.contains(twin_name)) return;
    const Counterpart& counterpart = counterparts_[name] = follow(twin_name);
    claimed.insert({twin_name, counterpart.tensor, counterpart.unquantized});
  };
  for (const auto& [name, twin_name] : match_ends(original.outputs, twin.outputs)) {
    outputs_[twin_name] = name;
    claim(name, twin_name);
  }
  for (const ValueInfo& input : original.inputs) claim(input.name, input.name);
  for (const std::string& name : activations_of(original)) {
    if (edges_.producer(name)) claim(name, name);
    // ONNX Runtime's name for a tensor that stays an integer between two kernels.
    if (const Counterpart integers = on_grid(name + "_quantized"); !integers.scale.empty())
      counterparts_.emplace(name, integers);
  }
  for (const Node& node : twin.nodes) nodes_[node.name] = &node;
  for (const Node& node : original.nodes) {
    const Node* same = node_for(node);
    if (same != nullptr && !node.outputs.empty() && !same->outputs.empty()) claim(node.outputs[0], same->outputs[0]);
  }
}

const Node* Twin::node_for(const Node& original) const {
  const auto named = nodes_.find(original.name);
  if (named != nodes_.end() && named->second->op_type == original.op_type) return named->second;
  const auto maker = original.outputs.empty() ? std::nullopt : edges_.producer(original.outputs[0]);
  return maker && graph_->nodes[*maker].op_type == original.op_type ? &graph_->nodes[*maker] : nullptr;
}

Twin::Counterpart Twin::follow(const std::string& tensor) const {
  const auto reader = [&](const std::string& name, bool (*is_wanted)(const Node&)) -> const Node* {
    for (const std::size_t position : edges_.consumers(name)) {
      const Node& node = graph_->nodes[position];
      if (is_wanted(node) && node.inputs[0] == name) return &node;
    }
    return nullptr;
  };
  const auto maker = [&](const std::string& name, bool (*is_wanted)(const Node&)) -> const Node* {
    const auto position = edges_.producer(name);
    return position && is_wanted(graph_->nodes[*position]) ? &graph_->nodes[*position] : nullptr;
  };
  if (const Node* dequantizer = maker(tensor, traits::dequantizes)) {
    const Node* quantizer = maker(dequantizer->inputs[0], traits::is_quantizer);
    return {tensor, quantizer == nullptr ? "" : quantizer->inputs[0], dequantizer->inputs.at(1)};
  }
  const Node* quantizer = edges_.is_output(tensor) ? nullptr : reader(tensor, traits::is_quantizer);
  if (quantizer == nullptr) return {tensor};
  if (const Node* dequantizer = reader(quantizer->outputs[0], traits::dequantizes)) {
    return {dequantizer->outputs[0], tensor, quantizer->inputs.at(1)};
  }
  Counterpart integers = on_grid(quantizer->outputs[0]);
  integers.unquantized = tensor;
  return integers.scale.empty() ? Counterpart{tensor} : integers;
}

Twin::Counterpart Twin::on_grid(const std::string& tensor) const {
  // Operators that only move values keep their input's grid.
  std::optional<std::size_t> maker = edges_.producer(tensor);
  while (maker && !traits::quantizes(graph_->nodes[*maker]) && !graph_->nodes[*maker].inputs.empty()) {
    maker = edges_.producer(graph_->nodes[*maker].inputs[0]);
  }
  if (!maker) return {tensor};
  const Node& node = graph_->nodes[*maker];
  const std::size_t at = traits::result_scale_input(node).value_or(node.inputs.size());
  const auto is_scalar = [&](std::size_t input) {
    return input < node.inputs.size() && graph_->initializers.contains(node.inputs[input]) &&
           graph_->initializers.at(node.inputs[input]).size() == 1;
  };
  return is_scalar(at) && is_scalar(at + 1) ? Counterpart{tensor, "", node.inputs[at], node.inputs[at + 1]}
                                            : Counterpart{tensor};
}

Recording Twin::renamed(const Recording& recording) const {
  Recording result;
  for (const auto& [name, counterpart] : counterparts_) {
    if (!recording.contains(counterpart.tensor)) continue;
    TensorEntry& entry = result[name] = recording.at(counterpart.tensor);
    if (counterpart.zero_point.empty()) continue;
    entry.open = [open = entry.open, scale = graph_->initializers.at(counterpart.scale).at(0),
                  zero = graph_->initializers.at(counterpart.zero_point).at(0)] {
      Tensor values = rounded_to(open()->load(), DType::f64);
      for (double& value : values.writable<double>()) value = (value - zero) * scale;
      return reader_of(values);
    };
  }
  return result;
}

}  // namespace whydiff
