#include "replay/check.h"

#include <algorithm>
#include <cmath>

#include "core/loss.h"
#include "device/rounding.h"
#include "exact/traits.h"
#include "replay/regression.h"

namespace whydiff {
namespace {

/// A step that reads unrounded inputs has 1.4 roundings, and one that rounds toward zero has 2.
constexpr double kOneRounding = 1.2;
constexpr std::size_t kValuesSampled = 4096;
constexpr std::size_t kLeastValues = 16;
/// Of the squared error. Any habit that could excuse a bias leaves more scatter than the rest of this.
constexpr double kNothingElse = 0.97;
/// A shorter sum does not show its accumulator.
constexpr double kLeastTerms = 8;

/// Half of all sums of two narrow numbers are exact, and a fault may spoil a few values, so this is neither the median
/// nor the mean.
double upper_quartile(std::vector<double>& values) {
  const auto place = values.begin() + std::ssize(values) * 3 / 4;
  std::ranges::nth_element(values, place);
  return *place;
}

std::optional<double> count_roundings(const Expectation& expectation, const Tensor& got) {
  const Expectation::Work& work = expectation.work();
  // In f32, the accumulator is no wider than the result.
  const bool rounds_sums = work.terms > 1 && size_of(expectation.storage()) > 2;
  if (work.arithmetic.size() != 1 || work.approximates || work.normalizes || work.has_steps || rounds_sums ||
      expectation.storage() == DType::f64) {
    return std::nullopt;
  }
  std::vector<double> errors;
  std::vector<double> roundings;
  for (const std::size_t i : spread_sample(got.size(), kValuesSampled)) {
    const double due = expectation.value().values<double>()[i];
    double stored = due;
    round_values({&stored, 1}, number_of(expectation.storage()), expectation.scenario().arithmetic.device);
    const double rounding = std::abs(stored - due);
    const double error = std::abs(got.at(i) - due);
    if (!std::isfinite(rounding + error) || due == 0) continue;
    errors.push_back(error);
    roundings.push_back(rounding);
  }
  const double ratio = errors.size() < kLeastValues ? NAN : upper_quartile(errors) / upper_quartile(roundings);
  return std::isnan(ratio) ? std::nullopt : std::optional(ratio);
}

bool is_linear(const Expectation& expectation, const Assessment& assessment, const Tensor& got) {
  const std::span<const double> due = expectation.value().values<double>();
  Tensor differences = rounded_to(got, DType::f64);
  const std::span<double> errors = differences.writable<double>();
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const bool is_in_range = assessment.marks[i] == Mark::fine || assessment.marks[i] == Mark::wrong;
    errors[i] = is_in_range ? errors[i] - due[i] : NAN;
  }
  const Regression regression(due, errors);
  const double share =
      std::max(regression.slope_on(due).share, regression.slope_on(std::vector<double>(errors.size(), 1)).share);
  return regression.count() >= 2 * kLeastValues && share > kNothingElse;
}

/// Only a result that leaves the range from inputs within it shows what the device does there.
void show_range(const Expectation& expectation, const Tensor& tensor, DeviceModel& shown) {
  const FloatFormat& format = format_of(expectation.storage());
  if (expectation.extent().least >= format.smallest_normal && expectation.extent().peak <= format.largest) return;
  const Tensor wide = converted(tensor, DType::f64);
  const std::span<const double> got = wide.values<double>();
  const auto reads_too_large = [&](const Tensor& input) {
    const auto is_too_large = [&](std::size_t i) { return std::abs(input.at(i)) >= format.largest; };
    return std::ranges::any_of(spread_sample(input.size(), kValuesSampled), is_too_large);
  };
  const std::span<const double> due = expectation.value().values<double>();
  std::int64_t kept = 0;
  std::int64_t flushed = 0;
  std::optional<Overflow> overflow;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const Range range = range_of(due[i], format);
    if (range == Range::too_large && std::abs(got[i]) >= format.largest) {
      overflow = std::isinf(got[i]) ? Overflow::inf : Overflow::saturates;
    }
    if (range != Range::too_small || std::abs(due[i]) < 2 * format.smallest_subnormal) continue;
    kept += range_of(got[i], format) == Range::too_small ? 1 : 0;
    flushed += got[i] == 0 ? 1 : 0;
  }
  if (overflow && std::ranges::none_of(expectation.inputs(), reads_too_large)) shown.overflow = overflow;
  // A formula that cancels, or a table that ends, gives zero too.
  const Expectation::Work& work = expectation.work();
  const bool may_cancel = work.arithmetic.size() > 1 || (work.approximates && !work.normalizes);
  if (kept > 0 && !work.arithmetic.empty()) shown.subnormals = Subnormals::kept;
  if (kept == 0 && flushed > 1 && !may_cancel) shown.subnormals = Subnormals::flushed;
}

