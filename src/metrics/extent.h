#pragma once

#include <cmath>
#include <cstdint>

#include "core/tensor.h"

namespace whydiff {

/// The sizes of a tensor's finite values.
struct Extent {
  double peak = 0;
  /// Other than zero.
  double least = HUGE_VAL;
  /// Over all of its places.
  double rms = 0;
  std::int64_t finite_count = 0;
};

Extent extent_of(const Tensor& tensor);

}  // namespace whydiff
