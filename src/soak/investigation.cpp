#include "soak/investigation.h"

#include <algorithm>

#include "core/error.h"
#include "soak/thresholds.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;
using Handling = SoakResults::Handling;

/// How long a clean stream must be to show that this fault is gone.
std::int64_t requests_to_trust(const Trial& failed, const Finding& root) {
  const std::int64_t started = failed.ledger->started;
  if (root.cause == Cause::leak) return started;
  const std::int64_t first = root.request.value_or(started);
  return failed.faults.empty() ? kCureChances * first
                               : std::max(2 * first, kCureChances * started / std::ssize(failed.faults));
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

void Investigation::retry(const Trial& failed, const Finding& root, Handling handling) {
  const ledger::Ledger& ledger = *failed.ledger;
  const std::int64_t needed = requests_to_trust(failed, root);
  ledger::Plan plan = ledger.plan;
  std::tie(plan.requests, plan.fresh) = std::pair(handling.requests, handling.fresh);
  plan.iterations = std::max({needed, kLeastRetry, std::min(plan.iterations, kDefaultIterations)});
  plan.seconds = std::max(kLeastExtraSeconds, kCureChances * ledger.plan.requests * ledger.seconds);
  if (root.cause == Cause::hang && ledger.finished > 0) {
    plan.timeout = std::min(plan.timeout, std::max(kLeastHangSeconds, kHangLatencies * ledger.latencies.longest));
  }
  SoakResults::Retry& result = retries.emplace_back(SoakResults::Retry{handling});
  try {
    const Trial trial = run_trial(workloads_, target_, plan, timeout_, "retrying with " + handling_text(handling));
    const std::vector<Finding> findings = findings_of(trial, root.cause == Cause::leak);
    result.iterations = trial.ledger->finished;
    result.cured = findings.empty() && result.iterations >= needed;
    if (findings.empty()) return;
    std::tie(result.cause, result.request) = std::pair(findings[0].cause, findings[0].request);
    const bool is_alone = handling.requests == 1 && handling.fresh == ledger.plan.fresh;
    if (result.cause == Cause::stale_output && (handling.requests == 1 || is_frozen(trial))) hints_.is_stale = true;
    if (is_alone && trial.failure && result.cause == root.cause) hints_.fatal_request = result.request;
    if (is_alone && findings[0].summary.starts_with("Every request")) summary_alone_ = findings[0].summary;
  } catch (const WorkerFailure& failure) {
    result.cause = failure.cause;
  } catch (const Error&) {
    // The device no longer loads the model.
    result.cause = Cause::runtime_error;
  }
}

void Investigation::add_cure(const Trial& failed, Finding& root) const {
  const ledger::Plan& plan = failed.ledger->plan;
  Names cures;
  std::string first_cure;
  for (const SoakResults::Retry& retry : retries) {
    if (!retry.cured) continue;
    Names flags;
    if (retry.handling.requests != plan.requests) flags.emplace_back("--requests 1");
    if (retry.handling.fresh != plan.fresh) flags.push_back(fmt::format("--policy {}", retry.handling.policy()));
    cures.push_back(joined(flags, " "));
    if (first_cure.empty()) first_cure = handling_text(retry.handling);
  }
  const std::string first_sentence = summary_alone_.substr(0, summary_alone_.find(". "));
  if (!root.summary.starts_with(first_sentence))
    root.details.push_back(as_sentence("With one request: " + first_sentence));
  root.evidence.push_back({"cured_by", cures});
  if (!cures.empty()) {
    root.details.push_back(fmt::format("Cured by {}.", joined(cures, ", and by ")));
    root.advice = fmt::format("In the application, use {}. {}", first_cure, root.advice);
  } else if (!retries.empty()) {
    root.details.emplace_back("No retry cured it.");
  }
}

std::vector<Finding> Investigation::explain(const Trial& trial, bool judge_leaks) {
  std::vector<Finding> findings = findings_of(trial, judge_leaks);
  if (findings.empty()) return findings;
  const ledger::Plan& plan = trial.ledger->plan;
  if (plan.requests > 1) retry(trial, findings[0], {1, plan.fresh});
  if (trial.has_requests) {
    retry(trial, findings[0], {plan.requests, !plan.fresh});
    if (plan.requests > 1 && std::ranges::none_of(retries, &SoakResults::Retry::cured)) {
      retry(trial, findings[0], {1, !plan.fresh});
    }
  }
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
  notes_.push_back(fmt::format("Memory or handles were still growing at the end, so a stream of {} was run, {}.",
                               counted(trial.ledger->finished, "request"),
                               findings.empty() ? "in which they levelled off" : "which the findings are about"));
  return findings;
}

}  // namespace whydiff
