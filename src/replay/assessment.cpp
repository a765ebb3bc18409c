#include "replay/assessment.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include "metrics/alike.h"

namespace whydiff {
namespace {

using thresholds::kWrongScore;

constexpr double kInf = std::numeric_limits<double>::infinity();

/// Errors and budgets over some of a tensor's values. Long doubles hold the square of any double.
struct Totals {
  long double error_squares = 0;
  long double budget_squares = 0;
  double largest_error = 0;
  double largest_budget = 0;
  std::size_t count = 0;

  void add(double error, double budget) {
    error_squares += static_cast<long double>(error) * error;
    budget_squares += static_cast<long double>(budget) * budget;
    largest_error = std::max(largest_error, error);
    largest_budget = std::max(largest_budget, budget);
    ++count;
  }
  double typical_budget() const { return count == 0 ? 0 : static_cast<double>(std::sqrt(budget_squares / count)); }
  double score() const {
    if (largest_error == 0) return 0;
    return std::max(static_cast<double>(std::sqrt(error_squares / budget_squares)), largest_error / largest_budget);
  }
};

Mark range_mark(double expected, double got, double budget, const FloatFormat& format) {
  if (std::isnan(expected)) return std::isnan(got) ? Mark::fine : Mark::lost_nan;
  const double size = std::abs(expected);
  // Some devices saturate.
  const bool saturated = std::abs(got) == format.largest && got * expected > 0;
  if (std::isinf(expected)) return got == expected || saturated ? Mark::fine : Mark::non_finite;
  if (!std::isfinite(got)) return size + budget >= format.largest ? Mark::overflowed : Mark::non_finite;
  if (saturated && size - budget > format.largest) return Mark::overflowed;
  const double error = std::abs(got - expected);
  // Others flush subnormal numbers to zero.
  const bool vanished = size < format.smallest_normal && (got == 0 || error <= format.smallest_subnormal);
  return vanished && error > thresholds::kUnderflowLoss * size ? Mark::underflowed : Mark::fine;
}

Assessment assess_floats(const Expectation& expectation, const Tensor& expected_tensor, const Tensor& got_tensor) {
  const Tensor wide_expected = converted(expected_tensor, DType::f64);
  const Tensor wide_got = converted(got_tensor, DType::f64);
  const std::span<const double> expected = wide_expected.values<double>();
  const std::span<const double> got = wide_got.values<double>();
  const std::vector<double> budget = expectation.budget();
  const FloatFormat& format = format_of(expectation.storage());
  const double small_limit = peak_of(wide_expected) / thresholds::kSmallValueRatio;

  Assessment assessment{true, 0, std::vector<Mark>(expected.size())};
  Totals all;
  Totals small;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    assessment.marks[i] = range_mark(expected[i], got[i], budget[i], format);
    if (assessment.marks[i] != Mark::fine || !std::isfinite(expected[i])) continue;
    const double error = std::abs(got[i] - expected[i]);
    all.add(error, budget[i]);
    if (std::abs(expected[i]) < small_limit && expected[i] != 0) small.add(error, budget[i]);
  }
  const bool small_counts = small.count >= thresholds::kLeastSmallValues;
  assessment.score = std::max(all.score(), small_counts ? small.score() : 0);
  if (assessment.score <= kWrongScore) return assessment;

  const double typical = (all.score() > kWrongScore ? all : small).typical_budget();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const bool beyond = std::abs(got[i] - expected[i]) > kWrongScore * std::max(budget[i], typical);
    if (assessment.marks[i] == Mark::fine && beyond) assessment.marks[i] = Mark::wrong;
  }
  return assessment;
}

/// Exporters write "to the end" as the largest int64, and a runtime with 32-bit indices as the largest int32.
bool same_sentinel(std::int64_t expected, std::int64_t got) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 62;
  return (expected > kHuge && got == std::numeric_limits<std::int32_t>::max()) ||
         (expected < -kHuge && got <= -std::numeric_limits<std::int32_t>::max());
}

Assessment assess_integers(const Expectation& expectation, const Tensor& expected_tensor, const Tensor& got_tensor) {
  // Integers that were saved as floats can be no more exact than those.
  const Tensor saved = is_float(got_tensor.dtype()) ? converted(expected_tensor, got_tensor.dtype()) : expected_tensor;
  const Tensor wide_expected = converted(saved, DType::i64);
  const Tensor wide_got = converted(got_tensor, DType::i64);
  const std::vector<double> budget = expectation.budget();
  Assessment assessment{true, 0, std::vector<Mark>(budget.size())};
  for (std::size_t i = 0; i < budget.size(); ++i) {
    const std::int64_t expected = wide_expected.values<std::int64_t>()[i];
    const std::int64_t got = wide_got.values<std::int64_t>()[i];
    if (expected == got || same_sentinel(expected, got)) continue;
    if (budget[i] == 0 || std::abs(static_cast<double>(got) - static_cast<double>(expected)) > budget[i]) {
      assessment.marks[i] = Mark::wrong;
    }
  }
  // After several nodes, a few noisy runs show how many values can flip, but not every one that can.
  const double unseen_flips = expectation.scenario().nodes.size() > 1 ? expectation.flips() : 0;
  assessment.score = assessment.count(Mark::wrong) > unseen_flips ? kInf : 0;
  return assessment;
}

}  // namespace

std::int64_t Assessment::count(Mark mark) const { return std::ranges::count(marks, mark); }

bool Assessment::acceptable() const {
  return same_shape && score <= kWrongScore && count(Mark::non_finite) == 0 && count(Mark::lost_nan) == 0;
}

Assessment assess(const Expectation& expectation, const Tensor& expected, const Tensor& got) {
  if (!same_extents(expected.shape(), got.shape()) || expected.size() != expectation.value().size()) {
    return {false, kInf};
  }
  return is_float(expectation.type()) ? assess_floats(expectation, expected, got)
                                      : assess_integers(expectation, expected, got);
}

Assessment assess(Expectation& expectation, const Tensor& got) {
  Assessment first = assess(expectation, expectation.value(), got);
  if (first.acceptable() && first.score <= 1) return first;
  expectation.refine();
  return assess(expectation, expectation.value(), got);
}

}  // namespace whydiff
