#pragma once

#include <cstdint>
#include <vector>

#include "replay/bias.h"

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
  std::optional<Bias> bias;
  /// Relative, over the same values as the score of floats.
  double error = 0;

  std::int64_t count(Mark mark) const;
  bool acceptable() const;
};

/// The size of the error alone, in the expectation's budget. `expected` is usually the expectation's value.
Assessment assess(const Expectation& expectation, const Tensor& expected, const Tensor& got);

enum class Care : std::uint8_t {
  /// A tensor that fails may still be right.
  quick,
  full,
};

/// The one test of a step: the size of its error against the budget, and the shape against chance. It refines the
/// expectation if the answer is in doubt.
Assessment assess(Expectation& expectation, const Tensor& got, Care care = Care::full);

}  // namespace whydiff
