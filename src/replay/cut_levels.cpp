#include "replay/cut_levels.h"

#include <algorithm>
#include <array>
#include <set>

namespace whydiff {
namespace {

/// Cutting moves half of the values, and a scale that is held in bf16 a quarter of the largest ones.
constexpr double kLeastShareMoved = 1.0 / 3;
/// Of the even levels, and of the odd ones. Another rule for ties moves only even ones.
constexpr std::size_t kLeastLevels = 4;

}  // namespace

bool are_cut(std::span<const std::int64_t> expected, std::span<const std::int64_t> got) {
  if (expected.empty()) return false;
  const auto [least, greatest] = std::ranges::minmax(expected);
  std::array<std::set<std::int64_t>, 2> levels;
  std::int64_t highest_raised = INT64_MIN;
  std::int64_t lowest_lowered = INT64_MAX;
  double unclipped = 0;
  double moved = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::int64_t level = expected[i];
    if (level == least || level == greatest) continue;
    ++unclipped;
    if (got[i] != level - 1 && got[i] != level + 1) continue;
    ++moved;
    levels[level & 1].insert(level);
    if (got[i] > level) highest_raised = std::max(highest_raised, level);
    if (got[i] < level) lowest_lowered = std::min(lowest_lowered, level);
  }
  // They all move one way, or toward one level.
  return highest_raised < lowest_lowered && moved > kLeastShareMoved * unclipped &&
         std::min(levels[0].size(), levels[1].size()) >= kLeastLevels;
}

}  // namespace whydiff
