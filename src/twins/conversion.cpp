#include "twins/conversion.h"

#include <algorithm>
#include <cmath>

#include "causes/causes.h"
#include "causes/shares.h"
#include "core/loss.h"
#include "decoders/vocabulary.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/precision.h"
#include "twins/changes.h"
#include "twins/faults.h"

namespace whydiff {
namespace {

/// Rounding moves a value by half a step at most, give or take the arithmetic.
constexpr double kHalfStep = 0.501;
/// Even 4-bit weights cost a layer well under this relative error.
constexpr double kImplausibleWeightError = 0.5;

using twin_facts::Losses;

/// `due` is the original layer's result on the twin's inputs, and `kept` is the twin's.
Losses losses_of(const Tensor& due, const Tensor& kept, const std::optional<Tensor>& unquantized, double step) {
  const auto [low, high] = std::ranges::minmax(kept.values<double>());
  const double half = kHalfStep * step;
  Losses losses{.true_peak = peak_of(due), .kept_peak = peak_of(kept)};
  double signal = 0;
  for (std::int64_t i = 0; i < due.size(); ++i) {
    const double right = due.values<double>()[i];
    const double made = kept.values<double>()[i];
    // An integer kernel shows nothing before its rounding, which is then taken to be as large as it may be.
    const bool beyond = (made == high && right > high + half) || (made == low && right < low - half);
    const double given = unquantized ? unquantized->at(i)
                         : beyond    ? right
                                     : made + std::clamp(right - made, -half, half) * 0.999;
    signal += right * right;
    if (std::abs(made - given) <= half) {
      losses.rounding += std::pow(made - given, 2);
      losses.weights += std::pow(given - right, 2);
    } else if (std::abs(made - right) > half) {
      // Not so for a ReLU that was folded into the range.
      losses.clipping += std::pow(made - right, 2);
      ++losses.clipped;
    }
  }
  losses.are_weights_suspect = losses.weights > std::pow(kImplausibleWeightError, 2) * signal;
  return losses;
}

/// Nothing for a layer that is not on a grid, or that has no error.
std::optional<Losses> losses_on_grid(const Twin::Counterpart& counterpart, const Truth& converted, const Tensor& due,
                                     const Tensor& kept) {
  const TensorMap& weights = converted.model.graph.initializers;
  const std::string& scale = counterpart.scale;
  if ((!weights.contains(scale) && !converted.tensors.contains(scale)) || due.size() == 0) return std::nullopt;
  const bool shows_before = converted.tensors.contains(counterpart.unquantized);
  const Losses losses =
      losses_of(whydiff::converted(due, DType::f64), whydiff::converted(kept, DType::f64),
                shows_before ? std::optional(load(converted.tensors, counterpart.unquantized)) : std::nullopt,
                peak_of(weights.contains(scale) ? weights.at(scale) : load(converted.tensors, scale)));
  return losses.clipping + losses.rounding + losses.weights == 0 ? std::nullopt : std::optional(losses);
}

/// Nothing if the goals pass without the errors in the `faulty` tensors.
std::optional<Finding> explain_quantization(const Twin& twin, Truth& original, const Truth& converted, Names goals,
                                            const NameSet& faulty, const Options& options, Spill& spill) {
  const Recording tensors = matching_tensors(twin, original, converted);
  Replayer replayer(original, tensors, {});
  const auto due = [&](const std::string& name) {
    return original.edges.producer(name) ? evaluate(original, replayer.scenario(name)).tensor
                                         : load(original.tensors, name);
  };
  Alterations errors;
  for (const auto& [name, entry] : tensors) {
    if (!faulty.contains(name) && level_between(due(name), load(tensors, name)) > kLeastRoundoff)
      errors[name] = replayer.injector(name, spill);
  }
  if (!faulty.empty()) {
    const TensorMap outputs = original.simulate(errors, goals).value_or(TensorMap{});
    std::erase_if(goals, [&](const std::string& goal) {
      const auto metrics =
          outputs.contains(goal) ? measure_alike(load(original.tensors, goal), outputs.at(goal)) : std::nullopt;
      return !metrics || options.requirement.met_by(*metrics);
    });
    if (goals.empty()) return std::nullopt;
  }
  Finding finding{Cause::quantization};
  finding.wrong_side = WrongSide::target;
  finding.confirmed = true;
  std::vector<Share> shares = all_shares(original, errors, goals);
  place_shares(
      original, [&](const std::string& name) { return replayer.scenario(name).nodes; }, shares, finding);
  twin_facts::QuantizationCost cost{original.model.path,
                                    converted.model.path,
                                    goals,
                                    {},
                                    shares,
                                    generation::token_logits_of(original.model.graph).has_value()};
  for (const Share& share : worth_listing(shares)) {
    const std::string& name = share.tensor;
    cost.layers.push_back({share, losses_on_grid(twin.counterpart(name), converted, due(name), load(tensors, name))});
  }
  finding.facts.emplace_back(TwinFact{std::move(cost)});
  return finding;
}

/// Judges a float twin as if it were a device of its narrowest type.
std::vector<Finding> explain_narrowing(const Twin& twin, Truth& original, const Truth& converted, const Names& goals,
                                       const Options& options, Spill& spill) {
  DType type = DType::f32;
  for (const auto& [name, facts] : converted.facts) {
    if (is_float(facts.type)) type = coarser(type, facts.type);
  }
  Side side{WrongSide::target, {converted.model.path}, std::nullopt, twin.renamed(converted.tensors)};
  side.identity.precision = type;
  side.runs_kernels = false;
  for (const std::string& goal : goals) side.outputs[goal] = load(side.tensors, goal);
  ReplayedSide replayed(original, side, options, spill);
  replayed.failing = replayed.goals = goals;
  std::vector<Finding> findings = find_causes(replayed, goals);
  // Converters change constants on purpose, so only what harms the outputs is a fault.
  std::erase_if(findings, [](const Finding& finding) { return finding.confirmed == false; });
  for (Finding& finding : findings) {
    const bool seems_wrong = finding.cause == Cause::wrong_operator;
    if (seems_wrong) finding.cause = Cause::conversion;
    finding.facts.emplace_back(TwinFact{twin_facts::InTwinItself{converted.model.path}});
    if (!seems_wrong) continue;
    const Check& check = *std::ranges::find(replayed.checks, finding.tensor, &Check::tensor);
    if (const auto constant = find_unfit_constant(original, check.nodes, type)) {
      const bool is_large = range_of(constant->peak, format_of(type)) == Range::too_large;
      finding.cause = is_large ? Cause::overflow : Cause::underflow;
      finding.facts.emplace_back(TwinFact{*constant});
    }
  }
  return findings;
}

}  // namespace

std::vector<Finding> explain_conversion(const Twin& twin, Truth& original, const Truth& converted, const Names& goals,
                                        const Options& options, Spill& spill) {
  std::vector<Finding> findings;
  NameSet faulty;
  for (TwinFault& fault : find_twin_faults(twin, original, converted, spill)) {
    faulty.insert(fault.tensor);
    findings.push_back(std::move(fault.finding));
  }
  if (goals.empty()) return findings;
  if (std::ranges::any_of(converted.model.graph.nodes, traits::is_quantized)) {
    auto cost = explain_quantization(twin, original, converted, goals, faulty, options, spill);
    if (cost) findings.push_back(std::move(*cost));
    return findings;
  }
  for (Finding& finding : explain_narrowing(twin, original, converted, goals, options, spill)) {
    // An error that was not traced to its start is no second fault.
    const bool is_new = faulty.empty() || (!faulty.contains(finding.tensor) && finding.confirmed == true);
    if (is_new) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace whydiff
