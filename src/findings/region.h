#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "findings/finding.h"

namespace whydiff {

/// Gathers where some of a tensor's values lie, in little memory.
class Region {
 public:
  explicit Region(Shape shape);

  /// Positions come in rising order.
  void add(std::int64_t position);
  std::int64_t count() const { return count_; }
  /// "4 of 65,536 values".
  std::string share() const;
  /// To follow a count: ", all in channel 1, rows 8 and 11". Empty if the values are scattered.
  std::string where() const;

 private:
  std::string axis_text(std::size_t axis) const;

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

/// With enough digits to show how it differs from 1.
std::string factor_text(double factor);

/// Adds the count and the location to a finding's evidence.
void add_region(const Region& region, Evidence& evidence);

}  // namespace whydiff
