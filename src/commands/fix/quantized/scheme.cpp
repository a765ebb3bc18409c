#include "commands/fix/quantized/scheme.h"

#include <algorithm>
#include <numeric>

#include "commands/fix/ranking.h"
#include "exact/traits.h"
#include "ir/operators.h"

namespace whydiff::requantize {
namespace {

/// A vector holds half as many values of 16 bits as of 8, and a quarter as many floats.
constexpr double kFactorOf16Bits = 2;
constexpr double kFactorOfFloat = 4;
/// Doubling a model's size is as bad as all of it in float, since that is what quantizing saved.
constexpr double kWeightOfSize = 4;
/// A change that costs nothing is still made only for a reason.
constexpr double kCostOfAnyChange = 1e-4;

bool holds_quantized_nodes(const Node& node) {
  return traits::is_quantized(node) || std::ranges::any_of(subgraphs_of(node), [](const Graph* graph) {
           return std::ranges::any_of(graph->nodes, holds_quantized_nodes);
         });
}

double factor_of(const Setting& setting) {
  return setting.has(Remedy::in_float) ? kFactorOfFloat : setting.has(Remedy::sixteen_bits) ? kFactorOf16Bits : 1;
}

}  // namespace

Scheme::Scheme(const Models& given) : models(given) {
  std::vector<bool> is_covered(models.twin.graph.nodes.size());
  for (const auto find : {find_weights, find_activations, find_layers}) find(models, quantizers, is_covered);
  std::erase_if(quantizers, [](const auto& quantizer) { return quantizer->nodes.empty(); });
  std::ranges::stable_sort(quantizers, {}, [](const auto& quantizer) { return quantizer->nodes.front(); });
  for (std::size_t position = 0; position < is_covered.size(); ++position) {
    if (!is_covered[position] && holds_quantized_nodes(models.node(position)))
      fixed_nodes.push_back(models.node(position).name);
  }
  clean = variant(Plan(quantizers.size(), {{Remedy::in_float}}));
  clean_model = with_graph(models.twin, clean.revision.graph);
}

Variant Scheme::variant(const Plan& plan) const {
  Editor editor(models);
  for (const bool has_weights : {false, true}) {
    for (std::size_t i = 0; i < quantizers.size(); ++i) {
      if ((quantizers[i]->bytes({}) > 0) == has_weights) quantizers[i]->apply(plan[i], editor);
    }
  }
  return std::move(editor).finish();
}

void Scheme::observe(const TensorMap& inputs, double timeout) {
  std::multimap<std::string, Quantizer*> observers;
  for (const auto& quantizer : quantizers) {
    if (!quantizer->observed().empty()) observers.emplace(clean.name_of(quantizer->observed()), quantizer.get());
  }
  if (observers.empty()) return;
  const auto show = [&](const std::string& name, const Tensor& values) {
    for (auto [entry, end] = observers.equal_range(name); entry != end; ++entry) entry->second->observe(values);
  };
  for (const auto& [name, values] : inputs) show(name, values);
  Walk walk{lookup_in(inputs)};
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (const std::optional<exact::Value>& output = outputs[i])
        show(clean_model.graph.nodes[position].outputs[i], output->tensor);
    }
  };
  NodeList all(clean_model.graph.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  Interpreter(clean_model, timeout).run(all, walk);
}

Prices::Prices(const Scheme& scheme, const Truth& truth)
    : scheme_(&scheme),
      plan_(scheme.quantizers.size()),
      work_(scheme.models.twin.graph.nodes.size()),
      factors_(work_.size(), kFactorOfFloat) {
  for (std::size_t position = 0; position < scheme.clean.places.size(); ++position) {
    const Node& node = truth.node(position);
    // That is a clamp which only the clean variant has.
    const bool is_restored = traits::is_quantizer(scheme.models.node(scheme.clean.places[position]));
    if (!traits::only_moves(node) && !truth.edges.is_constant(node.outputs[0]) && !is_restored)
      work_[scheme.clean.places[position]] += work_of(truth, node);
  }
  for (const auto& quantizer : scheme.quantizers) {
    const double factor = has_16_bits(quantizer->describe({}).type) ? kFactorOf16Bits : 1;
    for (const std::size_t node : quantizer->nodes)
      factors_[node] = factors_[node] == kFactorOfFloat ? factor : std::max(factors_[node], factor);
  }
  for (const auto& [name, tensor] : scheme.models.twin.graph.initializers)
    bytes_ += static_cast<double>(tensor.byte_size());
  first_bytes_ = std::max(bytes_, 1.0);
  first_work_ = std::max(std::inner_product(work_.begin(), work_.end(), factors_.begin(), 0.0), 1.0);
}

double Prices::cost_of(std::size_t quantizer, const Setting& setting) const {
  const Quantizer& changed = *scheme_->quantizers[quantizer];
  double work = 0;
  for (const std::size_t node : changed.nodes) work += work_[node] * std::max(factor_of(setting) - factors_[node], 0.0);
  const double bytes = std::max(changed.bytes(setting) - changed.bytes(plan_[quantizer]), 0.0);
  return kWeightOfSize * bytes / first_bytes_ + work / first_work_ + kCostOfAnyChange * factor_of(setting);
}

void Prices::change(std::size_t quantizer, const Setting& setting) {
  const Quantizer& changed = *scheme_->quantizers[quantizer];
  for (const std::size_t node : changed.nodes) factors_[node] = std::max(factors_[node], factor_of(setting));
  bytes_ += changed.bytes(setting) - changed.bytes(plan_[quantizer]);
  plan_[quantizer] = setting;
}

Footprint Prices::footprint() const {
  const double all = std::max(std::reduce(work_.begin(), work_.end()), 1.0);
  Footprint footprint{static_cast<std::int64_t>(bytes_)};
  for (std::size_t node = 0; node < work_.size(); ++node) {
    (factors_[node] == kFactorOfFloat    ? footprint.in_float
     : factors_[node] == kFactorOf16Bits ? footprint.in_16_bits
                                         : footprint.in_8_bits) += work_[node] / all;
  }
  return footprint;
}

}  // namespace whydiff::requantize
