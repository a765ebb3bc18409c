#pragma once

// Functions that several operator families share, in forms that neither overflow nor cancel.

#include <cmath>
#include <limits>
#include <span>

#include "exact/summation.h"

namespace whydiff::exact {

constexpr double kInf = std::numeric_limits<double>::infinity();

/// Unlike std::max and std::fmax, these pass a NaN on.
inline double larger(double a, double b) { return std::isnan(a) ? a : a > b ? a : b; }
inline double smaller(double a, double b) { return std::isnan(a) ? a : a < b ? a : b; }
inline double clamped(double x, double least, double greatest) { return smaller(larger(x, least), greatest); }

inline double sigmoid(double x) { return x >= 0 ? 1 / (1 + std::exp(-x)) : std::exp(x) / (1 + std::exp(x)); }
inline double softplus(double x) { return larger(x, 0) + std::log1p(std::exp(-std::abs(x))); }
inline double softsign(double x) { return x / (1 + std::abs(x)); }

/// Cubic convolution's weight for a sample at a distance, with the coefficient `a` (Keys, 1981).
inline double cubic_weight(double distance, double a) {
  const double d = std::abs(distance);
  if (d < 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

/// -Inf for no values.
double maximum_of(std::span<const double> values);
void softmax_in_place(std::span<double> values, const Sums& sums);
void log_softmax_in_place(std::span<double> values, const Sums& sums);

/// The bit to flip in an integer of the type, held as i64, so that it sorts correctly.
inline Index order_flip(DType type) { return type == DType::u64 ? INT64_MIN : 0; }
/// Integers that sort as the elements of a tensor of any type do. Where NaN sorts is not specified, so a NaN is
/// Unsupported.
Integers sort_keys(const Tensor& tensor);

}  // namespace whydiff::exact
