#pragma once

#include "core/source.h"
#include "core/statistics.h"

namespace whydiff {

/// Compares two tensors of any types and the same number of elements in one streaming pass. Coordinates follow the
/// reference's shape. The result does not depend on the number of threads.
Metrics measure(const TensorReader& reference, const TensorReader& target);
Metrics measure(const Tensor& reference, const Tensor& target);

}  // namespace whydiff
