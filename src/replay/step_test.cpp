#include "replay/step_test.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/loss.h"
#include "core/parallel.h"
#include "core/thresholds.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/cut_levels.h"
#include "replay/readings.h"
#include "replay/tally.h"
#include "replay/typical_noise.h"

namespace whydiff {
namespace {

using thresholds::kWrongScore;

/// Values this many times smaller than a tensor's largest are also scored by themselves, or large ones would hide them.
constexpr double kSmallValueRatio = 256;
/// Fewer small values than this give no steady budget.
constexpr std::size_t kLeastSmallValues = 16;
/// The largest of a few noisy runs is not the largest that chance can give.
constexpr double kBeyondSeenFlips = 2;
/// Of the allowance, for the mean error of levels.
constexpr double kMostlyOneWay = 0.75;
/// In steps of a grid.
constexpr double kTie = 0.501;
/// Against less than the whole budget.
constexpr double kClearScore = kWrongScore / 2;
constexpr double kInf = std::numeric_limits<double>::infinity();

/// Values are tallied in blocks, and the blocks in tasks for the threads. Neither depends on how many those are.
constexpr std::int64_t kBlock = 512;
constexpr std::int64_t kTask = 128 * kBlock;

Mark mark_of(Loss loss) {
  switch (loss) {
    case Loss::overflow: return Mark::overflowed;
    case Loss::underflow: return Mark::underflowed;
    case Loss::non_finite: return Mark::non_finite;
    case Loss::lost_nan: return Mark::lost_nan;
    default: return Mark::fine;
  }
}

/// Adds the values one by one, and marks those that the format's range touched.
void add_with_losses(const TalliedBlock& block, const FloatFormat& format, double small_limit, Mark* marks,
                     Tally& tally) {
  for (std::size_t i = 0; i < block.expected.size(); ++i) {
    const double expected = block.expected[i];
    const double budget = block.own.of(expected) + (block.further.empty() ? 0 : block.further[i]);
    marks[i] = mark_of(loss_of(expected, block.got[i], format, budget));
    if (marks[i] != Mark::fine || !std::isfinite(expected)) continue;
    const double error = std::abs(block.got[i] - expected);
    tally.all.add(expected, error, budget);
    if (std::abs(expected) < small_limit && expected != 0) tally.small.add(expected, error, budget);
  }
}

Assessment assess_floats(const Expectation& expectation, const Tensor& expected_tensor, const Tensor& got) {
  const Tensor wide_expected = converted(expected_tensor, DType::f64);
  const std::span<const double> expected = wide_expected.values<double>();
  const bool is_own_value = wide_expected.data() == expectation.value().data();
  const std::optional<OwnBudget> plain = is_own_value ? expectation.plain_budget() : std::nullopt;
  const std::vector<double> budget = plain ? std::vector<double>() : expectation.budget();
  const FloatFormat& format = format_of(expectation.storage());
  const double small_limit = (is_own_value ? expectation.extent().peak : peak_of(wide_expected)) / kSmallValueRatio;

  Assessment assessment{true, 0, std::vector<Mark>(expected.size())};
  std::vector<Tally> tallies((got.size() + kTask - 1) / kTask);
  parallel_for(std::ssize(tallies), [&](std::int64_t task) {
    std::array<double, kBlock> made;
    for (std::int64_t first = task * kTask; first < std::min(got.size(), (task + 1) * kTask); first += kBlock) {
      const std::int64_t count = std::min(kBlock, got.size() - first);
      convert_elements(got.dtype(), got.data() + first * size_of(got.dtype()), DType::f64,
                       reinterpret_cast<std::byte*>(made.data()), count);
      const TalliedBlock block{expected.subspan(first, count), std::span(made).first(count),
                               plain.value_or(OwnBudget{}),
                               plain ? std::span<const double>() : std::span(budget).subspan(first, count)};
      if (!add_ordinary(block, format, small_limit, tallies[task]))
        add_with_losses(block, format, small_limit, &assessment.marks[first], tallies[task]);
    }
  });
  Totals all;
  Totals small;
  for (const Tally& tally : tallies) {
    all.merge(tally.all);
    small.merge(tally.small);
  }
  assessment.score = std::max(all.score(), small.count >= kLeastSmallValues ? small.score() : 0);
  assessment.error = all.error_squares == 0 ? 0 : static_cast<double>(sqrt(all.error_squares / all.value_squares));
  if (assessment.score <= kWrongScore) return assessment;

  const double typical = (all.score() > kWrongScore ? all : small).typical_budget();
  const Tensor wide_got = converted(got, DType::f64);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double allowed = kWrongScore * std::max(plain ? plain->of(expected[i]) : budget[i], typical);
    if (assessment.marks[i] == Mark::fine && std::abs(wide_got.values<double>()[i] - expected[i]) > allowed)
      assessment.marks[i] = Mark::wrong;
  }
  return assessment;
}

/// Exporters write "to the end" as the largest int64, and a runtime with 32-bit indices as the largest int32.
bool same_sentinel(std::int64_t expected, std::int64_t got) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 62;
  return (expected > kHuge && got == std::numeric_limits<std::int32_t>::max()) ||
         (expected < -kHuge && got <= -std::numeric_limits<std::int32_t>::max());
}

