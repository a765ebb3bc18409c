#include "commands/soak/investigation.h"

#include <algorithm>
#include <chrono>

#include "commands/soak/thresholds.h"
#include "core/error.h"
#include "findings/verdict.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;
using Handling = SoakResults::Handling;

/// How long a clean stream must be to show that this fault is gone.
std::int64_t requests_to_trust(const Trial& failed, const Finding& root) {
  const std::int64_t started = failed.ledger->started;
  if (root.cause == Cause::leak) return started;
  const std::int64_t first = root.request.value_or(started);
  return kCureChances * (failed.faults.empty() ? first : std::max(first, started / std::ssize(failed.faults)));
}

ledger::Plan plan_to_repeat(const Trial& failed, const Finding& root, std::int64_t needed) {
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

std::string flags_text(const Handling& handling, const ledger::Plan& from) {
  Names flags;
  if (handling.requests != from.requests) flags.emplace_back("--requests 1");
  if (handling.fresh != from.fresh) flags.push_back(fmt::format("--policy {}", handling.policy()));
  return joined(flags, " ");
}

std::string handling_text(const Handling& handling) {
  if (!handling.fresh)
    return handling.requests == 1 ? "one request, reused" : fmt::format("a pool of {}, reused", handling.requests);
  return fmt::format("a new request for each input, {} at a time",
                     handling.requests == 1 ? "one" : std::to_string(handling.requests));
}

}  // namespace

std::vector<Finding> Investigation::findings_of(const Trial& trial, bool judge_leaks) const {
  std::vector<Finding> findings = wrong_outputs(trial, workloads_, hints_);
  if (std::optional<Finding> finding = stoppage(trial, target_, hints_)) findings.push_back(std::move(*finding));
  std::ranges::stable_sort(findings, {}, &Finding::request);
  const std::optional<Finding> growth = leak(trial);
  if (growth && (trial.ledger->outgrew || (judge_leaks && findings.empty()))) {
    findings.push_back(*growth);
  } else if (growth && !findings.empty()) {
    // It may be the reason, or only a cache that was still filling.
    findings[0].details.push_back("Also seen: " + growth->summary);
  }
  return findings;
}

Investigation::Outcome Investigation::rerun(const Trial& failed, const Finding& root, const ledger::Plan& plan,
                                            std::int64_t needed) {
  try {
    const Trial trial =
        run_trial(workloads_, target_, plan, timeout_, "retrying with " + handling_text({plan.requests, plan.fresh}));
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
    if (is_alone && fault.summary.starts_with("Every request")) summary_alone_ = fault.summary;
    return outcome;
  } catch (const WorkerFailure& failure) {
    return {Finding{failure.cause}};
  } catch (const Error&) {
    // The device no longer loads the model.
    return {Finding{Cause::runtime_error}};
  }
}

void Investigation::retry(const Trial& failed, const Finding& root, SoakResults::Retry& result, ledger::Plan plan,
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
void Investigation::run_controls(const Trial& failed, const Finding& root) {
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

void Investigation::add_cure(const Trial& failed, Finding& root) const {
  Names cures;
  Names unproven;
  for (const SoakResults::Retry& result : retries) {
    if (!result.cause) (result.cured ? cures : unproven).push_back(flags_text(result.handling, failed.ledger->plan));
  }
  const std::string first_sentence = summary_alone_.substr(0, summary_alone_.find(". "));
  if (!root.summary.starts_with(first_sentence))
    root.details.push_back(as_sentence("With one request: " + first_sentence));
  root.evidence.push_back({"cured_by", cures});
  const std::string recurrence = fmt::format("With the same settings it recurred in {} of {}", control.recurrences,
                                             counted(control.streams, "further stream"));
  if (!cures.empty()) {
    const Handling& handling = std::ranges::find_if(retries, &SoakResults::Retry::cured)->handling;
    root.details.push_back(
        fmt::format("Cured by {}. {}, and with the change in none.", joined(cures, ", and by "), recurrence));
    root.advice = fmt::format("In the application, use {}. {}", handling_text(handling), root.advice);
  } else if (!unproven.empty()) {
    root.details.push_back(fmt::format("No cure is known. It did not show with {}, but that may be chance. {}.",
                                       joined(unproven, " or with "),
                                       control.streams > 0 ? recurrence : "The retries were too short to tell"));
    root.advice = "Soak for longer, with these settings and with those, to see how often it shows. " + root.advice;
  } else if (!retries.empty()) {
    root.details.emplace_back("No retry cured it.");
  }
}

std::vector<Finding> Investigation::explain(const Trial& trial, bool judge_leaks) {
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
  add_cure(trial, findings[0]);
  if (!trial.has_requests)
    findings[0].details.emplace_back("The runner has no new_request(), so there is no other policy to try.");
  return findings;
}

std::vector<Finding> Investigation::examine(const Trial& first) {
  const ledger::Ledger& ledger = *first.ledger;
  const bool is_long = ledger.seconds >= kLongStreamSeconds;
  std::vector<Finding> findings = explain(first, is_long);
  const std::optional<std::int64_t> longer = requests_to_confirm_leak(first);
  if (!findings.empty() || is_long || ledger.outgrew || !longer) return findings;

  ledger::Plan plan = ledger.plan;
  plan.iterations = *longer;
  plan.seconds = std::max(kLeastExtraSeconds, 2 * kLongerStream * ledger.seconds);
  const Trial trial = run_trial(workloads_, target_, plan, timeout_, "seeing whether memory levels off");
  findings = explain(trial, true);
  const std::string length = counted(trial.ledger->finished, "request");
  const bool grows = is_still_growing(trial);
  notes_.push_back(fmt::format("Memory or handles were still growing at the end, so a stream of {} was run, {}.",
                               length,
                               !findings.empty() ? "which the findings are about"
                               : grows           ? "in which they grew by too little to call it a leak"
                                                 : "in which they levelled off"));
  if (findings.empty() && grows && trial.ledger->finished < *longer) {
    findings.push_back(unmeasured_finding(
        Gap::experiment, "",
        fmt::format(
            "Memory or handles were still growing steadily after {}, which is too few to tell a leak from a cache.",
            length),
        fmt::format("Soak with --iterations {}.", *longer)));
  }
  return findings;
}

}  // namespace whydiff
