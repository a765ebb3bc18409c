#include "causes/first_loss.h"

#include <algorithm>
#include <cmath>

#include "core/float8.h"
#include "core/loss.h"
#include "findings/facts/onset.h"
#include "findings/region.h"
#include "metrics/doubles.h"
#include "metrics/masks.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

using namespace onset_facts;

/// Errors this close to the largest show where a divergence lies.
constexpr double kLargeErrorShare = 0.1;
/// Underflow is the cause when it makes this much of the squared error.
constexpr double kUnderflowShare = 0.9;
/// Locating errors takes thirty times as long as measuring them, so in a larger tensor it must be likely to pay.
constexpr std::int64_t kAlwaysLocated = 1 << 20;
/// With a mean error of this share of the root mean square, a quarter of the values or more differ: they are all over.
constexpr double kSpreadRatio = 0.5;
/// The device's own value was this many roundings away from the reference's.
constexpr double kRoundingsBefore = 4;

double slack_of(double value, const FloatFormat& format) {
  return kRoundingsBefore * format.unit_roundoff * std::abs(value);
}

/// Sorts the differing values of a tensor by what a narrow type would have done to them.
struct Survey {
  Survey(const TensorReader& reference, const TensorReader& target, const Metrics& metrics, DType type)
      : overflowed(reference.shape()),
        non_finite(reference.shape()),
        underflowed(reference.shape()),
        large(reference.shape()) {
    const bool is_spread = metrics.count > kAlwaysLocated && metrics.mean_abs >= kSpreadRatio * metrics.rms;
    if (is_spread && first_possible_cause(metrics) == Cause::divergence) return;
    const FloatFormat& format = format_of(type);
    visit_doubles(reference, target, 0, metrics.count, [&](std::int64_t position, double expected, double got) {
      const bool is_ordinary = std::abs(got - expected) <= kLargeErrorShare * metrics.max_abs &&
                               std::abs(expected) >= format.smallest_normal && std::abs(got) != format.largest;
      if (!is_ordinary) add(position, expected, got, metrics, format);
      return true;
    });
  }

  void add(std::int64_t position, double expected, double got, const Metrics& metrics, const FloatFormat& format) {
    if (expected == got || (std::isnan(expected) && std::isnan(got))) return;
    const double error = std::abs(got - expected);
    const bool is_measured = std::isfinite(error) ? error <= metrics.max_abs : metrics.non_finite_mismatches > 0;
    if (!is_measured && is_same_mask(expected, got)) return;
    const Loss loss = loss_of(expected, got, format, slack_of(expected, format));
    if (loss == Loss::overflow) {
      overflowed.add(position);
      peak = std::max(peak, std::abs(expected));
      // A converter may clamp a mask for a device that would not.
      if (!stands_for_infinity(expected) && !std::isnan(got)) ++(std::isinf(got) ? became_inf : stuck);
    } else if (loss == Loss::underflow) {
      underflowed.add(position);
      flushed += got == 0 && std::abs(expected) > kRoundingsBefore * format.smallest_subnormal ? 1 : 0;
      kept += got != 0 && range_of(got, format) == Range::too_small ? 1 : 0;
      underflow_share += std::pow(error / metrics.rms, 2) / metrics.finite_count;
    } else if (loss != Loss::none) {
      non_finite.add(position);
      from_target += std::isfinite(got) ? 0 : 1;
      // A device that is otherwise wider may keep this tensor in f16.
      const Loss in_f16 = loss_of(expected, got, format_of(DType::f16), 0);
      saturated += loss == Loss::saturated_infinity || in_f16 == Loss::saturated_infinity ? 1 : 0;
    }
    if (error > kLargeErrorShare * metrics.max_abs) large.add(position);
  }

  Region overflowed;
  Region non_finite;
  Region underflowed;
  Region large;
  double peak = 0;
  std::int64_t from_target = 0;
  /// Infinite in the reference, and the type's largest value in the target.
  std::int64_t saturated = 0;
  double underflow_share = 0;
  /// Of the values that overflowed.
  std::int64_t stuck = 0;
  std::int64_t became_inf = 0;
  /// Of those that underflowed, and that a subnormal could hold.
  std::int64_t flushed = 0;
  std::int64_t kept = 0;
};

double peak_magnitude(const SideStatistics& side) { return std::max(std::abs(side.min), std::abs(side.max)); }

/// Whether a factor explains nearly all of the error.
bool is_scaled(const Metrics& metrics) {
  const double left = std::sqrt(1 - metrics.cosine * metrics.cosine);
  const double factor = metrics.target.deviation / metrics.reference.deviation;
  return metrics.cosine > 0.9999 && left < kLargeErrorShare * metrics.relative_l2 && std::isfinite(factor) &&
         std::abs(std::abs(factor - 1) - metrics.relative_l2) < kLargeErrorShare * metrics.relative_l2;
}

