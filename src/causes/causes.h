#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// Everything that is wrong with one side. Legal rounding is blamed only for `disputed` goals, on which the two sides
/// disagree, and only if no fault explains them.
std::vector<Finding> find_causes(ReplayedSide& replayed, const Names& disputed);

}  // namespace whydiff
