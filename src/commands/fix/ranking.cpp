#include "commands/fix/ranking.h"

#include <algorithm>
#include <cmath>

#include "exact/traits.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// A node that amplifies errors needs precise inputs too, so it passes this much of its blame to their nodes.
constexpr double kInheritedBlame = 0.5;
/// Stands for the error of a tensor with misplaced NaN or Inf.
constexpr double kRuinedLevel = 10;

Shape shape_of(const Truth& truth, const std::string& name) {
  const TensorMap& weights = truth.model.graph.initializers;
  return weights.contains(name)       ? weights.at(name).shape()
         : truth.facts.contains(name) ? truth.facts.at(name).shape
                                      : Shape{0};
}

double work_per_value(const Truth& truth, const Node& node) {
  if (!traits::multiplies(node)) return 1;
  std::vector<Tensor> inputs;
  for (const std::string& name : node.inputs) inputs.emplace_back(DType::f32, shape_of(truth, name), nullptr);
  return std::max(1.0, traits::terms_summed(node, inputs, shape_of(truth, node.outputs[0])));
}

/// For each node of the original, the square of the error that it makes of true inputs.
std::vector<double> losses_in(const Revision& revision, const NodeSet& clamped, const Trials& trials,
                              std::size_t sample, const Truth& truth) {
  std::vector<double> losses(truth.model.graph.nodes.size());
  trials.observe(revision.graph, sample, [&](std::size_t position, exact::Values& values) {
    const std::optional<std::size_t> origin = revision.origins[position];
    if (!origin || clamped.contains(*origin)) return;
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::optional<exact::Value>& value = values[i];
      const std::string& name = truth.node(*origin).outputs[i];
      if (!value || !truth.tensors.contains(name)) continue;
      const Tensor due = load(truth.tensors, name);
      const double level = std::min(level_between(due, value->tensor), kRuinedLevel);
      losses[*origin] = std::max(losses[*origin], level * level);
      value->tensor = converted(due, value->type);
    }
  });
  return losses;
}

}  // namespace

double work_of(const Truth& truth, const Node& node) {
  return static_cast<double>(element_count(shape_of(truth, node.outputs[0]))) * work_per_value(truth, node);
}

NodeList ranked_by_loss(const Mixer& mixer, const NodeSet& kept, const NodeSet& clamped, const Trials& trials,
                        std::size_t sample, const Truth& truth) {
  std::vector<double> blame = losses_in(mixer.mixed(kept), clamped, trials, sample, truth);
  for (std::size_t position = blame.size(); position-- > 0;) {
    for (const std::string& name : truth.node(position).inputs) {
      if (const auto producer = truth.edges.producer(name))
        blame[*producer] = std::max(blame[*producer], kInheritedBlame * blame[position]);
    }
  }
  NodeList nodes = mixer.choices();
  std::erase_if(nodes, [&](std::size_t position) { return kept.contains(position); });
  for (const std::size_t position : nodes) blame[position] /= work_per_value(truth, truth.node(position));
  std::ranges::stable_sort(nodes, std::greater(), [&](std::size_t position) { return blame[position]; });
  return nodes;
}

}  // namespace whydiff
