#pragma once

#include <vector>

#include "core/tensor.h"
#include "host/ledger.h"

namespace whydiff {

/// How far one output may be from its expected values.
struct ValueLimits {
  ledger::Allowance allowance;
  /// For each value, or one for all.
  std::vector<ledger::Limit> limits{ledger::Limit{}};

  const ledger::Limit& at(std::int64_t position) const { return ledger::limit_at(limits, position); }
};

/// The positions at which `got` is no rounding of `expected`, which has as many elements.
std::vector<std::int64_t> places_beyond(const Tensor& expected, const Tensor& got, const ValueLimits& tolerance);

/// As the worker judges it.
bool is_rounding_of(const Tensor& expected, const Tensor& got, const ValueLimits& tolerance);

/// Whether a result that is the same as one of the two cannot be taken for the other.
bool can_be_told_apart(const Tensor& a, const ValueLimits& of_a, const Tensor& b, const ValueLimits& of_b);

}  // namespace whydiff
