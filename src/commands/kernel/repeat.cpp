#include "commands/kernel/repeat.h"

#include <algorithm>

#include "commands/kernel/thresholds.h"
#include "core/progress.h"

namespace whydiff::kernel {
namespace {

/// 0 if the runs are equal.
std::int64_t last_step_to_explain(const std::vector<Course>& courses) {
  std::optional<std::int64_t> first;
  std::int64_t last_leap = 0;
  for (const Course& course : courses) {
    if (course.first_difference) first = std::min(*course.first_difference, first.value_or(*course.first_difference));
    if (course.is_sudden) last_leap = std::max(last_leap, course.parting.value_or(0));
  }
  return std::max(first.value_or(0), last_leap);
}

/// Whether they differ. Only the first frame that does is a fault, since it alone started from one state.
bool compare_with_repeat(const Study& study, const Frames& run, const Frames& repeat, Faults& faults) {
  for (std::size_t frame = 0; frame < repeat.size(); ++frame) {
    const Row first = run.row(frame);
    const Row second = repeat.row(frame);
    if (std::ranges::equal(first, second, same_bits)) continue;
    const bool is_one_step = repeat.steps[frame] == (frame == 0 ? 0 : repeat.steps[frame - 1]) + 1;
    for (std::size_t e = 0; e < first.size() && is_one_step; ++e) {
      const double separation = distance(first[e], second[e]) / study.scales[e];
      if (separation >= kParted) faults.add(study.layout, {e, repeat.steps[frame], first[e], second[e], separation});
    }
    return true;
  }
  return false;
}

}  // namespace

void repeat_runs(Bench& bench, const Study& study, StepResults& steps) {
  const std::int64_t last = last_step_to_explain(study.courses);
  if (last == 0 || steps.varies) return;
  report_progress("Repeating the runs");
  const std::vector<std::int64_t>& recorded = study.reference_run.steps;
  for (const WrongSide side : {WrongSide::reference, WrongSide::target}) {
    const bool is_target = side == WrongSide::target;
    Build& build = bench.build(bench.recipe(side));
    const Frames repeat = build.run(build.start(), {recorded.begin(), std::ranges::upper_bound(recorded, last)});
    steps.varies = compare_with_repeat(study, is_target ? study.target_run : study.reference_run, repeat,
                                       is_target ? steps.unsteady_target : steps.unsteady_reference) ||
                   steps.varies;
  }
}

}  // namespace whydiff::kernel
