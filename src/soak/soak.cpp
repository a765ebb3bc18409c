#include "soak/soak.h"

#include <algorithm>

#include "core/error.h"
#include "diagnose/live.h"
#include "diagnose/rows.h"
#include "graph/edges.h"
#include "runtime/secrets.h"
#include "soak/baseline.h"
#include "soak/investigation.h"
#include "soak/thresholds.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;

bool is_ir(const Workload& workload) { return workload.model.format == ModelFormat::openvino_ir; }

void require_runnable(const Workload& workload, const Spec& spec) {
  if (!is_ir(workload) || spec.runtime == RuntimeKind::openvino || spec.runtime == RuntimeKind::python) return;
  throw Error("{} is an OpenVINO IR model, which {} cannot run. Use openvino, or give the ONNX model.", workload.path,
              spec.text);
}

/// By default OpenVINO runs a pool's requests one after another. Other plugins may refuse the hint.
Spec tuned(Spec spec, const SoakRequest& request, Names& notes) {
  const std::string device = spec.device.substr(0, spec.device.find_first_of(".:"));
  const Names kTakeHints{"", "CPU", "GPU", "NPU", "AUTO"};
  if (spec.runtime != RuntimeKind::openvino || request.synchronous || request.requests == 1 ||
      std::ranges::count(kTakeHints, device) == 0 || spec.config.contains("PERFORMANCE_HINT") ||
      spec.config.contains("NUM_STREAMS"))
    return spec;
  spec.config["PERFORMANCE_HINT"] = "THROUGHPUT";
  notes.emplace_back(
      "OpenVINO was given PERFORMANCE_HINT=THROUGHPUT, so that requests run side by side. config.PERFORMANCE_HINT "
      "overrides that.");
  return spec;
}

int samples_for(const SoakRequest& request) {
  if (request.samples > 0) return request.samples;
  // Requests that are in flight together then have different inputs.
  const std::int64_t wanted = std::clamp(2 * request.requests + 2, kLeastSamples, kMostSamples);
  return static_cast<int>(request.iterations > 0 ? std::clamp<std::int64_t>(request.iterations, 2, wanted) : wanted);
}

ledger::Plan plan_for(const SoakRequest& request, double timeout) {
  const bool is_timed = request.seconds > 0;
  const std::int64_t iterations = request.iterations > 0 || is_timed ? request.iterations : kDefaultIterations;
  return {request.requests, request.fresh,      !request.synchronous, iterations, is_timed ? request.seconds : HUGE_VAL,
          timeout,          request.most_growth};
}

SoakResults results_of(const Trial& trial, const std::vector<Workload>& workloads, int batch) {
  const ledger::Ledger& ledger = *trial.ledger;
  SoakResults results{{ledger.plan.requests, ledger.plan.fresh}, ledger.plan.asynchronous, std::max(batch, 1)};
  for (const Workload& workload : workloads) {
    results.models.push_back({workload.path, std::ssize(workload.cases), workload.alike, workload.replaced});
  }
  results.iterations = ledger.finished;
  for (const ledger::Fault& fault : trial.faults) results.wrong_requests.push_back(fault.request);
  results.seconds = ledger.seconds;
  const ledger::Latencies& latencies = ledger.latencies;
  results.latency = {1e3 * latencies.quantile(0.5), 1e3 * latencies.quantile(0.99), 1e3 * latencies.longest};
  for (int i = 0; i < ledger.reading_count; ++i) {
    results.memory.push_back({ledger.readings[i].finished, ledger.readings[i].resident_bytes});
  }
  return results;
}

class Soak {
 public:
  Soak(const SoakRequest& request, const Options& options, Report& report)
      : request_(request),
        options_(options),
        report_(report),
        target_(tuned(parse_spec(request.target), request, report.notes)) {
    if (target_.is_built_in()) {
      throw Error("{} is built in, and has no requests to soak. Give ort, openvino or python:runner.py as --target.",
                  target_.text);
    }
    if (std::max(request.requests, kDefaultRequests) * std::ssize(request.models) > ledger::kMostSlots) {
      throw Error("the pools of all models may hold {} requests. Lower --requests, or give fewer models.",
                  ledger::kMostSlots);
    }
  }

