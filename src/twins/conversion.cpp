#include "twins/conversion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/causes.h"
#include "causes/first_loss.h"
#include "causes/shares.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/precision.h"
#include "twins/faults.h"

namespace whydiff {
namespace {

/// Rounding moves a value by half a step at most, give or take the arithmetic.
constexpr double kHalfStep = 0.501;
/// Even 4-bit weights cost a layer well under this relative error.
constexpr double kImplausibleWeightError = 0.5;

/// One layer's squared error, by where it comes from.
struct Losses {
  double clipping = 0;
  double rounding = 0;
  double weights = 0;
  double signal = 0;
  std::int64_t clipped = 0;
};

/// `due` is the original layer's result on the twin's inputs, and `kept` is the twin's.
Losses losses_of(const Tensor& due, const Tensor& kept, const std::optional<Tensor>& unquantized, double step) {
  const auto [low, high] = std::ranges::minmax(kept.values<double>());
  const double half = kHalfStep * step;
  Losses losses;
  for (std::int64_t i = 0; i < due.size(); ++i) {
    const double right = due.values<double>()[i];
    const double made = kept.values<double>()[i];
    // An integer kernel shows nothing before its rounding, which is then taken to be as large as it may be.
    const bool beyond = (made == high && right > high + half) || (made == low && right < low - half);
    const double given = unquantized ? unquantized->at(i)
                         : beyond    ? right
                                     : made + std::clamp(right - made, -half, half) * 0.999;
    losses.signal += right * right;
    if (std::abs(made - given) <= half) {
      losses.rounding += std::pow(made - given, 2);
      losses.weights += std::pow(given - right, 2);
    } else if (std::abs(made - right) > half) {
      // Not so for a ReLU that was folded into the range.
      losses.clipping += std::pow(made - right, 2);
      ++losses.clipped;
    }
  }
  return losses;
}

std::string describe_losses(const Twin::Counterpart& counterpart, const Truth& converted, const Tensor& due,
                            const Tensor& kept, Evidence& evidence) {
  const TensorMap& weights = converted.model.graph.initializers;
  const std::string& scale = counterpart.scale;
  if ((!weights.contains(scale) && !converted.tensors.contains(scale)) || due.size() == 0) return "";
  const bool shows_before = converted.tensors.contains(counterpart.unquantized);
  const Losses losses =
      losses_of(whydiff::converted(due, DType::f64), whydiff::converted(kept, DType::f64),
                shows_before ? std::optional(load(converted.tensors, counterpart.unquantized)) : std::nullopt,
                peak_of(weights.contains(scale) ? weights.at(scale) : load(converted.tensors, scale)));
  const double total = losses.clipping + losses.rounding + losses.weights;
  if (total == 0) return "";
  const double largest = std::max({losses.clipping, losses.rounding, losses.weights});
  const std::string mostly = largest == losses.clipping   ? "clipping"
                             : largest == losses.rounding ? "rounding"
                                                          : "weights";
  evidence.insert(evidence.end(), {{"clipping", losses.clipping / total},
                                   {"rounding", losses.rounding / total},
                                   {"weights", losses.weights / total},
                                   {"mostly", mostly},
                                   {"clipped_count", losses.clipped}});
  std::string text = fmt::format(": clipping {:.0f}%, rounding {:.0f}%, weights {:.0f}%", 100 * losses.clipping / total,
                                 100 * losses.rounding / total, 100 * losses.weights / total);
  if (mostly == "clipping") text += fmt::format("; values reach {:.3g}, the range {:.3g}", peak_of(due), peak_of(kept));
  if (losses.weights > std::pow(kImplausibleWeightError, 2) * losses.signal) {
    text += "; that is more than quantizing weights should cost, so check that they were converted right";
  }
  return text;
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
    if (!faulty.contains(name) && level_between(due(name), load(tensors, name)) > thresholds::kLeastRoundoff)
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
  finding.summary = fmt::format("Quantization alone makes {} fail. The layers that cost most:", outputs_text(goals));
  const auto nodes_of = [&](const std::string& name) { return replayer.scenario(name).nodes; };
  const auto remark = [&](const Share& share, Evidence& evidence) {
    return describe_losses(twin.counterpart(share.tensor), converted, due(share.tensor), load(tensors, share.tensor),
                           evidence);
  };
  describe_shares(original, largest_shares(original, errors, goals), nodes_of, remark, finding);
  finding.confirmed = true;
  finding.details.push_back(fmt::format("Confirmed: {} fails on exact too.", converted.model.path));
  finding.advice =
      "Where clipping dominates, calibrate on data like this input. Where weights do, quantize them per channel. "
      "Where rounding does, narrow the range or keep the layer in float.";
  return finding;
}

/// Converters clamp the weights that their type cannot hold, which then looks like a wrong operator.
void blame_weight_range(const Truth& original, const Check& check, DType type, Finding& finding) {
  const FloatFormat& format = format_of(type);
  const TensorMap& weights = original.model.graph.initializers;
  for (const std::size_t position : check.nodes) {
    for (const std::string& name : original.node(position).inputs) {
      const bool is_computed = original.edges.is_constant(name) && original.facts.contains(name);
      if (!weights.contains(name) && !is_computed) continue;
      const Tensor values = is_computed ? load(original.tensors, name) : weights.at(name);
      const double peak = is_float(values.dtype()) ? peak_of(values) : 0;
      if (peak == 0 || (peak <= format.largest && peak >= format.smallest_normal)) continue;
      finding.cause = peak > format.largest ? Cause::overflow : Cause::underflow;
      finding.summary =
          fmt::format("The constant \"{}\" reaches {:g}, outside the normal range of {}, so the conversion changed it.",
                      name, peak, name_of(type));
      finding.evidence.insert(finding.evidence.end(), {{"constant", name}, {"type", std::string(name_of(type))}});
      finding.advice = range_advice(finding.cause, type, original.node(position).name);
      return;
    }
  }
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
  for (const std::string& goal : goals) side.outputs[goal] = load(side.tensors, goal);
  Examination examination(original, side, options, spill);
  examination.failing = examination.goals = goals;
  std::vector<Finding> findings = find_causes(examination, goals);
  // Converters change constants on purpose, so only what harms the outputs is a fault.
  std::erase_if(findings, [](const Finding& finding) { return finding.confirmed == false; });
  for (Finding& finding : findings) {
    finding.details.push_back(
        fmt::format("The fault is in {} itself: exact computes the same from it.", converted.model.path));
    if (finding.cause != Cause::wrong_operator) continue;
    finding.cause = Cause::conversion;
    finding.advice = "Compare this node in the two models, and convert again.";
    blame_weight_range(original, *std::ranges::find(examination.checks, finding.tensor, &Check::tensor), type, finding);
  }
  return findings;
}

bool is_quantization(const Node& node) {
  return traits::quantizes(node) || node.op_type == "DequantizeLinear" || node.op_type == "MatMulNBits";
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
  if (std::ranges::any_of(converted.model.graph.nodes, is_quantization)) {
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
