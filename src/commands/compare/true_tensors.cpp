#include "commands/compare/true_tensors.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <optional>

#include "exact/traits.h"

namespace whydiff {
namespace {

/// A bias, a normalization, a sum, and an activation that is spelled out.
constexpr int kLongestTail = 8;

bool is_fusable(const Node& node) { return traits::is_elementwise(node) || traits::scales_channels(node); }

/// The results of the operators after a tensor that can be computed in the same pass.
Names fusable_tail(const Truth& truth, std::string tensor) {
  Names tail;
  for (int step = 0; step < kLongestTail && !truth.edges.is_output(tensor); ++step) {
    const NodeList& readers = truth.edges.consumers(tensor);
    const auto fuses = [&](std::size_t reader) { return is_fusable(truth.node(reader)); };
    if (readers.empty() || !std::ranges::all_of(readers, fuses)) break;
    // x * sigmoid(x) reads x twice, and the last reader ends the group.
    tensor = tail.emplace_back(truth.node(readers.back()).outputs[0]);
  }
  return tail;
}

std::optional<double> scalar_constant(const Truth& truth, const std::string& name) {
  const auto weight = truth.model.graph.initializers.find(name);
  if (weight != truth.model.graph.initializers.end()) {
    return weight->second.size() == 1 ? std::optional(weight->second.at(0)) : std::nullopt;
  }
  // One that is computed from a shape is as constant to a compiler.
  if (!truth.facts.contains(name) || element_count(truth.facts.at(name).shape) != 1) return std::nullopt;
  return load(truth.tensors, name).at(0);
}

/// The scalars that an operator applies once a tensor has only been moved, or multiplied by a matrix.
std::vector<double> later_factors(const Truth& truth, std::string tensor) {
  std::vector<double> factors;
  for (int step = 0; step < kLongestTail && truth.edges.consumers(tensor).size() == 1; ++step) {
    const Node& node = truth.node(truth.edges.consumers(tensor)[0]);
    if (!traits::only_moves(node) && !traits::multiplies(node)) {
      if (!traits::is_elementwise(node)) break;
      const std::size_t before = factors.size();
      for (const std::string& input : node.inputs) {
        const double scalar = input == tensor ? 0 : scalar_constant(truth, input).value_or(0);
        if (std::isnormal(scalar)) factors.push_back(traits::scales(node) ? scalar : 1 / scalar);
      }
      if (factors.size() == before) break;
    }
    tensor = node.outputs[0];
  }
  return factors;
}

}  // namespace

align::KnownTensors true_tensors(const Truth& truth) {
  align::KnownTensors known;
  const auto names = std::make_shared<Names>();
  const auto places = std::make_shared<std::map<std::string, std::size_t>>();
  for (const std::string& name : activations_of(truth.model.graph)) {
    if (!truth.tensors.contains(name)) continue;
    places->emplace(name, names->size());
    names->push_back(name);
    known.entries.emplace_back(truth.tensors.at(name)).name = name;
  }
  known.onward = [&truth, names, places](std::size_t from) {
    std::vector<std::size_t> later;
    for (const std::string& name : fusable_tail(truth, names->at(from))) {
      if (places->contains(name)) later.push_back(places->at(name));
    }
    return later;
  };
  known.foldable_factors = [&truth, names](std::size_t from) { return later_factors(truth, names->at(from)); };
  return known;
}

}  // namespace whydiff
