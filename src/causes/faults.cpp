#include "causes/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/assumed_input.h"
#include "causes/neighbours.h"
#include "core/progress.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// An error explains an output when putting it into an exact run leaves less than this share of the output's error.
constexpr double kUnexplainedShare = 0.5;

/// A longer group is more likely a gap in the dump than one kernel.
constexpr std::size_t kLargestFusion = 4;

void describe_values(const Expectation& expectation, const Assessment& assessment, const Tensor& got,
                     Finding& finding) {
  const Mask wrong = wrong_values(assessment);
  const Region region = region_of(wrong, expectation.value().shape());
  const std::string whose = finding.nodes.size() == 1 ? "its" : "the group's";
  finding.summary = fmt::format("On {} own inputs, {} {} wrong{}.", whose, region.share(),
                                region.count() == 1 ? "is" : "are", region.where());
  finding.examples = examples_of(wrong, expectation.value(), got);
  add_region(region, finding.evidence);
  if (const std::int64_t count = assessment.count(Mark::non_finite); count > 0) {
    finding.cause = Cause::non_finite;
    finding.details.push_back(
        fmt::format("NaN or Inf starts here, in {}. Not an overflow: the largest finite true value is {:.3g}.",
                    counted(count, "value"), peak_of(expectation.value())));
  }
  if (is_float(expectation.type()) && assessment.score > thresholds::kWrongScore) {
    finding.details.push_back(
        fmt::format("The error is {:.3g} times the budget for {} rounding; up to {:g} would pass.", assessment.score,
                    name_of(expectation.storage()), thresholds::kWrongScore));
    finding.evidence.push_back({"score", assessment.score});
  }
}

/// Adds only this error to an exact run, and sees whether the outputs go wrong as the side's did.
void confirm(const Examination& examination, Replayer& replayer, const Check& check, Finding& finding) {
  Truth& truth = examination.truth;
  Names goals = examination.goals;
  const NameSet after = truth.edges.tensors_after(truth.edges.consumers(check.tensor));
  std::erase_if(goals, [&](const std::string& goal) {
    return !truth.tensors.contains(goal) || (goal != check.tensor && !after.contains(goal));
  });
  if (goals.empty()) {
    finding.details.emplace_back("No compared output depends on it.");
    return;
  }
  const auto outputs = truth.simulate({{check.tensor, replayer.injector(check.tensor, examination.spill)}}, goals);
  if (!outputs) return;
  Names failing = examination.failing_in(*outputs);
  const NameSet fail_on_side(examination.failing.begin(), examination.failing.end());
  std::erase_if(failing, [&](const std::string& goal) { return !fail_on_side.contains(goal); });
  Names explained = goals;
  std::erase_if(explained, [&](const std::string& goal) {
    const Tensor& got = examination.side.outputs.at(goal);
    const auto before = measure_alike(load(truth.tensors, goal), got);
    const auto after = measure_alike(outputs->at(goal), got);
    return !before || !after || !(error_level(*after) < kUnexplainedShare * error_level(*before));
  });
  finding.confirmed = !failing.empty() || !explained.empty();
  if (!failing.empty()) {
    finding.details.push_back(
        fmt::format("Confirmed: with only this error put into an exact run, {} fails too.", outputs_text(failing)));
  } else if (!explained.empty()) {
    finding.details.push_back(
        fmt::format("Confirmed: this error alone, put into an exact run, accounts for most of the error in {}.",
                    outputs_text(explained)));
  } else {
    finding.details.emplace_back("By itself it does not explain the outputs on this input.");
  }
}

}  // namespace

Finding describe_fault(const Examination& examination, Replayer& replayer, const Check& check, bool in_depth) {
  Finding finding = examination.finding_at(check, Cause::wrong_operator);
  const Tensor got = replayer.recorded(check.tensor);
  Expectation expectation(examination.truth, replayer.scenario(check.tensor));
  const Assessment assessment = assess(expectation, got);
  const bool same_shape =
      assessment.same_shape && (!examination.side.spec || got.shape() == expectation.value().shape());
  if (same_shape) {
    describe_values(expectation, assessment, got, finding);
  } else {
    finding.summary = fmt::format("Its result has the shape {}, where its own inputs call for {}.",
                                  shape_text(got.shape()), shape_text(expectation.value().shape()));
  }
  for (const std::size_t position : check.nodes) {
    if (!examination.truth.interpreter.borrowed().contains(position)) continue;
    finding.wrong_side.reset();
    finding.details.emplace_back(
        "Weaker evidence: exact lacks this operator, so ONNX Runtime gave the expected values.");
    break;
  }
  const std::string& runtime = examination.side.identity.runtime;
  finding.advice = fmt::format(
      "Report this {} to the maintainers of {}. Until it is mended, run it on another device or replace it.",
      finding.nodes.size() == 1 ? examination.truth.node(check.nodes.back()).op_type : "group",
      runtime.empty() ? "the device's runtime" : runtime);
  if (finding.nodes.size() > kLargestFusion)
    finding.advice = "Dump the tensors between these nodes too, to narrow it down.";
  if (!in_depth || same_shape != assessment.same_shape) return finding;

  std::optional<Pattern> pattern = find_neighbour(examination.truth, expectation, got);
  if (!pattern) pattern = find_pattern(expectation, assessment, got);
  if (pattern) {
    finding.summary += " " + pattern->sentence;
    finding.evidence.push_back({"pattern", pattern->kind});
    finding.evidence.insert(finding.evidence.end(), pattern->evidence.begin(), pattern->evidence.end());
  }
  if (assessment.same_shape) confirm(examination, replayer, check, finding);
  return finding;
}

std::vector<Finding> find_faults(Examination& examination) {
  std::vector<Finding> findings;
  std::set<std::size_t> blamed;
  for (Check& check : examination.checks) {
    if (check.outcome == Check::Outcome::doubtful) {
      const auto failing = examination.failing.empty()
                               ? std::nullopt
                               : examination.failing_with(
                                     {{check.tensor, examination.replayer.injector(check.tensor, examination.spill)}});
      check.outcome = failing && !failing->empty() ? Check::Outcome::wrong : Check::Outcome::unchecked;
      check.reason = "it treats NaN in its own way, which ONNX leaves open";
    }
    // A node with several outputs, or one that several groups share, is one fault.
    if (check.outcome != Check::Outcome::wrong) continue;
    const NodeList suspects = examination.suspects_in(check);
    if (std::ranges::any_of(suspects, [&](std::size_t position) { return blamed.contains(position); })) continue;
    report_progress("examining wrong operators", findings.size());
    findings.push_back(
        describe_fault(examination, examination.replayer, check, findings.size() < thresholds::kMostConfirmed));
    if (Names& details = findings.back().details; findings.back().nodes.size() > 1) {
      details.insert(details.begin(),
                     "The tensors between these nodes are not at hand, so they were replayed together.");
    }
    doubt_assumed_input(examination, check, findings.back());
    for (const std::size_t position : suspects) {
      if (!examination.truth.edges.is_constant(examination.truth.node(position).outputs[0]) ||
          position == check.nodes.back())
        blamed.insert(position);
    }
  }
  return findings;
}

}  // namespace whydiff
