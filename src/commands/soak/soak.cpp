#include "commands/soak/soak.h"

#include <algorithm>

#include "commands/soak/baseline.h"
#include "commands/soak/investigation.h"
#include "commands/soak/thresholds.h"
#include "core/error.h"
#include "findings/invocation.h"
#include "findings/placement.h"
#include "findings/verdict.h"
#include "judge/live_side.h"
#include "runtime/runnable.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

using namespace soak_facts;
using namespace soak_thresholds;

bool is_ir(const Workload& workload) { return workload.model.format == ModelFormat::openvino_ir; }

/// By default OpenVINO runs a pool's requests one after another. Other plugins may refuse the hint.
Spec tuned(Spec spec, const SoakRequest& request, Facts& notes) {
  const std::string device = spec.device.substr(0, spec.device.find_first_of(".:"));
  const Names kTakeHints{"", "CPU", "GPU", "NPU", "AUTO"};
  if (spec.runtime != RuntimeKind::openvino || request.synchronous || request.requests == 1 ||
      std::ranges::count(kTakeHints, device) == 0 || spec.config.contains("PERFORMANCE_HINT") ||
      spec.config.contains("NUM_STREAMS"))
    return spec;
  spec.config["PERFORMANCE_HINT"] = "THROUGHPUT";
  notes.emplace_back(SoakFact{ThroughputHint{}});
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
  return {request.requests,   request.fresh.value_or(false),         !request.synchronous,
          iterations,         is_timed ? request.seconds : HUGE_VAL, timeout,
          request.most_growth};
}

SoakResults results_of(const StreamTrial& trial, const std::vector<Workload>& workloads, int batch) {
  const ledger::Ledger& ledger = *trial.ledger;
  SoakResults results{{}, {ledger.plan.requests, ledger.plan.fresh}, ledger.plan.asynchronous, std::max(batch, 1)};
  for (const Workload& workload : workloads) {
    results.models.push_back(
        {workload.path, std::ssize(workload.cases), workload.alike, workload.replaced, workload.shortfall.has_value()});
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
      require_runnable(workloads_.back().model, target_);
    }
    for (Workload& workload : workloads_) {
      const Spec reference = parse_spec(!request_.reference.empty() ? request_.reference
                                        : is_ir(workload)           ? "openvino:CPU,precision=f32"
                                                                    : "exact");
      require_runnable(workload.model, reference);
      turn_to(WrongSide::reference, reference);
      {
        const std::unique_ptr<Session> session = open_session(reference, options_.timeout);
        take_reference(workload, *session, request_, options_);
        report_.reference = session->identity();
      }
      turn_to(WrongSide::target, target_);
      take_baseline(workload, target_, options_, report_.target);
      for (const Identity* side : {&report_.target, &report_.reference}) add_placement_gaps(*side, gaps_);
    }
    ledger::Plan plan = plan_for(request_, options_.timeout);
    run_stream(plan);
    if (!request_.fresh.has_value() && trials_[0].has_requests && report_.findings.empty()) {
      plan.fresh = true;
      // A soak of hours is not to take twice as long.
      if (plan.iterations == 0) plan.iterations = kDefaultIterations;
      run_stream(plan);
    }
    for (const Workload& workload : workloads_) add_baseline_trouble(workload, trials_[0], report_);
    for (const Workload& workload : workloads_) add_blind_spots(workload, report_);
    conclude();
  }

  /// For a worker that died while it started or loaded a model.
  Finding finding_for(const WorkerFailure& failure) const {
    return failure_finding(failure, active_spec_, active_side_);
  }

 private:
  void turn_to(WrongSide side, const Spec& spec) { std::tie(active_side_, active_spec_) = std::pair(side, spec.text); }

  /// The second policy's stream is likely to grow as the first one's did.
  void add_growth_gap(Finding gap) {
    if (std::ranges::count(gaps_, Gap::experiment, &Finding::gap) == 0) gaps_.push_back(std::move(gap));
  }

  void run_stream(const ledger::Plan& plan) {
    const StreamTrial& trial = trials_.emplace_back(run_trial(
        workloads_, target_, plan, options_.timeout, plan.fresh ? "running new requests" : "running requests"));
    publish(trial, nullptr);
    Investigation investigation(workloads_, target_, options_.timeout, report_.notes);
    std::vector<Finding> findings = investigation.examine(trial);
    const bool fails = !findings.empty() && findings[0].cause != Cause::unmeasured;
    publish(fails ? trial : trials_[0], &investigation);
    if (fails) {
      report_.findings = std::move(findings);
      return;
    }
    for (Finding& gap : findings) add_growth_gap(std::move(gap));
    add_placement_gaps(trial.identity, gaps_);
    if (trial.ledger->outgrew)
      add_growth_gap(unmeasured_finding(Gap::experiment, "", SoakFact{UnsettledGrowth{trial.ledger->finished}}));
  }

  void publish(const StreamTrial& shown, const Investigation* investigation) {
    SoakResults results = results_of(shown, workloads_, request_.batch);
    for (const StreamTrial& trial : trials_) {
      const ledger::Ledger& ledger = *trial.ledger;
      results.streams.push_back(
          {{ledger.plan.requests, ledger.plan.fresh}, ledger.finished, std::ssize(trial.faults), ledger.seconds});
    }
    if (investigation != nullptr)
      std::tie(results.retries, results.control) = std::pair(investigation->retries, investigation->control);
    if (const auto* longer = find_fact<SoakFact, LongerStream>(report_.notes))
      results.longer_iterations = longer->requests;
    report_.soak = std::make_shared<SoakResults>(std::move(results));
  }

  void conclude() {
    const StreamTrial& trial = trials_[0];
    const ledger::Ledger& ledger = *trial.ledger;
    if (!trial.has_requests && (ledger.plan.fresh || request_.requests == 0)) {
      report_.notes.emplace_back(SoakFact{NoRequests{ledger.plan.fresh}});
    }
    report_.findings.insert(report_.findings.end(), gaps_.begin(), gaps_.end());
    if (!report_.findings.empty()) return;
    const StayedRight fact{report_.soak->all_iterations(), ledger.reading_count >= kLeastReadings};
    report_.findings.push_back({.cause = Cause::consistent, .facts = {SoakFact{fact}}});
  }

  const SoakRequest& request_;
  const Options& options_;
  Report& report_;
  Spec target_;
  std::vector<Workload> workloads_;
  /// One for each policy that was tried.
  std::vector<StreamTrial> trials_;
  std::vector<Finding> gaps_;
  WrongSide active_side_ = WrongSide::target;
  std::string active_spec_;
};

}  // namespace

Report soak(const SoakRequest& request, const Options& options) {
  Report report{"soak", joined(request.models, ", "), {shown_spec(request.reference)}, {shown_spec(request.target)}};
  Soak soak(request, options, report);
  try {
    soak.run();
  } catch (const WorkerFailure& failure) {
    report.findings = {soak.finding_for(failure)};
  }
  decide(report);
  report.invocation = recorded({request.models.size() == 1 ? request.models[0] : "", "", request.reference,
                                request.target, request.inputs, options});
  return report;
}

}  // namespace whydiff
