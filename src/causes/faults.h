#pragma once

#include "causes/examination.h"

namespace whydiff {

/// The finding for a tensor that its own inputs don't account for. `replayer` is the one that made the check.
/// With `in_depth`, the error's pattern is sought and its effect on the outputs is tried.
Finding describe_fault(const Examination& examination, Replayer& replayer, const Check& check, bool in_depth);

/// The findings for every operator that is wrong, and for those whose handling of NaN makes an output fail.
std::vector<Finding> find_faults(Examination& examination);

}  // namespace whydiff
