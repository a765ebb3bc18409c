// Highway compiles this file once for each instruction set.

#include "exact/curves.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "exact/curves.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whydiff::exact::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, 8>;
using Words = hn::RebindToSigned<Doubles>;
using Vector = hn::Vec<Doubles>;
constexpr std::size_t kLanes = hn::MaxLanes(Doubles());

/// Adding this leaves the nearest whole number in a double's last bits.
constexpr double kShifter = 0x1.8p52;
/// ln 2 in two parts, of which the first times any exponent is exact.
constexpr double kLn2High = 0x1.62e42fee00000p-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
/// exp is 0 and Inf beyond these.
constexpr double kLeastExponent = -745.2;
constexpr double kGreatestExponent = 710;

HWY_INLINE Vector all(double value) { return hn::Set(Doubles(), value); }
HWY_INLINE Vector whole(Vector x) { return hn::Sub(hn::Add(x, all(kShifter)), all(kShifter)); }
HWY_INLINE hn::Vec<Words> as_integer(Vector whole_number) {
  return hn::Sub(hn::BitCast(Words(), hn::Add(whole_number, all(kShifter))), hn::BitCast(Words(), all(kShifter)));
}
HWY_INLINE Vector power_of_two(Vector n) {
  return hn::BitCast(Doubles(), hn::ShiftLeft<52>(hn::Add(as_integer(n), hn::Set(Words(), 1023))));
}

constexpr auto kInverseFactorials = [] {
  std::array<double, 14> inverses{1};
  for (std::size_t n = 1; n < inverses.size(); ++n) inverses[n] = inverses[n - 1] / static_cast<double>(n);
  return inverses;
}();

/// exp(x) is 2^n (1 + the result).
HWY_INLINE Vector reduced_exp(Vector x, Vector& n) {
  n = whole(hn::Mul(x, all(std::numbers::log2e)));
  const Vector r = hn::NegMulAdd(n, all(kLn2Low), hn::NegMulAdd(n, all(kLn2High), x));
  const Vector square = hn::Mul(r, r);
  // Taylor's series in two halves, since each step has to wait for the last.
  Vector even = all(kInverseFactorials[12]);
  Vector odd = all(kInverseFactorials[13]);
#pragma GCC unroll 5
  for (int power = 10; power >= 2; power -= 2) {
    even = hn::MulAdd(even, square, all(kInverseFactorials[power]));
    odd = hn::MulAdd(odd, square, all(kInverseFactorials[power + 1]));
  }
  return hn::MulAdd(hn::MulAdd(odd, r, even), square, r);
}

HWY_INLINE Vector exp_of(Vector x) {
  // Masks are common, and some processors are slow to underflow.
  const auto vanishes = hn::Lt(x, all(kLeastExponent));
  Vector n;
  const Vector rest = reduced_exp(hn::IfThenZeroElse(vanishes, hn::Min(x, all(kGreatestExponent))), n);
  // Neither half of the exponent leaves the normal range.
  const Vector half = whole(hn::Mul(n, all(0.5)));
  const Vector first = power_of_two(half);
  return hn::IfThenZeroElse(vanishes, hn::Mul(hn::MulAdd(rest, first, first), power_of_two(hn::Sub(n, half))));
}

HWY_INLINE Vector sigmoid_of(Vector x) {
  const Vector small = exp_of(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, all(0)), small, all(1)), hn::Add(all(1), small));
}

HWY_INLINE Vector tanh_of(Vector x) {
  constexpr double kRoundsToOne = 20;
  Vector n;
  const Vector rest = reduced_exp(hn::Mul(hn::Min(hn::Abs(x), all(kRoundsToOne)), all(-2)), n);
  const Vector power = power_of_two(n);
  const Vector less_one = hn::MulAdd(rest, power, hn::Sub(power, all(1)));
  return hn::CopySign(hn::Div(less_one, hn::Add(all(2), less_one)), x);
}

/// Knots from -kLastKnot to kLastKnot, beyond which erf rounds to 1.
constexpr double kKnotsPerUnit = 64;
constexpr double kLastKnot = 6;
constexpr std::size_t kKnots = 2 * kLastKnot * kKnotsPerUnit + 1;

struct Knots {
  std::array<double, kKnots> erf;
  std::array<double, kKnots> erfc;
  std::array<double, kKnots> slope;
};

const Knots& knots() {
  static const Knots kTable = [] {
    Knots table{};
    for (std::size_t i = 0; i < kKnots; ++i) {
      const double x = static_cast<double>(i) / kKnotsPerUnit - kLastKnot;
      table.erf[i] = std::erf(x);
      table.erfc[i] = std::erfc(x);
      table.slope[i] = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    }
    return table;
  }();
  return kTable;
}

