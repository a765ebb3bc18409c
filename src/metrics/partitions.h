#pragma once

#include <functional>
#include <vector>

#include "core/source.h"
#include "metrics/moments.h"

namespace whydiff::metrics {

/// One way to cut a tensor into cells, such as its channels.
struct Partition {
  std::vector<Moments> cells;
  /// Where each cell starts in row-major order, and then where the last ends. Empty for slices.
  std::vector<std::int64_t> starts;
  /// For slices: their axis, and how many of its indices each cell has.
  std::size_t axis = 0;
  std::int64_t thickness = 1;
};

struct Partitions {
  /// Along each axis that is longer than 1.
  std::vector<Partition> slices;
  /// Along the last such axis, if there are more than two.
  Partition rows;
  Moments whole;
  /// The values that are not 0 but below `small`, where they gather, and how many lie from there up to `large`.
  Moments small_values;
  double middling_count = 0;
};

struct SizeLimits {
  double small;
  double large;
  /// Values of this size or more are left out of everything.
  double ceiling;
};

/// Reads the tensors once. Runs of a few dozen neighbours are too many to keep, so they go to `take_runs` some
/// thousands at a time, from any thread. Neither the memory nor the result depends on the number of threads.
Partitions partition(const TensorReader& reference, const TensorReader& target, SizeLimits limits,
                     const std::function<void(const Partition&)>& take_runs);

}  // namespace whydiff::metrics
