#include "diagnose/twin.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "diagnose/causes.h"
#include "diagnose/precision.h"
#include "diagnose/shares.h"
#include "diagnose/traits.h"
#include "graph/operators.h"

namespace whydiff {
namespace {

/// The position in `twin` of each of `original`: by name if all are there, else by position.
std::vector<std::pair<std::string, std::string>> match_ends(const std::vector<ValueInfo>& original,
                                                            const std::vector<ValueInfo>& twin) {
  const Names twin_names = names_of(twin);
  const bool by_name = std::ranges::is_permutation(names_of(original), twin_names);
  std::vector<std::pair<std::string, std::string>> matches;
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
    claimed.insert({twin_name, counterpart.tensor});
    if (counterpart.quantizer != nullptr) claimed.insert(counterpart.quantizer->inputs[0]);
  };
  for (const auto& [name, twin_name] : match_ends(original.outputs, twin.outputs)) {
    outputs_[twin_name] = name;
    claim(name, twin_name);
  }
  for (const ValueInfo& input : original.inputs) claim(input.name, input.name);
  for (const std::string& name : activations_of(original)) {
    if (edges_.producer(name)) claim(name, name);
  }
  std::map<std::string, const Node*> twin_nodes;
  for (const Node& node : twin.nodes) twin_nodes[node.name] = &node;
  for (const Node& node : original.nodes) {
    const auto same = twin_nodes.find(node.name);
    if (same != twin_nodes.end() && same->second->op_type == node.op_type && !node.outputs.empty() &&
        !same->second->outputs.empty()) {
      claim(node.outputs[0], same->second->outputs[0]);
    }
  }
}

Twin::Counterpart Twin::follow(const std::string& tensor) const {
  const auto reader = [&](const std::string& name, std::string_view op_type) -> const Node* {
    for (const std::size_t position : edges_.consumers(name)) {
      const Node& node = graph_->nodes[position];
      if (node.op_type == op_type && node.inputs[0] == name) return &node;
    }
    return nullptr;
  };
  const auto maker = [&](const std::string& name, std::string_view op_type) -> const Node* {
    const auto position = edges_.producer(name);
    return position && graph_->nodes[*position].op_type == op_type ? &graph_->nodes[*position] : nullptr;
  };
  if (const Node* dequantizer = maker(tensor, "DequantizeLinear"))
    return {tensor, maker(dequantizer->inputs[0], "QuantizeLinear")};
  const Node* quantizer = edges_.is_output(tensor) ? nullptr : reader(tensor, "QuantizeLinear");
  const Node* dequantizer = quantizer == nullptr ? nullptr : reader(quantizer->outputs[0], "DequantizeLinear");
  return dequantizer == nullptr ? Counterpart{tensor} : Counterpart{dequantizer->outputs[0], quantizer};
}

Recording Twin::renamed(const Recording& recording) const {
  Recording result;
  for (const auto& [name, counterpart] : counterparts_) {
    if (recording.contains(counterpart.tensor)) result[name] = recording.at(counterpart.tensor);
  }
  return result;
}

std::string Twin::split_error(const Truth& twin, const std::string& tensor, const Tensor& replayed,
                              Evidence& evidence) const {
  const Counterpart& counterpart = counterparts_.at(tensor);
  const Node* quantizer = counterpart.quantizer;
  if (quantizer == nullptr || !twin.tensors.contains(quantizer->inputs[0])) return "";
  const TensorMap& weights = graph_->initializers;
  const std::string& scale = quantizer->inputs[1];
  const double step = peak_of(weights.contains(scale) ? weights.at(scale) : load(twin.tensors, scale));
  const Tensor before = converted(load(twin.tensors, quantizer->inputs[0]), DType::f64);
  const Tensor after = converted(load(twin.tensors, counterpart.tensor), DType::f64);
  if (before.size() != replayed.size()) return "";
  // Rounding moves a value by at most half a step. A ReLU that was folded into the range is no loss.
  std::map<std::string, double> squares{{"clipping", 0}, {"rounding", 0}, {"weights", 0}};
  std::int64_t clipped = 0;
  for (std::int64_t i = 0; i < before.size(); ++i) {
    const double due = replayed.at(i);
    const double given = before.values<double>()[i];
    const double kept = after.values<double>()[i];
    if (std::abs(kept - given) <= 0.501 * step) {
      squares["rounding"] += std::pow(kept - given, 2);
      squares["weights"] += std::pow(given - due, 2);
    } else if (std::abs(kept - due) > 0.501 * step) {
      squares["clipping"] += std::pow(kept - due, 2);
      ++clipped;
    }
  }
  const double total = squares["clipping"] + squares["rounding"] + squares["weights"];
  if (total == 0) return "";
  for (const auto& [kind, sum] : squares) evidence.push_back({kind, sum / total});
  const std::string mostly =
      std::ranges::max_element(squares, {}, [](const auto& entry) { return entry.second; })->first;
  evidence.insert(evidence.end(), {{"mostly", mostly}, {"clipped_count", clipped}});
  std::string text =
      fmt::format(": clipping {:.0f}%, rounding {:.0f}%, weights {:.0f}%", 100 * squares["clipping"] / total,
                  100 * squares["rounding"] / total, 100 * squares["weights"] / total);
  if (mostly == "clipping")
    text += fmt::format("; values reach {:.3g}, the range {:.3g}", peak_of(replayed), peak_of(after));
  return text;
}

std::vector<Finding> Twin::explain(Truth& original, const Truth& twin, const Names& goals, const Options& options,
                                   Spill& spill) const {
  Side side{WrongSide::target, {twin.model.path}, std::nullopt, renamed(twin.tensors)};
  for (const std::string& goal : goals) side.outputs[goal] = load(side.tensors, goal);
  const auto is_quantization = [](const Node& node) {
    return traits::quantizes(node) || node.op_type == "DequantizeLinear" || node.op_type == "MatMulNBits";
  };

  if (std::ranges::none_of(graph_->nodes, is_quantization)) {
    side.identity.precision = DType::f32;
    for (const auto& [name, facts] : twin.facts) {
      if (is_float(facts.type)) side.identity.precision = coarser(side.identity.precision.value(), facts.type);
    }
    Examination examination(original, side, options, spill);
    examination.failing = examination.goals = goals;
    std::vector<Finding> findings = find_causes(examination, goals);
    // Converters change constants on purpose, so only what harms the outputs is a fault.
    std::erase_if(findings, [](const Finding& finding) { return finding.confirmed == false; });
    for (Finding& finding : findings) {
      finding.details.push_back(
          fmt::format("The fault is in {} itself: exact computes the same from it.", twin.model.path));
      if (finding.cause == Cause::wrong_operator)
        finding.advice = "Compare this node in the two models, and convert again.";
    }
    return findings;
  }

  std::erase_if(side.tensors, [&](const auto& entry) {
    return !original.facts.contains(entry.first) ||
           original.facts.at(entry.first).shape != entry.second.open()->shape() ||
           is_float(original.facts.at(entry.first).type) != is_float(entry.second.open()->dtype());
  });
  Replayer replayer(original, side.tensors, DType::f32);
  const auto replayed = [&](const std::string& name) {
    return original.edges.producer(name) ? evaluate(original, replayer.scenario(name)).tensor
                                         : load(original.tensors, name);
  };
  Alterations errors;
  for (const auto& [name, entry] : side.tensors) {
    const auto metrics = measure_alike(replayed(name), entry.open()->load());
    if (metrics && error_level(*metrics) > thresholds::kLeastRoundoff) errors[name] = replayer.injector(name, spill);
  }
  Finding finding{Cause::quantization};
  finding.wrong_side = WrongSide::target;
  finding.summary = fmt::format("Quantization alone makes {} fail. The layers that cost most:", outputs_text(goals));
  describe_shares(
      original, largest_shares(original, errors, goals),
      [&](const std::string& name) { return replayer.scenario(name).nodes; },
      [&](const Share& share, Evidence& evidence) {
        return split_error(twin, share.tensor, replayed(share.tensor), evidence);
      },
      finding);
  finding.confirmed = true;
  finding.details.push_back(fmt::format("Confirmed: {} fails on exact too.", twin.model.path));
  finding.advice =
      "Where clipping dominates, calibrate on data like this input. Where weights do, quantize them per channel. "
      "Where rounding does, narrow the range or keep the layer in float.";
  return {finding};
}

}  // namespace whydiff
