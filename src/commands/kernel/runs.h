#pragma once

#include "commands/kernel/build.h"
#include "commands/kernel/samples.h"
#include "findings/kernel_results.h"

/// Whole runs: which steps are kept, and how two runs separate.
namespace whydiff::kernel {

/// Every step if they fit in memory; else pairs of consecutive ones, evenly spread, with the first and the last.
std::vector<std::int64_t> steps_to_record(std::int64_t steps, const Layout& layout);
/// At most about `count` of them, with the last.
std::vector<std::int64_t> thinned(const std::vector<std::int64_t>& steps, std::size_t count);

/// For each element, the size that its differences are measured against: the largest value of its item over the run,
/// or the median item's if that is larger, since an item near zero takes its errors from larger terms.
Row scales_of(const Layout& layout, const Sample& start, const Frames& run);

/// For each owner, its largest difference over its scale.
Row separations(const Layout& layout, const Row& scales, const Row& a, const Row& b);

/// How one owner differs between two runs.
struct Course {
  double largest = 0;
  double last = 0;
  std::optional<std::int64_t> first_difference;
  std::optional<std::int64_t> parting;
  /// Whether it parted in one leap, as at a branch.
  bool is_sudden = false;
};

/// For each owner, over the steps that `b` has, all of which `a` must have.
std::vector<Course> courses(const Layout& layout, const Row& scales, const Frames& a, const Frames& b);

std::vector<SeparationCurve> separation_curves(const Layout& layout, const Row& scales, const Frames& a,
                                               const Frames& b, const std::vector<std::size_t>& items);

/// `count` states of a run: half spread evenly, and half early, where a system that comes to rest still moves.
std::vector<SharedState> states_of(const Layout& layout, const Sample& start, const Frames& run, std::int64_t count);

struct Audit {
  std::int64_t steps = 0;
  /// The states from which the target's step was furthest from the reference's.
  std::vector<SharedState> suspects;
};

/// Repeats each recorded step of the target's run on the reference, to find a defect that only rare states trigger.
Audit audit(Build& reference, const Row& scales, const Frames& target_run, std::size_t most_suspects);

}  // namespace whydiff::kernel
