#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace whydiff::metrics {

/// Sums over some places of two tensors, of the true value and of the error, from which their regression follows.
struct Moments {
  double count = 0;
  double unequal = 0;
  double values = 0;
  double squares = 0;
  double errors = 0;
  double squared_errors = 0;
  /// Of the value and the error.
  double products = 0;
  double peak = 0;
  double max_error = 0;

  void merge(const Moments& other) {
    count += other.count;
    unequal += other.unequal;
    values += other.values;
    squares += other.squares;
    errors += other.errors;
    squared_errors += other.squared_errors;
    products += other.products;
    peak = std::max(peak, other.peak);
    max_error = std::max(max_error, other.max_error);
  }
};

/// Two tensors' values at the same places. Those that are not finite, or whose true size is not in [floor, ceiling),
/// enter no sum. A whole vector past the end must be readable.
struct Stretch {
  const double* expected;
  const double* got;
  std::int64_t count;
  double floor;
  double ceiling;
};

/// The Moments of each column of a matrix, laid out for the vector loop.
class ColumnMoments {
 public:
  explicit ColumnMoments(std::int64_t width);

  /// Adds each place to its column, from `first` on, and gives the sums over the stretch.
  Moments add(const Stretch& stretch, std::int64_t first);
  Moments at(std::int64_t column) const;

 private:
  std::int64_t stride_;
  std::vector<double> sums_;
};

Moments moments_of(const Stretch& stretch);

struct SizeCounts {
  /// Not 0, and below the lower limit.
  double small = 0;
  /// From there up to the higher one.
  double middling = 0;
};

/// In a fraction of the time that their moments take. A whole vector past the end must be readable.
SizeCounts count_sizes(const double* values, std::int64_t count, double small, double large);

}  // namespace whydiff::metrics
