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
/// A variance taken from plain sums keeps twelve digits while it is at least this share of the mean square.
constexpr double kLeastVarianceShare = 0x1p-10;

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
  const hn::Rebind<hwy::float16_t, Floats> halves;
  constexpr bool kHasF16c = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) {
    auto wide = hn::PromoteTo(d, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(bits + i)));
    if constexpr (!kHasF16c) {
      // Highway then gives Inf and NaN the exponent of 65536.
      const auto special = hn::Ge(hn::Abs(wide), hn::Set(d, 65536.0F));
      wide = hn::Or(wide, hn::IfThenElseZero(special, hn::Set(d, std::numeric_limits<float>::infinity())));
    }
    hn::StoreU(wide, d, values + i);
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

template <bool kAllFinite, typename T>
Range range_of(const T* values, std::int64_t count) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> words;
  const auto infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  auto low = infinity;
  auto high = hn::Neg(infinity);
  auto bits = hn::Zero(d);
  auto tiny = hn::Zero(d);
  Range range{};
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) {
    auto value = hn::LoadU(d, values + i);
    if constexpr (kAllFinite) {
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

/// `sum` and `squares` are those of all the values, and are used only with kAllFinite.
template <bool kAllFinite, typename T>
bool sum_side(const T* values, std::int64_t count, DType stored, double sum, double squares, SideSums& sums) {
  const Range range = range_of<kAllFinite>(values, count);
  const bool is_real = is_float(stored);
  if (range.has_tiny || std::max(-range.min, range.max) >= (is_real ? kLargestSafe : kFirstInexactInteger))
    return false;

  sums = {count - range.nan_count - range.inf_count, range.nan_count, range.inf_count, range.min, range.max};
  if (sums.finite_count == 0) return true;
  sums.fits_f16 = stored == DType::f16 || (is_real && fits(DType::f16, values, count, range));
  sums.fits_bf16 = stored == DType::bf16 || (is_real && fits(DType::bf16, values, count, range));
  const double mean = sum / count;
  const double squared_deviations = squares - sum * mean;
  if (kAllFinite && squared_deviations >= kLeastVarianceShare * squares) {
    sums.mean = mean;
    sums.squared_deviations = squared_deviations;
  } else {
    add_moments<kAllFinite>(values, count, sums);
  }
  return true;
}

/// What decides whether the parts need a look. That takes few digits, and the main loop has no registers to spare.
template <bool kAllFinite, typename T>
void add_screen(const T* reference, const T* target, std::int64_t count, const SideSums& side, PairSums& sums) {
  const hn::CappedTag<T, kVectorMultiple / 2> d;
  // Weights of at most 1 cannot overflow a product.
  const double peak = std::max({-side.min, side.max, static_cast<double>(std::numeric_limits<T>::min())});
  const auto per_peak = hn::Set(d, static_cast<T>(1 / peak));
  const auto level = hn::Set(d, static_cast<T>(kLeastLevel));
  auto weighted = hn::Zero(d), odd_weighted = hn::Zero(d), telling = hn::Zero(d);
  const auto add = [&](std::int64_t i, decltype(weighted)& sum) HWY_ATTR {
    const auto expected = hn::LoadU(d, reference + i);
    auto size = hn::Abs(expected);
    auto error = hn::Abs(hn::Sub(hn::LoadU(d, target + i), expected));
    if constexpr (!kAllFinite) {
      size = hn::IfThenElseZero(hn::IsFinite(error), size);
      error = hn::IfThenElseZero(hn::IsFinite(error), error);
    }
    sum = hn::MulAdd(error, hn::Mul(size, per_peak), sum);
    telling = hn::Max(telling, hn::NegMulAdd(size, level, error));
  };
  for (std::int64_t i = 0; i < count; i += 2 * hn::Lanes(d)) {
    add(i, weighted);
    add(i + hn::Lanes(d), odd_weighted);
  }
  sums.weighted_errors = static_cast<Wide>(peak) * hn::GetLane(hn::SumOfLanes(d, hn::Add(weighted, odd_weighted)));
  sums.max_telling_error = hn::GetLane(hn::MaxOfLanes(d, telling));
}

/// With kAllFinite, false also if that turns out to be untrue.
template <bool kAllFinite, typename T>
bool sum_block_as(const T* reference, DType reference_type, const T* target, DType target_type, std::int64_t count,
                  Sums& block) {
  const Doubles d;
  const hn::RebindToSigned<Doubles> counters;
  const auto zero = hn::Zero(d);
  auto reference_sum = zero, target_sum = zero;
  auto reference_squares = zero, target_squares = zero, products = zero;
  auto errors = zero, squared_errors = zero, max_error = zero;
  auto relative_errors = zero, max_relative = zero;
  auto equal = hn::Zero(counters);
  std::int64_t finite_count = kAllFinite ? count : 0;
  std::int64_t mismatches = 0;
  // This loop comes first because it has the most to compute, which hides the wait for the values.
  for (std::int64_t i = 0; i < count; i += hn::Lanes(d)) {
    auto expected = load_doubles(reference + i);
    auto got = load_doubles(target + i);
    if constexpr (kAllFinite) {
      reference_sum = hn::Add(reference_sum, expected);
      target_sum = hn::Add(target_sum, got);
    } else {
      const auto finite = hn::IsFinite(hn::Sub(got, expected));
      finite_count += hn::CountTrue(d, finite);
      mismatches += hn::Lanes(d) - hn::CountTrue(d, hn::Or(finite, same(expected, got)));
      expected = hn::IfThenElseZero(finite, expected);
      got = hn::IfThenElseZero(finite, got);
    }
    reference_squares = hn::MulAdd(expected, expected, reference_squares);
    target_squares = hn::MulAdd(got, got, target_squares);
    products = hn::MulAdd(expected, got, products);
    const auto error = hn::Abs(hn::Sub(got, expected));
    // A true lane is -1.
    equal = hn::Sub(equal, hn::BitCast(counters, hn::VecFromMask(d, hn::Eq(error, zero))));
    errors = hn::Add(errors, error);
    squared_errors = hn::MulAdd(error, error, squared_errors);
    max_error = hn::Max(max_error, error);
    const auto relative = hn::IfThenZeroElse(hn::Eq(expected, zero), hn::Div(error, hn::Abs(expected)));
    relative_errors = hn::Add(relative_errors, relative);
    max_relative = hn::Max(max_relative, relative);
  }
  const double all_reference_squares = total(reference_squares);
  const double all_target_squares = total(target_squares);
  if (kAllFinite && !std::isfinite(all_reference_squares + all_target_squares)) return false;
  block.pair = {.finite_count = finite_count,
                .finite_unequal = count - hn::GetLane(hn::SumOfLanes(counters, equal)),
                .non_finite_mismatches = mismatches,
                .reference_squares = all_reference_squares,
                .target_squares = all_target_squares,
                .products = total(products),
                .errors = total(errors),
                .squared_errors = total(squared_errors),
                .relative_errors = total(relative_errors),
                .max_error = largest(max_error),
                .max_relative = largest(max_relative)};
  const double all_reference = total(reference_sum);
  const double all_target = total(target_sum);
  if (!sum_side<kAllFinite>(reference, count, reference_type, all_reference, all_reference_squares, block.reference)) {
    return false;
  }
  if (block.pair.finite_unequal > 0) add_screen<kAllFinite>(reference, target, count, block.reference, block.pair);
  return sum_side<kAllFinite>(target, count, target_type, all_target, all_target_squares, block.target);
}

template <typename T>
bool sum_block(const T* reference, DType reference_type, const T* target, DType target_type, std::int64_t count,
               Sums& block) {
  // The last place holds any padding, and often a mask's Inf.
  const bool may_be_finite = std::isfinite(reference[count - 1]) && std::isfinite(target[count - 1]);
  return (may_be_finite && sum_block_as<true>(reference, reference_type, target, target_type, count, block)) ||
         sum_block_as<false>(reference, reference_type, target, target_type, count, block);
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
  static constexpr Kernels kTable{
      widen_f16, widen_bf16, widen_f32, {sum_block<float>, find_error<float>}, {sum_block<double>, find_error<double>}};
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
