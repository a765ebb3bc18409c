#include "core/wide.h"

#include <utility>

namespace whydiff {
namespace {

/// Dekker's halves, whose products are exact. A fused multiply-add is slow where the processor lacks it.
std::pair<double, double> halves_of(double value) {
  const double spread = (0x1p27 + 1) * value;
  const double upper = spread - (spread - value);
  return {upper, value - upper};
}

}  // namespace

void Wide::rescale() {
  if (!is_finite()) {
    low_ = 0;
    exponent_ = 0;
    return;
  }
  const int shift = std::ilogb(high_) / 2 * 2;
  high_ = std::ldexp(high_, -shift);
  low_ = std::ldexp(low_, -shift);
  exponent_ += shift;
}

Wide Wide::sum_apart(const Wide& a, const Wide& b) {
  if (a.exponent_ < b.exponent_) return sum_apart(b, a);
  if (a.high_ == 0) return b;
  if (b.high_ == 0) return a;
  const int shift = b.exponent_ - a.exponent_;
  return sum_of(a.high_, std::ldexp(b.high_, shift), a.low_ + std::ldexp(b.low_, shift), a.exponent_);
}

Wide operator*(const Wide& a, const Wide& b) {
  const double product = a.high_ * b.high_;
  if (!std::isfinite(product)) return product;
  const auto [a_upper, a_lower] = halves_of(a.high_);
  const auto [b_upper, b_lower] = halves_of(b.high_);
  const double lost = ((a_upper * b_upper - product) + a_upper * b_lower + a_lower * b_upper) + a_lower * b_lower;
  return Wide::sum_of(product, lost, a.high_ * b.low_ + a.low_ * b.high_, a.exponent_ + b.exponent_);
}

Wide operator/(const Wide& a, const Wide& b) {
  const Wide first(a.high_ / b.high_, 0, a.exponent_ - b.exponent_);
  if (!first.is_finite() || !b.is_finite()) return first;
  const Wide rest = a - first * b;
  return first + Wide(rest.high_ / b.high_, 0, rest.exponent_ - b.exponent_);
}

}  // namespace whydiff
