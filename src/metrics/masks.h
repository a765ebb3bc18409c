#pragma once

#include "core/source.h"
#include "metrics/metrics.h"

namespace whydiff {

/// Whether two inputs are the same, but for values that f16 cannot hold: they became Inf, or its largest value.
bool differs_only_by_range(const TensorReader& reference, const TensorReader& target);

/// Whether the target differs only in how it stores an attention mask: a huge negative constant or -Inf, which is
/// still huge there. A softmax gives such places no weight either way, unless they fill a row.
bool differs_only_in_mask(const TensorReader& reference, const TensorReader& target, double max_relative_l2);

/// A mask that became -Inf gives NaN if it is multiplied by zero.
inline bool may_have_made_nan(const Metrics& mask, const Metrics& later) {
  return mask.target.inf_count > 0 && later.target.nan_count > later.reference.nan_count;
}

}  // namespace whydiff
