#pragma once

#include "core/ascend_results.h"
#include "findings/options.h"
#include "onset/course.h"

/// What one row of Ascend's table shows by itself. Its figures are rounded, and any of them may be missing.
namespace whydiff {

/// Whether the row is about an operator's input: what an earlier one computed, or a weight.
bool is_operator_input(const AscendRow& row);
/// With NaN or Inf on both sides, only an infinite error or unlike means show that they differ.
bool misplaces_non_finite(const AscendRow& row);
/// Whether one side holds integers and the other floats.
bool mixes_kinds(const AscendRow& row);

Course::Step step_of(const AscendRow& row, const Requirement& requirement);

/// The error in a few words.
std::string error_text(const AscendRow& row);

/// Whether the row is marked as an overflow and its own statistics show values that large, so that its errors can be
/// trusted to say how much that matters.
bool accounts_for_overflow(const AscendRow& row);

/// Names what happened in the row where an error starts: overflow, underflow, non-finite, or else divergence.
Finding classify_row(const AscendRow& row);

}  // namespace whydiff
