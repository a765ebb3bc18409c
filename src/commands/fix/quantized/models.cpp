#include "commands/fix/quantized/models.h"

#include <algorithm>
#include <cmath>

#include "exact/layout.h"
#include "exact/traits.h"

namespace whydiff::requantize {
namespace {

constexpr std::int64_t kValuesCompared = 509;
/// Without its name to go by, a weight must have more in common with its rounded values than this relative error.
constexpr double kLeastLikeness = 0.5;
/// A bias has steps that are finer than f32.
constexpr double kFloatRounding = 1e-6;

struct Distance {
  double error = 0;
  double size = 0;
};

/// As roots of mean squares.
Distance distance_of(const Tensor& candidate, bool is_turned, const Shape& shape, const Tensor& first_values) {
  const std::int64_t count = std::min(kValuesCompared, first_values.size());
  Distance sums;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t at = i * first_values.size() / count;
    const double value = candidate.at(is_turned ? at % shape[1] * shape[0] + at / shape[1] : at);
    sums = {sums.error + std::pow(value - first_values.at(at), 2), sums.size + value * value};
  }
  return {std::sqrt(sums.error / static_cast<double>(count)), std::sqrt(sums.size / static_cast<double>(count))};
}

}  // namespace

std::optional<Tensor> constant_in(const Model& model, const Edges& edges, const std::string& name) {
  if (model.graph.initializers.contains(name)) return model.graph.initializers.at(name);
  if (!edges.is_constant(name) || !edges.producer(name)) return std::nullopt;
  std::map<std::string, exact::Value> known;
  const exact::Lookup lookup = [&](const std::string& wanted) -> std::optional<exact::Value> {
    if (model.graph.initializers.contains(wanted)) return exact::Value(model.graph.initializers.at(wanted));
    return known.contains(wanted) ? std::optional(known.at(wanted)) : std::nullopt;
  };
  try {
    for (const std::size_t position : edges.nodes_behind({name})) {
      const Node& node = model.graph.nodes[position];
      const exact::Values outputs = exact::evaluate(model, node, lookup);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (const std::optional<exact::Value>& output = outputs[i]) known[node.outputs[i]] = *output;
      }
    }
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
  return known.contains(name) ? std::optional(converted(known.at(name).tensor, known.at(name).type)) : std::nullopt;
}

Models::Models(const Model& float_model, const Model& quantized_model)
    : original(float_model), original_edges(original.graph), twin(quantized_model), edges(twin.graph) {
  for (const ValueInfo& input : twin.graph.inputs) taken_.insert(input.name);
  for (const auto& [name, tensor] : twin.graph.initializers) taken_.insert(name);
  for (const Node& each : twin.graph.nodes) {
    taken_.insert(each.name);
    taken_.insert(each.outputs.begin(), each.outputs.end());
  }
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    if (is_float(tensor.dtype())) weights_.emplace(tensor.size(), Weight{name, tensor});
  };
  for (const auto& [name, tensor] : original.graph.initializers) add(name, tensor);
  for (const Node& each : original.graph.nodes) {
    if (const auto* value = each.find<Tensor>("value"); value != nullptr && traits::is_constant(each))
      add(each.outputs[0], *value);
  }
}

const Node* Models::maker_of(const std::string& tensor) const {
  const std::optional<std::size_t> position = edges.producer(tensor);
  return position ? &node(*position) : nullptr;
}

std::optional<std::size_t> Models::sole_reader_of(const std::string& tensor) const {
  const NodeList& readers = edges.consumers(tensor);
  return readers.size() == 1 && !edges.is_output(tensor) ? std::optional(readers[0]) : std::nullopt;
}

std::string Models::fresh(std::string name) const {
  while (taken_.contains(name)) name += '_';
  return name;
}

Models::Weight Models::weight_like(const std::string& name, const Shape& shape, const Tensor& first_values,
                                   double step) const {
  const Weight* best = nullptr;
  bool is_best_turned = false;
  std::pair<double, bool> least{HUGE_VAL, true};
  const auto [first, last] = weights_.equal_range(element_count(shape));
  for (auto entry = first; entry != last; ++entry) {
    const Weight& candidate = entry->second;
    const bool is_named = name.starts_with(candidate.name + '_');
    for (const bool is_turned : {false, true}) {
      if (is_turned && (shape.size() != 2 || candidate.values.shape() != Shape{shape[1], shape[0]})) continue;
      const auto [error, size] = distance_of(candidate.values, is_turned, shape, first_values);
      if (!(error <= step + kFloatRounding * size) || (!is_named && error > kLeastLikeness * size)) continue;
      // Other weights may lie as near to coarse values, such as gains that all round to 1.
      const std::pair rank{is_named && error <= step / 2 ? error - step : error, is_turned};
      if (rank < least) std::tie(least, best, is_best_turned) = std::tuple(rank, &candidate, is_turned);
    }
  }
  if (best == nullptr) return {};
  return {best->name, is_best_turned ? exact::permuted(best->values, {1, 0}) : best->values.reshaped(shape)};
}

Names Models::readers_in_original(const std::string& tensor) const {
  Names names;
  for (const std::size_t position : original_edges.consumers(tensor)) {
    const Node& reader = original.graph.nodes[position];
    if (traits::reads_only_shape(reader)) continue;
    const bool prepares = original_edges.is_constant(reader.outputs[0]);
    const Names more = prepares ? readers_in_original(reader.outputs[0]) : Names{reader.name};
    names.insert(names.end(), more.begin(), more.end());
  }
  return names;
}

}  // namespace whydiff::requantize
