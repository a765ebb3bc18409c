#pragma once

#include "causes/examination.h"

namespace whydiff {

/// Everything that is wrong with one side. Legal rounding is blamed only for `disputed` goals, on which the two sides
/// disagree, and only if no fault explains them.
std::vector<Finding> find_causes(Examination& examination, const Names& disputed);

}  // namespace whydiff