/// Nothing if there are cases of both, or of neither.
std::optional<bool> is_habit(std::int64_t cases_for, std::int64_t cases_against) {
  return (cases_for > 0) == (cases_against > 0) ? std::nullopt : std::optional(cases_for > 0);
}

NonFinite non_finite_in(const Survey& survey, const Metrics& metrics) {
  NonFinite fact{survey.from_target > 0 ? WrongSide::target : WrongSide::reference, survey.non_finite.location()};
  fact.reference_fits = survey.from_target > 0 && !std::isnan(metrics.reference.max);
  if (fact.reference_fits) fact.largest_true_value = peak_magnitude(metrics.reference);
  fact.is_saturated = survey.saturated == survey.non_finite.count();
  return fact;
}

Diverged divergence_in(const Survey& survey, const Metrics& metrics) {
  Diverged fact{.target_is_zero = metrics.target.min == 0 && metrics.target.max == 0};
  // The largest errors are then only the rounding of the large values.
  if (!fact.target_is_zero && !metrics.parts.empty() && metrics.parts[0].max_abs < metrics.max_abs) return fact;
  if (is_scaled(metrics)) fact.factor = metrics.target.deviation / metrics.reference.deviation;
  if (survey.large.count() > 0) fact.large_errors = survey.large.location();
  return fact;
}

std::pair<Cause, OnsetFact> loss_in(const Survey& survey, const Metrics& metrics, DType type) {
  if (survey.overflowed.count() > 0) {
    return {Cause::overflow, Overflowed{type, survey.overflowed.location(), survey.peak, survey.non_finite.count(),
                                        is_habit(survey.stuck, survey.became_inf)}};
  }
  if (survey.non_finite.count() > 0) return {Cause::non_finite, non_finite_in(survey, metrics)};
  if (survey.underflow_share >= kUnderflowShare && is_float(metrics.reference.dtype)) {
    return {Cause::underflow, Underflowed{type, survey.underflowed.location(), is_habit(survey.flushed, survey.kept)}};
  }
  return {Cause::divergence, divergence_in(survey, metrics)};
}

}  // namespace

bool shows_saturation(const Finding& finding) {
  const auto* fact = find_fact<OnsetFact, NonFinite>(finding.facts);
  return fact != nullptr && fact->is_saturated;
}

Cause first_possible_cause(const Metrics& metrics) {
  // No type that classify_onset may settle on has a narrower range.
  const FloatFormat& format = format_of(is_f8(metrics.target.dtype) ? metrics.target.dtype : DType::f16);
  const double peak = peak_magnitude(metrics.reference);
  if (loss_of(peak, HUGE_VAL, format, slack_of(peak, format)) == Loss::overflow) return Cause::overflow;
  if (metrics.non_finite_mismatches > 0) return Cause::non_finite;
  return metrics.rms * std::sqrt(kUnderflowShare) <= format.smallest_normal ? Cause::underflow : Cause::divergence;
}

Finding classify_onset(const TensorReader& reference, const TensorReader& target, const Metrics& metrics,
                       std::optional<DType> precision, bool given) {
  if (is_f8(metrics.target.dtype)) {
    std::tie(precision, given) = std::pair(metrics.target.dtype, true);
  } else if (const auto own = apparent_precision(metrics.target, metrics.reference); own && !given) {
    // The subnormals of f16 have so few digits that they look like bf16.
    const bool is_subnormal = range_of(peak_magnitude(metrics.target), format_of(DType::f16)) == Range::too_small;
    if (!is_subnormal || precision != DType::f16) precision = precision ? coarser(*precision, *own) : *own;
  }
  DType type = precision.value_or(metrics.target.fits_f16 ? DType::f16 : DType::f32);
  Survey survey(reference, target, metrics, type);
  if (!given && type != DType::f16 && survey.non_finite.count() > 0 && metrics.finite_count > 0 &&
      range_of(peak_magnitude(metrics.target), format_of(DType::f16)) != Range::too_large) {
    // Inf in just those places where f16 ends shows an f16 step, whatever the tensor was saved in.
    Survey as_f16(reference, target, metrics, DType::f16);
    if (as_f16.non_finite.count() == 0) std::tie(survey, type) = std::pair(std::move(as_f16), DType::f16);
  }
  const auto [cause, fact] = loss_in(survey, metrics, type);
  const Figures figures{metrics.cosine, metrics.relative_l2, metrics.target.nan_count, metrics.target.inf_count};
  return {.cause = cause, .examples = examples_of(metrics), .facts = {fact, OnsetFact{figures}}};
}

}  // namespace whydiff
