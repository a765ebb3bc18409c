#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"

namespace whydiff {

/// One tensor by itself. The range, mean and deviation cover its finite values, and are NaN if it has none.
struct SideStatistics {
  DType dtype = DType::f32;
  double min = 0;
  double max = 0;
  double mean = 0;
  double deviation = 0;  ///< Of the population.
  std::int64_t nan_count = 0;
  std::int64_t inf_count = 0;
  /// Whether it is a float tensor all of whose finite values that type holds exactly.
  bool fits_f16 = false;
  bool fits_bf16 = false;
};

/// One place where two tensors differ.
struct Difference {
  Shape at;
  double expected = 0;
  double got = 0;
};

/// Some of a tensor's values, whose error at their own scale is more than noise.
struct Part {
  /// The box that holds them: from `begin` up to, but not including, `end`.
  Shape begin;
  Shape end;
  /// Only the values in the box whose true size is below this count.
  double ceiling = 0;
  /// Whether the error was held against the values' variation, as they share an offset.
  bool is_centred = false;
  /// What the requirement limits: the relative L2 error, or a share of it if centred.
  double level = 0;
  double relative_l2 = 0;
  double max_abs = 0;
  /// The largest true size among them.
  double peak = 0;
  std::vector<Difference> worst;
};

/// How a target differs from its reference. Errors cover the places where both are finite, and are 0 if there are none.
struct Metrics {
  std::int64_t count = 0;
  std::int64_t finite_count = 0;  ///< Places where both are finite.
  /// Places that differ, exactly so even for 64-bit integers. NaN equals NaN here.
  std::int64_t unequal_count = 0;
  /// Places that differ with NaN or Inf on either side.
  std::int64_t non_finite_mismatches = 0;
  double cosine = 1;       ///< 1 if both are all zero, 0 if only one is.
  double relative_l2 = 0;  ///< |target - reference| / |reference|; Inf if only the reference is all zero.
  double max_abs = 0;
  double mean_abs = 0;
  double rms = 0;
  /// Of |target - reference| / |reference|, which counts as 0 where the reference is 0.
  double max_relative = 0;
  double mean_relative = 0;
  SideStatistics reference;
  SideStatistics target;
  /// A few unequal places: non-finite mismatches first, then by absolute error, ties by position.
  std::vector<Difference> worst;
  /// Those that the figures above hide, the most telling first. Only that one has an example in `worst`.
  std::vector<Part> parts;
};

}  // namespace whydiff
