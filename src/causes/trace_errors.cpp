#include "causes/trace_errors.h"

#include <algorithm>
#include <cmath>

#include "causes/first_loss.h"
#include "findings/facts/cause.h"
#include "findings/region.h"
#include "metrics/alike.h"
#include "metrics/masks.h"

namespace whydiff {
namespace {

/// Nothing if it meets the requirement or cannot be compared.
std::optional<double> failing_level(const ReplayedSide& replayed, const std::string& tensor) {
  if (!replayed.truth.tensors.contains(tensor) || !replayed.side.tensors.contains(tensor)) return std::nullopt;
  const auto metrics = measure_alike(load(replayed.truth.tensors, tensor), load(replayed.side.tensors, tensor));
  if (metrics && replayed.requirement.met_by(*metrics)) return std::nullopt;
  return metrics ? error_level(*metrics) : HUGE_VAL;
}

/// Whether `leaf` differs only in a mask, which has not turned into NaN in the tensor that reads it.
bool is_harmless_mask(const ReplayedSide& replayed, const std::string& leaf, const std::string& reader) {
  const Tensor expected = load(replayed.truth.tensors, leaf);
  const Tensor got = load(replayed.side.tensors, leaf);
  const auto here = measure_alike(expected, got);
  const auto next = measure_alike(load(replayed.truth.tensors, reader), load(replayed.side.tensors, reader));
  return here && next && !may_have_made_nan(*here, *next) &&
         differs_only_in_mask(*reader_of(expected), *reader_of(got), replayed.requirement);
}

std::string start_of_error(const ReplayedSide& replayed, std::string tensor) {
  for (;;) {
    std::optional<std::pair<double, std::string>> worst;
    for (const std::string& leaf : replayed.replayer.leaves_of(replayed.replayer.scenario(tensor).nodes)) {
      const std::optional<double> level = failing_level(replayed, leaf);
      if (!level || (worst && *level <= worst->first) || is_harmless_mask(replayed, leaf, tensor)) continue;
      worst = {*level, leaf};
    }
    if (!worst) return tensor;
    tensor = worst->second;
  }
}

Finding describe_start(const ReplayedSide& replayed, const std::string& tensor, const Check* check) {
  const Tensor expected = load(replayed.truth.tensors, tensor);
  const Tensor got = load(replayed.side.tensors, tensor);
  Finding finding{Cause::divergence};
  cause_facts::TracedError fact;
  if (const std::optional<Metrics> metrics = measure_alike(expected, got)) {
    finding = classify_onset(*reader_of(expected), *reader_of(got), *metrics, replayed.replayer.precision(), true);
    if (finding.cause == Cause::divergence) fact.error = metrics;
  } else {
    fact.shape = {got.shape(), expected.shape()};
  }
  fact.is_explained =
      finding.cause != Cause::divergence && (finding.cause != Cause::non_finite || shows_saturation(finding));
  finding.tensor = tensor;
  if (check != nullptr) finding.nodes = replayed.truth.node_names(check->nodes);
  if (check != nullptr && check->outcome == Check::Outcome::unchecked) fact.obstacle = check->reason;
  finding.facts.emplace_back(CauseFact{std::move(fact)});
  return finding;
}

}  // namespace

std::vector<Finding> trace_errors(const ReplayedSide& replayed, const Names& goals) {
  std::vector<Finding> findings;
  NameSet starts;
  std::map<std::string, const Check*> checks;
  for (const Check& check : replayed.checks) checks[check.tensor] = &check;
  for (const std::string& goal : goals) {
    const bool exposed_run_fails = failing_level(replayed, goal).has_value();
    const std::string tensor = exposed_run_fails ? start_of_error(replayed, goal) : goal;
    if (!starts.insert(tensor).second) continue;
    if (exposed_run_fails) {
      findings.push_back(describe_start(replayed, tensor, checks.contains(tensor) ? checks.at(tensor) : nullptr));
      continue;
    }
    Finding& finding = findings.emplace_back(Finding{Cause::divergence, {}, goal});
    const auto metrics = measure_alike(load(replayed.truth.tensors, goal), replayed.side.outputs.at(goal));
    if (metrics) finding.examples = examples_of(*metrics);
    finding.facts.emplace_back(CauseFact{cause_facts::FailsOnlyUntouched{metrics}});
  }
  return findings;
}

}  // namespace whydiff
