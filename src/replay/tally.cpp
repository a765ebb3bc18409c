// Highway compiles this file once for each instruction set.

#include "replay/tally.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "replay/tally.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whydiff::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Doubles>;

/// Between these sizes, a double holds every square that matters.
constexpr double kSmallestSafe = 0x1p-400;
constexpr double kLargestSafe = 0x1p400;

struct VectorTotals {
  Vector error_squares;
  Vector budget_squares;
  Vector largest_error;
  Vector largest_budget;

  HWY_INLINE void add(Vector error, Vector budget) {
    error_squares = hn::MulAdd(error, error, error_squares);
    budget_squares = hn::MulAdd(budget, budget, budget_squares);
    largest_error = hn::Max(largest_error, error);
    largest_budget = hn::Max(largest_budget, budget);
  }
  HWY_INLINE Totals total(Vector value_squares, std::size_t count) const {
    const Doubles d;
    return {hn::GetLane(hn::SumOfLanes(d, error_squares)),  hn::GetLane(hn::SumOfLanes(d, budget_squares)),
            hn::GetLane(hn::SumOfLanes(d, value_squares)),  hn::GetLane(hn::MaxOfLanes(d, largest_error)),
            hn::GetLane(hn::MaxOfLanes(d, largest_budget)), count};
  }
};

bool add_block(const TalliedBlock& block, const FloatFormat& format, double small_limit, Tally& tally) {
  const Doubles d;
  if (block.expected.size() % hn::Lanes(d) != 0) return false;
  const Vector zero = hn::Zero(d);
  const Vector lowest = hn::Set(d, std::max(format.smallest_normal, kSmallestSafe));
  const Vector highest = hn::Set(d, std::min(format.largest, kLargestSafe));
  VectorTotals all{zero, zero, zero, zero};
  VectorTotals small = all;
  Vector value_squares = zero;
  std::size_t small_count = 0;
  for (std::size_t i = 0; i < block.expected.size(); i += hn::Lanes(d)) {
    const Vector expected = hn::LoadU(d, &block.expected[i]);
    const Vector got = hn::LoadU(d, &block.got[i]);
    const Vector size = hn::Abs(expected);
    const Vector error = hn::Abs(hn::Sub(got, expected));
    const auto is_inside = hn::And(hn::Ge(hn::Max(size, hn::IfThenElseZero(hn::Eq(size, zero), error)), lowest),
                                   hn::Lt(hn::Abs(got), highest));
    if (!hn::AllTrue(d, hn::And(hn::Or(is_inside, hn::Eq(error, zero)), hn::Le(size, highest)))) return false;
    Vector budget = hn::MulAdd(size, hn::Set(d, block.own.relative), hn::Set(d, block.own.absolute));
    if (!block.further.empty()) budget = hn::Add(budget, hn::LoadU(d, &block.further[i]));
    all.add(error, budget);
    value_squares = hn::MulAdd(size, size, value_squares);
    const auto is_small = hn::And(hn::Lt(size, hn::Set(d, small_limit)), hn::Gt(size, zero));
    small.add(hn::IfThenElseZero(is_small, error), hn::IfThenElseZero(is_small, budget));
    small_count += hn::CountTrue(d, is_small);
  }
  const Totals totals = all.total(value_squares, block.expected.size());
  if (!totals.budget_squares.is_finite() || (totals.largest_error > 0 && totals.budget_squares == 0)) return false;
  tally.all.merge(totals);
  tally.small.merge(small.total(zero, small_count));
  return true;
}

}  // namespace
}  // namespace whydiff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whydiff {

HWY_EXPORT(add_block);

bool add_ordinary(const TalliedBlock& block, const FloatFormat& format, double small_limit, Tally& tally) {
  return HWY_DYNAMIC_DISPATCH(add_block)(block, format, small_limit, tally);
}

void Totals::add(double value, double error, double budget) {
  const auto square = [](const Wide& x) { return x * x; };
  merge({square(error), square(budget), square(value), error, budget, 1});
}

void Totals::merge(const Totals& other) {
  error_squares += other.error_squares;
  budget_squares += other.budget_squares;
  value_squares += other.value_squares;
  largest_error = std::max(largest_error, other.largest_error);
  largest_budget = std::max(largest_budget, other.largest_budget);
  count += other.count;
}

double Totals::typical_budget() const { return count == 0 ? 0 : static_cast<double>(sqrt(budget_squares / count)); }

double Totals::score() const {
  if (largest_error == 0) return 0;
  return std::max(static_cast<double>(sqrt(error_squares / budget_squares)), largest_error / largest_budget);
}

}  // namespace whydiff
#endif
