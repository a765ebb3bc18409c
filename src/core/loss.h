#pragma once

#include <cstdint>
#include "core/dtype.h"

namespace whydiff {

// The one test of whether a value fits a type, be it in storage, in an accumulator or a constant.

enum class Range : std::uint8_t {
  /// Zero, Inf and NaN count as fitting.
  fits,
  /// It is finite, and rounds to more than the largest value.
  too_large,
  /// It is subnormal or less.
  too_small,
};

Range range_of(double value, const FloatFormat& format);

/// What a type's range did to a value.
enum class Loss : std::uint8_t {
  /// Any difference has another cause.
  none,
  /// It became Inf or NaN, or stuck at the largest value.
  overflow,
  /// It lost most of its digits, or became zero.
  underflow,
  /// A true Inf is held as the largest value.
  saturated_infinity,
  /// NaN or Inf is misplaced, and the range does not explain that.
  non_finite,
  /// Something other than the NaN that is due, which ONNX mostly leaves open.
  lost_nan,
};

/// `slack` is how far rounding may have moved `due` before it was stored.
Loss loss_of(double due, double got, const FloatFormat& format, double slack);

}  // namespace whydiff
