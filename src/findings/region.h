#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/statistics.h"
#include "findings/location.h"

namespace whydiff {

/// Gathers where some of a tensor's values lie, in little memory.
class Region {
 public:
  explicit Region(Shape shape);

  /// Positions come in rising order.
  void add(std::int64_t position);
  std::int64_t count() const { return count_; }
  Location location() const;

 private:
  std::vector<Location::Span> spans_along(std::size_t axis) const;

  Shape shape_;
  /// For each axis, which coordinates occur. Empty for a very long axis.
  std::vector<std::vector<bool>> used_;
  std::int64_t count_ = 0;
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
  /// The furthest that a value lies from the edges of the last two axes.
  std::int64_t deepest_ = 0;
};

/// Flags some of a tensor's values, in row-major order.
using Mask = std::vector<bool>;

Region region_of(const Mask& mask, const Shape& shape);

/// A few flagged values: non-finite ones, then the largest errors.
std::vector<Difference> examples_of(const Mask& mask, const Tensor& expected, const Tensor& got);

/// The first few of the worst differences.
std::vector<Difference> examples_of(const Metrics& metrics);

}  // namespace whydiff
