#pragma once

#include <vector>

#include "core/source.h"
#include "core/statistics.h"
#include "metrics/sums.h"

namespace whydiff::metrics {

/// Values this much smaller than the largest are a part by themselves, wherever they lie, if they outnumber those up
/// to the second share. Otherwise they are only the middle of one distribution.
constexpr double kSmallShare = 1.0 / 256;
constexpr double kLargeShare = 1.0 / 16;

/// The slices, rows, runs and small values that are wrong at their own scale. `whole` and `sums` are what the single
/// pass found. The tensors are read again only if those leave room for such a part.
std::vector<Part> find_parts(const TensorReader& reference, const TensorReader& target, const Metrics& whole,
                             const PairSums& sums);

}  // namespace whydiff::metrics
