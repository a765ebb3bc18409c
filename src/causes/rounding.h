#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// Explains goals that fail although no operator is wrong: by a coarse function, by an operator that amplifies
/// rounding, or by many legal errors that add up. Empty unless the operators' measured errors, put into an exact run,
/// make those goals fail.
std::vector<Finding> explain_rounding(ReplayedSide& replayed, Names goals);

}  // namespace whydiff
