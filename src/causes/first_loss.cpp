#include "causes/first_loss.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/float8.h"
#include "core/thresholds.h"
#include "findings/region.h"
#include "metrics/doubles.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

/// Errors this close to the largest show where a divergence lies.
constexpr double kLargeErrorShare = 0.1;
/// Underflow is the cause when it makes this much of the squared error.
constexpr double kUnderflowShare = 0.9;
/// Locating errors takes thirty times as long as measuring them, so in a larger tensor it must be likely to pay.
constexpr std::int64_t kAlwaysLocated = 1 << 20;
/// With a mean error of this share of the root mean square, a quarter of the values or more differ: they are all over.
constexpr double kSpreadRatio = 0.5;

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
    const double size = std::abs(expected);
    // The device's own value was a few roundings away from the reference's.
    const bool too_large = std::isfinite(expected) && size * (1 + 4 * format.unit_roundoff) > format.largest;
    const double error = std::abs(got - expected);
    if (too_large && (!std::isfinite(got) || (std::abs(got) == format.largest && size > 1.01 * format.largest))) {
      overflowed.add(position);
      peak = std::max(peak, size);
    } else if (!std::isfinite(expected) || !std::isfinite(got)) {
      non_finite.add(position);
      from_target += std::isfinite(got) ? 0 : 1;
      // A device that is otherwise wider may keep this tensor in f16.
      const bool is_largest = std::abs(got) == format.largest || std::abs(got) == format_of(DType::f16).largest;
      saturated += is_largest && got * expected > 0 ? 1 : 0;
    } else if (size < format.smallest_normal && (got == 0 || error <= format.smallest_subnormal) &&
               error > thresholds::kUnderflowLoss * size) {
      underflowed.add(position);
      underflow_share += std::pow(error / metrics.rms, 2) / metrics.finite_count;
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
};

double peak_magnitude(const SideStatistics& side) { return std::max(std::abs(side.min), std::abs(side.max)); }

/// Whether a factor explains nearly all of the error.
bool is_scaled(const Metrics& metrics) {
  const double left = std::sqrt(1 - metrics.cosine * metrics.cosine);
  const double factor = metrics.target.deviation / metrics.reference.deviation;
  return metrics.cosine > 0.9999 && left < kLargeErrorShare * metrics.relative_l2 && std::isfinite(factor) &&
         std::abs(std::abs(factor - 1) - metrics.relative_l2) < kLargeErrorShare * metrics.relative_l2;
}

void describe_overflow(const Survey& survey, DType type, Finding& finding) {
  finding.cause = Cause::overflow;
  finding.summary =
      fmt::format("{} overflow {}{}: the reference reaches {:g}, and {} ends at {:g}.", survey.overflowed.share(),
                  name_of(type), survey.overflowed.where(), survey.peak, name_of(type), format_of(type).largest);
  if (survey.non_finite.count() > 0) {
    finding.details.push_back(
        fmt::format("Another {} are NaN or Inf, although they would fit.", survey.non_finite.share()));
  }
  add_region(survey.overflowed, finding.evidence);
  finding.evidence.insert(finding.evidence.end(),
                          {{"largest_true_value", survey.peak}, {"type", std::string(name_of(type))}});
  finding.advice = range_advice(Cause::overflow, type, "this operator");
}

void describe_saturation(Finding& finding) {
  finding.details.emplace_back("The target saturates: it stores Inf as its largest finite value.");
  finding.evidence.push_back({"saturated", true});
  finding.advice =
      "If the Inf is meant, as in a mask, use a finite constant that the target holds, or judge by a later tensor "
      "with --output-nodes. If not, look for a division by zero or a logarithm of zero here.";
}

void describe_non_finite(const Survey& survey, const Metrics& metrics, Finding& finding) {
  finding.cause = Cause::non_finite;
  const bool in_target = survey.from_target > 0;
  finding.summary = fmt::format("NaN or Inf starts here in the {}: {}{}.", in_target ? "target" : "reference",
                                survey.non_finite.share(), survey.non_finite.where());
  if (in_target && !std::isnan(metrics.reference.max)) {
    finding.details.push_back(
        fmt::format("No overflow of this tensor explains it: the reference's values there fit; its largest is {:g}.",
                    peak_magnitude(metrics.reference)));
  }
  add_region(survey.non_finite, finding.evidence);
  finding.advice = in_target
                       ? "Run this operator alone on the target. Suspect memory that it never wrote, or an overflow "
                         "or a division by zero inside it. With the ONNX file, --model replays it."
                       : "Mend the reference first: look for a division by zero or a root of a negative number here.";
  if (survey.saturated == survey.non_finite.count()) describe_saturation(finding);
}

}  // namespace