bool is_integer_kernel(const Expectation& expectation) {
  if (!expectation.scenario().arithmetic.requantizes || expectation.work().quantizers == 0) return false;
  const DType held = traits::dequantizes(expectation.last()) ? expectation.inputs().at(0).dtype() : expectation.type();
  return held == DType::u8 || held == DType::i8;
}

}  // namespace

bool Check::is_surprising() const { return outcome == Outcome::wrong || roundings.value_or(0) > kOneRounding; }

Check check_of(const Expectation& expectation, const Assessment& assessment, const Tensor& got) {
  const Scenario& scenario = expectation.scenario();
  const DeviceModel& device = scenario.arithmetic.device;
  Check check{.tensor = scenario.tensor,
              .nodes = scenario.nodes,
              .outcome = assessment.acceptable() ? Check::Outcome::healthy : Check::Outcome::wrong,
              .score = assessment.score,
              .bias = assessment.bias,
              .quantized = scenario.arithmetic.grid.has_value(),
              .is_integer_kernel = is_integer_kernel(expectation),
              .permission = scenario.arithmetic.narrowing.permission,
              .least_gain = least_gain_seen(expectation),
              .work = expectation.work(),
              .size = got.size()};
  if (assessment.count(Mark::overflowed) > 0)
    check.events.push_back({Cause::overflow, check.tensor, expectation.storage()});
  if (assessment.count(Mark::underflowed) > 0) {
    check.events.push_back({Cause::underflow, check.tensor, expectation.storage()});
  }
  if (!assessment.same_shape || !is_float(expectation.type())) return check;
  DeviceModel& shown = check.shown;
  shown.storage = scenario.arithmetic.stores_integers() ? Number::i8 : number_of(expectation.storage());
  check.error = assessment.error;
  check.is_linear = !assessment.acceptable() && is_linear(expectation, assessment, got);
  if (scenario.arithmetic.stores_integers()) return check;
  if (check.permission) {
    // What the model asks for shows nothing of the device's own habits.
    if (roundoff_of(check.permission->operands) > roundoff_of(shown.storage))
      shown.operands = check.permission->operands;
    return check;
  }
  check.roundings = count_roundings(expectation, got);
  show_range(expectation, got, shown);
  if (check.is_surprising() || check.score == 0) return check;
  if (check.roundings && !device.rounding) shown.rounding = Rounding::nearest;
  // Within f32's budget, or within one rounding, nothing narrower can have come between.
  const bool is_tight = check.roundings || (size_of(expectation.storage()) > 2 && expectation.storage() != DType::f64);
  if (is_tight && check.work.multiplies && !device.operands) shown.operands = shown.storage;
  if (is_tight && check.work.terms >= kLeastTerms && !device.accumulator) shown.accumulator = Number::f32;
  return check;
}

Check cleared(const Failure& failure, double score) {
  Check check = check_of(failure.expectation, failure.assessment, failure.got);
  check.outcome = Check::Outcome::healthy;
  check.score = score;
  check.bias.reset();
  return check;
}

}  // namespace whydiff
