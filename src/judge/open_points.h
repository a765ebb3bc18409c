#pragma once

#include <optional>
#include <vector>

#include "causes/replayed_side.h"
#include "replay/open_facts.h"

namespace whydiff {

/// Keeps what the specification leaves open from being blamed on either side.
class OpenPoints {
 public:
  /// Notes the side's readings, and gives the goals that fail only by them. Those no longer count as failing.
  Names excuse(ReplayedSide& replayed, Facts& notes);
  /// The gap of these outputs, on which the sides disagree.
  Finding finding_for(const Names& outputs) const;

 private:
  /// Those that reach an excused goal.
  std::vector<open_facts::OtherReading> readings_;
  std::string first_tensor_;
};

/// The gap of an output that is partly NaN on both sides, if an operator that takes any number makes that NaN.
std::optional<Finding> find_nan_of_model(const Truth& truth, const TensorRow& output);

}  // namespace whydiff
