#include "metrics/masks.h"

#include <cmath>

#include "core/thresholds.h"
#include "metrics/doubles.h"

namespace whydiff {
namespace {

/// The error of the values that are not set aside.
class Remainder {
 public:
  /// False for a misplaced NaN or Inf.
  bool add(double expected, double got) {
    if (!std::isfinite(expected)) return expected == got || (std::isnan(expected) && std::isnan(got));
    error_squares_ += (got - expected) * (got - expected);
    squares_ += expected * expected;
    return std::isfinite(error_squares_);
  }

  bool is_within(double relative_l2) const { return std::sqrt(error_squares_) <= relative_l2 * std::sqrt(squares_); }

 private:
  double error_squares_ = 0;
  double squares_ = 0;
};

}  // namespace

bool differs_only_by_range(const TensorReader& reference, const TensorReader& target) {
  if (!is_float(target.dtype())) return false;
  const double largest = format_of(DType::f16).largest;
  Remainder rest;
  bool any_lost = false;
  const auto fits = [&](std::int64_t, double expected, double got) {
    const bool is_lost =
        std::abs(expected) > largest && expected * got > 0 && (std::abs(got) == largest || std::isinf(got));
    any_lost |= is_lost;
    return is_lost || rest.add(expected, got);
  };
  return visit_doubles(reference, target, 0, element_count(reference.shape()), fits) && any_lost &&
         rest.is_within(thresholds::kInputFitResidual);
}

bool differs_only_in_mask(const TensorReader& reference, const TensorReader& target, double max_relative_l2) {
  if (reference.shape().empty()) return false;
  const double largest = format_of(DType::f16).largest;
  const std::int64_t row_length = reference.shape().back();
  Remainder rest;
  std::int64_t masked = 0;
  std::int64_t masked_in_row = 0;
  double constant = 0;
  const auto fits = [&](std::int64_t position, double expected, double got) {
    if (position % row_length == 0) masked_in_row = 0;
    if (!(expected <= -thresholds::kLeastMask)) return std::isfinite(expected) && rest.add(expected, got);
    if (masked++ == 0) constant = expected;
    const bool is_constant = expected == constant || std::abs(expected / constant - 1) < thresholds::kMaskSpread;
    return is_constant && got <= -largest && ++masked_in_row < row_length;
  };
  // One huge value is as likely a division by almost zero.
  return visit_doubles(reference, target, 0, element_count(reference.shape()), fits) && masked > 1 &&
         rest.is_within(max_relative_l2);
}

}  // namespace whydiff
