#include "metrics/sums.h"

#include <algorithm>
#include <cmath>

namespace whydiff::metrics {
namespace {

SideSums sum_side(const Wide* values, std::int64_t count) {
  SideSums sums;
  // Measuring from one of the values keeps a small spread beside a large mean.
  Wide origin = 0;
  Wide offsets = 0;
  Wide squares = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<double>(values[i]);
    if (!std::isfinite(value)) {
      ++(std::isnan(value) ? sums.nan_count : sums.inf_count);
      continue;
    }
    if (sums.finite_count++ == 0) origin = values[i];
    sums.min = std::min(sums.min, value);
    sums.max = std::max(sums.max, value);
    sums.fits_f16 = sums.fits_f16 && round_to(DType::f16, value) == value;
    sums.fits_bf16 = sums.fits_bf16 && round_to(DType::bf16, value) == value;
    const Wide offset = values[i] - origin;
    offsets += offset;
    squares += offset * offset;
  }
  if (sums.finite_count == 0) return sums;
  sums.mean = origin + offsets / sums.finite_count;
  sums.squared_deviations = squares - offsets * offsets / sums.finite_count;
  return sums;
}

PairSums sum_pair(const Wide* reference, const Wide* target, std::int64_t count) {
  PairSums sums;
  for (std::int64_t i = 0; i < count; ++i) {
    const Wide expected = reference[i];
    const Wide got = target[i];
    if (!expected.is_finite() || !got.is_finite()) {
      sums.non_finite_mismatches += expected != got && !(expected.is_nan() && got.is_nan());
      continue;
    }
    const Wide error = abs(got - expected);
    const Wide relative = expected == 0 ? 0 : error / abs(expected);
    ++sums.finite_count;
    sums.finite_unequal += error != 0;
    sums.reference_squares += expected * expected;
    sums.target_squares += got * got;
    sums.products += expected * got;
    sums.errors += error;
    sums.squared_errors += error * error;
    sums.relative_errors += relative;
    sums.weighted_errors += error * abs(expected);
    sums.max_error = std::max(sums.max_error, error);
    sums.max_telling_error = std::max(sums.max_telling_error, error - kLeastLevel * abs(expected));
    sums.max_relative = std::max(sums.max_relative, relative);
  }
  return sums;
}

SideStatistics statistics_from(const SideSums& sums, DType type) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  SideStatistics side{type, kNan, kNan, kNan, kNan, sums.nan_count, sums.inf_count};
  side.fits_f16 = is_float(type) && sums.fits_f16;
  side.fits_bf16 = is_float(type) && sums.fits_bf16;
  if (sums.finite_count == 0) return side;
  side.min = sums.min;
  side.max = sums.max;
  side.mean = static_cast<double>(sums.mean);
  side.deviation = static_cast<double>(sqrt(std::max<Wide>(sums.squared_deviations, 0) / sums.finite_count));
  return side;
}

double cosine_from(const PairSums& sums) {
  if (sums.finite_unequal == 0) return 1;
  if (sums.reference_squares == 0 || sums.target_squares == 0) return 0;
  const Wide cosine = sums.products / sqrt(sums.reference_squares * sums.target_squares);
  return std::clamp(static_cast<double>(cosine), -1.0, 1.0);
}

double relative_l2_from(const PairSums& sums) {
  if (sums.finite_unequal == 0) return 0;
  if (sums.reference_squares == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(sqrt(sums.squared_errors / sums.reference_squares));
}

}  // namespace

void SideSums::merge(const SideSums& later) {
  nan_count += later.nan_count;
  inf_count += later.inf_count;
  if (later.finite_count == 0) return;
  // Chan's update: it never subtracts two large sums of squares.
  const auto count = static_cast<double>(finite_count);
  const Wide step = later.mean - mean;
  const Wide moved =
      step * (static_cast<double>(later.finite_count) / static_cast<double>(finite_count + later.finite_count));
  squared_deviations += later.squared_deviations + step * moved * count;
  mean += moved;
  finite_count += later.finite_count;
  min = std::min(min, later.min);
  max = std::max(max, later.max);
  fits_f16 = fits_f16 && later.fits_f16;
  fits_bf16 = fits_bf16 && later.fits_bf16;
}

void PairSums::merge(const PairSums& later) {
  finite_count += later.finite_count;
  finite_unequal += later.finite_unequal;
  non_finite_mismatches += later.non_finite_mismatches;
  reference_squares += later.reference_squares;
  target_squares += later.target_squares;
  products += later.products;
  errors += later.errors;
  squared_errors += later.squared_errors;
  relative_errors += later.relative_errors;
  weighted_errors += later.weighted_errors;
  max_error = std::max(max_error, later.max_error);
  max_telling_error = std::max(max_telling_error, later.max_telling_error);
  max_relative = std::max(max_relative, later.max_relative);
}

void Sums::merge(const Sums& later) {
  reference.merge(later.reference);
  target.merge(later.target);
  pair.merge(later.pair);
}

Sums sum_wide(const Wide* reference, const Wide* target, std::int64_t count) {
  return {sum_side(reference, count), sum_side(target, count), sum_pair(reference, target, count)};
}

Metrics metrics_from(const Sums& sums, DType reference_type, DType target_type) {
  const PairSums& pair = sums.pair;
  const Wide places = std::max<std::int64_t>(pair.finite_count, 1);
  return {
      .count = sums.reference.finite_count + sums.reference.nan_count + sums.reference.inf_count,
      .finite_count = pair.finite_count,
      .unequal_count = pair.finite_unequal + pair.non_finite_mismatches,
      .non_finite_mismatches = pair.non_finite_mismatches,
      .cosine = cosine_from(pair),
      .relative_l2 = relative_l2_from(pair),
      .max_abs = static_cast<double>(pair.max_error),
      .mean_abs = static_cast<double>(pair.errors / places),
      .rms = static_cast<double>(sqrt(pair.squared_errors / places)),
      .max_relative = static_cast<double>(pair.max_relative),
      .mean_relative = static_cast<double>(pair.relative_errors / places),
      .reference = statistics_from(sums.reference, reference_type),
      .target = statistics_from(sums.target, target_type),
  };
}

}  // namespace whydiff::metrics
