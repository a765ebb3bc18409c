#include "findings/measured_row.h"

#include "findings/rows.h"
#include "metrics/masks.h"

namespace whydiff {
namespace {

using namespace onset_facts;

bool misplaces_non_finite(const RowError& error) {
  const auto* metrics = std::get_if<Metrics>(&error);
  return metrics != nullptr ? metrics->non_finite_mismatches > 0
                            : std::get<TableError>(error).kind == TableError::Kind::non_finite;
}

}  // namespace

MeasuredRow measured_row(const TensorRow& row) {
  MeasuredRow measured{row.index, row.name, row.node, row.op_type};
  measured.is_input = row.role == Role::input;
  measured.is_output = row.role == Role::output;
  measured.may_be_output = row.role == Role::intermediate;
  if (!row.metrics || is_all_nan(*row.metrics)) return measured;
  const Metrics& metrics = *row.metrics;
  measured.count = metrics.count;
  measured.meets_requirement = row.meets_requirement;
  measured.level = error_level(metrics);
  measured.error = metrics;
  measured.differs_only_in_masks = row.meets_requirement && changes_masks(metrics);
  measured.is_beside_the_data = !is_float(metrics.reference.dtype) ||
                                !(metrics.reference.min < metrics.reference.max) || measured.differs_only_in_masks;
  return measured;
}

Finding placed(Finding finding, const MeasuredRow& row) {
  if (!row.node.empty()) finding.nodes = {row.node};
  finding.tensor = row.name;
  finding.index = row.index;
  if (!row.context.empty()) finding.facts.push_back(row.context);
  return finding;
}

Finding passing_finding(const std::vector<MeasuredRow>& rows) {
  Consistent consistent;
  Dips dips;
  MasksLeftOut masks;
  const MeasuredRow* first_dip = nullptr;
  for (const MeasuredRow& row : rows) {
    if (!row.is_measured()) continue;
    consistent.is_from_table = std::holds_alternative<TableError>(row.error);
    if (row.level > consistent.largest_error)
      std::tie(consistent.largest_error, consistent.tensor) = std::tie(row.level, row.name);
    if (!row.fails()) {
      if (row.differs_only_in_masks) masks.tensors.push_back(row.name);
      continue;
    }
    if (first_dip == nullptr) first_dip = &row;
    dips.tensors.push_back(row.name);
    dips.has_non_finite = dips.has_non_finite || misplaces_non_finite(row.error);
  }
  Finding finding{.cause = Cause::consistent, .facts = {OnsetFact{consistent}}};
  if (first_dip != nullptr) {
    std::tie(dips.first_error, dips.largest_error) = std::tie(first_dip->error, consistent.largest_error);
    finding = placed({.cause = Cause::recovered_dip, .facts = {OnsetFact{dips}}}, *first_dip);
  }
  if (!masks.tensors.empty()) finding.facts.emplace_back(OnsetFact{masks});
  return finding;
}

}  // namespace whydiff
