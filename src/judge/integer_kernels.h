#pragma once

#include "causes/replayed_side.h"

// How a report speaks of the Q/DQ groups that a side ran as one kernel each.

namespace whydiff {

/// Names the operators that compute, if the finding's wrong steps are such groups.
void add_group_operators(const Truth& truth, const Side& side, Finding& finding);

/// The recording, with the dequantized activations that follow from its integers.
Recording with_dequantized(Truth& truth, Recording recording, Spill& spill);

}  // namespace whydiff
