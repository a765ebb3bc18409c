// Highway compiles this file once for each instruction set.

#include "metrics/moments.h"

#include "metrics/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metrics/moments.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whydiff::metrics::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::ScalableTag<double>;
using Vector = hn::Vec<Doubles>;

HWY_INLINE double total(Vector lanes) { return hn::GetLane(hn::SumOfLanes(Doubles(), lanes)); }
HWY_INLINE double largest(Vector lanes) { return hn::GetLane(hn::MaxOfLanes(Doubles(), lanes)); }

template <bool kHasColumns>
HWY_INLINE void add(Vector term, Vector& sum, double* columns, std::int64_t at) {
  sum = hn::Add(sum, term);
  if constexpr (kHasColumns) hn::StoreU(hn::Add(hn::LoadU(Doubles(), columns + at), term), Doubles(), columns + at);
}

template <bool kHasColumns>
HWY_INLINE void raise(Vector term, Vector& most, double* columns, std::int64_t at) {
  most = hn::Max(most, term);
  if constexpr (kHasColumns) hn::StoreU(hn::Max(hn::LoadU(Doubles(), columns + at), term), Doubles(), columns + at);
}

/// `columns` has a row for each field of Moments, in their order.
template <bool kHasColumns>
Moments sum_as(const Stretch& stretch, double* columns, std::int64_t stride) {
  const Doubles d;
  const auto zero = hn::Zero(d);
  const auto one = hn::Set(d, 1.0);
  const auto floor = hn::Set(d, stretch.floor);
  const auto ceiling = hn::Set(d, stretch.ceiling);
  auto count = zero, unequal = zero, values = zero, squares = zero, errors = zero, squared_errors = zero;
  auto products = zero, peak = zero, max_error = zero;
  for (std::int64_t i = 0; i < stretch.count; i += hn::Lanes(d)) {
    auto value = hn::LoadU(d, stretch.expected + i);
    auto error = hn::Sub(hn::LoadU(d, stretch.got + i), value);
    const auto in_range = hn::And(hn::Ge(hn::Abs(value), floor), hn::Lt(hn::Abs(value), ceiling));
    const auto counts = hn::And(hn::And(hn::FirstN(d, stretch.count - i), hn::IsFinite(error)), in_range);
    value = hn::IfThenElseZero(counts, value);
    error = hn::IfThenElseZero(counts, error);
    add<kHasColumns>(hn::IfThenElseZero(counts, one), count, columns, i);
    add<kHasColumns>(hn::IfThenZeroElse(hn::Eq(error, zero), one), unequal, columns, i + stride);
    add<kHasColumns>(value, values, columns, i + 2 * stride);
    add<kHasColumns>(hn::Mul(value, value), squares, columns, i + 3 * stride);
    add<kHasColumns>(error, errors, columns, i + 4 * stride);
    add<kHasColumns>(hn::Mul(error, error), squared_errors, columns, i + 5 * stride);
    add<kHasColumns>(hn::Mul(value, error), products, columns, i + 6 * stride);
    raise<kHasColumns>(hn::Abs(value), peak, columns, i + 7 * stride);
    raise<kHasColumns>(hn::Abs(error), max_error, columns, i + 8 * stride);
  }
  return {total(count),          total(unequal),  total(values), total(squares),    total(errors),
          total(squared_errors), total(products), largest(peak), largest(max_error)};
}

SizeCounts count_sizes_in(const double* values, std::int64_t count, double small, double large) {
  const Doubles d;
  const auto one = hn::Set(d, 1.0);
  auto zeros = hn::Zero(d), below_small = hn::Zero(d), below_large = hn::Zero(d);
  const auto add = [&](Vector size) HWY_ATTR {
    zeros = hn::Add(zeros, hn::IfThenElseZero(hn::Eq(size, hn::Zero(d)), one));
    below_small = hn::Add(below_small, hn::IfThenElseZero(hn::Lt(size, hn::Set(d, small)), one));
    below_large = hn::Add(below_large, hn::IfThenElseZero(hn::Lt(size, hn::Set(d, large)), one));
  };
  std::int64_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) add(hn::Abs(hn::LoadU(d, values + i)));
  add(hn::IfThenElse(hn::FirstN(d, count - i), hn::Abs(hn::LoadU(d, values + i)), hn::Set(d, large)));
  return {std::max(total(below_small) - total(zeros), 0.0), total(below_large) - total(below_small)};
}

Moments sum_stretch(const Stretch& stretch, double* columns, std::int64_t stride) {
  return columns == nullptr ? sum_as<false>(stretch, nullptr, 0) : sum_as<true>(stretch, columns, stride);
}

}  // namespace
}  // namespace whydiff::metrics::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whydiff::metrics {

HWY_EXPORT(sum_stretch);
HWY_EXPORT(count_sizes_in);

// A stride that is no power of two keeps the rows in different sets of the cache.
ColumnMoments::ColumnMoments(std::int64_t width)
    : stride_(width + kVectorMultiple + 8), sums_(stride_ * (sizeof(Moments) / sizeof(double))) {}

Moments ColumnMoments::add(const Stretch& stretch, std::int64_t first) {
  return HWY_DYNAMIC_DISPATCH(sum_stretch)(stretch, sums_.data() + first, stride_);
}

Moments ColumnMoments::at(std::int64_t column) const {
  const auto field = [&](int row) { return sums_[column + row * stride_]; };
  return {field(0), field(1), field(2), field(3), field(4), field(5), field(6), field(7), field(8)};
}

Moments moments_of(const Stretch& stretch) { return HWY_DYNAMIC_DISPATCH(sum_stretch)(stretch, nullptr, 0); }

SizeCounts count_sizes(const double* values, std::int64_t count, double small, double large) {
  return HWY_DYNAMIC_DISPATCH(count_sizes_in)(values, count, small, large);
}

}  // namespace whydiff::metrics
#endif
