#pragma once

#include <optional>
#include <string>
#include <vector>

#include "findings/facts/onset.h"
#include "findings/report.h"

namespace whydiff {

/// One tensor of two sides, as far as both a dump and Ascend's table can tell of it.
struct MeasuredRow {
  std::int64_t index = 0;
  std::string name;
  /// Of the operator that computes it, if known.
  std::string node;
  std::string op_type;
  /// Of its values, or 0 if unknown.
  std::int64_t count = 0;
  /// A lone input is both.
  bool is_input = false;
  bool is_output = false;
  /// Whether it could be an output that nothing marks.
  bool may_be_output = false;
  /// A table also has rows for what an operator reads: an earlier result, or a weight.
  bool is_operator_input = false;
  /// Nothing if it was not measured.
  std::optional<bool> meets_requirement;
  /// As `error_level` gives it.
  double level = 0;
  onset_facts::RowError error;
  /// Integers, constants and weights can be exact while the data around them is wrong.
  bool is_beside_the_data = false;
  /// Whether the target holds masks as other values, and all else meets the requirement.
  bool differs_only_in_masks = false;
  /// Whether NaN may be why it was not measured.
  bool may_hide_nan = false;
  /// Whether it is marked as an overflow, and its figures cannot say how much that matters.
  bool has_unweighed_overflow = false;
  /// What any finding about it should add.
  Fact context;

  bool is_measured() const { return meets_requirement.has_value(); }
  bool fails() const { return meets_requirement == false; }
};

MeasuredRow measured_row(const TensorRow& row);

/// Makes it a finding about that row.
Finding placed(Finding finding, const MeasuredRow& row);

/// The finding for a comparison in which nothing is wrong: `consistent`, or `recovered-dip` if any row misses.
Finding passing_finding(const std::vector<MeasuredRow>& rows);

}  // namespace whydiff
