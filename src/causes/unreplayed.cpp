#include "causes/unreplayed.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/first_loss.h"
#include "metrics/alike.h"
#include "metrics/masks.h"

namespace whydiff {
namespace {

/// Nothing if it meets the requirement or cannot be compared.
std::optional<double> failing_level(const Examination& examination, const std::string& tensor) {
  if (!examination.truth.tensors.contains(tensor) || !examination.side.tensors.contains(tensor)) return std::nullopt;
  const auto metrics = measure_alike(load(examination.truth.tensors, tensor), load(examination.side.tensors, tensor));
  if (metrics && examination.requirement.met_by(*metrics)) return std::nullopt;
  return metrics ? error_level(*metrics) : HUGE_VAL;
}

/// Whether `leaf` differs only in a mask, which has not turned into NaN in the tensor that reads it.
bool is_harmless_mask(const Examination& examination, const std::string& leaf, const std::string& reader) {
  const Tensor expected = load(examination.truth.tensors, leaf);
  const Tensor got = load(examination.side.tensors, leaf);
  const auto here = measure_alike(expected, got);
  const auto next = measure_alike(load(examination.truth.tensors, reader), load(examination.side.tensors, reader));
  return here && next && !may_have_made_nan(*here, *next) &&
         differs_only_in_mask(*reader_of(expected), *reader_of(got), examination.requirement);
}

std::string start_of_error(const Examination& examination, std::string tensor) {
  for (;;) {
    std::optional<std::pair<double, std::string>> worst;
    for (const std::string& leaf : examination.replayer.leaves_of(examination.replayer.scenario(tensor).nodes)) {
      const std::optional<double> level = failing_level(examination, leaf);
      if (!level || (worst && *level <= worst->first) || is_harmless_mask(examination, leaf, tensor)) continue;
      worst = {*level, leaf};
    }
    if (!worst) return tensor;
    tensor = worst->second;
  }
}

}  // namespace

std::vector<Finding> trace_errors(const Examination& examination, const Names& goals) {
  std::vector<Finding> findings;
  NameSet starts;
  std::map<std::string, const Check*> checks;
  for (const Check& check : examination.checks) checks[check.tensor] = &check;
  for (const std::string& goal : goals) {
    const bool exposed_run_fails = failing_level(examination, goal).has_value();
    const std::string tensor = exposed_run_fails ? start_of_error(examination, goal) : goal;
    if (!starts.insert(tensor).second) continue;
    const Tensor expected = load(examination.truth.tensors, tensor);
    const Tensor got = exposed_run_fails ? load(examination.side.tensors, tensor) : examination.side.outputs.at(goal);
    Finding finding{Cause::divergence};
    if (const std::optional<Metrics> metrics = measure_alike(expected, got)) {
      finding = classify_onset(*reader_of(expected), *reader_of(got), *metrics, examination.replayer.precision(), true);
      if (finding.cause == Cause::divergence)
        finding.details.insert(finding.details.begin(), fmt::format("Here: {}.", error_text(*metrics)));
    } else {
      finding.summary =
          fmt::format("Its shape is {} where {} is due.", shape_text(got.shape()), shape_text(expected.shape()));
    }
    finding.tensor = tensor;
    if (exposed_run_fails && checks.contains(tensor)) {
      const Check* check = checks.at(tensor);
      finding.nodes = examination.truth.node_names(check->nodes);
      if (check->outcome == Check::Outcome::unchecked) {
        finding.details.push_back(
            as_sentence("It could not be replayed, so it is not shown to be wrong: " + check->reason));
      }
    } else if (!exposed_run_fails) {
      finding.cause = Cause::divergence;
      finding.summary = "This output fails only when the model is left untouched, and the cause was not found.";
    }
    if (finding.cause == Cause::divergence || (finding.cause == Cause::non_finite && !shows_saturation(finding))) {
      finding.advice =
          "Run this operator alone on both sides, or in higher precision, to see whether it is wrong or only amplifies "
          "an earlier error.";
    }
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace whydiff
