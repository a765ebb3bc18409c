#pragma once

#include <optional>

#include "core/source.h"
#include "metrics/requirement.h"

// The one rule for masks. A mask is a value so far below the others that a softmax gives it no weight. How far makes
// no difference, so toolchains clamp it to -65504 or -10,000, or let it become -Inf.

namespace whydiff {

/// Such as f32's lowest value, -1e9 and -10,000 in one tensor.
constexpr int kMostKindsOfMask = 3;

/// Whether it is low enough: -10,000 or less, give or take the scores that were added.
bool is_mask(double value);
/// Whether it is further from zero than any activation, so that its size means nothing.
bool stands_for_infinity(double value);
/// Whether both are masks, and the target kept the reference's or clamped or overflowed one that stands for
/// infinity.
bool is_same_mask(double expected, double got);

/// Whether the lowest finite value is a mask, with no positive value near its size.
bool holds_masks(const SideStatistics& values);
/// From the two sides' ranges: whether the target seems to hold the reference's masks as other values.
bool changes_masks(const Metrics& metrics);

/// The errors of all but the masks, with the `reference` and `target` of `whole`. It is `whole` itself unless the masks
/// lie far below all else, and those that changed are constants that fill no row.
Metrics measure_without_masks(const TensorReader& reference, const TensorReader& target, const Metrics& whole);
/// Nothing if the shapes don't agree.
std::optional<Metrics> measure_without_masks(const Tensor& reference, const Tensor& target);

/// Whether the target changes masks, and meets the requirement in all else.
bool differs_only_in_mask(const TensorReader& reference, const TensorReader& target, const Requirement& requirement);

/// A mask that became -Inf gives NaN if it is multiplied by zero.
inline bool may_have_made_nan(const Metrics& mask, const Metrics& later) {
  return mask.target.inf_count > 0 && later.target.nan_count > later.reference.nan_count;
}

}  // namespace whydiff
