#pragma once

#include <vector>

#include "core/source.h"
#include "core/statistics.h"

namespace whydiff::metrics {

/// The slices, rows, runs and small values that are wrong at their own scale. `whole` is what the single pass measured,
/// and `large_error` the relative error of the large values. The tensors are read again only if those leave room for
/// such a part.
std::vector<Part> find_parts(const TensorReader& reference, const TensorReader& target, const Metrics& whole,
                             double large_error);

}  // namespace whydiff::metrics
