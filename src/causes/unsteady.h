#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// What a side's untouched model gave for one input.
struct Calls {
  /// The first calls of a new session.
  std::vector<TensorMap> in_turn;
  /// Other inputs, and the result in a session that had run those before.
  std::vector<TensorMap> earlier_inputs;
  std::optional<TensorMap> after_those;
};

/// A finding if the calls disagree by more than rounding. For a target, it says where that starts, what it depends on
/// and what cures it. Adds the output to the side's unsteady ones.
std::optional<Finding> find_unsteadiness(Truth& truth, Side& side, const Calls& calls, double timeout);

}  // namespace whydiff
