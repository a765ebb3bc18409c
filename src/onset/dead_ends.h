#pragma once

#include <vector>

#include "onset/measured_rows.h"

namespace whydiff {

/// Where nothing says which tensors are outputs, a failing one that no later one takes in may be one. Gives those rows.
std::vector<std::size_t> find_dead_ends(const MeasuredRows& measured);

}  // namespace whydiff
