#pragma once

#include <optional>
#include <string>

#include "core/source.h"
#include "findings/options.h"
#include "findings/report.h"

namespace whydiff {

struct TrajectoryRequest {
  std::string reference;
  std::string target;
  /// For a side that a caller has in memory, whose path is then only its label.
  std::optional<TensorSource> reference_arrays;
  std::optional<TensorSource> target_arrays;
};

/// `compare --time-axis`: how the difference between two saved trajectories grows.
Report compare_trajectories(const TrajectoryRequest& request, int time_axis, const Options& options);

}  // namespace whydiff
