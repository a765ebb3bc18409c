#pragma once

#include "align/pairing.h"
#include "onset/course.h"

namespace whydiff {

/// Where the error that reaches a pair starts. Sound tensors on a side branch, such as a residual block's shortcut,
/// look like a recovery. They are none if the same error is there again after them, and the course then passes them by.
Course::Start start_past_branches(const std::vector<TensorPair>& pairs, Course& course, std::size_t output);

}  // namespace whydiff
