#pragma once

#include <string>

#include "findings/options.h"
#include "findings/report.h"

namespace whydiff {

struct TrajectoryRequest {
  std::string reference;
  std::string target;
};

/// `compare --time-axis`: how the difference between two saved trajectories grows.
Report compare_trajectories(const TrajectoryRequest& request, int time_axis, const Options& options);

}  // namespace whydiff
