#pragma once

#include <cstddef>
#include <span>

#include "core/dtype.h"
#include "core/wide.h"
#include "replay/noise.h"

namespace whydiff {

/// Errors and budgets over some of a tensor's values.
struct Totals {
  Wide error_squares = 0;
  Wide budget_squares = 0;
  Wide value_squares = 0;
  double largest_error = 0;
  double largest_budget = 0;
  std::size_t count = 0;

  void add(double value, double error, double budget);
  void merge(const Totals& other);
  double typical_budget() const;
  double score() const;
};

struct Tally {
  Totals all;
  /// Of the values that are smaller than a limit, but not zero.
  Totals small;
};

/// Values, each with the budget that `own` gives it and its entry in `further`, unless that is empty.
struct TalliedBlock {
  std::span<const double> expected;
  std::span<const double> got;
  OwnBudget own;
  std::span<const double> further;
};

/// Adds a block with vector instructions. False, with nothing added, if the format's range may have touched a value.
bool add_ordinary(const TalliedBlock& block, const FloatFormat& format, double small_limit, Tally& tally);

}  // namespace whydiff
