#include "commands/kernel/kernel.h"

#include <algorithm>

#include "commands/kernel/explainer.h"
#include "commands/kernel/first_difference.h"
#include "commands/kernel/repeat.h"
#include "core/progress.h"
#include "findings/verdict.h"
#include "judge/live_side.h"
#include "runtime/secrets.h"
#include "runtime/session.h"

namespace whydiff {
namespace kernel {
namespace {

Finding death_finding(const WorkerFailure& failure, const std::string& spec, WrongSide side) {
  Finding finding = failure_finding(failure, spec, side);
  finding.advice =
      failure.cause == Cause::hang
          ? "Look for a loop that never ends, or a barrier that some work items miss. If it is only slow, raise "
            "--timeout."
          : "Check the kernel's indices against the shapes in the case; `whydiff doctor` checks the driver.";
  return finding;
}

Finding overrun_finding(const std::string& buffer) {
  Finding finding{Cause::wrong_result};
  finding.tensor = buffer;
  finding.wrong_side = WrongSide::target;
  finding.summary = fmt::format("The target writes past the end of {}, and the reference does not.", buffer);
  finding.advice = "Check the target's indices, and its range.";
  return finding;
}

/// For an experiment's failure, which the user's own run does not have.
Finding interruption_finding(const WorkerFailure& failure) {
  Finding finding = unmeasured_finding(
      Gap::experiment, "",
      fmt::format("Both runs finished, but with a perturbed state or another build, a device {}.", failure.what()),
      "Check that the kernel is safe for states near its own: floats are shrunk by up to 0.2%, and where the sides "
      "differ, some are halved or set to zero.");
  for (const std::string& line : failure.log) finding.details.push_back("It printed: " + line);
  return finding;
}

void note_arguments(const Program& program, const Build& build, Facts& notes) {
  for (std::size_t i = 0; i < program.arguments.size(); ++i) {
    const Argument& argument = program.arguments[i];
    const DType type = build.signature().parameters[i].dtype;
    if (argument.file.empty() || argument.value.dtype() == type) continue;
    notes.push_back(fmt::format("{} was converted from {} to {}, which the kernel takes.", argument.file,
                                name_of(argument.value.dtype()), name_of(type)));
  }
  if (!build.chosen_group().empty()) {
    notes.push_back(fmt::format("The work-group size was {}; `local = [...]` in the case sets it.",
                                shape_text(build.chosen_group())));
  }
}

/// A `global` that is too small, or an `output` in place of a `next`, makes both sides agree on doing nothing.
void note_idle_states(const Build& reference, const Frames& run, Facts& notes) {
  const Row start = state_row(reference.start(), reference.layout());
  for (const Layout::Result& result : reference.layout().results) {
    if (result.state != result.argument) continue;
    std::vector<bool> is_idle(result.count / result.width, true);
    for (const Row& row : {run.row(0), run.row(run.size() / 2), run.row(run.size() - 1)}) {
      for (std::size_t e = 0; e < result.count; ++e) {
        if (!same_bits(row[result.first + e], start[result.first + e])) is_idle[e / result.width] = false;
      }
    }
    const std::int64_t idle = std::ranges::count(is_idle, true);
    if (idle == 0) continue;
    notes.push_back(fmt::format(
        "The reference leaves {} as it started{}. If it should change, check `global`, and whether it needs a `next`.",
        result.name, idle == std::ssize(is_idle) ? "" : " in " + counted(idle, "item")));
  }
}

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
    if (!target.overrun().empty()) report.findings.push_back(overrun_finding(target.overrun()));
    study.courses = courses(study.layout, study.scales, study.reference_run, study.target_run);
  } catch (const WorkerFailure& failure) {
    report.findings.push_back(death_finding(failure, bench.recipe(active).spec.text(), active));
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
    difference.explanation = "A side differs even from its own repeat, as the order of atomic additions makes it.";
    if (study.steps->native.unsteady_target.any() || study.steps->native.unsteady_reference.any()) {
      difference.explanation = "A side differs even from its own repeat.";
    }
  } else {
    difference = trace_first_difference(bench, study.reference_run, study.target_run, *first);
  }
}

std::string headline_of(const Report& report, const KernelResults& results) {
  const std::string sides =
      fmt::format("{} on {} against {}", results.kernel, report.target.label, report.reference.label);
  switch (report.findings.at(0).cause) {
    case Cause::consistent: return sides + (results.first_difference ? ": only rounding" : ": equal bit for bit");
    case Cause::chaotic: return sides + (results.steps == 1 ? ": chaos within one launch" : ": chaos, not a defect");
    case Cause::unmeasured: return sides + ": not settled";
    case Cause::crash:
    case Cause::hang:
    case Cause::silent_exit: return sides + ": a run did not finish";
    case Cause::fast_math: return sides + ": an option costs accuracy";
    default: return sides + ": a defect";
  }
}

void conclude(const Bench& bench, const Study& study, const StepChecks& steps, Report& report) {
  const std::vector<Cause> verdicts = verdicts_of(study, steps);
  const std::vector<KernelItem> rows = rows_of(study, steps, verdicts);
  report.findings = findings_of(bench, study, steps, verdicts, rows);
  report.kernel = std::make_shared<KernelResults>(results_of(study, steps, rows));
  report.notes = remarks_on(study, steps);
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
      interruption = interruption_finding(failure);
    }
    if (study.steps) conclude(bench, study, *study.steps, report);
    if (interruption) {
      std::erase_if(report.findings, [](const Finding& finding) { return verdict_of(finding.cause) != Verdict::fail; });
      report.findings.push_back(*interruption);
    }
  }
  report.notes.insert(report.notes.end(), study.notes.begin(), study.notes.end());
  decide(report);
  report.headline = headline_of(report, study.results);
}

void hide_secrets(Report& report, const Secrets& secrets) {
  const auto hide_in = [&](Names& lines) {
    for (std::string& line : lines) line = without_secrets(line, secrets);
  };
  report.error = without_secrets(report.error, secrets);
  for (Finding& finding : report.findings) {
    for (auto& [name, value] : finding.evidence) {
      if (name != "log") continue;
      hide_in(std::get<Names>(value));
      hide_in(finding.details);
    }
  }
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
    Finding finding = unmeasured_finding(Gap::device, "", "The compiler says:", "Correct the source, or its options.");
    finding.details = error.log;
    finding.evidence.push_back({"log", error.log});
    report.findings = {finding};
    report.error = error.what();
    decide(report);
    report.headline = "the kernel does not build";
  }
  for (const std::string& spec : {request.reference, request.target}) hide_secrets(report, secrets_in(spec));
  return report;
}

}  // namespace whydiff
