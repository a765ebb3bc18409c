#pragma once

#include <cmath>
#include <compare>
#include <concepts>
#include <cstdint>

namespace whydiff {

/// Holds every element of every type exactly, and the square of any of them: the sum of two doubles, with an exponent
/// of its own. `long double` does so only on some systems, and is slow on Arm.
class Wide {
 public:
  Wide() = default;
  Wide(double value) : Wide(value, 0, 0) {}
  template <std::integral Integer>
  Wide(Integer value) {
    // The part of 64 bits that a double may lack.
    const auto rest = static_cast<Integer>(value % 2048);
    *this = sum_of(static_cast<double>(value - rest), static_cast<double>(rest), 0, 0);
  }

  explicit operator double() const { return exponent_ == 0 ? high_ : std::ldexp(high_, exponent_); }
  bool is_finite() const { return std::isfinite(high_); }
  bool is_nan() const { return std::isnan(high_); }

  Wide operator-() const { return {-high_, -low_, exponent_}; }
  Wide& operator+=(const Wide& other) { return *this = *this + other; }
  friend Wide operator+(const Wide& a, const Wide& b) {
    return a.exponent_ == b.exponent_ ? sum_of(a.high_, b.high_, a.low_ + b.low_, a.exponent_) : sum_apart(a, b);
  }
  friend Wide operator-(const Wide& a, const Wide& b) { return a + -b; }
  friend Wide operator*(const Wide& a, const Wide& b);
  friend Wide operator/(const Wide& a, const Wide& b);
  friend Wide abs(const Wide& a) { return a.high_ < 0 ? -a : a; }
  /// To a double's precision.
  friend Wide sqrt(const Wide& a) { return {std::sqrt(a.high_), 0, a.exponent_ / 2}; }

  friend std::partial_ordering operator<=>(const Wide& a, const Wide& b) {
    if (a.exponent_ != b.exponent_) return (a - b).high_ <=> 0;
    return a.high_ == b.high_ ? a.low_ <=> b.low_ : a.high_ <=> b.high_;
  }
  friend bool operator==(const Wide& a, const Wide& b) { return std::is_eq(a <=> b); }

 private:
  /// Within this factor of 1, neither part of a product leaves a double's range.
  static constexpr double kMostUnscaled = 0x1p400;

  Wide(double high, double low, int exponent) : high_(high), low_(low), exponent_(exponent) {
    const double size = std::abs(high);
    if (size == 0) {
      exponent_ = 0;
    } else if (!(size < kMostUnscaled && size > 1 / kMostUnscaled)) {
      rescale();
    }
  }

  /// Knuth's sum, which also gives what rounding lost.
  static Wide sum_of(double a, double b, double small, int exponent) {
    const double sum = a + b;
    if (!std::isfinite(sum)) return sum;
    const double from_b = sum - a;
    const double lost = (a - (sum - from_b)) + (b - from_b) + small;
    const double high = sum + lost;
    return {high, lost - (high - sum), exponent};
  }
  static Wide sum_apart(const Wide& a, const Wide& b);
  void rescale();

  double high_ = 0;
  double low_ = 0;
  /// Even, and 0 unless the value is finite and not zero.
  int exponent_ = 0;
};

}  // namespace whydiff
