#include "commands/soak/findings.h"
#include "judge/live_side.h"
#include "runtime/runner_session.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

using ledger::Stage;
using soak_facts::Activity;

Activity activity_at(Stage stage) {
  return stage == Stage::creating    ? Activity::creating
         : stage == Stage::releasing ? Activity::releasing
                                     : Activity::running;
}

Finding refusal_finding(const StreamTrial& trial, const Spec& target, const Hints& hints) {
  const auto [stage, request] = trial.ledger->refusal;
  soak_facts::Refused fact{target.text, target.runtime == RuntimeKind::python, activity_at(stage), request};
  if (fact.is_runner) {
    std::tie(fact.exception, fact.log) = exception_and_traceback(trial.refusal);
  } else {
    fact.log = {on_one_line(trial.refusal)};
  }
  if (stage == Stage::creating && trial.ledger->created > 0 && !hints.has_no_limit) fact.limit = trial.ledger->created;
  return {.cause = fact.limit ? Cause::request_limit : Cause::runtime_error,
          .wrong_side = WrongSide::target,
          .request = request,
          .facts = {SoakFact{fact}}};
}

Finding death_finding(const WorkerFailure& failure, const StreamTrial& trial, const Spec& target, const Hints& hints) {
  Finding finding = failure_finding(failure, target.text, WrongSide::target);
  finding.request = trial.ledger->started + 1;
  soak_facts::InFlight fact{.finished = trial.ledger->finished, .is_runner = target.runtime == RuntimeKind::python};
  for (const ledger::Slot& slot : trial.in_flight()) {
    // The first is blamed, unless a stream of one at a time died at another.
    if (fact.requests.empty() || slot.request == hints.fatal_request) {
      finding.request = slot.request;
      fact.activity = activity_at(slot.stage);
    }
    fact.requests.push_back(slot.request);
  }
  finding.facts.emplace_back(SoakFact{fact});
  return finding;
}

}  // namespace

std::optional<Finding> stoppage(const StreamTrial& trial, const Spec& target, const Hints& hints) {
  if (trial.ledger->refusal.request == 0) {
    return trial.failure ? std::optional(death_finding(*trial.failure, trial, target, hints)) : std::nullopt;
  }
  // A death while the other requests were ending follows from the refusal.
  return refusal_finding(trial, target, hints);
}

}  // namespace whydiff
