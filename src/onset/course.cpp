#include "onset/course.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/thresholds.h"

namespace whydiff {
namespace {

/// Errors below this never tell a fault from the ordinary growth of rounding.
constexpr double kNegligible = 1e-4;

}  // namespace

Course::Start Course::start_of(std::size_t output) const {
  const std::size_t none = output + 1;
  Start start{none};
  // The largest errors before the start, and since.
  double former = std::max(rounding, kNegligible);
  double since = 0;
  for (std::size_t i = 0; i <= output; ++i) {
    const Step& step = steps[i];
    if (!step.measured) continue;
    const bool has_recovered =
        !step.fails && !step.beside_the_data && step.level <= thresholds::kRecoveredRatio * former;
    if (start.step != none && has_recovered) {
      if (steps[start.step].fails) start.dips.push_back(start.step);
      start.step = none;
    }
    // An error that is still within the requirement is the start if it came at once and never left.
    const bool starts = start.step == none
                            ? step.fails || (i > 0 && step.level > thresholds::kJumpRatio * former)
                            : step.fails && !steps[start.step].fails && step.level > thresholds::kJumpRatio * since;
    if (starts) start.step = i;
    since = starts ? step.level : std::max(since, step.level);
    if (start.step == none) former = std::max(former, step.level);
  }
  start.step = std::min(start.step, output);
  return start;
}

void describe_what_precedes(bool is_first, const Names& dips, Finding& finding) {
  if (is_first) {
    finding.details.emplace_back("No earlier tensor was compared, so check that both sides had the same input.");
  }
  if (dips.empty()) return;
  finding.details.push_back(
      fmt::format("Not blamed, as the error fell back afterwards: {}. But if what came between is on a parallel "
                  "branch, the error may start there.",
                  listed(dips, 3)));
  finding.evidence.push_back({"recovered", dips});
}

}  // namespace whydiff
