#include "causes/approximation.h"

#include <algorithm>
#include <cmath>

#include "causes/reruns.h"
#include "causes/suspects.h"
#include "exact/traits.h"
#include "findings/facts/mechanism.h"
#include "findings/region.h"
#include "ir/origin.h"
#include "replay/injection.h"

namespace whydiff {
namespace {

using mechanism_facts::Coarse;

/// A value is coarse if its error is this many times what rounding it and its inputs gives. Good libraries stay
/// under 4.
constexpr double kCoarseRatio = 8;
constexpr int kNoisyRuns = 4;
/// Each costs a run.
constexpr std::size_t kMostTriedAlone = 24;

struct Suspect {
  const Check* check;
  Coarse fact;
  std::vector<Difference> examples;
  /// The step's true result, and the side's with the coarse values rounded correctly.
  Recording tensors;
};

constexpr const char* kDue = "due";
constexpr const char* kMended = "mended";

/// Where any small error tips a step, correcting one cures an output only by luck.
bool feeds_quantizer(const Truth& truth, const std::string& tensor) {
  const NameSet after = truth.edges.tensors_after(truth.edges.consumers(tensor));
  return std::ranges::any_of(truth.model.graph.nodes, [&](const Node& node) {
    return traits::quantizes(node) && after.contains(node.outputs[0]);
  });
}

Mask coarse_values(const Expectation& expectation, const Tensor& got) {
  const std::span<const double> due = expectation.value().values<double>();
  const FloatFormat& format = format_of(expectation.storage());
  const double roundoff = format.unit_roundoff * std::sqrt(std::max(expectation.work().terms, 1.0));
  Mask coarse(due.size(), true);
  // A value stays coarse only if it is so beside each run's noise. The first round has none.
  for (int run = 0; run <= kNoisyRuns && std::ranges::count(coarse, true) > 0; ++run) {
    const std::vector<double> noise =
        run == 0 ? std::vector<double>(due.size()) : expectation.noisy_change({static_cast<std::uint64_t>(run)});
    if (noise.size() != due.size()) return Mask(due.size());
    for (std::size_t i = 0; i < due.size(); ++i) {
      const double error = std::abs(got.values<double>()[i] - due[i]);
      coarse[i] = coarse[i] && std::isfinite(error) && error > format.smallest_normal &&
                  error > kCoarseRatio * (roundoff * std::abs(due[i]) + std::abs(noise[i]));
    }
  }
  return coarse;
}

std::optional<Suspect> suspect_in(ReplayedSide& replayed, const Check& check) {
  const Node& node = replayed.truth.node(check.nodes.back());
  if (!traits::is_approximated(node) || !(traits::is_elementwise(node) || traits::normalizes(node)))
    return std::nullopt;
  const Expectation expectation(replayed.truth, replayed.replayer.step(check.tensor));
  const Tensor& due = expectation.value();
  const Tensor got = converted(replayed.replayer.recorded(check.tensor), DType::f64);
  if (!is_float(expectation.type()) || got.size() != due.size()) return std::nullopt;
  const Mask coarse = coarse_values(expectation, got);
  if (std::ranges::count(coarse, true) == 0 || feeds_quantizer(replayed.truth, check.tensor)) return std::nullopt;

  Coarse fact{.op_type = shown_type(node), .storage = expectation.storage(), .size = got.size()};
  const std::vector<Tensor>& inputs = expectation.inputs();
  const bool has_own_inputs = traits::is_elementwise(node) && inputs.size() == 1 && inputs[0].size() == got.size();
  Tensor mended = rounded_to(got, DType::f64);
  for (std::int64_t i = 0; i < got.size(); ++i) {
    if (!coarse[i]) continue;
    const double error = std::abs(got.at(i) - due.at(i));
    mended.writable<double>()[i] = round_to(fact.storage, due.at(i));
    ++fact.count;
    fact.max_abs = std::max(fact.max_abs, error);
    fact.max_relative = std::max(fact.max_relative, error / std::abs(due.at(i)));
    if (!has_own_inputs) continue;
    const double input = inputs[0].at(i);
    const auto [low, high] = fact.input_range.value_or(Coarse::Range{input, input});
    fact.input_range = {std::min(low, input), std::max(high, input)};
  }
  // The largest errors are not the most harmful ones.
  Mask worst = coarse;
  for (std::int64_t i = 0; i < got.size(); ++i)
    worst[i] =
        coarse[i] && std::abs(got.at(i) - due.at(i)) >= std::min(fact.max_relative / 2, 0.5) * std::abs(due.at(i));
  return Suspect{
      &check,
      fact,
      examples_of(worst, due, got),
      {{kDue, replayed.spill.keep(check.tensor, due)}, {kMended, replayed.spill.keep(check.tensor, mended)}}};
}

Alterations with_mended(Alterations errors, const std::vector<Suspect>& suspects) {
  for (const Suspect& suspect : suspects) {
    errors[suspect.check->tensor] = [tensors = suspect.tensors](const Tensor& computed) {
      return with_error(computed, load(tensors, kDue), load(tensors, kMended));
    };
  }
  return errors;
}

}  // namespace

std::optional<Finding> find_approximation(ReplayedSide& replayed, const Alterations& errors, Names& goals) {
  std::vector<Suspect> suspects;
  for (const Check& check : replayed.checks) {
    if (goals.empty() || !errors.contains(check.tensor) || check.nodes.empty() || check.quantized) continue;
    if (auto suspect = suspect_in(replayed, check)) suspects.push_back(std::move(*suspect));
  }
  if (suspects.empty()) return std::nullopt;
  const auto run = [&](const Alterations& alterations, const Names& outputs) {
    return on_exact(replayed.truth, alterations, outputs, replayed.requirement);
  };
  Experiment as_is(run(errors, goals));
  const auto cured_by = [&](const std::vector<Suspect>& mended) {
    return as_is.cured_by(run(with_mended(errors, mended), goals)).value_or(Experiment::Cure{}).cured;
  };
  Names cured = cured_by(suspects);
  if (cured.empty()) return std::nullopt;
  // An output that lay at the limit anyway is cured by any small change.
  const Alterations fine = with_mended(errors, suspects);
  Experiment all_fine(run(fine, cured));
  cured = all_fine.spoiled_by(run(errors, cured));
  if (cured.empty()) return std::nullopt;

  std::ranges::stable_sort(suspects, std::greater(), [](const Suspect& one) { return one.fact.max_relative; });
  std::vector<Suspect> guilty;
  for (const Suspect& suspect : std::span(suspects).first(std::min(suspects.size(), kMostTriedAlone))) {
    Alterations alone = fine;
    alone[suspect.check->tensor] = errors.at(suspect.check->tensor);
    if (!all_fine.spoiled_by(run(alone, cured)).empty()) guilty.push_back(suspect);
  }
  const Names cured_by_guilty = cured_by(guilty);
  if (!std::ranges::includes(cured_by_guilty, cured)) guilty = suspects;
  std::ranges::sort(guilty, {}, &Suspect::check);

  Finding finding = Suspects(replayed).finding_at(*guilty[0].check, Cause::approximation);
  NodeList coarse;
  for (const Suspect& one : guilty) coarse.push_back(one.check->nodes.back());
  finding.nodes = replayed.truth.node_names(coarse);
  guilty[0].fact.outputs = cured;
  finding.facts.emplace_back(MechanismFact{guilty[0].fact});
  finding.examples = guilty[0].examples;
  finding.confirmed = true;
  std::erase_if(goals, [&](const std::string& goal) { return std::ranges::count(cured, goal) > 0; });
  return finding;
}

}  // namespace whydiff
