#include "commands/generate/gguf/weight_costs.h"

#include <algorithm>

#include "causes/shares.h"
#include "commands/generate/gguf/conversion.h"
#include "decoders/logits.h"
#include "exact/elementwise.h"
#include "findings/facts/generation.h"

namespace whydiff::generation {

std::optional<Finding> find_costly_weights(RecordedRun& original, const ggml::Gguf& twin, double least_error) {
  const Model& model = original.imported.model;
  Alterations errors;
  std::map<std::string, const ggml::Weight*> weights;
  for (Node node : model.graph.nodes) {
    const auto input =
        std::ranges::find_if(node.inputs, [&](const auto& name) { return model.graph.initializers.contains(name); });
    const ggml::Weight* theirs = input == node.inputs.end() ? nullptr : weight_named(twin, *input);
    if (theirs == nullptr || !theirs->type->is_readable() || node.get<std::string>(ggml::kWeightsType, "").empty())
      continue;
    const Tensor& ours = model.graph.initializers.at(*input);
    const Tensor bytes = theirs->bytes.reshaped(exact::with_extent(ours.shape(), 3, theirs->bytes.shape().back()));
    if (identical(ours, bytes)) continue;
    node.attributes[ggml::kWeightsType] = std::string(theirs->type->name);
    Recording operands{{*input, entry_of(*input, bytes)}};
    for (const std::string& name : node.inputs) {
      if (original.truth.tensors.contains(name)) operands.emplace(name, original.truth.tensors.at(name));
    }
    const std::string& result = node.outputs[0];
    const Tensor error =
        exact::combined<double>(evaluate_on(model, node, operands), load(original.truth.tensors, result), std::minus())
            .tensor();
    errors[result] = [error](const Tensor& computed) {
      return exact::combined<double>(computed, error, std::plus()).tensor();
    };
    weights[result] = theirs;
  }
  const std::string& logits = original.logits();
  const std::optional<TensorMap> altered = errors.empty() ? std::nullopt : original.truth.simulate(errors, {logits});
  const double error =
      altered ? compare(Distribution(load(original.truth.tensors, logits)), Distribution(altered->at(logits))).error
              : 0;
  if (!altered || error < least_error) return std::nullopt;

  Finding finding{.cause = Cause::quantization, .wrong_side = WrongSide::target, .confirmed = true};
  std::vector<Share> shares = worth_listing(all_shares(original.truth, errors, {logits}));
  place_shares(
      original.truth, [&](const std::string& name) { return NodeList{original.truth.edges.producer(name).value()}; },
      shares, finding);
  generation_facts::WeightCosts fact{twin.path, error};
  for (const Share& share : shares)
    fact.weights.push_back({share, weights.at(share.tensor)->name, std::string(weights.at(share.tensor)->type->name)});
  if (!shares.empty()) finding.tensor = fact.weights[0].weight;
  finding.facts.emplace_back(GenerationFact{std::move(fact)});
  return finding;
}

}  // namespace whydiff::generation
