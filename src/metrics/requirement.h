#pragma once

#include "core/statistics.h"

namespace whydiff {

/// How close a tensor must be to count as the same.
struct Requirement {
  double min_cosine = 0.99;
  double max_relative_l2 = 0.05;
  /// The share of an integer or boolean tensor that may differ.
  double max_mismatch = 0;
  /// Excuses a tensor whose errors are all at most this.
  double atol = 0;

  /// By the whole tensor, and by every part of it.
  bool met_by(const Metrics& metrics) const;
  /// The worst part that misses it, if any.
  const Part* failing_part(const Metrics& metrics) const;
};

/// To rank errors by: relative L2 (a far worse part's), the share of labels that differ, Inf for misplaced NaN or Inf.
double error_level(const Metrics& metrics);

}  // namespace whydiff
