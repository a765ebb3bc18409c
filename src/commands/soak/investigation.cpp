#include "commands/soak/investigation.h"

#include <algorithm>
#include <chrono>

#include "commands/soak/thresholds.h"
#include "core/error.h"
#include "findings/verdict.h"

namespace whydiff {
namespace {

using namespace soak_facts;
using namespace soak_thresholds;
using Handling = SoakResults::Handling;

/// How long a clean stream must be to show that this fault is gone.
std::int64_t requests_to_trust(const StreamTrial& failed, const Finding& root) {
  const std::int64_t started = failed.ledger->started;
  if (root.cause == Cause::leak) return started;
  const std::int64_t first = root.request.value_or(started);
  return kCureChances * (failed.faults.empty() ? first : std::max(first, started / std::ssize(failed.faults)));
}

ledger::Plan plan_to_repeat(const StreamTrial& failed, const Finding& root, std::int64_t needed) {
  const ledger::Ledger& ledger = *failed.ledger;
  ledger::Plan plan = ledger.plan;
  plan.iterations = std::max(needed, kLeastRetry);
  plan.seconds = std::max(kLeastExtraSeconds, kCureChances * ledger.plan.requests * ledger.seconds);
  if (root.cause == Cause::hang && ledger.finished > 0) {
    plan.timeout = std::min(plan.timeout, std::max(kLeastHangSeconds, kHangLatencies * ledger.latencies.longest));
  }
  return plan;
}

/// One fault leaves outputs of several kinds, and a stream that ends at the first cannot tell which.
bool is_same_kind(Cause a, Cause b) {
  const auto is_wrong_output = [](Cause cause) {
    return cause == Cause::stale_output || cause == Cause::swapped_output || cause == Cause::corrupt_output ||
           cause == Cause::unwritten_output;
  };
  return a == b || (is_wrong_output(a) && is_wrong_output(b));
}

/// The finding's wrong outputs, if they are an unbroken run of requests.
const WrongOutputs* unbroken_run_in(const Finding& finding) {
  const auto* outputs = find_fact<SoakFact, WrongOutputs>(finding.facts);
  if (outputs == nullptr) return nullptr;
  const Recurrence recurrence = outputs->requests.recurrence;
  return recurrence == Recurrence::every || recurrence == Recurrence::burst ? outputs : nullptr;
}

auto pattern_of(const WrongOutputs& outputs) {
  return std::tuple(outputs.requests.recurrence, outputs.requests.first, outputs.returned, outputs.lag);
}

}  // namespace

std::vector<Finding> Investigation::findings_of(const StreamTrial& trial, bool judge_leaks) const {
  std::vector<Finding> findings = wrong_outputs(trial, workloads_, hints_);
  if (std::optional<Finding> finding = stoppage(trial, target_, hints_)) findings.push_back(std::move(*finding));
  std::ranges::stable_sort(findings, {}, &Finding::request);
  const std::optional<Leak> growth = leak(trial);
  if (growth && (trial.ledger->outgrew || (judge_leaks && findings.empty()))) {
    findings.push_back(leak_finding(*growth));
  } else if (growth && !findings.empty()) {
    findings[0].facts.emplace_back(SoakFact{AlsoGrew{*growth}});
  }
  return findings;
}

Investigation::Outcome Investigation::rerun(const StreamTrial& failed, const Finding& root, const ledger::Plan& plan,
                                            std::int64_t needed) {
  try {
    const StreamTrial trial = run_trial(workloads_, target_, plan, timeout_,
                                        fmt::format("retrying with --requests {} --policy {}", plan.requests,
                                                    Handling{plan.requests, plan.fresh}.policy()));
    const bool is_leak = root.cause == Cause::leak;
    const std::vector<Finding> findings = findings_of(trial, is_leak);
    Outcome outcome{std::nullopt, trial.ledger->finished, trial.ledger->created};
    outcome.is_clean = findings.empty() && outcome.finished >= needed && !(is_leak && is_still_growing(trial));
    if (findings.empty()) return outcome;
    const Finding& fault = outcome.fault.emplace(findings[0]);
    // A stream that ends at its first fault shows no pattern.
    if (plan.most_faults == 1) return outcome;
    const bool is_alone = plan.requests == 1 && plan.fresh == failed.ledger->plan.fresh;
    if (fault.cause == Cause::stale_output && (plan.requests == 1 || is_frozen(trial))) hints_.is_stale = true;
    if (is_alone && trial.failure && fault.cause == root.cause) hints_.fatal_request = fault.request;
    if (const WrongOutputs* run = unbroken_run_in(fault); is_alone && run != nullptr) pattern_alone_ = *run;
    return outcome;
  } catch (const WorkerFailure& failure) {
    return {Finding{failure.cause}};
  } catch (const Error&) {
    // The device no longer loads the model.
    return {Finding{Cause::runtime_error}};
  }
}

void Investigation::retry(const StreamTrial& failed, const Finding& root, SoakResults::Retry& result, ledger::Plan plan,
                          std::int64_t needed) {
  std::tie(plan.requests, plan.fresh) = std::pair(result.handling.requests, result.handling.fresh);
  const Outcome outcome = rerun(failed, root, plan, needed);
  ++result.streams;
  result.iterations += outcome.finished;
  result.is_clean = outcome.is_clean;
  if (outcome.fault) std::tie(result.cause, result.request) = std::pair(outcome.fault->cause, outcome.fault->request);
}

/// The first settings and the clean retries take turns, and the former have the last, so that a fault that went away by
/// itself cures nothing.
void Investigation::run_controls(const StreamTrial& failed, const Finding& root) {
  const auto has_candidate = [&] { return std::ranges::any_of(retries, &SoakResults::Retry::is_clean); };
  const bool is_limit = root.cause == Cause::request_limit;
  const int wanted = root.cause == Cause::leak ? kSteadyRecurrences : kRecurrences;
  const auto start = std::chrono::steady_clock::now();
  const auto seconds_left = [&] {
    const std::chrono::duration<double> used = std::chrono::steady_clock::now() - start;
    return std::max(kLeastControlSeconds, kControlTimes * failed.seconds) - used.count();
  };
  std::int64_t needed = requests_to_trust(failed, root);
  ledger::Plan plan = plan_to_repeat(failed, root, needed);
  plan.most_faults = 1;
  while (has_candidate() || (is_limit && control.recurrences < kSteadyRecurrences)) {
    plan.seconds = seconds_left();
    if (plan.seconds <= 0) break;
    const Outcome outcome = rerun(failed, root, plan, needed);
    const std::int64_t created = failed.ledger->created;
    const bool recurs = outcome.fault && outcome.fault->request && is_same_kind(outcome.fault->cause, root.cause) &&
                        (!is_limit || std::abs(outcome.created - created) <= kLimitSpread * created);
    control = {control.streams + 1, control.recurrences + (recurs ? 1 : 0), control.iterations + outcome.finished};
    if (control.recurrences == wanted) {
      for (SoakResults::Retry& result : retries) result.cured = result.is_clean;
      break;
    }
    if (control.misses() > kMostMisses) break;
    if (!recurs) needed = plan.iterations *= kLongerAfterMiss;
    // Two at a time, as plain turns could keep step with a fault of every other process.
    if (!recurs || control.recurrences % 2 == 0) continue;
    for (SoakResults::Retry& result : retries) {
      for (int turn = 0; turn < 2 && result.is_clean; ++turn) {
        plan.seconds = seconds_left();
        retry(failed, root, result, plan, needed);
      }
    }
  }
  hints_.has_no_limit = is_limit && control.misses() > control.recurrences;
}

void Investigation::add_retries(const StreamTrial& failed, Finding& root) const {
  const WrongOutputs* run = unbroken_run_in(root);
  if (pattern_alone_ && (run == nullptr || pattern_of(*run) != pattern_of(*pattern_alone_)))
    root.facts.emplace_back(SoakFact{WithOneRequest{*pattern_alone_}});
  const ledger::Plan& plan = failed.ledger->plan;
  root.facts.emplace_back(SoakFact{Retries{{plan.requests, plan.fresh}, retries, control, failed.has_requests}});
}

std::vector<Finding> Investigation::explain(const StreamTrial& trial, bool judge_leaks) {
  std::vector<Finding> findings = findings_of(trial, judge_leaks);
  if (findings.empty()) return findings;
  const Finding root = findings[0];
  const ledger::Plan& plan = trial.ledger->plan;
  const std::int64_t needed = requests_to_trust(trial, root);
  ledger::Plan first = plan_to_repeat(trial, root, needed);
  // A change may only put the fault off.
  first.iterations = std::max(first.iterations, std::min(plan.iterations, kDefaultIterations));
  const auto try_with = [&](Handling handling) {
    retry(trial, root, retries.emplace_back(SoakResults::Retry{handling}), first, needed);
  };
  if (plan.requests > 1) try_with({1, plan.fresh});
  if (trial.has_requests) {
    try_with({plan.requests, !plan.fresh});
    if (plan.requests > 1 && std::ranges::none_of(retries, &SoakResults::Retry::is_clean)) try_with({1, !plan.fresh});
  }
  run_controls(trial, root);
  findings = findings_of(trial, judge_leaks);
  add_retries(trial, findings[0]);
  return findings;
}

std::vector<Finding> Investigation::examine(const StreamTrial& first) {
  const ledger::Ledger& ledger = *first.ledger;
  const bool is_long = ledger.seconds >= kLongStreamSeconds;
  std::vector<Finding> findings = explain(first, is_long);
  const std::optional<std::int64_t> longer = requests_to_confirm_leak(first);
  if (!findings.empty() || is_long || ledger.outgrew || !longer) return findings;

  ledger::Plan plan = ledger.plan;
  plan.iterations = *longer;
  plan.seconds = std::max(kLeastExtraSeconds, 2 * kLongerStream * ledger.seconds);
  const StreamTrial trial = run_trial(workloads_, target_, plan, timeout_, "seeing whether memory levels off");
  findings = explain(trial, true);
  const std::int64_t length = trial.ledger->finished;
  const bool grows = is_still_growing(trial);
  using enum LongerStream::Outcome;
  notes_.emplace_back(SoakFact{LongerStream{length, !findings.empty() ? fault : grows ? grew_little : levelled_off}});
  if (findings.empty() && grows && length < *longer)
    findings.push_back(unmeasured_finding(Gap::experiment, "", SoakFact{UnsettledGrowth{length, longer}}));
  return findings;
}

}  // namespace whydiff
