#pragma once

#include <span>

#include "commands/kernel/frames.h"

namespace whydiff::kernel {

/// A variable that is this many times smaller than its neighbours is taken for another quantity.
constexpr double kOtherScale = 16;

/// For each of some values, in rows of `width`: the median of its row or that of its column, whichever is less. One of
/// the two holds the same quantity, whether the variables lie along the first axis or the last.
Row medians_of_peers(std::span<const double> values, std::size_t width);

}  // namespace whydiff::kernel