  void run() {
    for (const std::string& path : request_.models) {
      workloads_.push_back(make_workload(path, request_, samples_for(request_), options_, report_.notes));
      require_runnable(workloads_.back(), target_);
    }
    for (Workload& workload : workloads_) {
      const Spec reference = parse_spec(!request_.reference.empty() ? request_.reference
                                        : is_ir(workload)           ? "openvino:CPU,precision=f32"
                                                                    : "exact");
      require_runnable(workload, reference);
      turn_to(WrongSide::reference, reference);
      {
        const std::unique_ptr<Session> session = open_session(reference, options_.timeout);
        take_reference(workload, *session, request_, options_);
        report_.reference = session->identity();
      }
      turn_to(WrongSide::target, target_);
      take_baseline(workload, target_, options_, report_.target);
    }
    const Trial trial =
        run_trial(workloads_, target_, plan_for(request_, options_.timeout), options_.timeout, "running requests");
    SoakResults results = results_of(trial, workloads_, request_.batch);
    report_.soak = std::make_shared<SoakResults>(results);
    Investigation investigation(workloads_, target_, options_.timeout, report_.notes);
    report_.findings = investigation.examine(trial);
    results.retries = investigation.retries;
    report_.soak = std::make_shared<SoakResults>(results);
    for (const Workload& workload : workloads_) add_baseline_trouble(workload, trial);
    for (const Workload& workload : workloads_) add_blind_spots(workload);
    conclude(trial);
  }

  /// For a worker that died while it started or loaded a model.
  Finding finding_for(const WorkerFailure& failure) const {
    return failure_finding(failure, active_spec_, active_side_);
  }

 private:
  void turn_to(WrongSide side, const Spec& spec) { std::tie(active_side_, active_spec_) = std::pair(side, spec.text); }

  void add_baseline_trouble(const Workload& workload, const Trial& trial) {
    const ledger::Ledger& ledger = *trial.ledger;
    if (workload.failure) {
      Finding finding = failure_finding(*workload.failure, target_.text, WrongSide::target);
      finding.summary =
          fmt::format("In the {} call of the baseline, {}", ordinal(workload.failed_call), finding.summary);
      finding.request = workload.failed_call;
      // A stream that is shorter, or that reuses no request, may be free of the fault.
      const bool may_be_spared = ledger.finished < workload.failed_call || (ledger.plan.fresh && trial.has_requests);
      if (report_.findings.empty() && !may_be_spared) {
        finding.details.emplace_back("The stream that followed had no fault, so it comes and goes.");
        report_.findings.push_back(finding);
      } else if (report_.findings.empty() || report_.findings[0].cause != finding.cause) {
        report_.notes.push_back(finding.summary);
      }
    }
    if (!workload.shortfall.empty()) {
      report_.notes.push_back(
          fmt::format("Some of the baseline of {} misses the accuracy requirement ({}), as legal rounding can explain. "
                      "`whydiff run` "
                      "judges that.",
                      workload.path, workload.shortfall));
    }
    if (workload.replaced.empty()) return;
    report_.notes.push_back(
        fmt::format("The baseline of {}, taken one request at a time, was itself wrong or missing for {}, first in its "
                    "{} call. The "
                    "reference's outputs took its place.",
                    workload.path, counted(workload.replaced.size(), "input"), ordinal(workload.replaced[0])));
  }

