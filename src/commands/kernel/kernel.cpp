#include "commands/kernel/kernel.h"

#include <algorithm>

#include "commands/kernel/explainer.h"
#include "commands/kernel/first_difference.h"
#include "commands/kernel/notes.h"
#include "commands/kernel/repeat.h"
#include "core/progress.h"
#include "findings/verdict.h"
#include "judge/live_side.h"
#include "runtime/secrets.h"
#include "runtime/session.h"

namespace whydiff {
namespace kernel {
namespace {

using namespace kernel_facts;

void require_same_results(const Layout& reference, const Layout& target) {
  for (std::size_t i = 0; i < reference.results.size(); ++i) {
    if (reference.results[i].dtype == target.results[i].dtype) continue;
    throw Error("{} is {} in the reference's kernel but {} in the target's. Give it one type.",
                reference.results[i].name, name_of(reference.results[i].dtype), name_of(target.results[i].dtype));
  }
}

/// Makes the runs that the user asked for. False if one of them failed, which the report then says.
bool run_both(Bench& bench, Study& study, std::optional<Explainer>& explainer, Report& report) {
  const KernelCase& kernel_case = bench.kernel_case();
  WrongSide active = WrongSide::reference;
  try {
    report_progress("Building");
    for (const WrongSide side : {WrongSide::reference, WrongSide::target}) {
      Identity& identity = side == WrongSide::target ? report.target : report.reference;
      const std::string label = identity.label;
      identity = bench.device(active = side).identity;
      identity.label = label;
      identity.precision = bench.build(bench.recipe(side)).precision();
    }
    Build& reference = bench.build(bench.recipe(active = WrongSide::reference));
    Build& target = bench.build(bench.recipe(WrongSide::target));
    require_same_results(study.layout = reference.layout(), target.layout());
    study.is_double = reference.precision() == DType::f64;
    note_arguments(kernel_case.reference, reference, study.notes);
    const std::vector<std::int64_t> steps = steps_to_record(kernel_case.steps, study.layout);
    report_progress("Running the reference");
    study.reference_run = reference.run(reference.start(), steps);
    if (!reference.overrun().empty()) {
      throw Error("{} writes past the end of {}. Check `global` and the shapes in {} against the kernel's indices.",
                  kernel_case.reference.kernel, reference.overrun(), kernel_case.path);
    }
    note_idle_states(reference, study.reference_run, study.notes);
    study.scales = scales_of(study.layout, reference.start(), study.reference_run);
    explainer.emplace(bench, study);
    report_progress("Running the target");
    active = WrongSide::target;
    study.target_run = target.run(target.start(), steps);
    if (!target.overrun().empty()) {
      report.findings.push_back({.cause = Cause::wrong_result,
                                 .tensor = target.overrun(),
                                 .wrong_side = WrongSide::target,
                                 .facts = {KernelFact{Overrun{study.results.kernel}}}});
    }
    study.courses = courses(study.layout, study.scales, study.reference_run, study.target_run);
  } catch (const WorkerFailure& failure) {
    report.findings.push_back(failure_finding(failure, bench.recipe(active).spec.text(), active));
    report.findings.back().facts.emplace_back(KernelFact{RunDied{study.results.kernel}});
  }
  return report.findings.empty();
}

void explain_first_difference(Bench& bench, Study& study) {
  std::optional<std::int64_t> first;
  for (const Course& course : study.courses) {
    if (course.first_difference) first = std::min(*course.first_difference, first.value_or(*course.first_difference));
  }
  if (!first) return;
  FirstDifference& difference = study.results.first_difference.emplace(FirstDifference{*first});
  if (study.steps && study.steps->native.varies) {
    const StepResults& native = study.steps->native;
    const bool is_unsteady = native.unsteady_target.any() || native.unsteady_reference.any();
    difference.repeat =
        is_unsteady ? FirstDifference::Repeat::beyond_rounding : FirstDifference::Repeat::within_rounding;
  } else {
    difference = trace_first_difference(bench, study.reference_run, study.target_run, *first);
  }
}

void conclude(const Bench& bench, const Study& study, const StepChecks& steps, Report& report) {
  const std::vector<Cause> verdicts = verdicts_of(study, steps);
  const std::vector<KernelItem> rows = rows_of(study, steps, verdicts);
  report.findings = findings_of(bench, study, steps, verdicts, rows);
  report.kernel = std::make_shared<KernelResults>(results_of(study, steps, rows));
  note_results(study, steps, report.notes);
}

void diagnose(Bench& bench, Report& report) {
  Study study;
  study.results.kernel = bench.kernel_case().target.kernel;
  study.results.steps = bench.kernel_case().steps;
  std::optional<Explainer> explainer;
  if (run_both(bench, study, explainer, report) && explainer) {
    std::optional<Finding> interruption;
    try {
      check_steps(bench, study);
      if (study.steps) repeat_runs(bench, study, study.steps->native);
      explain_first_difference(bench, study);
      // Last, as its longer runs may kill a worker.
      explainer->finish();
    } catch (const WorkerFailure& failure) {
      interruption = unmeasured_finding(Gap::experiment, "",
                                        KernelFact{ExperimentDied{study.results.kernel, failure.what(), failure.log}});
    }
    if (study.steps) conclude(bench, study, *study.steps, report);
    if (interruption) {
      std::erase_if(report.findings, [](const Finding& finding) { return verdict_of(finding.cause) != Verdict::fail; });
      report.findings.push_back(*interruption);
    }
  }
  report.notes.insert(report.notes.end(), study.notes.begin(), study.notes.end());
}

}  // namespace
}  // namespace kernel

Report diagnose_kernel(const KernelRequest& request, const Options& options) {
  using namespace kernel;
  const DeviceSpec reference = parse_device_spec(request.reference);
  const DeviceSpec target = parse_device_spec(request.target);
  const KernelCase kernel_case = read_case(request.case_file);
  Report report{"kernel", "", {shown_spec(request.reference)}, {shown_spec(request.target)}};
  Bench bench(kernel_case, reference, target, options.timeout);
  try {
    diagnose(bench, report);
  } catch (const BuildError& error) {
    // An error's message is one line, so the log goes into a finding.
    report.findings = {unmeasured_finding(Gap::device, "", KernelFact{BuildFailed{error.log}})};
    report.error = error.what();
  }
  decide(report);
  return report;
}

}  // namespace whydiff
