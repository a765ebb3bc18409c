#include "metrics/requirement.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace whydiff {
namespace {

/// An image has at least the first of these between its darkest and its brightest value, and labels never the second.
constexpr double kLeastLevels = 32;
constexpr double kFullLevels = 192;
constexpr std::int64_t kLeastPixels = 64;
/// Truncating where the other side rounds moves half of the values.
constexpr double kMostRoundedShare = 0.6;
/// Among many parts of a noisy tensor, some are a few times worse by chance, which must not decide a ranking.
constexpr double kRankedRatio = 8;

bool is_discrete(const Metrics& metrics) {
  return !is_float(metrics.reference.dtype) || !is_float(metrics.target.dtype);
}

/// Pixels and audio samples measure something, and rounding moves some of them by a level. A fault in labels or
/// indices moves all of them, or whole regions of one value.
bool is_one_level_off(const Metrics& metrics) {
  const DType type = metrics.reference.dtype;
  const double levels = metrics.reference.max - metrics.reference.min;
  if (size_of(type) > 2 || type != metrics.target.dtype || metrics.max_abs != 1 || levels < kLeastLevels) return false;
  if (metrics.count < kLeastPixels) return false;
  const auto is_like_first = [&](const Difference& place) { return place.expected == metrics.worst[0].expected; };
  const bool moves_a_region = metrics.worst.size() > 2 && std::ranges::all_of(metrics.worst, is_like_first);
  const bool is_full_image = size_of(type) == 1 && levels >= kFullLevels;
  return is_full_image || (!moves_a_region && metrics.unequal_count <= kMostRoundedShare * metrics.count);
}

}  // namespace

bool Requirement::met_by(const Metrics& metrics) const {
  if (metrics.unequal_count == 0) return true;
  if (metrics.non_finite_mismatches > 0) return false;
  if (atol > 0 && metrics.max_abs <= atol) return true;
  if (is_discrete(metrics) && !is_one_level_off(metrics)) return error_level(metrics) <= max_mismatch;
  return metrics.cosine >= min_cosine && metrics.relative_l2 <= max_relative_l2 && failing_part(metrics) == nullptr;
}

const Part* Requirement::failing_part(const Metrics& metrics) const {
  const auto part = std::ranges::find_if(
      metrics.parts, [&](const Part& each) { return each.level > max_relative_l2 && each.max_abs > atol; });
  return part == metrics.parts.end() ? nullptr : &*part;
}

double error_level(const Metrics& metrics) {
  if (metrics.unequal_count == 0) return 0;
  if (metrics.non_finite_mismatches > 0 || std::isnan(metrics.relative_l2)) {
    return std::numeric_limits<double>::infinity();
  }
  if (is_discrete(metrics) && !is_one_level_off(metrics)) {
    return static_cast<double>(metrics.unequal_count) / metrics.count;
  }
  double level = metrics.relative_l2;
  for (const Part& part : metrics.parts) {
    if (part.level > kRankedRatio * metrics.relative_l2) level = std::max(level, part.level);
  }
  return level;
}

}  // namespace whydiff
