// Highway compiles this file once for each instruction set.

#include "metrics/kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metrics/kernels.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whydiff::metrics::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::ScalableTag<double>;
using Floats = hn::ScalableTag<float>;
using DoubleVector = hn::Vec<Doubles>;

/// Within these magnitudes, no square, difference or quotient leaves the normal range of a double.
constexpr double kSmallestSafe = 0x1p-400;
constexpr double kLargestSafe = 0x1p400;
/// From here on a double may have rounded an integer.
constexpr double kFirstInexactInteger = 0x1p53;

HWY_INLINE DoubleVector load_doubles(const double* values) { return hn::LoadU(Doubles(), values); }

HWY_INLINE DoubleVector load_doubles(const float* values) {
  return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), values));
}

HWY_INLINE double total(DoubleVector lanes) { return hn::GetLane(hn::SumOfLanes(Doubles(), lanes)); }

HWY_INLINE double largest(DoubleVector lanes) { return hn::GetLane(hn::MaxOfLanes(Doubles(), lanes)); }

/// Equal, or both NaN.
HWY_INLINE hn::Mask<Doubles> same(DoubleVector a, DoubleVector b) {
  return hn::Or(hn::Eq(a, b), hn::And(hn::IsNaN(a), hn::IsNaN(b)));
}

void widen_f16(const std::uint16_t* bits, std::int64_t count, float* values) {
  const Floats d;
  const hn::RebindToSigned<Floats> words;
  const hn::Rebind<hwy::float16_t, Floats> halves;
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto wide = hn::PromoteTo(d, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(bits + i)));
    // Without F16C, Highway gives Inf and NaN the exponent of 65536.
    const auto special = hn::Ge(hn::Abs(wide), hn::Set(d, 65536.0F));
    const auto exponent = hn::BitCast(d, hn::Set(words, 0x7f800000));
    hn::StoreU(hn::Or(wide, hn::IfThenElseZero(special, exponent)), d, values + i);
  }
}

void widen_bf16(const std::uint16_t* bits, std::int64_t count, float* values) {
  const Floats d;
  const hn::RebindToUnsigned<Floats> words;
  const hn::Rebind<std::uint16_t, Floats> halves;
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(words, hn::LoadU(halves, bits + i)))), d, values + i);
  }
}

void widen_f32(const float* narrow, std::int64_t count, double* values) {
  const Doubles d;
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) hn::StoreU(load_doubles(narrow + i), d, values + i);
}

/// Of a block's finite values.
struct Range {
  double min;
  double max;
  int significant_bits;  ///< The most that any value uses.
  bool has_tiny;
  std::int64_t nan_count;
  std::int64_t inf_count;
};

/// With kAllFinite, nothing if that turns out to be untrue.
template <bool kAllFinite, typename T>
std::optional<Range> range_of(const T* values, std::int64_t count) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> words;
  const auto infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  auto low = infinity;
  auto high = hn::Neg(infinity);
  auto bits = hn::Zero(d);
  auto non_finite = hn::Zero(d);
  auto tiny = hn::Zero(d);
  Range range{};
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) {
    auto value = hn::LoadU(d, values + i);
    if constexpr (kAllFinite) {
      non_finite = hn::Or(non_finite, hn::Sub(value, value));
      low = hn::Min(low, value);
      high = hn::Max(high, value);
    } else {
      const auto finite = hn::IsFinite(value);
      range.nan_count += hn::CountTrue(d, hn::IsNaN(value));
      range.inf_count += hn::CountTrue(d, hn::IsInf(value));
      low = hn::Min(low, hn::IfThenElse(finite, value, low));
      high = hn::Max(high, hn::IfThenElse(finite, value, high));
      value = hn::IfThenElseZero(finite, value);
    }
    bits = hn::Or(bits, value);
    if constexpr (std::is_same_v<T, double>) {
      tiny = hn::Or(tiny, hn::IfThenElseZero(hn::Lt(hn::Abs(value), hn::Set(d, kSmallestSafe)), value));
    }
  }
  if (!hn::AllTrue(d, hn::IsFinite(non_finite))) return std::nullopt;

  hwy::MakeUnsigned<T> lanes[kVectorMultiple];
  hn::StoreU(hn::BitCast(words, bits), words, lanes);
  constexpr int kDigits = std::numeric_limits<T>::digits;
  std::uint64_t used = std::uint64_t{1} << (kDigits - 1);
  for (std::size_t lane = 0; lane < hn::Lanes(words); ++lane) used |= lanes[lane];
  range.significant_bits = kDigits - static_cast<int>(hwy::Num0BitsBelowLS1Bit_Nonzero64(used));
  range.min = hn::GetLane(hn::MinOfLanes(d, low));
  range.max = hn::GetLane(hn::MaxOfLanes(d, high));
  range.has_tiny = !hn::AllTrue(d, hn::Eq(tiny, hn::Zero(d)));
  return range;
}

