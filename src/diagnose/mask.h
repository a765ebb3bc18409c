#pragma once

#include "core/source.h"

namespace whydiff {

/// Whether the target differs only in how it stores an attention mask: a huge negative constant or -Inf, which is
/// still huge there. A softmax gives such places no weight either way, unless they fill a row.
bool differs_only_in_mask(const TensorReader& reference, const TensorReader& target, double max_relative_l2);

}  // namespace whydiff
