#pragma once

#include "core/ascend_results.h"
#include "core/source.h"
#include "core/statistics.h"

namespace whydiff {

/// The columns of Ascend's table, for a pair that `measure` gave `metrics` for. It reads both tensors again, since the
/// KL divergence needs their ranges.
AscendMetrics measure_for_ascend(const TensorReader& reference, const TensorReader& target, const Metrics& metrics);

}  // namespace whydiff