/// Whether a 16-bit float type holds every finite value.
template <typename T>
bool fits(DType type, const T* values, std::int64_t count, const Range& range) {
  const FloatFormat& format = format_of(type);
  if (range.significant_bits > -std::ilogb(format.unit_roundoff)) return false;
  if (std::max(-range.min, range.max) > format.largest) return false;
  // Adding a number whose last bit is the smallest subnormal rounds away any bit below that.
  const hn::ScalableTag<T> d;
  const auto shifter = hn::Set(d, static_cast<T>(format.smallest_subnormal / std::numeric_limits<T>::epsilon()));
  auto lost = hn::Zero(d);
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto size = hn::Abs(hn::LoadU(d, values + i));
    const auto small = hn::IfThenElseZero(hn::Lt(size, shifter), size);
    lost = hn::Or(lost, hn::Xor(hn::Sub(hn::Add(small, shifter), shifter), small));
  }
  const hn::RebindToUnsigned<decltype(d)> words;
  return hn::AllTrue(words, hn::Eq(hn::BitCast(words, lost), hn::Zero(words)));
}

template <bool kAllFinite, typename T>
HWY_INLINE void add_offsets(const T* values, DoubleVector origin, DoubleVector& offsets, DoubleVector& squares) {
  auto offset = hn::Sub(load_doubles(values), origin);
  if constexpr (!kAllFinite) offset = hn::IfThenElseZero(hn::IsFinite(offset), offset);
  offsets = hn::Add(offsets, offset);
  squares = hn::MulAdd(offset, offset, squares);
}

template <bool kAllFinite, typename T>
void add_moments(const T* values, std::int64_t count, SideSums& sums) {
  const Doubles d;
  // Measuring from within the range keeps a small spread beside a large mean.
  const double origin = std::clamp(0.0, sums.min, sums.max);
  // Two sets of sums, since each addition has to wait for the last.
  auto offsets = hn::Zero(d);
  auto squares = hn::Zero(d);
  auto odd_offsets = hn::Zero(d);
  auto odd_squares = hn::Zero(d);
  for (std::int64_t i = 0; i < count; i += 2 * hn::Lanes(d)) {
    add_offsets<kAllFinite>(values + i, hn::Set(d, origin), offsets, squares);
    add_offsets<kAllFinite>(values + i + hn::Lanes(d), hn::Set(d, origin), odd_offsets, odd_squares);
  }
  const Wide sum = total(hn::Add(offsets, odd_offsets));
  const Wide mean_offset = sum / sums.finite_count;
  sums.mean = origin + mean_offset;
  sums.squared_deviations = total(hn::Add(squares, odd_squares)) - sum * mean_offset;
}

template <typename T>
std::optional<SideSums> sum_side(const T* values, std::int64_t count, DType stored) {
  std::optional<Range> range = range_of<true>(values, count);
  if (!range) range = range_of<false>(values, count);
  const double limit = is_float(stored) ? kLargestSafe : kFirstInexactInteger;
  if (!range || range->has_tiny || std::max(-range->min, range->max) >= limit) return std::nullopt;

  SideSums sums{count - range->nan_count - range->inf_count, range->nan_count, range->inf_count, range->min,
                range->max};
  if (sums.finite_count == 0) return sums;
  sums.fits_f16 = stored == DType::f16 || (is_float(stored) && fits(DType::f16, values, count, *range));
  sums.fits_bf16 = stored == DType::bf16 || (is_float(stored) && fits(DType::bf16, values, count, *range));
  (sums.finite_count == count ? add_moments<true, T> : add_moments<false, T>)(values, count, sums);
  return sums;
}

