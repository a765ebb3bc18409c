#include "core/loss.h"

#include <cmath>

namespace whydiff {
namespace {

/// A subnormal result has underflowed when it is off by more than this share.
constexpr double kUnderflowLoss = 0.05;

}  // namespace

Range range_of(double value, const FloatFormat& format) {
  const double size = std::abs(value);
  // Up to half a step above the largest value still rounds to it.
  const bool rounds_over =
      size > format.largest && size - format.largest >= std::ldexp(format.unit_roundoff, std::ilogb(format.largest));
  if (rounds_over && std::isfinite(value)) return Range::too_large;
  return size < format.smallest_normal && value != 0 ? Range::too_small : Range::fits;
}

Loss loss_of(double due, double got, const FloatFormat& format, double slack) {
  if (std::isnan(due)) return std::isnan(got) ? Loss::none : Loss::lost_nan;
  const double size = std::abs(due);
  const bool saturated = std::abs(got) == format.largest && got * due > 0;
  if (std::isinf(due)) return got == due ? Loss::none : saturated ? Loss::saturated_infinity : Loss::non_finite;
  if (!std::isfinite(got)) return size + slack >= format.largest ? Loss::overflow : Loss::non_finite;
  if (saturated && size - slack > format.largest) return Loss::overflow;
  const double error = std::abs(got - due);
  const bool vanished = size < format.smallest_normal && (got == 0 || error <= format.smallest_subnormal);
  return vanished && error > kUnderflowLoss * size ? Loss::underflow : Loss::none;
}

}  // namespace whydiff
