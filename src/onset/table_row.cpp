#include "onset/table_row.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/first_loss.h"

namespace whydiff {
namespace {

/// Errors are printed with six decimals, and means and deviations with three.
constexpr double kErrorResolution = 5e-7;
constexpr double kMomentResolution = 5e-4;
/// Above this cosine, a large error is one of scale.
constexpr double kParallelCosine = 0.9999;

const FloatFormat& f16() { return format_of(DType::f16); }

bool is_integer(const std::string& type) { return type.find("int") != std::string::npos || type.ends_with("bool"); }
bool is_discrete(const AscendRow& row) { return is_integer(row.target_type) || is_integer(row.reference_type); }
bool is_f16(const AscendRow& row) { return row.target_type == "float16"; }
bool is_zero(const AscendMetrics::Moments& side) { return side.mean == 0 && side.deviation == 0; }

/// Ascend gives one element a cosine of 1, whatever it is.
bool has_cosine(const AscendRow& row) {
  return std::isfinite(row.metrics.cosine) && (row.count != 1 || row.metrics.cosine != 1);
}

/// Where a mean shows NaN or Inf. A deviation does not: its own sum can overflow.
bool target_is_wild(const AscendRow& row) {
  return !has_cosine(row) && row.metrics.sides && !std::isfinite(row.metrics.sides->target.mean);
}
bool reference_is_wild(const AscendRow& row) {
  return !has_cosine(row) && row.metrics.sides && !std::isfinite(row.metrics.sides->reference.mean);
}

bool target_is_zero(const AscendRow& row) {
  const AscendMetrics& metrics = row.metrics;
  return !has_cosine(row) && metrics.relative_l2 == 1 && (!metrics.sides || is_zero(metrics.sides->target));
}

/// Ascend then gives a distance of 0, however wrong the target is.
bool reference_is_zero(const AscendRow& row) {
  const AscendMetrics& metrics = row.metrics;
  if (has_cosine(row) || metrics.relative_l2 != 0 || !(metrics.max_abs > 0)) return false;
  return !metrics.sides || is_zero(metrics.sides->reference);
}

/// No value lies further from the mean than this many deviations: the root of one less than their number.
double largest_possible(const AscendMetrics::Moments& side, std::optional<double> count) {
  if (!count || (*count <= 1 && side.deviation > 0)) return HUGE_VAL;
  return std::abs(side.mean) + kMomentResolution +
         (side.deviation + kMomentResolution) * std::sqrt(std::max(*count - 1, 0.0));
}

/// Relative L2, or where the table lacks it, the distance between unit vectors that the cosine stands for.
double level_of(const AscendRow& row) {
  if (misplaces_non_finite(row) || reference_is_zero(row)) return HUGE_VAL;
  if (!std::isnan(row.metrics.relative_l2)) return row.metrics.relative_l2;
  return has_cosine(row) ? std::sqrt(2 * std::max(1 - row.metrics.cosine, 0.0)) : 0;
}

std::optional<bool> meets(const AscendRow& row, const Requirement& requirement) {
  const AscendMetrics& metrics = row.metrics;
  if (!row.has_counterpart) return std::nullopt;
  if (misplaces_non_finite(row)) return false;
  if (requirement.atol > 0 && std::max(metrics.max_abs, kErrorResolution) <= requirement.atol) return true;
  if (is_discrete(row) && metrics.max_abs > 0) {
    // Each place that differs does so by 1 to max_abs, which bounds their share.
    if (requirement.max_mismatch == 0 || metrics.mean_abs / metrics.max_abs > requirement.max_mismatch) return false;
    return metrics.mean_abs <= requirement.max_mismatch ? std::optional(true) : std::nullopt;
  }
  if (reference_is_zero(row) || target_is_zero(row) || metrics.relative_l2 > requirement.max_relative_l2) return false;
  if (has_cosine(row)) return metrics.cosine >= requirement.min_cosine;
  // A distance of 0 may only mean that the reference is zero.
  const bool has_distance = metrics.relative_l2 > 0 || (metrics.relative_l2 == 0 && !std::isnan(metrics.max_abs));
  return has_distance ? std::optional(true) : std::nullopt;
}

/// The reference's root mean square, which its largest value is at least.
double reference_size(const AscendRow& row) {
  const auto& sides = row.metrics.sides;
  return sides ? std::hypot(sides->reference.mean, sides->reference.deviation) : AscendMetrics::kMissing;
}

bool reference_fits_f16(const AscendRow& row) {
  return row.metrics.sides && largest_possible(row.metrics.sides->reference, row.count) < f16().largest;
}

bool overflows(const AscendRow& row) {
  if (row.marked_as_overflow) return !(accounts_for_overflow(row) && reference_fits_f16(row));
  // A NaN beside the Inf keeps Ascend from marking it.
  return is_f16(row) && target_is_wild(row) && !reference_is_wild(row) && reference_size(row) > f16().largest;
}

/// The error is large for the tensor, yet too small to print, or all that was lost lay below f16's normal range.
bool underflows(const AscendRow& row) {
  const AscendMetrics& metrics = row.metrics;
  if (!is_f16(row) || is_discrete(row)) return false;
  return target_is_zero(row) ? metrics.max_abs < f16().smallest_normal
                             : metrics.max_abs == 0 && metrics.relative_l2 > Requirement().max_relative_l2;
}

void describe_overflow(const AscendRow& row, Finding& finding) {
  finding.cause = Cause::overflow;
  if (reference_size(row) > f16().largest && std::isfinite(reference_size(row))) {
    finding.summary = fmt::format("It overflows f16: the reference reaches at least {:g}, and f16 ends at {:g}.",
                                  reference_size(row), f16().largest);
  } else {
    finding.summary =
        fmt::format("The table marks an overflow: the target reaches {:g}, where f16 ends.", f16().largest);
    finding.details.emplace_back("The table does not show whether the reference is that large too.");
  }
  finding.evidence.push_back({"type", std::string("f16")});
  finding.advice = range_advice(Cause::overflow, DType::f16, "this operator");
}

void describe_non_finite(const AscendRow& row, Finding& finding) {
  finding.cause = Cause::non_finite;
  const bool in_reference = reference_is_wild(row) && !target_is_wild(row);
  const bool in_target = target_is_wild(row) && !reference_is_wild(row);
  finding.summary = fmt::format("NaN or Inf starts here, {}.", in_reference ? "in the reference"
                                                               : in_target  ? "in the target"
                                                                            : "or lies elsewhere on the two sides");
  if (in_target && reference_fits_f16(row)) {
    finding.details.emplace_back(
        "No overflow of this tensor explains it: by its mean and deviation, the whole reference fits f16.");
  }
  finding.advice = in_reference
                       ? "Mend the reference first: look for a division by zero or a root of a negative number here."
                       : "Give the two dumps to `whydiff compare`, which shows the values and where they lie.";
}

void describe_divergence(const AscendRow& row, Finding& finding) {
  finding.summary = fmt::format("The error that reaches the outputs starts here: {}.", error_text(row));
  const AscendMetrics& metrics = row.metrics;
  // Three decimals must leave the ratio its first digits.
  if (metrics.cosine > kParallelCosine && metrics.sides && reference_size(row) > 100 * kMomentResolution &&
      metrics.relative_l2 > Requirement().max_relative_l2 && has_cosine(row)) {
    const double ratio = std::hypot(metrics.sides->target.mean, metrics.sides->target.deviation) / reference_size(row);
    if (std::abs(std::abs(ratio - 1) - metrics.relative_l2) < metrics.relative_l2 / 2)
      finding.details.push_back(fmt::format("The target is about {:.3g} times the reference.", ratio));
  }
  finding.advice =
      "Give the two dumps and the ONNX file to `whydiff compare --model`, which tells whether this operator is wrong "
      "or only amplifies rounding.";
}

}  // namespace

bool is_operator_input(const AscendRow& row) {
  const std::size_t number = row.tensor.rfind(':');
  return number != std::string::npos && std::string_view(row.tensor).substr(0, number).ends_with(":input");
}

bool misplaces_non_finite(const AscendRow& row) {
  const auto& sides = row.metrics.sides;
  if (std::isinf(row.metrics.max_abs)) return true;
  if (!sides || !(target_is_wild(row) || reference_is_wild(row))) return false;
  return sides->target.mean != sides->reference.mean &&
         !(std::isnan(sides->target.mean) && std::isnan(sides->reference.mean));
}

bool mixes_kinds(const AscendRow& row) {
  return !row.target_type.empty() && !row.reference_type.empty() &&
         is_integer(row.target_type) != is_integer(row.reference_type);
}

Course::Step step_of(const AscendRow& row, const Requirement& requirement) {
  const std::optional<bool> met = meets(row, requirement);
  const double level = level_of(row);
  // A deviation of 0.000 may also be that of small values, but those are seldom exact.
  const bool is_constant = row.count == 1 || (row.metrics.sides && row.metrics.sides->reference.deviation == 0 &&
                                              row.metrics.relative_l2 == 0);
  return {met.has_value(), met == false, level, is_operator_input(row) || is_discrete(row) || is_constant};
}

std::string error_text(const AscendRow& row) {
  const AscendMetrics& metrics = row.metrics;
  if (misplaces_non_finite(row)) return "NaN or Inf is misplaced";
  if (target_is_zero(row)) return "the target is all zeros";
  if (reference_is_zero(row))
    return fmt::format("the reference is all zeros, and the target reaches {:g}", metrics.max_abs);
  if (is_discrete(row) && metrics.max_abs > 0) return fmt::format("integers differ by up to {:g}", metrics.max_abs);
  Names parts;
  if (!std::isnan(metrics.relative_l2)) parts.push_back(fmt::format("relative L2 {:.2g}", metrics.relative_l2));
  if (has_cosine(row)) parts.push_back(fmt::format("cosine {:.6g}", metrics.cosine));
  return joined(parts, ", ");
}

bool accounts_for_overflow(const AscendRow& row) {
  if (!row.marked_as_overflow || !row.metrics.sides) return false;
  if (target_is_wild(row)) return true;
  const double largest = largest_possible(row.metrics.sides->target, row.count);
  return std::isfinite(largest) && largest >= f16().largest && std::isfinite(row.metrics.relative_l2);
}

Finding classify_row(const AscendRow& row) {
  Finding finding{Cause::divergence};
  if (overflows(row)) {
    describe_overflow(row, finding);
  } else if (misplaces_non_finite(row)) {
    describe_non_finite(row, finding);
  } else if (underflows(row)) {
    finding.cause = Cause::underflow;
    finding.summary = fmt::format(
        "It underflows f16 ({}): the reference's values are below {:.2g}, where f16 loses digits and then gives zero.",
        error_text(row), f16().smallest_normal);
    finding.evidence.push_back({"type", std::string("f16")});
    finding.advice = range_advice(Cause::underflow, DType::f16, "this operator");
  } else {
    describe_divergence(row, finding);
  }
  return finding;
}

}  // namespace whydiff