/// Taylor's series from the nearest knot. The derivatives are Hermite's polynomials times the slope.
template <int kTerms>
HWY_INLINE Vector from_knots(Vector x, const double* values, const double* slopes, double sign) {
  const Vector inside = hn::IfThenElse(hn::Lt(hn::Abs(x), all(kLastKnot)), x, hn::CopySign(all(kLastKnot), x));
  const Vector number = whole(hn::Mul(inside, all(kKnotsPerUnit)));
  const Vector knot = hn::Mul(number, all(1 / kKnotsPerUnit));
  const Vector step = hn::Sub(inside, knot);
  const Vector along = hn::Mul(step, knot);
  const Vector square = hn::Mul(step, step);
  Vector before = all(0);
  Vector term = all(1);
  Vector series = all(0);
#pragma GCC unroll 9
  for (int n = 1; n <= kTerms; ++n) {
    const Vector next = hn::Mul(hn::MulAdd(along, term, hn::Mul(square, before)), all(-2.0 / n));
    series = hn::MulAdd(next, all(1.0 / (n + 1)), series);
    before = term;
    term = next;
  }
  const auto place = as_integer(hn::Add(number, all(kLastKnot * kKnotsPerUnit)));
  const Vector slope = hn::Mul(hn::GatherIndex(Doubles(), slopes, place), all(sign));
  return hn::MulAdd(slope, hn::MulAdd(step, series, step), hn::GatherIndex(Doubles(), values, place));
}

template <typename Function>
HWY_INLINE void replace_each(std::span<double> values, const Function& function) {
  const auto in_place = [&](double* lanes) HWY_ATTR {
    const Vector x = hn::LoadU(Doubles(), lanes);
    hn::StoreU(hn::IfThenElse(hn::IsNaN(x), x, function(x)), Doubles(), lanes);
  };
  std::size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) in_place(&values[i]);
  if (i == values.size()) return;
  std::array<double, kLanes> rest{};
  std::copy(values.begin() + i, values.end(), rest.begin());
  in_place(rest.data());
  std::copy_n(rest.begin(), values.size() - i, values.begin() + i);
}

void exp(std::span<double> values) {
  replace_each(values, [](Vector x) HWY_ATTR { return exp_of(x); });
}

void sigmoid(std::span<double> values) {
  replace_each(values, [](Vector x) HWY_ATTR { return sigmoid_of(x); });
}

void tanh(std::span<double> values) {
  replace_each(values, [](Vector x) HWY_ATTR { return tanh_of(x); });
}

void erf(std::span<double> values) {
  const Knots& table = knots();
  replace_each(values, [&](Vector x) HWY_ATTR {
    return hn::CopySign(from_knots<6>(x, table.erf.data(), table.slope.data(), 1), x);
  });
}

void erfc(std::span<double> values) {
  const Knots& table = knots();
  replace_each(values, [&](Vector x) HWY_ATTR {
    if (hn::AllFalse(Doubles(), hn::Gt(x, all(kLastKnot))))
      return from_knots<9>(x, table.erfc.data(), table.slope.data(), -1);
    // The tail goes on beyond the knots.
    std::array<double, kLanes> lanes;
    std::array<double, kLanes> results;
    hn::StoreU(x, Doubles(), lanes.data());
    hn::StoreU(from_knots<9>(x, table.erfc.data(), table.slope.data(), -1), Doubles(), results.data());
    for (std::size_t i = 0; i < kLanes; ++i) results[i] = lanes[i] > kLastKnot ? std::erfc(lanes[i]) : results[i];
    return hn::LoadU(Doubles(), results.data());
  });
}

double maximum(std::span<const double> values) {
  Vector largest = all(-HUGE_VAL);
  auto has_nan = hn::IsNaN(largest);
  for (; values.size() >= kLanes; values = values.subspan(kLanes)) {
    const Vector x = hn::LoadU(Doubles(), values.data());
    has_nan = hn::Or(has_nan, hn::IsNaN(x));
    largest = hn::Max(largest, x);
  }
  std::array<double, kLanes> lanes;
  hn::StoreU(largest, Doubles(), lanes.data());
  double result = hn::AllFalse(Doubles(), has_nan) ? std::ranges::max(lanes) : NAN;
  for (const double value : values) result = value > result || std::isnan(value) ? value : result;
  return result;
}

const Curves* curve_table() {
  static constexpr Curves kTable{exp, erf, erfc, sigmoid, tanh, maximum};
  return &kTable;
}

}  // namespace
}  // namespace whydiff::exact::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whydiff::exact {

HWY_EXPORT(curve_table);

const Curves& curves() { return *HWY_DYNAMIC_DISPATCH(curve_table)(); }

}  // namespace whydiff::exact
#endif
