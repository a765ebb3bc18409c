#pragma once

#include <optional>
#include <vector>

#include "findings/measured_row.h"

namespace whydiff {

/// All that there is to go by without a model: the rows of two dumps, or of a table, and a closer look at a few of
/// them.
class MeasuredRows {
 public:
  virtual ~MeasuredRows() = default;

  /// Names what happened in a failing row: overflow, underflow, non-finite, or else divergence.
  virtual Finding classify(std::size_t i) const = 0;
  /// `classify` gives this cause or one that is numbered later, and may take far longer.
  virtual Cause cause_at_best(std::size_t i) const { return classify(i).cause; }
  /// For a suspect input. Nothing if the two sides were given the same.
  virtual std::optional<Finding> find_mismatch(std::size_t i, bool outputs_fail) const = 0;
  /// Of a row at or before an output, with no measured row between them.
  virtual Facts why_unmeasured(std::size_t i, std::size_t output) const = 0;

  // Only the values can show these.
  virtual bool share_an_error(std::size_t /*earlier*/, std::size_t /*later*/) const { return false; }
  /// Whether the target's tensor is really the reference's later one.
  virtual bool holds_later_tensor(std::size_t /*i*/, std::size_t /*later*/) const { return false; }

  std::vector<MeasuredRow> rows;
  /// Whether they are in execution order, so that each may feed the next.
  bool is_ordered = true;
  /// Whether no other row can be an output.
  bool knows_outputs = false;
  /// The least error that their figures can show.
  double resolution = 0;
};

}  // namespace whydiff
