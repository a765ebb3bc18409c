#pragma once

#include "commands/compare/compare.h"

namespace whydiff {

/// `compare --time-axis`: how the difference between two saved trajectories grows.
Report compare_trajectories(const CompareRequest& request, int time_axis, const Options& options);

}  // namespace whydiff
