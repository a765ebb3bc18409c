#include "causes/assumed_input.h"

#include <algorithm>

#include "causes/input_mismatch.h"
#include "findings/instances.h"
#include "findings/verdict.h"
#include "ir/origin.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using namespace cause_facts;

/// The first input that the tensor is replayed from, and that the side's dump lacks.
std::optional<std::string> assumed_input_of(const ReplayedSide& replayed, const std::string& tensor) {
  if (replayed.side.assumed_inputs.empty()) return std::nullopt;
  const Names leaves = replayed.replayer.leaves_of(replayed.replayer.scenario(tensor).nodes);
  const auto input = std::ranges::find_first_of(leaves, replayed.side.assumed_inputs);
  return input == leaves.end() ? std::nullopt : std::optional(*input);
}

/// Whether the wrong values keep to one region, which another input would not cause.
bool is_confined(const Finding& finding) {
  const auto* fault = find_fact<CauseFact, WrongOperator>(finding.facts);
  const auto* wrong = fault != nullptr ? std::get_if<WrongValues>(&fault->error) : nullptr;
  return wrong != nullptr && !wrong->values.is_scattered();
}

/// The first of `inputs` that the finding's first place reads, if every other place reads one too.
std::optional<std::string> read_everywhere(const Truth& truth, const Finding& finding, const Names& inputs) {
  std::optional<std::string> first;
  for (const Instance& instance : instances_of(finding)) {
    const auto input = std::ranges::find_if(inputs, [&](const std::string& name) {
      return std::ranges::any_of(truth.edges.consumers(name), [&](std::size_t position) {
        return std::ranges::count(instance.nodes, shown_name(truth.node(position))) > 0;
      });
    });
    if (input == inputs.end()) return std::nullopt;
    if (!first) first = *input;
  }
  return first;
}

/// Leaves the place of a finding, and takes back its cause.
void withdraw(Finding& finding, DoubtfulInput doubt) {
  Finding gap = unmeasured_finding(Gap::inputs, finding.tensor, CauseFact{std::move(doubt)});
  std::tie(gap.nodes, gap.index) = std::pair(finding.nodes, finding.index);
  finding = std::move(gap);
}

}  // namespace

std::optional<Finding> find_changed_input(const ReplayedSide& replayed, const Check& check) {
  const std::optional<std::string> input = assumed_input_of(replayed, check.tensor);
  if (!input) return std::nullopt;
  const Tensor assumed = replayed.replayer.recorded(*input);
  for (const Tensor& mistaken : usual_mistakes(assumed)) {
    Recording recording = replayed.replayer.recording();
    recording[*input] = entry_of(*input, mistaken);
    if (replayed.replayer.with(recording).check(check.tensor).outcome != Check::Outcome::healthy) continue;
    // A larger input also widens the rounding budget, so the mistake must really give the recorded values.
    const auto rerun = replayed.truth.simulate({{*input, [&](const Tensor&) { return mistaken; }}}, {check.tensor});
    const auto metrics =
        rerun ? measure_alike(rerun->at(check.tensor), replayed.replayer.recorded(check.tensor)) : std::nullopt;
    if (!metrics || !replayed.requirement.met_by(*metrics)) continue;
    std::optional<Finding> mismatch = find_input_mismatch(assumed, mistaken, replayed.requirement, true);
    if (!mismatch) return std::nullopt;
    mismatch->tensor = *input;
    mismatch->examples.clear();
    mismatch->facts.emplace_back(CauseFact{RightWithChangedInput{replayed.side.which, check.tensor}});
    return mismatch;
  }
  return std::nullopt;
}

void doubt_assumed_input(const ReplayedSide& replayed, Finding& finding) {
  const std::optional<std::string> input = assumed_input_of(replayed, finding.tensor);
  if (!input || finding.cause != Cause::wrong_operator) return;
  const bool is_given = replayed.side.tensors.at(*input).origin == kGivenOrigin;
  const bool may_be_cause =
      !is_given && !is_confined(finding) && std::ranges::all_of(instances_of(finding), [&](const Instance& instance) {
        return !instance.pattern && assumed_input_of(replayed, instance.tensor);
      });
  finding.facts.emplace_back(CauseFact{AssumedInput{*input, may_be_cause}});
  if (!may_be_cause) return;
  finding.cause = Cause::divergence;
  finding.wrong_side.reset();
}

void doubt_shared_faults(const Truth& truth, const Names& only_given, Report& report) {
  const std::vector<ValueInfo>& inputs = truth.model.graph.inputs;
  const auto missing =
      std::ranges::find_if(inputs, [&](const ValueInfo& input) { return !truth.tensors.contains(input.name); });
  const bool did_fail = report.verdict() == Verdict::fail;
  NameSet disputed;
  for (const TensorRow& row : report.tensors) {
    if (row.metrics && !row.meets_requirement) disputed.insert(row.name);
  }
  for (Finding& finding : report.findings) {
    if (finding.cause != Cause::wrong_operator || finding.wrong_side == WrongSide::target) continue;
    const bool is_shared = finding.wrong_side == WrongSide::both;
    const auto is_borne_out = [&](const Instance& instance) { return disputed.contains(instance.tensor); };
    if (!is_shared && std::ranges::any_of(instances_of(finding), is_borne_out)) continue;
    const std::optional<std::string> given = read_everywhere(truth, finding, only_given);
    if (given && !is_confined(finding)) {
      withdraw(finding, {*given, true});
    } else if (missing != inputs.end()) {
      withdraw(finding, {missing->name, false});
    } else if (is_shared) {
      finding.facts.emplace_back(CauseFact{BothSidesWrong{truth.model.path}});
    }
  }
  decide(report);
  const auto is_disputed = [](const TensorRow& row) { return row.role == Role::output && !row.meets_requirement; };
  if (did_fail && report.verdict() != Verdict::fail && std::ranges::any_of(report.tensors, is_disputed)) {
    report.findings.front().cause = Cause::divergence;
    report.findings.front().facts.emplace_back(CauseFact{MayStartElsewhere{}});
  }
}

}  // namespace whydiff
