#include <algorithm>

#include "commands/soak/findings.h"
#include "judge/live_side.h"
#include "runtime/runner_session.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

using ledger::Stage;

std::string doing(Stage stage, std::int64_t request) {
  const char* verb = stage == Stage::creating ? "creating" : stage == Stage::releasing ? "releasing" : "running";
  return fmt::format("{} the {} request", verb, ordinal(request));
}

Finding refusal_finding(const Trial& trial, const Spec& target, const Hints& hints) {
  const auto [stage, request] = trial.ledger->refusal;
  const std::string when = doing(stage, request);
  const bool is_runner = target.runtime == RuntimeKind::python;
  Finding finding = failure_finding(
      is_runner ? runner_exception(trial.refusal, when)
                : WorkerFailure(Cause::runtime_error, "failed while " + when, {on_one_line(trial.refusal)}),
      target.text, WrongSide::target);
  finding.request = request;
  if (!is_runner) finding.advice = "Report it to the runtime's maintainers.";
  const std::int64_t created = trial.ledger->created;
  if (stage != Stage::creating || created == 0 || hints.has_no_limit) return finding;
  finding.cause = Cause::request_limit;
  finding.summary = fmt::format("{} could be created, and no more: {}", counted(created, "request"), finding.summary);
  finding.evidence.push_back({"created", created});
  finding.advice = fmt::format("Create at most {}, once, and reuse them, as whydiff/request_pool.hpp does.",
                               counted(created, "request"));
  return finding;
}

Finding death_finding(const WorkerFailure& failure, const Trial& trial, const Spec& target, const Hints& hints) {
  Finding finding = failure_finding(failure, target.text, WrongSide::target);
  const std::vector<ledger::Slot> busy = trial.in_flight();
  if (busy.empty()) {
    finding.request = trial.ledger->started + 1;
    finding.summary += fmt::format(" No request was in flight, and {} had ended.", with_commas(trial.ledger->finished));
    return finding;
  }
  const auto fatal = std::ranges::find(busy, hints.fatal_request.value_or(0), &ledger::Slot::request);
  const ledger::Slot& slot = fatal == busy.end() ? busy.front() : *fatal;
  finding.request = slot.request;
  Shape numbers;
  Names texts;
  for (const ledger::Slot& other : busy) texts.push_back(with_commas(numbers.emplace_back(other.request)));
  finding.evidence.push_back({"in_flight", numbers});
  finding.summary += fmt::format(" It was {}", doing(slot.stage, slot.request));
  finding.summary += busy.size() == 1 ? "." : fmt::format("; those in flight were {}.", listed(texts));
  if (target.runtime == RuntimeKind::python && failure.cause != Cause::hang) {
    finding.advice =
        "Try another version of the runner's runtime or of its driver, and report it to their maintainers.";
  }
  return finding;
}

}  // namespace

std::string ordinal(std::int64_t number) {
  const std::int64_t last = number / 10 % 10 == 1 ? 0 : number % 10;
  return with_commas(number) + (last == 1 ? "st" : last == 2 ? "nd" : last == 3 ? "rd" : "th");
}

std::optional<Finding> stoppage(const Trial& trial, const Spec& target, const Hints& hints) {
  if (trial.ledger->refusal.request == 0) {
    return trial.failure ? std::optional(death_finding(*trial.failure, trial, target, hints)) : std::nullopt;
  }
  // A death while the other requests were ending follows from the refusal.
  return refusal_finding(trial, target, hints);
}

}  // namespace whydiff
