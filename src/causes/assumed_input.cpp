#include "causes/assumed_input.h"

#include <fmt/core.h>

#include <algorithm>

#include "causes/input_mismatch.h"
#include "findings/verdict.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

bool has_fact(const Finding& finding, std::string_view key) {
  return std::ranges::count(finding.evidence, key, &EvidenceItem::key) > 0;
}

std::optional<Finding> try_usual_mistakes(const Examination& examination, const Check& check,
                                          const std::string& input) {
  const Tensor assumed = examination.replayer.recorded(input);
  for (const Tensor& mistaken : usual_mistakes(assumed)) {
    Recording recording = examination.replayer.recording();
    recording[input] = entry_of(input, mistaken);
    if (examination.replayer.with(recording).check(check.tensor).outcome != Check::Outcome::healthy) continue;
    // A larger input also widens the rounding budget, so the mistake must really give the recorded values.
    const auto rerun = examination.truth.simulate({{input, [&](const Tensor&) { return mistaken; }}}, {check.tensor});
    const auto metrics =
        rerun ? measure_alike(rerun->at(check.tensor), examination.replayer.recorded(check.tensor)) : std::nullopt;
    if (metrics && examination.requirement.met_by(*metrics)) {
      return find_input_mismatch(assumed, mistaken, examination.requirement, true);
    }
  }
  return std::nullopt;
}

bool reads(const Truth& truth, const Finding& finding, const std::string& input) {
  return std::ranges::any_of(truth.edges.consumers(input), [&](std::size_t position) {
    return std::ranges::count(finding.nodes, truth.node(position).name) > 0;
  });
}

/// Leaves the place of a finding, and takes back its cause.
void withdraw(Finding& finding, std::string summary, std::string advice) {
  Finding gap = unmeasured_finding(Gap::inputs, finding.tensor, std::move(summary), std::move(advice));
  std::tie(gap.nodes, gap.index) = std::pair(finding.nodes, finding.index);
  finding = std::move(gap);
}

}  // namespace

void doubt_assumed_input(const Examination& examination, const Check& check, Finding& finding) {
  const Names leaves = examination.replayer.leaves_of(check.nodes);
  const auto input = std::ranges::find_first_of(leaves, examination.side.assumed_inputs);
  if (input == leaves.end() || finding.cause != Cause::wrong_operator) return;
  if (std::optional<Finding> mismatch = try_usual_mistakes(examination, check, *input)) {
    mismatch->tensor = *input;
    mismatch->examples.clear();
    mismatch->details.push_back(fmt::format("The {}'s dump lacks that input, but with this change its \"{}\" is right.",
                                            name_of(examination.side.which), check.tensor));
    finding = std::move(*mismatch);
    return;
  }
  finding.details.push_back(fmt::format(
      "This dump has no usable \"{}\". If that input was not the same on both sides, it is the cause instead.",
      *input));
  const bool is_given = examination.side.tensors.at(*input).origin == kGivenOrigin;
  if (is_given || has_fact(finding, "pattern") || has_fact(finding, "where")) return;
  finding.cause = Cause::divergence;
  finding.wrong_side.reset();
  finding.summary =
      "The error starts here, or in the input: on the other side's input, this result is wrong beyond rounding.";
  finding.advice = "Dump the input too, or give it with --input, then compare again.";
}

void doubt_shared_faults(const Truth& truth, const Names& only_given, Report& report) {
  const std::vector<ValueInfo>& inputs = truth.model.graph.inputs;
  const auto missing =
      std::ranges::find_if(inputs, [&](const ValueInfo& input) { return !truth.tensors.contains(input.name); });
  const bool did_fail = report.verdict() == Verdict::fail;
  for (Finding& finding : report.findings) {
    if (finding.cause != Cause::wrong_operator || finding.wrong_side == WrongSide::target) continue;
    const bool is_shared = finding.wrong_side == WrongSide::both;
    const auto row = std::ranges::find(report.tensors, finding.tensor, &TensorRow::name);
    if (!is_shared && row != report.tensors.end() && row->metrics && !row->meets_requirement) continue;
    const auto given =
        std::ranges::find_if(only_given, [&](const auto& input) { return reads(truth, finding, input); });
    if (given != only_given.end() && !has_fact(finding, "where")) {
      withdraw(finding, fmt::format("The dumped values here do not follow from the \"{}\" that --input gives.", *given),
               "Give the input that the devices were fed, with the same preprocessing and layout, and their model.");
    } else if (missing != inputs.end()) {
      withdraw(
          finding, "The dumped values here do not follow from the earlier ones, whose layout is not certain.",
          fmt::format("Give the input \"{}\" with --input, and check that the dumps are this model's.", missing->name));
    } else if (is_shared) {
      finding.advice = fmt::format("Both sides are wrong here, so first check that both ran {}, with these weights. {}",
                                   truth.model.path, finding.advice);
    }
  }
  decide(report);
  const auto is_disputed = [](const TensorRow& row) { return row.role == Role::output && !row.meets_requirement; };
  if (did_fail && report.verdict() != Verdict::fail && std::ranges::any_of(report.tensors, is_disputed)) {
    report.findings.front().cause = Cause::divergence;
    report.findings.front().details.emplace_back("The outputs differ, but the error may start elsewhere.");
  }
}

}  // namespace whydiff
