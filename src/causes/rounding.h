#pragma once

#include "causes/examination.h"

namespace whydiff {

/// Explains goals that fail although no operator is wrong: by an operator that amplifies rounding, or by many legal
/// errors that add up. Empty unless the operators' measured errors, put into an exact run, make those goals fail.
std::vector<Finding> explain_rounding(Examination& examination, Names goals);

}  // namespace whydiff
