#include "commands/soak/findings.h"
#include "findings/verdict.h"
#include "ir/edges.h"

namespace whydiff {
namespace {

using namespace soak_facts;

/// Whether a fault of the baseline is one that the streams should have shown too, and did not.
bool is_new_fault(std::int64_t call, const StreamTrial& first, const Report& report) {
  // A stream that is shorter, or that reuses no request, may be free of the fault.
  const bool may_be_spared = first.ledger->finished < call || (first.ledger->plan.fresh && first.has_requests);
  return report.findings.empty() && !may_be_spared;
}

}  // namespace

void add_baseline_trouble(const Workload& workload, const StreamTrial& first, Report& report) {
  const std::string& target = report.target.label;
  if (const auto& failure = workload.failure) {
    const std::int64_t call = workload.failed_call;
    const Fact fact = SoakFact{BaselineFailed{call, {target, failure->cause, failure->what(), failure->log}}};
    if (is_new_fault(call, first, report)) {
      report.findings.push_back(
          {.cause = failure->cause, .wrong_side = WrongSide::target, .request = call, .facts = {fact}});
    } else if (report.findings.empty() || report.findings[0].cause != failure->cause) {
      report.notes.push_back(fact);
    }
  }
  if (const auto& wrong = workload.wrong_call; wrong && is_new_fault(wrong->number, first, report)) {
    report.findings.push_back({.cause = wrong->is_stale ? Cause::stale_output : Cause::corrupt_output,
                               .tensor = workload.outputs[wrong->output],
                               .wrong_side = WrongSide::target,
                               .request = wrong->number,
                               .facts = {SoakFact{BaselineWrong{wrong->number, target, workload.path}}}});
  }
  if (workload.shortfall) report.notes.emplace_back(SoakFact{BaselineInaccurate{workload.path, *workload.shortfall}});
  if (!workload.replaced.empty())
    report.notes.emplace_back(SoakFact{BaselineReplaced{workload.path, workload.replaced}});
}

void add_blind_spots(const Workload& workload, Report& report) {
  if (!workload.unchecked.empty()) {
    report.findings.push_back(unmeasured_finding(Gap::reference, workload.unchecked[0],
                                                 SoakFact{UncheckedOutputs{workload.path, workload.unchecked}}));
  }
  if (workload.outputs.empty()) return;
  const Fact alike = SoakFact{AlikeInputs{workload.path, workload.alike, std::ssize(workload.cases)}};
  if (workload.cases.size() == 1) {
    report.findings.push_back(unmeasured_finding(Gap::inputs, workload.outputs[0], alike));
    return;
  }
  if (workload.alike > 0) report.notes.push_back(alike);
  const Edges edges(workload.model.graph);
  Names fixed;
  for (std::size_t i = 0; i < workload.outputs.size(); ++i) {
    if (!workload.cases[0].tolerances[i].allowance.varies && !edges.is_constant(workload.outputs[i]))
      fixed.push_back(workload.outputs[i]);
  }
  if (!fixed.empty()) report.notes.emplace_back(SoakFact{UnvaryingOutputs{fixed}});
}

}  // namespace whydiff
