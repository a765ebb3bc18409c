#include "commands/generate/step_search.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace whydiff::generation {
namespace {

/// Rounding alone seldom makes a step this many times worse than all before it.
constexpr double kJump = 3;
/// Below this, the errors of f32 come and go by more than that.
constexpr double kLeastTellingStepError = 1e-5;
constexpr std::size_t kMostJumps = 4;
/// No quantization does this to the logits, however sure of one token both sides are.
constexpr double kRuined = 0.5;
/// One call explains a step's error if it makes this share of it. The rest came in with the cache.
constexpr double kShareOfOneCall = 0.25;

std::set<std::int64_t> suspects_in(const Transcript& transcript) {
  const std::vector<StepResult>& steps = transcript.steps;
  std::set<std::int64_t> suspects;
  double worst = std::max(steps[0].error, kLeastTellingStepError);
  for (std::int64_t step = 1; step < std::ssize(steps) && suspects.size() < kMostJumps; ++step) {
    if (steps[step].error > kJump * worst) suspects.insert(step);
    worst = std::max(worst, steps[step].error);
  }
  suspects.insert({0, transcript.first_over_limit().value_or(0), std::ssize(steps) - 1});
  if (transcript.first_over_limit())
    suspects.insert(std::ranges::max_element(steps, {}, &StepResult::kl) - steps.begin());
  return suspects;
}

}  // namespace

bool is_fault(const Finding& finding) {
  constexpr std::array kLegal{Cause::quantization, Cause::accumulated_rounding, Cause::ill_conditioned,
                              Cause::approximation, Cause::divergence};
  return verdict_of(finding.cause) == Verdict::fail && std::ranges::count(kLegal, finding.cause) == 0;
}

StepSearch::StepSearch(Pair& pair, const Transcript& transcript, Options options)
    : pair_(pair), transcript_(transcript), options_(std::move(options)) {
  options_.reproducer.clear();
}

Options StepSearch::options_for(std::int64_t step) const {
  Options options = options_;
  const StepResult& result = transcript_.steps.at(step);
  const bool needs_cause = result.kl > transcript_.max_kl || result.error > kRuined;
  options.requirement = {-1, needs_cause ? kShareOfOneCall * std::min(result.error, kRuined) : HUGE_VAL, 1};
  return options;
}

const Report& StepSearch::report_on(std::int64_t step) {
  if (!reports_.contains(step)) reports_.emplace(step, pair_.examine(transcript_, step, options_for(step)));
  return reports_.at(step);
}

Report StepSearch::report_again(std::int64_t step, const std::string& reproducer) {
  Options options = options_for(step);
  options.reproducer = reproducer;
  return pair_.examine(transcript_, step, options);
}

bool StepSearch::has_fault(std::int64_t step) { return std::ranges::any_of(report_on(step).findings, is_fault); }

std::optional<std::int64_t> StepSearch::find_first_fault() {
  std::int64_t good = -1;
  for (std::int64_t bad : suspects_in(transcript_)) {
    if (!has_fault(bad)) {
      good = bad;
      continue;
    }
    // A fault mostly starts where the logits show it.
    for (std::int64_t probe = bad - 1; probe > good; probe = good + (bad - good) / 2)
      (has_fault(probe) ? bad : good) = probe;
    return bad;
  }
  return std::nullopt;
}

}  // namespace whydiff::generation