std::string range_advice(Cause cause, DType type, const std::string& subject) {
  if (cause == Cause::overflow) {
    return fmt::format("Keep {} and what reads its result in {}, or scale its input down.", subject,
                       type == DType::f16 ? "f32 or bf16" : "a wider type");
  }
  return fmt::format("Keep {} and what reads its result in {}, or scale the values up past {:.2g}.", subject,
                     type == DType::f16 ? "f32 or bf16" : "a wider type", format_of(type).smallest_normal);
}

bool shows_saturation(const Finding& finding) {
  return std::ranges::count(finding.evidence, "saturated", &EvidenceItem::key) > 0;
}

Cause first_possible_cause(const Metrics& metrics) {
  // No type that classify_onset may settle on has a narrower range.
  const FloatFormat& format = format_of(is_f8(metrics.target.dtype) ? metrics.target.dtype : DType::f16);
  if (peak_magnitude(metrics.reference) * (1 + 4 * format.unit_roundoff) > format.largest) return Cause::overflow;
  if (metrics.non_finite_mismatches > 0) return Cause::non_finite;
  return metrics.rms * std::sqrt(kUnderflowShare) <= format.smallest_normal ? Cause::underflow : Cause::divergence;
}

Finding classify_onset(const TensorReader& reference, const TensorReader& target, const Metrics& metrics,
                       std::optional<DType> precision, bool given) {
  if (is_f8(metrics.target.dtype)) {
    std::tie(precision, given) = std::pair(metrics.target.dtype, true);
  } else if (const auto own = apparent_precision(metrics.target, metrics.reference); own && !given) {
    precision = precision ? coarser(*precision, *own) : *own;
  }
  DType type = precision.value_or(metrics.target.fits_f16 ? DType::f16 : DType::f32);
  Survey survey(reference, target, metrics, type);
  if (!given && type != DType::f16 && survey.non_finite.count() > 0 && metrics.finite_count > 0 &&
      peak_magnitude(metrics.target) <= format_of(DType::f16).largest) {
    // Inf in just those places where f16 ends shows an f16 step, whatever the tensor was saved in.
    Survey as_f16(reference, target, metrics, DType::f16);
    if (as_f16.non_finite.count() == 0) std::tie(survey, type) = std::pair(std::move(as_f16), DType::f16);
  }

  Finding finding{Cause::divergence};
  finding.examples = examples_of(metrics);
  if (survey.overflowed.count() > 0) {
    describe_overflow(survey, type, finding);
  } else if (survey.non_finite.count() > 0) {
    describe_non_finite(survey, metrics, finding);
  } else if (survey.underflow_share >= kUnderflowShare && is_float(metrics.reference.dtype)) {
    finding.cause = Cause::underflow;
    finding.summary = fmt::format(
        "{} underflow {}{}: they are below {:.2g}, where it loses digits and then gives zero.",
        survey.underflowed.share(), name_of(type), survey.underflowed.where(), format_of(type).smallest_normal);
    add_region(survey.underflowed, finding.evidence);
    finding.evidence.push_back({"type", std::string(name_of(type))});
    finding.advice = range_advice(Cause::underflow, type, "this operator");
  } else {
    finding.summary = "The error that reaches the outputs starts here.";
    if (metrics.target.min == 0 && metrics.target.max == 0) {
      finding.details.emplace_back("The target is all zeros.");
    } else if (!metrics.parts.empty() && metrics.parts[0].max_abs < metrics.max_abs) {
      // The largest errors are only the rounding of the large values.
      survey.large = Region(reference.shape());
    } else if (is_scaled(metrics)) {
      finding.details.push_back(fmt::format("The target is about {} times the reference.",
                                            factor_text(metrics.target.deviation / metrics.reference.deviation)));
    } else if (!survey.large.where().empty()) {
      finding.details.push_back(fmt::format("The large errors are {}{}.", survey.large.share(), survey.large.where()));
    }
    if (survey.large.count() > 0) add_region(survey.large, finding.evidence);
    finding.advice =
        "Run this operator alone on the target, or in higher precision. With the ONNX file, --model "
        "tells whether it is wrong or only amplifies rounding.";
  }
  finding.evidence.insert(finding.evidence.end(), {{"cosine", metrics.cosine},
                                                   {"relative_l2", metrics.relative_l2},
                                                   {"nan_count", metrics.target.nan_count},
                                                   {"inf_count", metrics.target.inf_count}});
  return finding;
}

}  // namespace whydiff
