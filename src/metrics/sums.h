#pragma once

#include <cstdint>
#include <limits>

#include "core/statistics.h"
#include "core/wide.h"

namespace whydiff::metrics {

/// No part of a tensor is reported below this relative error, whatever the requirement.
constexpr double kLeastLevel = 0.01;

/// One side's values over a stretch of elements.
struct SideSums {
  std::int64_t finite_count = 0;
  std::int64_t nan_count = 0;
  std::int64_t inf_count = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  Wide mean = 0;
  Wide squared_deviations = 0;
  bool fits_f16 = true;
  bool fits_bf16 = true;

  void merge(const SideSums& later);
};

/// The differences over a stretch of elements. The sums cover the places where both sides are finite.
struct PairSums {
  std::int64_t finite_count = 0;
  std::int64_t finite_unequal = 0;
  std::int64_t non_finite_mismatches = 0;
  Wide reference_squares = 0;
  Wide target_squares = 0;
  Wide products = 0;
  Wide errors = 0;
  Wide squared_errors = 0;
  Wide relative_errors = 0;
  /// Each weighted by the size of the true value.
  Wide weighted_errors = 0;
  Wide max_error = 0;
  /// The most by which an error exceeds kLeastLevel of its own true value.
  Wide max_telling_error = 0;
  Wide max_relative = 0;

  void merge(const PairSums& later);
};

struct Sums {
  SideSums reference;
  SideSums target;
  PairSums pair;

  void merge(const Sums& later);
};

/// Element by element, for values that a double would round or whose squares it could not hold.
Sums sum_wide(const Wide* reference, const Wide* target, std::int64_t count);

/// Everything but the worst places.
Metrics metrics_from(const Sums& sums, DType reference_type, DType target_type);

}  // namespace whydiff::metrics