/// A lone integer kernel may be a step off, but it is specified to round. A node that is given no grid chooses its own,
/// and a tipped zero point then moves every level.
bool must_round(const Expectation& expectation) {
  const Scenario& scenario = expectation.scenario();
  return scenario.nodes.size() == 1 && expectation.work().has_steps && expectation.inputs().size() > 1 &&
         scenario.arithmetic.device.rounding != Rounding::toward_zero;
}

Assessment assess_integers(const Expectation& expectation, const Tensor& expected_tensor, const Tensor& got_tensor) {
  // Integers that were saved as floats can be no more exact than those.
  const Tensor saved = is_float(got_tensor.dtype()) ? converted(expected_tensor, got_tensor.dtype()) : expected_tensor;
  const Tensor wide_expected = converted(saved, DType::i64);
  const Tensor wide_got = converted(got_tensor, DType::i64);
  std::vector<double> budget = expectation.budget();
  if (must_round(expectation) && are_cut(wide_expected.values<std::int64_t>(), wide_got.values<std::int64_t>()))
    std::ranges::replace(budget, 1.0, 0.0);
  Assessment assessment{true, 0, std::vector<Mark>(budget.size())};
  double furthest = 0;
  double offset = 0;
  double allowed = 0;
  for (std::size_t i = 0; i < budget.size(); ++i) {
    const std::int64_t expected = wide_expected.values<std::int64_t>()[i];
    const std::int64_t got = wide_got.values<std::int64_t>()[i];
    allowed += budget[i];
    if (expected == got || same_sentinel(expected, got)) continue;
    const double error = std::abs(static_cast<double>(got) - static_cast<double>(expected));
    furthest = std::max(furthest, error);
    offset += got > expected ? error : -error;
    if (budget[i] == 0 || error > budget[i]) assessment.marks[i] = Mark::wrong;
  }
  // After several nodes, a few noisy runs show how many values can flip, but not every one that can.
  const double unseen_flips = expectation.scenario().nodes.size() > 1 ? expectation.flips() : 0;
  // On a grid, those move no further than the ones that were seen.
  const bool is_too_far = traits::quantizes(expectation.last()) && !budget.empty() &&
                          furthest > kBeyondSeenFlips * std::max(std::ranges::max(budget), 1.0);
  // Roundings go both ways, and one that cuts moves the mean by less than a level. A wrong zero point moves it more.
  const bool is_shifted = traits::quantizes(expectation.last()) && budget.size() >= kLeastSmallValues &&
                          std::abs(offset) > std::max(static_cast<double>(budget.size()), kMostlyOneWay * allowed);
  for (std::size_t i = 0; is_shifted && i < budget.size(); ++i) {
    if (wide_expected.values<std::int64_t>()[i] != wide_got.values<std::int64_t>()[i])
      assessment.marks[i] = Mark::wrong;
  }
  assessment.score = assessment.count(Mark::wrong) > unseen_flips || is_too_far || is_shifted ? kInf : 0;
  return assessment;
}

