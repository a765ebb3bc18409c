#pragma once

#include <cstdint>
#include <vector>

#include "replay/expectation.h"

namespace whydiff {

/// What became of one value.
enum class Mark : std::uint8_t {
  fine,
  wrong,
  /// NaN or Inf where something else is due, and no overflow explains it.
  non_finite,
  /// Something other than the NaN that is due, which ONNX mostly leaves open.
  lost_nan,
  overflowed,
  underflowed,
};

/// A tensor held against its expected value and budget.
struct Assessment {
  bool same_shape = true;
  /// The error in budgets, over the values that are finite and in range. For integers it is 0 or Inf.
  double score = 0;
  std::vector<Mark> marks;

  std::int64_t count(Mark mark) const;
  bool acceptable() const;
};

/// Holds `got` against `expected`, with the budget of the expectation. `expected` is usually the expectation's value.
Assessment assess(const Expectation& expectation, const Tensor& expected, const Tensor& got);

/// Holds `got` against the expectation, which it first refines if the answer is in doubt.
Assessment assess(Expectation& expectation, const Tensor& got);

}  // namespace whydiff