template <bool kAllFinite, typename T>
PairSums sum_errors(const T* reference, const T* target, std::int64_t count) {
  const Doubles d;
  const hn::RebindToSigned<Doubles> counters;
  const auto zero = hn::Zero(d);
  auto reference_squares = zero, target_squares = zero, products = zero;
  auto errors = zero, squared_errors = zero, max_error = zero;
  auto relative_errors = zero, max_relative = zero;
  auto equal = hn::Zero(counters);
  PairSums sums{.finite_count = kAllFinite ? count : 0};
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) {
    auto expected = load_doubles(reference + i);
    auto got = load_doubles(target + i);
    if constexpr (!kAllFinite) {
      const auto finite = hn::IsFinite(hn::Sub(got, expected));
      sums.finite_count += hn::CountTrue(d, finite);
      sums.non_finite_mismatches += hn::Lanes(d) - hn::CountTrue(d, hn::Or(finite, same(expected, got)));
      expected = hn::IfThenElseZero(finite, expected);
      got = hn::IfThenElseZero(finite, got);
    }
    const auto error = hn::Abs(hn::Sub(got, expected));
    const auto relative = hn::IfThenZeroElse(hn::Eq(expected, zero), hn::Div(error, hn::Abs(expected)));
    // A true lane is -1.
    equal = hn::Sub(equal, hn::BitCast(counters, hn::VecFromMask(d, hn::Eq(error, zero))));
    reference_squares = hn::MulAdd(expected, expected, reference_squares);
    target_squares = hn::MulAdd(got, got, target_squares);
    products = hn::MulAdd(expected, got, products);
    errors = hn::Add(errors, error);
    squared_errors = hn::MulAdd(error, error, squared_errors);
    max_error = hn::Max(max_error, error);
    relative_errors = hn::Add(relative_errors, relative);
    max_relative = hn::Max(max_relative, relative);
  }
  sums.finite_unequal = count - hn::GetLane(hn::SumOfLanes(counters, equal));
  sums.reference_squares = total(reference_squares);
  sums.target_squares = total(target_squares);
  sums.products = total(products);
  sums.errors = total(errors);
  sums.squared_errors = total(squared_errors);
  sums.relative_errors = total(relative_errors);
  sums.max_error = largest(max_error);
  sums.max_relative = largest(max_relative);
  return sums;
}

template <typename T>
PairSums sum_pair(const T* reference, const T* target, std::int64_t count, bool all_finite) {
  return all_finite ? sum_errors<true>(reference, target, count) : sum_errors<false>(reference, target, count);
}

template <typename T>
std::int64_t find_error(const T* reference, const T* target, std::int64_t first, std::int64_t count, double threshold) {
  const Doubles d;
  for (std::int64_t i = first - first % hn::Lanes(d); i < count; i += hn::Lanes(d)) {
    const auto expected = load_doubles(reference + i);
    const auto got = load_doubles(target + i);
    const auto small = hn::Le(hn::Abs(hn::Sub(got, expected)), hn::Set(d, threshold));
    if (hn::AllTrue(d, small)) continue;
    const auto passed = hn::FirstN(d, std::max<std::int64_t>(first - i, 0));
    const std::int64_t lane = hn::FindFirstTrue(d, hn::Not(hn::Or(hn::Or(small, passed), same(expected, got))));
    if (lane >= 0) return i + lane;
  }
  return count;
}

const Kernels* table() {
  static constexpr Kernels kTable{widen_f16,
                                  widen_bf16,
                                  widen_f32,
                                  {sum_side<float>, sum_pair<float>, find_error<float>},
                                  {sum_side<double>, sum_pair<double>, find_error<double>}};
  return &kTable;
}

}  // namespace
}  // namespace whydiff::metrics::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whydiff::metrics {

HWY_EXPORT(table);

const Kernels& kernels() { return *HWY_DYNAMIC_DISPATCH(table)(); }

}  // namespace whydiff::metrics
#endif
