#pragma once

#include <vector>

#include "findings/finding.h"

namespace whydiff {

/// How the error goes from tensor to tensor, which is all that there is to go by without a model.
struct Course {
  struct Step {
    bool measured = false;
    bool fails = false;
    /// As `error_level` gives it.
    double level = 0;
    /// Integers, constants and weights can be exact while the data around them is wrong.
    bool beside_the_data = false;
  };

  struct Start {
    std::size_t step = 0;
    /// Earlier failures, after which the error fell back to about its former level.
    std::vector<std::size_t> dips;
  };

  /// In execution order.
  std::vector<Step> steps;
  /// The error that rounding alone gives.
  double rounding = 0;

  /// Where the error that reaches a step starts.
  Start start_of(std::size_t output) const;
};

/// Adds what came before the tensor of a finding: nothing, if it `is_first`, or the dips that are not blamed.
void describe_what_precedes(bool is_first, const Names& dips, Finding& finding);

}  // namespace whydiff
