#pragma once

#include <span>

#include "core/ascend_results.h"
#include "metrics/requirement.h"
#include "onset/measured_rows.h"

namespace whydiff {

/// Whether the row is about an operator's input: what an earlier one computed, or a weight.
bool is_operator_input(const AscendRow& row);
/// Whether one side holds integers and the other floats.
bool mixes_kinds(const AscendRow& row);

/// What the rows of Ascend's table show. Their figures are rounded, and any of them may be missing.
class TableRows : public MeasuredRows {
 public:
  /// The rows have their roles. `has_distances` says that the table has a column for relative L2.
  TableRows(std::span<const AscendRow> table, bool has_distances, const Requirement& requirement);

  Finding classify(std::size_t i) const override;
  std::optional<Finding> find_mismatch(std::size_t i, bool outputs_fail) const override;
  Facts why_unmeasured(std::size_t i, std::size_t output) const override;

 private:
  std::span<const AscendRow> table_;
};

}  // namespace whydiff
