#include "onset/table_rows.h"

#include <algorithm>
#include <cmath>

#include "core/loss.h"

namespace whydiff {
namespace {

using namespace onset_facts;

/// Errors are printed with six decimals, and means and deviations with three.
constexpr double kErrorResolution = 5e-7;
constexpr double kMomentResolution = 5e-4;
/// Above this cosine, a large error is one of scale.
constexpr double kParallelCosine = 0.9999;

Range range_in_f16(double value) { return range_of(value, format_of(DType::f16)); }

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

/// With NaN or Inf on both sides, only an infinite error or unlike means show that they differ.
bool misplaces_non_finite(const AscendRow& row) {
  const auto& sides = row.metrics.sides;
  if (std::isinf(row.metrics.max_abs)) return true;
  if (!sides || !(target_is_wild(row) || reference_is_wild(row))) return false;
  return sides->target.mean != sides->reference.mean &&
         !(std::isnan(sides->target.mean) && std::isnan(sides->reference.mean));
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

bool may_reach_end_of_f16(const AscendMetrics::Moments& side, std::optional<double> count) {
  return loss_of(largest_possible(side, count), HUGE_VAL, format_of(DType::f16), 0) != Loss::non_finite;
}

bool reference_fits_f16(const AscendRow& row) {
  return row.metrics.sides && !may_reach_end_of_f16(row.metrics.sides->reference, row.count);
}

/// Whether the row is marked as an overflow and its own statistics show values that large, so that its errors can be
/// trusted to say how much that matters.
bool accounts_for_overflow(const AscendRow& row) {
  if (!row.marked_as_overflow || !row.metrics.sides) return false;
  const AscendMetrics::Moments& target = row.metrics.sides->target;
  return target_is_wild(row) || (std::isfinite(largest_possible(target, row.count)) &&
                                 may_reach_end_of_f16(target, row.count) && std::isfinite(row.metrics.relative_l2));
}

bool overflows(const AscendRow& row) {
  if (row.marked_as_overflow) return !(accounts_for_overflow(row) && reference_fits_f16(row));
  // A NaN beside the Inf keeps Ascend from marking it.
  return is_f16(row) && target_is_wild(row) && !reference_is_wild(row) &&
         range_in_f16(reference_size(row)) == Range::too_large;
}

/// The error is large for the tensor, yet too small to print, or all that was lost lay below f16's normal range.
bool underflows(const AscendRow& row) {
  const AscendMetrics& metrics = row.metrics;
  if (!is_f16(row) || is_discrete(row)) return false;
  return target_is_zero(row) ? metrics.max_abs == 0 || range_in_f16(metrics.max_abs) == Range::too_small
                             : metrics.max_abs == 0 && metrics.relative_l2 > Requirement().max_relative_l2;
}

TableError error_of(const AscendRow& row) {
  using Kind = TableError::Kind;
  const AscendMetrics& metrics = row.metrics;
  TableError error{Kind::ordinary, metrics.relative_l2, has_cosine(row) ? metrics.cosine : AscendMetrics::kMissing,
                   metrics.max_abs};
  if (is_discrete(row) && metrics.max_abs > 0) error.kind = Kind::integers;
  if (reference_is_zero(row)) error.kind = Kind::reference_is_zero;
  if (target_is_zero(row)) error.kind = Kind::target_is_zero;
  if (misplaces_non_finite(row)) error.kind = Kind::non_finite;
  return error;
}

std::optional<double> factor_of(const AscendRow& row) {
  const AscendMetrics& metrics = row.metrics;
  // Three decimals must leave the ratio its first digits.
  const bool may_be_scaled = has_cosine(row) && metrics.cosine > kParallelCosine &&
                             reference_size(row) > 100 * kMomentResolution &&
                             metrics.relative_l2 > Requirement().max_relative_l2;
  if (!may_be_scaled || !metrics.sides) return std::nullopt;
  const double ratio = std::hypot(metrics.sides->target.mean, metrics.sides->target.deviation) / reference_size(row);
  return std::abs(std::abs(ratio - 1) - metrics.relative_l2) < metrics.relative_l2 / 2 ? std::optional(ratio)
                                                                                       : std::nullopt;
}

bool is_fused(const AscendRow& row) { return row.reference_nodes.find(',') != std::string::npos; }

MeasuredRow measured_row(const AscendRow& row, const Requirement& requirement) {
  MeasuredRow measured{row.index, row.name(), row.node, row.op_type, static_cast<std::int64_t>(row.count.value_or(0))};
  measured.is_input = row.role == Role::input;
  measured.is_output = row.role == Role::output;
  measured.is_operator_input = is_operator_input(row);
  measured.meets_requirement = meets(row, requirement);
  measured.may_hide_nan = row.has_counterpart;
  measured.level = level_of(row);
  measured.error = error_of(row);
  // A deviation of 0.000 may also be that of small values, but those are seldom exact.
  const bool is_constant = row.count == 1 || (row.metrics.sides && row.metrics.sides->reference.deviation == 0 &&
                                              row.metrics.relative_l2 == 0);
  measured.is_beside_the_data = measured.is_operator_input || is_discrete(row) || is_constant;
  const bool stands_for_others = is_fused(row) && row.reference_nodes != row.node;
  measured.context = OnsetFact{TableEntry{row.op_type, stands_for_others ? split(row.reference_nodes, ',') : Names{},
                                          row.fail_reason, row.metrics.cosine, row.metrics.relative_l2}};
  return measured;
}

}  // namespace

bool is_operator_input(const AscendRow& row) {
  const std::size_t number = row.tensor.rfind(':');
  return number != std::string::npos && std::string_view(row.tensor).substr(0, number).ends_with(":input");
}

bool mixes_kinds(const AscendRow& row) {
  return !row.target_type.empty() && !row.reference_type.empty() &&
         is_integer(row.target_type) != is_integer(row.reference_type);
}

TableRows::TableRows(std::span<const AscendRow> table, bool has_distances, const Requirement& requirement)
    : table_(table) {
  const bool marks_outputs = std::ranges::count(table, true, &AscendRow::marked_as_output) > 0;
  for (const AscendRow& row : table) {
    MeasuredRow& measured = rows.emplace_back(measured_row(row, requirement));
    // Ascend never marks a fused operator as an output.
    measured.may_be_output =
        (!marks_outputs || is_fused(row)) && row.role == Role::intermediate && !is_operator_input(row);
    measured.has_unweighed_overflow = row.marked_as_overflow && !(has_distances && accounts_for_overflow(row));
  }
  // Among outputs alone, no row is known to feed another.
  is_ordered = table.size() == 1 || std::ranges::count(table, Role::intermediate, &AscendRow::role) > 0;
}

Finding TableRows::classify(std::size_t i) const {
  const AscendRow& row = table_[i];
  const auto finding = [](Cause cause, const OnsetFact& fact) { return Finding{.cause = cause, .facts = {fact}}; };
  if (overflows(row)) {
    Overflowed fact;
    if (range_in_f16(reference_size(row)) == Range::too_large) fact.largest_true_value = reference_size(row);
    return finding(Cause::overflow, fact);
  }
  if (misplaces_non_finite(row)) {
    NonFinite fact{target_is_wild(row) ? WrongSide::target : WrongSide::reference};
    if (target_is_wild(row) == reference_is_wild(row)) fact.side = WrongSide::both;
    fact.reference_fits = fact.side == WrongSide::target && reference_fits_f16(row);
    return finding(Cause::non_finite, fact);
  }
  if (underflows(row)) return finding(Cause::underflow, Underflowed{DType::f16, error_of(row)});
  return finding(Cause::divergence, Diverged{.factor = factor_of(row), .is_from_table = true});
}

std::optional<Finding> TableRows::find_mismatch(std::size_t i, bool /*outputs_fail*/) const {
  const AscendRow& row = table_[i];
  if (!rows[i].is_measured() || (overflows(row) && accounts_for_overflow(row))) return std::nullopt;
  return Finding{.cause = Cause::input_mismatch, .facts = {OnsetFact{InputsDiffer{error_of(row)}}}};
}

Facts TableRows::why_unmeasured(std::size_t i, std::size_t output) const {
  return {
      OnsetFact{NoFigures{rows[output].name, i == output, table_[i].has_counterpart, !table_[i].fail_reason.empty()}}};
}

}  // namespace whydiff