Assessment assess_size_and_shape(const Expectation& expectation, const Tensor& got) {
  Assessment assessment = assess(expectation, expectation.value(), got);
  if (!assessment.same_shape || !has_shape_test(expectation) || assessment.score == 0) return assessment;
  Tensor errors = rounded_to(without_free_values(expectation, expectation.value(), got), DType::f64);
  const std::span<double> values = errors.writable<double>();
  const Tensor due = expectation.biased_value();
  const std::optional<Grid>& grid = expectation.scenario().arithmetic.grid;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool is_in_range = assessment.marks[i] == Mark::fine || assessment.marks[i] == Mark::wrong;
    // Where two grids lie half a step apart, every value is a tie, and all may go the same way.
    const bool is_nearest = grid && std::abs(values[i] - expectation.value().values<double>()[i]) < kTie * grid->step;
    values[i] = !is_in_range ? NAN : is_nearest ? 0 : values[i] - due.values<double>()[i];
  }
  assessment.bias = find_bias(expectation, values);
  return assessment;
}

/// Noise can only widen the budget, so a step that is well within its last node's own needs no noisy run.
std::optional<Assessment> screen(const Expectation& expectation, const Tensor& got) {
  if (!expectation.plain_budget() || has_shape_test(expectation) || !has_typical_noise(expectation) ||
      !expectation.latitude().undefined.empty()) {
    return std::nullopt;
  }
  const auto if_clear = [&](const Expectation& partial) {
    Assessment assessment = assess(partial, partial.value(), got);
    const bool is_clear = assessment.acceptable() && assessment.score <= kClearScore;
    return is_clear && assessment.count(Mark::overflowed) == 0 ? std::optional(std::move(assessment)) : std::nullopt;
  };
  std::optional<Assessment> clear = if_clear(expectation);
  if (clear || !expectation.work().multiplies) return clear;
  // With few rows, disturbing a product's weights takes many times as long as the product.
  Expectation with_calm_weights = expectation;
  with_calm_weights.add_noisy_run(true);
  return if_clear(with_calm_weights);
}

}  // namespace

std::int64_t Assessment::count(Mark mark) const {
  // Most tensors have none, which this sees many times sooner.
  const bool has_any = !marks.empty() && std::memchr(marks.data(), static_cast<int>(mark), marks.size()) != nullptr;
  return has_any ? std::ranges::count(marks, mark) : 0;
}

bool Assessment::acceptable() const {
  return same_shape && score <= kWrongScore && !bias && count(Mark::non_finite) == 0 && count(Mark::lost_nan) == 0;
}

Assessment assess(const Expectation& expectation, const Tensor& expected, const Tensor& got) {
  if (!same_extents(expected.shape(), got.shape()) || expected.size() != expectation.value().size()) {
    return {false, kInf};
  }
  const Tensor bound = without_free_values(expectation, expected, got);
  return is_float(expectation.type()) ? assess_floats(expectation, expected, bound)
                                      : assess_integers(expectation, expected, bound);
}

Assessment assess(Expectation& expectation, const Tensor& got, Care care) {
  if (expectation.awaits_noise()) {
    if (std::optional<Assessment> screened = screen(expectation, got)) return *std::move(screened);
    expectation.add_noisy_run();
  }
  Assessment assessment = assess_size_and_shape(expectation, got);
  if (assessment.acceptable() && assessment.score <= 1) return assessment;
  if (!assessment.same_shape || (care == Care::quick && !assessment.acceptable())) return assessment;
  expectation.refine();
  assessment = assess_size_and_shape(expectation, got);
  if (assessment.acceptable() || care == Care::quick || !expectation.allow_for_drift()) return assessment;
  return assess_size_and_shape(expectation, got);
}

}  // namespace whydiff
