#include "commands/soak/findings.h"
#include "core/error.h"
#include "findings/rows.h"
#include "findings/verdict.h"
#include "ir/edges.h"
#include "judge/live_side.h"

namespace whydiff {
namespace {

/// A fault that only the baseline saw is a fault all the same.
void add_baseline_fault(Finding finding, std::int64_t call, const Trial& first, Report& report) {
  finding.summary = fmt::format("In the {} call of the baseline, {}", ordinal(call), finding.summary);
  finding.request = call;
  // A stream that is shorter, or that reuses no request, may be free of the fault.
  const ledger::Ledger& ledger = *first.ledger;
  const bool may_be_spared = ledger.finished < call || (ledger.plan.fresh && first.has_requests);
  if (report.findings.empty() && !may_be_spared) {
    finding.details.emplace_back("The stream that followed had no fault, so it comes and goes.");
    report.findings.push_back(std::move(finding));
  } else if (finding.tensor.empty() && (report.findings.empty() || report.findings[0].cause != finding.cause)) {
    report.notes.push_back(finding.summary);
  }
}

}  // namespace

void add_baseline_trouble(const Workload& workload, const Trial& first, Report& report) {
  if (workload.failure)
    add_baseline_fault(failure_finding(*workload.failure, report.target.label, WrongSide::target), workload.failed_call,
                       first, report);
  if (const auto& wrong = workload.wrong_call) {
    Finding finding{wrong->is_stale ? Cause::stale_output : Cause::corrupt_output, {}, workload.outputs[wrong->output]};
    finding.wrong_side = WrongSide::target;
    finding.summary =
        fmt::format("{} gave {} output.", report.target.label, wrong->is_stale ? "another input's" : "a wrong");
    finding.evidence = {{"model", workload.path}, {"cured_by", Names{}}};
    finding.advice = "Soak for longer to see how often it shows, and report it to the runtime's maintainers.";
    add_baseline_fault(std::move(finding), wrong->number, first, report);
  }
  if (!workload.shortfall.empty()) {
    report.notes.push_back(
        fmt::format("Some of the baseline of {} misses the accuracy requirement ({}), which was allowed for. "
                    "`whydiff run` judges whether rounding explains that.",
                    workload.path, workload.shortfall));
  }
  if (workload.replaced.empty()) return;
  report.notes.push_back(
      fmt::format("The baseline of {}, taken one request at a time, was itself wrong or missing for {}, first in its "
                  "{} call. The "
                  "reference's outputs took its place.",
                  workload.path, counted(workload.replaced.size(), "input"), ordinal(workload.replaced[0])));
}

void add_blind_spots(const Workload& workload, Report& report) {
  if (!workload.unchecked.empty()) {
    report.findings.push_back(
        unmeasured_finding(Gap::reference, workload.unchecked[0],
                           fmt::format("The {} of {} could not be checked: random, or no numeric tensor.",
                                       outputs_text(workload.unchecked), workload.path),
                           "Export the model in inference mode, with only tensors as its outputs."));
  }
  if (workload.outputs.empty()) return;
  if (workload.cases.size() == 1) {
    report.findings.push_back(unmeasured_finding(
        Gap::inputs, workload.outputs[0],
        fmt::format("The inputs give {} outputs too alike to tell apart, so a stale or swapped one would go unseen.",
                    workload.path),
        "Give inputs that lead to different outputs, as a folder of samples, with --input."));
    return;
  }
  if (workload.alike > 0) {
    report.notes.push_back(
        fmt::format("{} of the inputs of {} gave outputs too alike to tell from another's, so {} were used.",
                    workload.alike, workload.path, workload.cases.size()));
  }
  const Edges edges(workload.model.graph);
  Names fixed;
  for (std::size_t i = 0; i < workload.outputs.size(); ++i) {
    if (!workload.cases[0].tolerances[i].allowance.varies && !edges.is_constant(workload.outputs[i]))
      fixed.push_back(workload.outputs[i]);
  }
  if (!fixed.empty()) {
    report.notes.push_back(
        fmt::format("In the {}, all inputs give values too alike to show a stale one.", outputs_text(fixed)));
  }
}

}  // namespace whydiff
