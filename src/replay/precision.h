#pragma once

#include <optional>
#include <vector>

#include "core/statistics.h"

namespace whydiff {

/// The float type with the larger roundoff.
DType coarser(DType a, DType b);

/// Rounds to the digits of a float type, but not to its range.
double round_to_digits(DType type, double value);

/// The type that a tensor's values show it was computed in, even if it was saved wider. Nothing if they don't tell:
/// `other`, the same tensor from elsewhere, reveals values that fit a narrow type by nature, such as small integers.
std::optional<DType> apparent_precision(const SideStatistics& tensor, const SideStatistics& other);

/// The narrow type that at least half of the telling tensors show, else the wide one. Nothing if none tells.
std::optional<DType> prevailing_precision(const std::vector<std::optional<DType>>& apparent);

}  // namespace whydiff
