#pragma once

#include <vector>

#include "onset/measured_rows.h"

namespace whydiff {

/// An error has fallen back when it is within this factor of its former level.
constexpr double kRecoveredRatio = 4;

/// Positions among the rows.
struct ErrorStart {
  std::size_t row = 0;
  /// Earlier failures, after which the error fell back to about its former level.
  std::vector<std::size_t> dips;
  /// Earlier failures in which only masks differ.
  std::vector<std::size_t> masks;
};

/// Where the error that reaches a failing row starts. `rounding` is the error that the target's precision alone gives.
ErrorStart find_onset(const MeasuredRows& measured, std::size_t output, double rounding);

}  // namespace whydiff