  void add_blind_spots(const Workload& workload) {
    if (!workload.unchecked.empty()) {
      report_.findings.push_back(
          unmeasured_finding(Gap::reference, workload.unchecked[0],
                             fmt::format("The {} of {} could not be checked: random, or no numeric tensor.",
                                         outputs_text(workload.unchecked), workload.path),
                             "Export the model in inference mode, with only tensors as its outputs."));
    }
    if (workload.outputs.empty()) return;
    if (workload.cases.size() == 1) {
      report_.findings.push_back(unmeasured_finding(
          Gap::inputs, workload.outputs[0],
          fmt::format("The inputs give {} outputs too alike to tell apart, so a stale or swapped one would go unseen.",
                      workload.path),
          "Give inputs that lead to different outputs, as a folder of samples, with --input."));
      return;
    }
    if (workload.alike > 0) {
      report_.notes.push_back(
          fmt::format("{} of the inputs of {} gave outputs too alike to tell from another's, so {} were used.",
                      workload.alike, workload.path, workload.cases.size()));
    }
    const Edges edges(workload.model.graph);
    Names fixed;
    for (std::size_t i = 0; i < workload.outputs.size(); ++i) {
      if (!workload.cases[0].allowances[i].varies && !edges.is_constant(workload.outputs[i]))
        fixed.push_back(workload.outputs[i]);
    }
    if (!fixed.empty()) {
      report_.notes.push_back(
          fmt::format("In the {}, all inputs give values too alike to show a stale one.", outputs_text(fixed)));
    }
  }

  void conclude(const Trial& trial) {
    const ledger::Ledger& ledger = *trial.ledger;
    if (!trial.has_requests && (ledger.plan.fresh || request_.requests == 0)) {
      report_.notes.push_back(std::string("The runner has no new_request(), so ") +
                              (ledger.plan.fresh ? "--policy fresh changes nothing."
                                                 : "it got one call at a time. --requests N calls it from N threads."));
    }
    if (ledger.outgrew && report_.verdict() != Verdict::fail) {
      report_.findings.push_back(unmeasured_finding(
          Gap::experiment, "",
          fmt::format("Memory passed --max-growth after {}, though not steadily, and the stream was stopped.",
                      counted(ledger.finished, "request")),
          "Raise --max-growth."));
    }
    if (!report_.findings.empty()) return;
    Finding finding{Cause::consistent};
    finding.summary = fmt::format(
        "Every output of {} was right for its input{}.", counted(ledger.finished, "request"),
        ledger.reading_count < kLeastReadings ? ". That is too few to show a leak" : ", and no leak showed");
    finding.advice =
        "If the application still goes wrong, soak with its own --requests and --policy, for as long as it runs.";
    report_.findings.push_back(finding);
  }

  const SoakRequest& request_;
  const Options& options_;
  Report& report_;
  Spec target_;
  std::vector<Workload> workloads_;
  WrongSide active_side_ = WrongSide::target;
  std::string active_spec_;
};

std::string headline_of(const Report& report) {
  const std::string& target = report.target.label;
  if (!report.soak) return fmt::format("{} could not be soaked: a worker failed", target);
  const std::string requests = counted(report.soak->iterations, "request");
  if (report.verdict() == Verdict::pass) return fmt::format("{} stayed right through {}", target, requests);
  if (report.verdict() == Verdict::inconclusive)
    return fmt::format("{} ran {}, which could not be fully checked", target, requests);
  const Finding& root = report.findings[0];
  if (root.cause == Cause::leak) return fmt::format("{} leaks in a stream of requests", target);
  return fmt::format("{} goes wrong{}", target,
                     root.request ? fmt::format(" at the {} request", ordinal(*root.request)) : "");
}

}  // namespace

Report soak(const SoakRequest& request, const Options& options) {
  Report report{"soak", joined(request.models, ", "), {shown_spec(request.reference)}, {shown_spec(request.target)}};
  Soak soak(request, options, report);
  try {
    soak.run();
  } catch (const WorkerFailure& failure) {
    report.findings = {soak.finding_for(failure)};
  }
  std::ranges::stable_sort(report.findings, {}, [](const Finding& finding) { return verdict_of(finding.cause); });
  // Models that are alike give the same notes.
  NameSet said;
  std::erase_if(report.notes, [&](const std::string& note) { return !said.insert(note).second; });
  report.headline = headline_of(report);
  return report;
}

}  // namespace whydiff
