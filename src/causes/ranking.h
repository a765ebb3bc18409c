#pragma once

#include "trace/truth.h"

namespace whydiff {

struct Cost {
  /// Of the goals, with only this place's error: the square of their relative L2 error, or about a decoder's mean KL.
  double square = 0;
  bool is_measured_alone = false;
};

/// What each of many independent errors costs, in about twice the root of their number of runs.
///
/// The places are laid out in a square, and each row and each column is run with all of its errors. Different errors
/// move the goals in nearly orthogonal directions, so the inner product of a row's change and a column's is the square
/// of the one place that they share. The `confirmed` costliest are then run alone. A decoder's only goal is its logits.
std::vector<Cost> costs_of(Truth& truth, const std::vector<Alterations>& places, const Names& goals,
                           std::size_t confirmed = 6);

}  // namespace whydiff
